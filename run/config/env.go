package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/joho/godotenv"

	"github.com/errand/errand/schemas"
)

// Env is an environment, as NAME=value. Of two entries with one name, the later wins.
type Env []string

// Lookup returns a variable's value, and whether it is set.
func (e Env) Lookup(name string) (string, bool) {
	for _, entry := range slices.Backward(e) {
		if len(entry) > len(name) && entry[len(name)] == '=' && strings.HasPrefix(entry, name) {
			return entry[len(name)+1:], true
		}
	}
	return "", false
}

// Get returns a variable's value, or "".
func (e Env) Get(name string) string {
	value, _ := e.Lookup(name)
	return value
}

// withFile adds a file's variables. Those that are set already stay as they are.
func (e Env) withFile(path string) (Env, error) {
	text, err := ReadText(path, MaxFileBytes)
	if err != nil {
		return nil, schemas.Setup("bad_env_file", "cannot read --env-file %s: %v", path, err).Fix("check the path")
	}
	// The parser would take $DEF in a key such as abc$DEF for a variable. As in the settings, only ${DEF} is one.
	const dollar = "\uE024"
	variables, err := godotenv.Unmarshal(strings.NewReplacer("${", "${", `\$`, dollar, "$", dollar).Replace(string(text)))
	if _, nameless := variables[""]; err != nil || nameless {
		// The parser's own message quotes the file, which holds keys.
		return nil, schemas.Setup("bad_env_file", "--env-file %s is not a list of variables", path).
			Fix("write one NAME=value on each line, and close every quote")
	}
	e = slices.Clone(e)
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		if e.Get(name) == "" {
			e = append(slices.DeleteFunc(e, func(entry string) bool { return entry == name+"=" }),
				name+"="+strings.ReplaceAll(variables[name], dollar, "$"))
		}
	}
	return e, nil
}
