package checkfiles

import (
	"bytes"
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/lazy"
	"github.com/errand/errand/run/workspace/changes"
)

var (
	// dependencyList matches the files that hold nothing but dependencies.
	dependencyList = lazy.Regexp(`(^|/)(go\.(mod|sum|work)|package-lock\.json|npm-shrinkwrap\.json|` +
		`pnpm-(lock|workspace)\.yaml|(yarn|bun|uv|poetry|pdm|Cargo|Pipfile|Gemfile|composer)\.lock|` +
		`Pipfile|Gemfile|[\w-]*(requirements|constraints)[\w.-]*\.(txt|in)|` +
		`requirements/[\w.-]+\.(txt|in)|environment\.ya?ml|libs\.versions\.toml|gradle\.lockfile)$`)
	dependencySection = lazy.Regexp(`(?i)dependenc|^build-system$|^options\.extras_require$|\.sources$|^patch\.`)
	// dependencyText matches the dependencies in setup.py, pyproject.toml, setup.cfg, pom.xml and Gradle's scripts.
	dependencyText = lazy.Regexp(`(?ms)(dependencies|requires?)\s*=\s*[\[{].*?[\]}]\s*,?\s*$|` +
		`^install_requires\s*=[^\n]*(\n[ \t]+[^\n]*)*|<(dependency|parent)>.*?</(dependency|parent)>|` +
		`<[\w.-]+\.version>[^<]*|^\s*\w*([iI]mplementation|[aA]pi|Only|Processor)\b[^\n]*`)
)

// AltersDependencies reports whether the changes add, remove or update a dependency, so that what was installed is out of date.
func AltersDependencies(files []changes.File) bool {
	return slices.ContainsFunc(files, func(file changes.File) bool {
		name := path.Base(file.Path)
		switch {
		case isData(file.Path):
		case dependencyList().MatchString(file.Path):
			return true
		case name == "package.json" || name == "setup.py" || partsFor(name) != nil:
			return dependenciesIn(name, content(file.Before)) != dependenciesIn(name, content(file.After))
		}
		return false
	})
}

var versionWord = lazy.Regexp(`\d+(\.\d+)+[\w.+-]*`)

// RestoresVersions reports whether a later form of a list of dependencies has a version that an upgrade replaced, and none that it brought.
func RestoresVersions(upgrade changes.File, later *changes.Image) bool {
	if !AltersDependencies([]changes.File{upgrade}) {
		return false
	}
	count := func(image *changes.Image) map[string]int {
		counts := map[string]int{}
		for _, version := range versionWord().FindAll(trailingComment().ReplaceAll(content(image), nil), -1) {
			counts[string(version)]++
		}
		return counts
	}
	old, upgraded, now := count(upgrade.Before), count(upgrade.After), count(later)
	for version, times := range upgraded {
		if times > old[version] && now[version] > old[version] {
			return false
		}
	}
	for version, times := range old {
		if times > upgraded[version] && now[version] > upgraded[version] {
			return true
		}
	}
	return false
}

var trailingComment = lazy.Regexp(`(?m)(^|\s)(#|//|<!--).*`)

func dependenciesIn(name string, text []byte) string {
	if name == "package.json" {
		keys := readPackage(text)
		maps.DeleteFunc(keys, func(key string, _ any) bool {
			return !strings.HasSuffix(strings.ToLower(key), "dependencies") && key != "overrides" && key != "resolutions" && key != "workspaces"
		})
		if len(keys) == 0 {
			return ""
		}
		found, _ := json.Marshal(keys)
		return string(found)
	}
	found := bytes.Join(dependencyText().FindAll(text, -1), nil)
	for _, s := range sections(text) {
		if dependencySection().MatchString(s.name) {
			found = append(found, text[s.start:s.end]...)
		}
	}
	return squeezed(found)
}

// MayBeTestData reports whether a file could be what a test compares with, although its name does not say so.
func MayBeTestData(file string) bool {
	name := path.Base(file)
	return !IsCode(file) && !IsTest(file) && !isBuildFile(file) &&
		!dependencyList().MatchString(file) && partsFor(name) == nil && name != "package.json"
}
