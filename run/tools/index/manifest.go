package index

import (
	"bytes"
	"cmp"
	_ "embed"
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/tailscale/hujson"
)

// frameworkTable has a line for each framework: its name, a tab, and the packages that stand for it.
//
//go:embed frameworks.txt
var frameworkTable string

var frameworkByPackage = sync.OnceValue(func() map[string]string {
	byPackage := map[string]string{}
	for line := range lines(frameworkTable) {
		name, packages, _ := strings.Cut(line, "\t")
		for each := range strings.FieldsSeq(packages) {
			byPackage[each] = name
		}
	}
	return byPackage
})

// frameworkOf returns the framework that an import or a dependency belongs to, or "".
func frameworkOf(name string) string {
	for end := 1; end <= len(name); end++ {
		if end == len(name) || name[end] == '/' || name[end] == '.' || name[end] == ':' {
			if framework := frameworkByPackage()[name[:end]]; framework != "" {
				return framework
			}
		}
	}
	return ""
}

// frameworks lists what the files depend on, the most used first.
func frameworks(files []*file) []string {
	uses := map[string]int{}
	for _, f := range files {
		for name := range lines(f.imports) {
			if !strings.Contains(name, "\t") {
				uses[frameworkOf(name)]++
			}
		}
	}
	delete(uses, "")
	return byCount(uses)
}

func byCount(counts map[string]int) []string {
	return slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], strings.Compare(a, b)) })
}

func isManifest(name string) bool {
	switch name {
	case "go.mod", "Cargo.toml", "package.json", "tsconfig.json", "tsconfig.base.json", "tsconfig.app.json", "jsconfig.json",
		"pyproject.toml", "requirements.txt", "Pipfile", "pom.xml", "build.gradle", "build.gradle.kts":
		return true
	}
	return false
}

// readManifest returns a line for each dependency that is a framework, and "NAME\tPLACE" for each
// name by which code imports a place relative to the manifest.
func readManifest(name string, text []byte) string {
	if strings.HasSuffix(name, ".json") {
		return strings.Join(readScriptManifest(text), "\n")
	}
	var found []string
	named := false
	for line := range lines(string(text)) {
		line, _, _ = strings.Cut(line, "#")
		words := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" \t\r\"'=<>~![](),;:", r) })
		switch {
		case len(words) == 0 || words[0] == "description" || strings.HasSuffix(line, "// indirect"):
		case !named && len(words) > 1 && name == "go.mod" && words[0] == "module":
			found, named = append(found, words[1]+"\t."), true
		case !named && len(words) > 1 && name == "Cargo.toml" && words[0] == "name":
			found, named = append(found, strings.ReplaceAll(words[1], "-", "_")+"\tsrc"), true
		default:
			for _, word := range words {
				word = strings.ToLower(word)
				if frameworkOf(word) != "" {
					found = append(found, word)
				}
			}
		}
	}
	return strings.Join(found, "\n")
}

func readScriptManifest(text []byte) (found []string) {
	var manifest struct {
		Name                          string
		Dependencies, DevDependencies map[string]any
		CompilerOptions               struct {
			BaseURL string
			Paths   map[string][]string
		}
	}
	if nestsDeeply := bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) > 10000; nestsDeeply {
		return nil
	}
	text, _ = hujson.Standardize(append(slices.Clip(text), '\n'))
	_ = json.Unmarshal(text, &manifest) // What could be read is enough.
	for _, dependencies := range []map[string]any{manifest.Dependencies, manifest.DevDependencies} {
		found = slices.AppendSeq(found, maps.Keys(dependencies))
	}
	found = slices.DeleteFunc(found, func(name string) bool { return frameworkOf(name) == "" })
	if manifest.Name != "" {
		found = append(found, manifest.Name+"\t.", manifest.Name+"\tsrc")
	}
	base := manifest.CompilerOptions.BaseURL
	if base != "" {
		found = append(found, "\t"+base)
	}
	for alias, places := range manifest.CompilerOptions.Paths {
		for _, place := range places {
			found = append(found, strings.TrimRight(alias, "/*")+"\t"+path.Join(base, strings.TrimSuffix(place, "*")))
		}
	}
	slices.Sort(found)
	return found
}
