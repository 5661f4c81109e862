package config

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/errand/errand/run/internal/lazy"
	"github.com/errand/errand/schemas"
)

// Only ${NAME} and ${NAME:-default} are variables, so $ref in a schema and $x in a template are left alone.
var variable = lazy.Regexp(`\$?\$\{([A-Za-z_][A-Za-z0-9_]*)(:-[^}]*)?\}`)

// expansion puts variables into a document's values. It comes after parsing, so a value is never read as YAML.
type expansion struct {
	document *Document
	env      Env
	expanded []expanded
}

type expanded struct {
	path  []string
	text  string
	set   func(any)
	unset error
}

func (x *expansion) walk(value any, path []string, set func(any)) {
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			// Anchors are expanded where they are used, and the shell expands its own commands.
			if len(path) > 0 || (!strings.HasPrefix(key, "x-") && key != "setup" && key != "verify") {
				x.walk(value[key], append(slices.Clip(path), key), func(child any) { value[key] = child })
			}
		}
	case []any:
		for i := range value {
			x.walk(value[i], append(slices.Clip(path), strconv.Itoa(i)), func(child any) { value[i] = child })
		}
	case string:
		if len(path) == 3 && path[0] == "models" && path[2] == "systemPromptPath" {
			value = withBraces(value)
		}
		if strings.Contains(value, "${") {
			text, unset := x.expand(value, path)
			set(text)
			x.expanded = append(x.expanded, expanded{path, text, set, unset})
		}
	}
}

var bareVariable = lazy.Regexp(`\$([A-Za-z_][A-Za-z0-9_]*)`)

// withBraces writes $NAME and a leading ~ in a path as variables. CPE's settings have $HOME in the path of a prompt.
func withBraces(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		path = "$HOME/" + rest
	}
	return bareVariable().ReplaceAllString(path, "$${$1}")
}

func (x *expansion) expand(text string, path []string) (_ string, unset error) {
	return variable().ReplaceAllStringFunc(text, func(use string) string {
		if strings.HasPrefix(use, "$$") {
			return use[1:]
		}
		name, fallback, hasFallback := strings.Cut(use[2:len(use)-1], ":-")
		value, set := x.env.Lookup(name)
		switch {
		case value == "" && hasFallback:
			return fallback
		case !set:
			unset = schemas.Setup("bad_config", "%s: %s uses ${%s}, which is not set", x.document.At(path...), strings.Join(path, "."), name).
				Fix("set %s, load it with --env-file, or write ${%[1]s:-default}", name)
			return use
		}
		return value
	}), unset
}

// check validates the expanded document. Where the schema wants a number or a boolean, a variable may give one.
func (x *expansion) check(validator *schemas.Validator) error {
	problems, _ := errors.AsType[schemas.Problems](validator.Check(x.document.Value))
	if problems == nil {
		return nil
	}
	for _, value := range x.expanded {
		if !slices.ContainsFunc(problems, func(problem schemas.Problem) bool { return slices.Equal(problem.Path, value.path) }) {
			continue
		}
		if value.unset != nil {
			return value.unset
		}
		var typed any
		if json.Unmarshal([]byte(value.text), &typed) == nil {
			value.set(typed)
		}
	}
	return x.document.Check(validator)
}
