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

	"github.com/errand/errand/run/internal/lazy"
	"github.com/errand/errand/run/internal/yamlparse"
	"github.com/errand/errand/schemas"
)

func checkJSON(path string, source []byte) *Problem {
	problem := checkStrictJSON(source)
	if problem == nil || isTemplate(lineText(source, problem.Line)) || yamlparse.Nesting(source) > schemas.MaxNesting {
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
	if slices.ContainsFunc([]string{
		".jsonc", "tsconfig", "jsconfig", ".vscode/", ".zed/", "devcontainer", "eslintrc", "babelrc", "appsettings", "deno.json", "turbo.json",
	}, marked) {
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

// rareYAML matches explicit keys, keys in brackets, and tags or anchors without a value. The parser rejects some valid uses of these.
var rareYAML = lazy.Regexp(`(?m)^[ -]*\?(\s|$)|[\]}] *:(\s|$)|(^|\s)(!!\w+|&\w+) *[:,]|!!\w+ *$|^%`)

func checkYAML(source []byte) (problem *Problem) {
	// GitHub's ${{ }} is plain YAML, and its workflows are worth checking.
	if isTemplate(bytes.ReplaceAll(source, []byte("${{"), nil)) {
		return nil
	}
	defer func() {
		if recover() != nil { // A panic of the parser says nothing about the file.
			problem = nil
		}
	}()
	_, err := yamlparse.Parse(source, parser.AllowDuplicateMapKey())
	if failure, ok := errors.AsType[yaml.Error](err); ok && failure.GetToken() != nil && !rareYAML().Match(source) {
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
