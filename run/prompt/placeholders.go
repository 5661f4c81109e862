package prompt

import (
	"slices"
	"strings"
	"unicode"

	"github.com/errand/errand/run/internal/lazy"
	"github.com/errand/errand/schemas"
)

// SplitWords splits a line at spaces. A quote at the start of a word, or after key=, holds spaces
// until its partner; any other quote, as in "don't", is an ordinary character.
func SplitWords(line string) (words []string) {
	for {
		line = strings.TrimLeftFunc(line, unicode.IsSpace)
		if line == "" {
			return words
		}
		end := strings.IndexFunc(line+" ", unicode.IsSpace)
		word := line[:end]
		if open := strings.IndexAny(word, `"'`); open == 0 || (open > 0 && word[open-1] == '=') {
			if length := strings.IndexByte(line[open+1:], line[open]); length >= 0 {
				after := open + length + 2
				end = after + strings.IndexFunc(line[after:]+" ", unicode.IsSpace)
				word = line[:open] + line[open+1:after-1] + line[after:end]
			}
		}
		words, line = append(words, word), line[end:]
	}
}

var (
	named       = lazy.Regexp(`^[A-Za-z_][\w-]*=`)
	placeholder = lazy.Regexp(`\{\{\s*[\w.-]+\s*\}\}|\$ARGUMENTS\[\d\]|\$[A-Z][A-Z0-9_]*\b|\$[1-9]\b`)
)

// Bind gives each declared argument its value: from a key=value word, else from the other words in
// order, else its default. ARGUMENTS is those other words, joined. what names the command in errors.
func Bind(what string, declared []schemas.Argument, words []string) (map[string]string, error) {
	values := map[string]string{}
	var names, loose []string
	for _, argument := range declared {
		names = append(names, argument.Name)
	}
	for _, word := range words {
		key, value, _ := strings.Cut(word, "=")
		switch {
		case !named().MatchString(word):
			loose = append(loose, word)
		case len(declared) > 0 && !slices.Contains(names, key):
			return nil, schemas.Setup("bad_argument", "%s has no argument %q%s", what, key, schemas.Suggest(key, names)).
				Fix("to pass it as a value, write NAME=%q", word)
		default:
			values[key] = value
		}
	}
	values["ARGUMENTS"] = strings.Join(loose, " ")
	for _, argument := range declared {
		_, given := values[argument.Name]
		switch {
		case given:
		case len(loose) > 0:
			values[argument.Name], loose = loose[0], loose[1:]
		case argument.Default != nil:
			values[argument.Name] = string(*argument.Default)
		case argument.Required:
			return nil, schemas.Setup("bad_argument", "%s needs the argument %q", what, argument.Name).Fix("add %s=VALUE", argument.Name)
		default:
			values[argument.Name] = ""
		}
	}
	return values, nil
}

// Fill replaces each {{name}} and $NAME that lookup knows. It makes one pass, so a value is never read as a placeholder.
func Fill(text string, lookup func(written string) (string, bool)) string {
	return placeholder().ReplaceAllStringFunc(text, func(written string) string {
		if value, ok := lookup(written); ok {
			return value
		}
		return written
	})
}

// PlaceholderName returns the name in a placeholder of either style.
func PlaceholderName(written string) string { return strings.Trim(written, "{}$ \t\r\n") }

func lookupIn(values map[string]string) func(string) (string, bool) {
	return func(written string) (string, bool) {
		name := PlaceholderName(written)
		value, ok := values[name]
		if !ok && written[0] == '$' {
			value, ok = values[strings.ToLower(name)]
		}
		return value, ok
	}
}

// Lookup finds a placeholder among values, or among {{model}}, {{cwd}}, {{branch}} and {{env.NAME}}.
func (l *Library) Lookup(values map[string]string, model string) func(written string) (string, bool) {
	return func(written string) (string, bool) {
		if value, ok := lookupIn(values)(written); ok || written[0] == '$' {
			return value, ok
		}
		switch name := PlaceholderName(written); name {
		case "model":
			return model, true
		case "cwd":
			return l.Workspace.Dir(), true
		case "branch":
			return Branch(l.Workspace.Dir()), true
		default:
			if variable, ok := strings.CutPrefix(name, "env."); ok {
				return l.Settings.Env.Lookup(variable)
			}
			return "", false
		}
	}
}
