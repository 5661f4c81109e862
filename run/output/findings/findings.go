// Package findings checks that a model's findings point at lines that exist, and writes them in other tools' formats.
package findings

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"embed"
	"encoding/json"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/internal/text"
	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/schemas"
)

// MaxFileBytes is the size of the largest file that a finding can be in.
const MaxFileBytes = 64 << 20

//go:embed prompts
var prompts embed.FS

// Note tells the model what a finding is.
func Note() string { return loop.Prompt(prompts, "note") }

// Source returns the content of a file that a finding names.
type Source func(ctx context.Context, path string) ([]byte, error)

// Checker checks the findings of one run, and remembers the code that they point at. The zero value is ready to use.
type Checker struct {
	// Within is the way from the top of the repository down to the workspace. Other tools want paths from the top.
	Within string

	code map[place]string
	// unended has the last line of each file that does not end with a newline. For an empty file that is line 1.
	unended map[place]bool
}

type place struct {
	path string
	line int
}

// Check returns the output with each path in its plain form and each end_line set, or a *loop.Rejection.
// dir is the workspace, from which an absolute path is made relative.
func (c *Checker) Check(ctx context.Context, output json.RawMessage, dir string, read Source) (json.RawMessage, error) {
	var found schemas.Findings
	if err := json.Unmarshal(output, &found); err != nil {
		return nil, reject([]string{"write each line number as a plain whole number"})
	}
	if c.code == nil {
		c.code, c.unended = map[place]string{}, map[place]bool{}
	}
	byPath := map[string][]*schemas.Finding{}
	var paths, problems []string
	for i := range found.Findings {
		f := &found.Findings[i]
		if tidy(f, dir); byPath[f.Path] == nil {
			paths = append(paths, f.Path)
		}
		byPath[f.Path] = append(byPath[f.Path], f)
	}
	for _, name := range paths {
		problems = append(problems, c.checkFile(ctx, name, byPath[name], read)...)
	}
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case problems != nil:
		return nil, reject(problems)
	}
	return json.Marshal(Join(found.Findings))
}

func tidy(f *schemas.Finding, dir string) {
	if below, err := filepath.Rel(dir, f.Path); err == nil && filepath.IsLocal(below) {
		f.Path = below
	}
	f.Path, f.EndLine = path.Clean(filepath.ToSlash(f.Path)), cmp.Or(f.EndLine, f.Line)
}

func (c *Checker) checkFile(ctx context.Context, name string, found []*schemas.Finding, read Source) (problems []string) {
	if !filepath.IsLocal(name) || slices.Contains(strings.Split(name, "/"), ".git") {
		return []string{fmt.Sprintf("%q is not a file of the workspace", name)}
	}
	content, err := read(ctx, name)
	if err != nil {
		return []string{fmt.Sprintf("%q cannot be read: %v", name, config.Cause(err))}
	}
	lines := slices.Collect(bytes.Lines(content))
	c.unended[place{name, max(1, len(lines))}] = !bytes.HasSuffix(content, []byte("\n"))
	for _, f := range found {
		switch {
		case f.EndLine < f.Line:
			problems = append(problems, fmt.Sprintf("in %q, end_line %d comes before line %d", name, f.EndLine, f.Line))
		case f.EndLine > max(1, len(lines)): // An empty file can be a fault too.
			problems = append(problems, fmt.Sprintf("%q has %s, and so no line %d", name, text.Count(len(lines), "line"), f.EndLine))
		case len(lines) > 0:
			c.code[place{name, f.Line}] = string(bytes.TrimSpace(lines[f.Line-1]))
		}
	}
	return problems
}

func reject(problems []string) error {
	list := text.List(problems, 20)
	return &loop.Rejection{
		Feedback: loop.Prompt(prompts, "misplaced", list),
		Outcome:  schemas.Fail(schemas.InvalidOutput, "invalid_output", "a finding points at nothing: %s", list).Fix("try a stronger model"),
	}
}

// Join returns findings as one output: the worst first, and without those that repeat another exactly.
func Join(found []schemas.Finding) schemas.Findings {
	all := append([]schemas.Finding{}, found...)
	slices.SortStableFunc(all, func(a, b schemas.Finding) int {
		return slices.Index(schemas.Severities, a.Severity) - slices.Index(schemas.Severities, b.Severity)
	})
	seen := map[string]int{}
	return schemas.Findings{Findings: slices.DeleteFunc(all, func(f schemas.Finding) bool {
		encoded, _ := json.Marshal(f) // It holds only strings and numbers.
		seen[string(encoded)]++
		return seen[string(encoded)] > 1
	})}
}

// located is a finding as other tools take it.
type located struct {
	schemas.Finding
	// fingerprint is unique in a run. It stays the same when the line moves or a model words the finding differently.
	fingerprint string
	// unended says that no newline follows its last line.
	unended bool
}

// locate returns a completed run's findings, with paths from the top of the repository.
func (c *Checker) locate(result *schemas.Result) (all []located, err error) {
	var found schemas.Findings
	if err := json.Unmarshal(result.Output, &found); err != nil {
		return nil, fmt.Errorf("the run gave no findings: %w", err)
	}
	seen := map[string]int{}
	for _, f := range found.Findings {
		key := fmt.Sprintf("%q %q", c.Within+f.Path, c.code[place{f.Path, f.Line}])
		seen[key]++
		unended := c.unended[place{f.Path, f.EndLine}]
		f.Path = c.Within + f.Path
		sum := sha256.Sum256(fmt.Append(nil, key, seen[key]))
		all = append(all, located{f, fmt.Sprintf("%x", sum[:16]), unended})
	}
	return all, nil
}
