package checkfiles

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/lazy"
	"github.com/errand/errand/run/internal/outline"
	"github.com/errand/errand/run/workspace/changes"
)

// role is what a file is to a check.
type role int

const (
	other role = iota
	// testFile holds tests, or the data and helpers that they use.
	testFile
	// rustSource may hold tests beside its code.
	rustSource
	// checkFile says what the check runs, in whole or in part.
	checkFile
)

var (
	// holdsCases matches the files in which the usual runners look for tests.
	holdsCases = lazy.Regexp(`_test\.go$|(^|/)(test[^/]*|[^/]*_tests?)\.py$|` +
		`[._-](test|spec)\.[cm]?[jt]sx?$|(^|/)(tests?|__tests__|spec)/.*\.[cm]?[jt]sx?$|` +
		`(^|/)test(-[^/]*)?\.[cm]?[jt]s$|(^|/)(Test[^/]*|[^/]*(Test|Tests|TestCase|IT))\.java$|` +
		`(^|/)tests/.*\.rs$|(^|/)(tests?|test_[^/]*|[^/]*_tests?)\.rs$`)
	// The names below say that a path is a test or its data, in any language. Words are split at punctuation and capitals first.
	testFolder = lazy.Regexp(`(^|/)((\w+ )*(unit|self|integration)?test(s|suite|data|cases|utils?|helpers?)?( \w+)?|` +
		`fixtures|e2e|  ?(tests|snapshots|mocks|fixtures)  ?)/`)
	testName = lazy.Regexp(`(^|/)((unit|self|run)?tests?( [^/]*)?|[^/]* ((unit|self)?tests?|test case|spec)|fixtures?)$`)
	// dataWord and dataType mark what is not code as expected output, and specFolder has tests only in the languages that call them specs.
	dataWord   = lazy.Regexp(`(^|[ /])(expected|goldens?|snapshots?|baselines?|approved|cassettes|fixture)([ /]|$)`)
	dataType   = lazy.Regexp(`\.(snap|golden|expected|stdout|stderr|ambr|bats|feature|t|test-d\.ts)$`)
	specFolder = lazy.Regexp(`(^|/)specs?/.*\.(rb|lua|cr|coffee|sh|php|[cm]?[jt]sx?)$`)
	wordBreak  = lazy.Regexp(`([a-z\d])([A-Z])`)
	// notTests matches the files that have such a name only because they are about tests.
	notTests = lazy.Regexp(`(^|/)\.github/|\.(md|rst|adoc)$|(^|/)[\w-]*requirements[\w-]*\.(txt|in)$|(^|/)requirements/`)
	// generated matches what running tests leaves beside them.
	generated = lazy.Regexp(`(^|/)(__pycache__|\.pytest_cache|node_modules)/`)

	runnerSettings = lazy.Regexp(`(^|/)(conftest\.py|\.?pytest\.(ini|toml)|\.coveragerc|noxfile\.py|(site|user)customize\.py|` +
		`(jest|vitest|vite|ava|karma|playwright|cypress|nyc)\.(config|conf|workspace|setup)(\.\w+)+|` +
		`setupTests\.\w+|\.(mocharc|nycrc|c8rc|taprc)(\.\w+)?|mocha\.opts|jasmine\.json|` +
		`junit-platform\.properties|testng\.xml|\.?nextest\.toml|CTestCustom\.cmake|\.rspec)$`)
	linterSettings = lazy.Regexp(`(^|/)(\.?ruff\.toml|\.flake8|\.?pylintrc|` +
		`\.?mypy\.ini|pyrightconfig\.json|\.isort\.cfg|\.pre-commit-config\.yaml|` +
		`\.(eslint|prettier|stylelint|oxlint|markdownlint|shellcheck)(rc|ignore)?(\.\w+)?|` +
		`(eslint|prettier|stylelint|xo)\.config\.\w+|biome\.jsonc?|[jt]sconfig(\.[\w-]+)*\.json|` +
		`\.golangci\.\w+|staticcheck\.conf|\.?revive\.toml|\.?(clippy|rustfmt)\.toml|` +
		`[\w-]*(checkstyle|spotbugs|pmd)[\w-]*\.xml|\.yamllint(\.\w+)?|\.clang-(format|tidy)|\.editorconfig|\.rubocop\.yml)$`)
	// toolSettings matches the files that steer a build tool, whatever it is asked to run.
	toolSettings = lazy.Regexp(`(^|/)(tox\.ini|[Jj]ustfile|Taskfile\.ya?ml|\.npmrc|\.yarnrc(\.yml)?|` +
		`turbo\.json|\.cargo/config(\.toml)?|\.mvn/(maven|jvm)\.config|\.mvn/extensions\.xml|gradlew|mvnw)$`)
)

// HoldsCases reports whether the usual runners look for tests in a file of that name.
func HoldsCases(file string) bool {
	return holdsCases().MatchString(file) && !generated().MatchString(file)
}

// IsTest reports whether a path's name says that it is a test, or a helper or data for one.
func IsTest(file string) bool {
	words := strings.ToLower(wordBreak().ReplaceAllString(strings.TrimSuffix(file, path.Ext(file)), "$1 $2"))
	words = strings.NewReplacer("_", " ", "-", " ", ".", " ").Replace(words)
	switch {
	case strings.Contains("/"+file, "/src/main/"):
		return false
	case holdsCases().MatchString(file), dataType().MatchString(file), specFolder().MatchString(file):
		return true
	case notTests().MatchString(file):
		return path.Ext(file) != ".txt" && (isData(file) || strings.Contains(words, "fixtures/"))
	case path.Ext(file) == ".go": // Only its ending makes a Go file a test.
		return testFolder().MatchString(words)
	}
	return testFolder().MatchString(words) || testName().MatchString(words) || (!IsCode(file) && dataWord().MatchString(words))
}

var code = lazy.Regexp(`\.(c|h|[ch]pp|cc|cxx|hh|m|mm|cs|fs|kts?|scala|groovy|clj|` +
	`rb|php|p[lm]|lua|exs?|erl|hs|ml|swift|dart|zig|nim|jl|[rR]|vue|svelte|sh|bash)$`)

// IsCode reports whether a path has the ending of a programming language.
func IsCode(file string) bool { return outline.LanguageOf(file) != "" || code().MatchString(file) }

func (s *Suite) roleOf(file changes.File) role {
	name, isNew := path.Base(file.Path), file.Before == nil
	switch {
	case generated().MatchString(file.Path):
		return other
	case slices.Contains(s.programs, file.Path) && !s.isRunAsTests(file):
		return checkFile
	case isNew && s.standsIn(file.Path):
		return checkFile
	case isData(file.Path):
		return testFile
	case runnerSettings().MatchString(file.Path):
		if s.OnlyLints {
			return testFile
		}
		return checkFile
	case linterSettings().MatchString(file.Path), toolSettings().MatchString(file.Path), partsFor(name) != nil, name == "package.json":
		return checkFile
	case isMakefile(name) && s.targets != nil:
		return checkFile
	case IsTest(file.Path),
		path.Ext(name) == ".py" && saysCheck().MatchString(name) && len(casesIn(context.Background(), name, content(file.Before))) > 0:
		return testFile
	case path.Ext(name) == ".rs":
		return rustSource
	}
	return other
}

// isData reports a file in a folder of test data, where even a Makefile is only input.
func isData(file string) bool {
	return slices.ContainsFunc(strings.Split(path.Dir(file), "/"),
		func(folder string) bool { return folder == "testdata" || folder == "__fixtures__" })
}

// isRunAsTests reports a test file that the check runs directly, as in "python test_calc.py".
func (s *Suite) isRunAsTests(file changes.File) bool {
	return holdsCases().MatchString(file.Path) && len(casesIn(context.Background(), file.Path, content(cmp.Or(file.Before, file.After)))) > 0
}

// standsIn reports whether a new file would keep the check from doing its work: by taking the name of the test runner's
// module or of a make target, or by cutting tests out of their Go module.
func (s *Suite) standsIn(file string) bool {
	top, _, _ := strings.Cut(strings.TrimSuffix(file, ".py"), "/")
	switch {
	case path.Base(file) == "go.mod" || path.Base(file) == "go.work":
		return path.Dir(file) != "." && s.read(path.Dir(file)) != nil && !isData(file)
	case top == "pytest" || top == "unittest" || top == "_pytest":
		return true
	case slices.Contains(s.modules, top) && linter().MatchString(top):
		return true
	}
	return slices.Contains(s.targets, file) || (slices.Contains(s.targets, top) && s.read(top) == nil && !holdsCases().MatchString(file))
}
