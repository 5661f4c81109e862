package outline

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/parser"
	"github.com/tailscale/hujson"
	libyaml "go.yaml.in/yaml/v3"
)

const (
	// goccy/go-yaml takes time by the square of a mapping's keys.
	maxSecondOpinionBytes = 256 << 10
	// A file that nests deeper is not checked.
	maxNesting = 200
)

func checkJSON(path string, source []byte) *Problem {
	problem := checkStrictJSON(source)
	if problem == nil || isTemplate(lineText(source, problem.Line)) || nestsTooDeep(source) {
		return nil
	}
	if !takesComments(path, source) {
		return problem
	}
	_, err := hujson.Parse(append(slices.Clip(source), '\n'))
	if err == nil || onlyComments(source) {
		return nil
	}
	if _, unread := fmt.Sscanf(err.Error(), "hujson: line %d,", &problem.Line); unread == nil {
		problem.Message = cmp.Or(errors.Unwrap(err), err).Error()
	}
	return problem
}

// checkStrictJSON accepts any number of values, since logs of JSON lines are often named .json.
func checkStrictJSON(source []byte) *Problem {
	decoder := json.NewDecoder(bytes.NewReader(source))
	for {
		start := int(decoder.InputOffset())
		err := decoder.Decode(new(json.RawMessage))
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			continue
		}
		// Unlike the decoder's, Unmarshal's offsets are exact.
		if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(source[start:], new(json.RawMessage))); ok {
			start += int(syntax.Offset) - 1
			err = syntax
		}
		return &Problem{Line: lineAt(source, start), Message: err.Error(), Certain: true}
	}
}

// takesComments reports whether the file's reader allows comments and trailing commas,
// going by its name or by its having comments.
func takesComments(path string, source []byte) bool {
	name := strings.ToLower(filepath.Base(path))
	if name == "package.json" || name == "package-lock.json" || name == "composer.json" {
		return false
	}
	marked := func(mark string) bool { return strings.Contains(filepath.Base(filepath.Dir(path))+"/"+name, mark) }
	if slices.ContainsFunc([]string{".jsonc", "tsconfig", "jsconfig", ".vscode/", ".zed/", "devcontainer", "eslintrc", "babelrc", "appsettings", "deno.json", "turbo.json"}, marked) {
		return true
	}
	for inString, i := false, 0; i < len(source); i++ {
		switch c := source[i]; {
		case c == '"':
			inString = !inString
		case c == '\\':
			i++
		case c == '/' && !inString:
			return true
		}
	}
	return false
}

func onlyComments(source []byte) bool {
	_, err := hujson.Parse(append(slices.Clip(source), "\n0"...))
	return err == nil
}

// checkYAML asks two parsers, since each rejects some valid files that the other takes.
func checkYAML(source []byte) (problem *Problem) {
	// GitHub's ${{ }} is plain YAML, and its workflows are worth checking.
	if isTemplate(bytes.ReplaceAll(source, []byte("${{"), nil)) || nestsTooDeep(source) {
		return nil
	}
	defer func() {
		if recover() != nil { // a parser's failure says nothing about the file
			problem = nil
		}
	}()
	var err error
	for decoder := libyaml.NewDecoder(bytes.NewReader(source)); err == nil; {
		err = decoder.Decode(new(libyaml.Node))
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	if len(source) > maxSecondOpinionBytes {
		problem = &Problem{Line: 1, Message: err.Error()}
		_, _ = fmt.Sscanf(problem.Message, "yaml: line %d:", &problem.Line) // not every message has one
		return problem
	}
	_, err = parser.ParseBytes(bytes.ReplaceAll(source, []byte("\r\n"), []byte("\n")), 0, parser.AllowDuplicateMapKey())
	if failure, ok := errors.AsType[yaml.Error](err); ok && failure.GetToken() != nil {
		return &Problem{Line: failure.GetToken().Position.Line, Message: failure.GetMessage(), Certain: true}
	}
	return nil
}

func isTemplate(text []byte) bool {
	return slices.ContainsFunc([]string{"{{", "{%", "<%"}, func(mark string) bool { return bytes.Contains(text, []byte(mark)) })
}

func lineText(source []byte, number int) []byte {
	for line := range bytes.Lines(source) {
		if number--; number == 0 {
			return line
		}
	}
	return nil
}

func nestsTooDeep(source []byte) bool {
	depth := 0
	for _, c := range source {
		switch c {
		case '[', '{':
			if depth++; depth > maxNesting {
				return true
			}
		case ']', '}':
			depth = max(depth-1, 0)
		}
	}
	return bytes.Contains(source, bytes.Repeat([]byte("- "), maxNesting))
}
