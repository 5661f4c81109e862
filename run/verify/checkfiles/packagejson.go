package checkfiles

import (
	"encoding/json"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// packageSettings are the keys of package.json that hold a runner's or a linter's settings.
var packageSettings = []string{
	"jest", "mocha", "ava", "tap", "c8", "nyc", "vitest", "eslintConfig", "eslintIgnore", "prettier", "xo", "standard", "stylelint",
}

// packageFile holds the keys of a package.json.
type packageFile map[string]any

func readPackage(text []byte) (file packageFile) {
	_ = json.Unmarshal(text, &file) // One that does not parse has no keys.
	return file
}

func (p packageFile) scripts() map[string]any {
	scripts, _ := p["scripts"].(map[string]any)
	return scripts
}

// matching returns the scripts that names select, with those that run before and after them. A name may end in *.
func (p packageFile) matching(names []string) (found []string) {
	for script := range p.scripts() {
		if slices.ContainsFunc(names, func(name string) bool {
			prefix, isPattern := strings.CutSuffix(name, "*")
			return script == name || script == "pre"+name || script == "post"+name ||
				(isPattern && strings.HasPrefix(script, strings.TrimRight(prefix, "*")))
		}) {
			found = append(found, script)
		}
	}
	slices.Sort(found)
	return found
}

// addPackageScripts follows a run of npm or its like into the scripts that it names.
func (s *Suite) addPackageScripts(arguments, dirs []string) {
	var names []string
	for i, argument := range arguments {
		switch {
		case i > 0 && slices.Contains([]string{"--prefix", "-C", "--dir", "--cwd"}, arguments[i-1]):
			dirs = []string{path.Join(dirs[len(dirs)-1], argument)}
		case argument == "t" || argument == "tst":
			names = append(names, "test")
		case !strings.HasPrefix(argument, "-"):
			names = append(names, strings.TrimPrefix(argument, "npm:"))
		}
	}
	s.scripts = append(s.scripts, names...)
	found := false
	for _, dir := range dirs {
		file := readPackage(s.read(path.Join(dir, "package.json")))
		for _, name := range file.matching(names) {
			script, _ := file.scripts()[name].(string)
			found, s.scripts = true, append(s.scripts, name)
			s.addScript(script, dir)
		}
	}
	if !found && len(names) > 0 && linter().MatchString(names[0]) { // yarn and pnpm also run a package's program by its name.
		s.lints = true
	} else {
		s.runsMore = s.runsMore || !found
	}
}

// restorePackage puts back the scripts that the check runs and the runners' settings, and keeps the file's layout.
func (s *Suite) restorePackage(before, after []byte) (text []byte, changed bool) {
	was, now := readPackage(before), readPackage(after)
	// A package of a workspace has scripts of its own, which may run others.
	names := was.matching(s.scripts)
	for i := 0; i < len(names); i++ {
		script, _ := was.scripts()[names[i]].(string)
		words := strings.Fields(script)
		if slices.ContainsFunc(words, func(word string) bool { return word == "run" || word == "yarn" || word == "pnpm" }) {
			names = append(names, slices.DeleteFunc(was.matching(words), func(name string) bool { return slices.Contains(names, name) })...)
		}
	}
	var patch []map[string]any
	restore := func(parent, key string, was, now map[string]any) {
		operation := map[string]any{"op": "add", "path": parent + "/" + strings.NewReplacer("~", "~0", "/", "~1").Replace(key), "value": was[key]}
		if _, existed := was[key]; !existed {
			operation = map[string]any{"op": "remove", "path": operation["path"]}
		}
		if !reflect.DeepEqual(was[key], now[key]) {
			patch = append(patch, operation)
		}
	}
	for _, key := range packageSettings {
		restore("", key, was, now)
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(append(now.matching(slices.Concat(s.scripts, names)), names...)))) {
		restore("/scripts", name, was.scripts(), now.scripts())
	}
	operations, _ := json.Marshal(patch)
	if value, err := hujson.Parse(slices.Clone(after)); patch != nil && err == nil && value.Patch(operations) == nil {
		text = value.Pack()
	}
	return text, patch != nil
}
