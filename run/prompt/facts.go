package prompt

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

const (
	listedFiles   = 40
	listedChanges = 10
)

// stacks maps the file that marks a kind of project to its language and usual test command.
var stacks = [...]struct{ marker, language, test string }{
	{"go.mod", "Go", "go test ./..."},
	{"Cargo.toml", "Rust", "cargo test"},
	{"pnpm-lock.yaml", "JavaScript", "pnpm test"},
	{"yarn.lock", "JavaScript", "yarn test"},
	{"package.json", "JavaScript", "npm test"},
	{"pyproject.toml", "Python", "python3 -m pytest"},
	{"setup.py", "Python", "python3 -m pytest"},
	{"requirements.txt", "Python", "python3 -m pytest"},
	{"pom.xml", "Java", "mvn -q test"},
	{"gradlew", "Java", "./gradlew test"},
	{"Gemfile", "Ruby", "bundle exec rake test"},
	{"CMakeLists.txt", "C/C++", "ctest"},
}

// facts are what a model would otherwise spend its first steps on.
func (l *Library) facts(ctx context.Context) string {
	dir := l.Workspace.Dir()
	permissions := describeMode(l.Workspace.Mode())
	if slices.Contains(l.Workspace.Sandbox().Guarantees, "network_closed") {
		permissions += "; no outside network"
	}
	names, place := l.topLevel(), plain(dir)
	if l.InCopy {
		place = "named below"
	}
	lines := []string{
		fmt.Sprintf("Directory: %s (%s, %s)", place, runtime.GOOS, time.Now().Format(time.DateOnly)),
		"Permissions: " + permissions,
		"Git: " + l.gitState(ctx),
		"Files: " + listOf(names, listedFiles),
	}
	var languages []string
	for _, stack := range stacks {
		if slices.Contains(names, stack.marker) && !slices.Contains(languages, stack.language) {
			languages = append(languages, stack.language)
			lines = append(lines, fmt.Sprintf("%s project; tests likely: %s", stack.language, stack.test))
		}
	}
	return strings.Join(lines, "\n")
}

func (l *Library) topLevel() (names []string) {
	dir := l.Workspace.Dir()
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		name := entry.Name()
		if name == ".git" || l.Workspace.Hidden(filepath.Join(dir, name), entry.IsDir()) {
			continue
		}
		if entry.IsDir() {
			name += "/"
		}
		names = append(names, name)
	}
	return names
}

func listOf(names []string, most int) string {
	if len(names) == 0 {
		return "none"
	}
	var shown []string
	for _, name := range names[:min(len(names), most)] {
		shown = append(shown, plain(name))
	}
	if len(names) > most {
		shown = append(shown, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(shown, ", ")
}

// plain quotes a name that could otherwise pass for a line of the prompt.
func plain(name string) string {
	if strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) || r == unicode.ReplacementChar }) {
		return strconv.Quote(name)
	}
	return name
}
