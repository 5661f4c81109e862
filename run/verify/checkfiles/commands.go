package checkfiles

import (
	"bytes"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/lazy"
	"github.com/errand/errand/run/internal/shell"
)

// maxFollowed bounds how many recipes and scripts are read to learn what a check runs.
const maxFollowed = 200

// Suite is what a check runs, as far as its text and the Makefiles and scripts behind it tell.
type Suite struct {
	// OnlyLints is true if the check only lints, formats, checks types or searches the source.
	OnlyLints bool

	// read returns a file of the tree as the run found it, or nil.
	read     func(path string) []byte
	followed map[string]bool
	// words holds every word of every command, and each as a path from the top of the workspace.
	words map[string]bool
	// targets are the goals given to make, where "" is the default one. scripts are those of package.json.
	targets, scripts []string
	// run holds the files that the check runs, and programs those of them whose names say that they are a part of it.
	run, programs []string
	// modules are those that Python is asked to run, for which a file of the same name could stand in.
	modules []string
	// commands holds every script and program that was followed, and texts the Makefiles and settings that they are in.
	commands        []string
	texts           []string
	steps           int
	lints, runsMore bool
}

// Mentions reports whether the check, or a script or Makefile behind it, holds a text.
func (s *Suite) Mentions(text string) bool {
	return slices.ContainsFunc(slices.Concat(s.commands, s.texts), func(followed string) bool { return strings.Contains(followed, text) })
}

// Sources reports whether the check starts by loading a file into the shell, so that all of it depends on that file.
func (s *Suite) Sources(file string) bool {
	loads := regexp.MustCompile(`^\s*(set -\w+\s*(;|&&|\n)\s*)?(\.|source) +(\./)?` + regexp.QuoteMeta(file) + `\s*(;|&&|\n)`)
	return loads.MatchString(s.commands[0])
}

var transformSettings = lazy.Regexp(`(^|/)(babel\.config\.\w+|\.babelrc(\.\w+)?|\.swcrc)$`)

// Steers reports whether a file has a say in the check,
// but may be the very thing to change: a program that it runs, or a compiler's settings.
func (s *Suite) Steers(file string) bool {
	return (slices.Contains(s.run, file) && !HoldsCases(file)) || transformSettings().MatchString(file)
}

// Lints reports whether any part of the check lints, formats, checks types or searches the source.
func (s *Suite) Lints() bool { return s.lints }

// Delegates reports whether the check runs make or a package's scripts.
func (s *Suite) Delegates() bool { return len(s.targets)+len(s.scripts) > 0 }

// Steps counts the commands in and behind the check that do more than move about or print.
func (s *Suite) Steps() int { return s.steps }

// Part returns what one command of the check runs.
func (s *Suite) Part(script string) *Suite { return Read(script, s.read) }

// Read finds out what a script runs. read returns a file by its path from the workspace, or nil.
func Read(script string, read func(path string) []byte) *Suite {
	s := &Suite{read: read, followed: map[string]bool{}, words: map[string]bool{}}
	s.addScript(script, ".")
	s.OnlyLints = s.lints && !s.runsMore
	return s
}

func (s *Suite) addScript(script, dir string) {
	key := dir + "\x00" + script
	if s.followed[key] {
		return
	}
	s.followed[key], s.commands = true, append(s.commands, script)
	s.lints = s.lints || searchesSource().MatchString(script)
	file, err := shell.Parse(script)
	if err != nil || len(s.followed) > maxFollowed {
		s.runsMore = true
		return
	}
	// A cd may be in a subshell, so each command is taken to run in any folder that was named before it.
	dirs := []string{dir}
	for _, words := range shell.Commands(file) {
		words = withoutWrappers(words)
		if len(words) > 1 && (words[0] == "cd" || words[0] == "pushd") {
			dirs = append(dirs, path.Join(dirs[len(dirs)-1], words[1]), path.Join(dir, words[1]))
			dirs = slices.Compact(dirs[max(0, len(dirs)-8):])
		} else if len(words) > 0 {
			s.addCommand(words, dirs)
		}
	}
}

var (
	// wrapper matches the words before the program that does the work.
	wrapper = lazy.Regexp(`^((\S*/)?(env|time|exec|command|nice|xargs|sudo|npx|bunx|uvx|cross-env|xvfb-run)|timeout( -\S+)* \S+|` +
		`(uv|poetry|pdm|hatch|pipenv|pipx) run|(npm|pnpm|yarn|bundle) (exec|dlx)|go tool|\w+=\S*)( -\S*)*( |$)`)
	linter = lazy.Regexp(`^(ruff|flake8|pylint|mypy|pyright|basedpyright|ty|` +
		`black|isort|pycodestyle|pyflakes|pydocstyle|bandit|codespell|compileall|` +
		`eslint|prettier|tsc|vue-tsc|biome|oxlint|stylelint|standard|xo|markdownlint(-cli2)?|` +
		`yamllint|shellcheck|shfmt|actionlint|hadolint|clang-format|clang-tidy|` +
		`gofmt|gofumpt|goimports|staticcheck|golangci-lint|revive|go (vet|fmt|build)|` +
		`rustfmt|cargo( \+\S+)? (fmt|clippy|check|build)|checkstyle|rubocop|pre-commit|` +
		`(mvnw?|gradlew?)(( -\S+)* (\S*(?i:spotless|checkstyle|pmd|spotbugs|lint|compile)\S*))+( -\S+)*$)( |$)`)
	// neutral matches the programs that a lint script may use without running any test.
	neutral = lazy.Regexp(`^(echo|printf|test|\[|true|false|:|set|export|exit|` +
		`tee|cat|wc|grep|rg|head|tail|sort|find|diff|dirname|pwd|popd|mkdir|rm|git)$`)
	interpreter = lazy.Regexp(`^(sh|bash|zsh|dash|source|\.|python[\d.]*|node|tsx|ts-node|deno|bun|ruby|perl)$`)
	// searchesSource matches a search that forbids a text. Any other grep may be what judges a program's output.
	searchesSource = lazy.Regexp(`(^|[\s(])(! +[ef]?grep|git grep|rg|grep( +-\S+)* +-\w*[rR]\w*) `)
	saysLint       = lazy.Regexp(`(?i)(^|[^a-z])(lint(er)?|fmt|format|style|typecheck)([^a-z]|$)`)
	saysCheck      = lazy.Regexp(`(?i)(^|[^a-z])(ci|lint|verify|checks?|(run|unit|self)?test(s|ing|all|suite)?|runchecks?)([^a-z]|$)`)
)

func withoutWrappers(words []string) []string {
	for {
		found := wrapper().FindString(strings.Join(words[:min(len(words), 8)], " "))
		count := len(strings.Fields(found))
		if count == 0 || count > len(words) {
			return words
		}
		words = words[count:]
	}
}

func (s *Suite) addCommand(words, dirs []string) {
	for _, word := range words {
		word, _, _ = strings.Cut(word, "::")
		s.words[word] = true
		for _, dir := range dirs {
			s.words[path.Join(dir, word)] = true
		}
	}
	program := path.Base(words[0])
	if !neutral().MatchString(program) || slices.Contains([]string{"test", "[", "grep", "rg", "diff", "git"}, program) {
		s.steps++
	}
	switch {
	case program == "make" || program == "gmake":
		s.addMake(words[1:], dirs)
	case slices.Contains([]string{
		"npm", "pnpm", "yarn", "bun", "turbo", "lerna", "nx", "run-s", "run-p", "npm-run-all", "concurrently",
	}, program):
		s.addPackageScripts(words[1:], dirs)
	case linter().MatchString(strings.Join(append([]string{program}, words[1:]...), " ")):
		s.lints = true
	case program == "tox" || program == "nox":
		s.texts, s.runsMore = append(s.texts, string(s.read("tox.ini"))), true
	case neutral().MatchString(words[0]):
	case interpreter().MatchString(program):
		s.addInterpreted(words[1:], dirs)
	default:
		s.addProgram(words[0], dirs)
	}
}

func (s *Suite) addInterpreted(arguments, dirs []string) {
	for i, argument := range arguments {
		switch rest := arguments[i+1:]; {
		case argument == "-m" && len(rest) > 0:
			s.modules = append(s.modules, rest[0])
			s.steps-- // The module is the step, and not its interpreter.
			s.addCommand(rest, dirs)
			return
		case strings.HasSuffix(argument, "c") && argument[0] == '-' && len(rest) > 0:
			s.addScript(rest[0], dirs[len(dirs)-1])
			return
		case !strings.HasPrefix(argument, "-"):
			s.addProgram(argument, dirs)
			return
		}
	}
	s.runsMore = true
}

// addProgram notes a file that the check runs, and follows it if it is a shell script.
func (s *Suite) addProgram(name string, dirs []string) {
	isShell := path.Base(name) == "activate"
	for _, dir := range dirs {
		file := path.Join(dir, name)
		s.run = append(s.run, file)
		if saysCheck().MatchString(file) || saysLint().MatchString(path.Base(file)) {
			s.programs = append(s.programs, file)
		}
		text := s.read(file)
		if first, _, _ := bytes.Cut(text, []byte("\n")); text != nil && !isShell && !isWrapperScript(file) &&
			(path.Ext(file) == ".sh" || (bytes.HasPrefix(first, []byte("#!")) && bytes.Contains(first, []byte("sh")))) {
			isShell = true
			s.addScript(string(text), dir)
		} else if IsCode(file) {
			s.commands = append(s.commands, string(text))
		}
	}
	isLinter := !isShell && saysLint().MatchString(path.Base(name)) && !IsTest(name)
	s.lints, s.runsMore = s.lints || isLinter, s.runsMore || (!isShell && !isLinter)
}

func isWrapperScript(file string) bool {
	return path.Base(file) == "gradlew" || path.Base(file) == "mvnw"
}

// names reports whether the check names a test file: by its path, as a module or as a class.
func (s *Suite) names(file string) bool {
	bare := strings.TrimSuffix(file, path.Ext(file))
	return s.words[file] || s.words[strings.ReplaceAll(bare, "/", ".")] || s.words["-Dtest="+path.Base(bare)] ||
		((s.words["--test"] || s.words["--tests"]) && s.words[path.Base(bare)])
}

// ProgramDirs returns the folders named bin that the check names a file in, such as a virtual environment's.
func (s *Suite) ProgramDirs() (dirs []string) {
	for word := range s.words {
		if dir := path.Dir(word); path.Base(dir) == "bin" {
			dirs = append(dirs, dir)
		}
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}
