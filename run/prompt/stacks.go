package prompt

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/workspace"
)

const listedScripts = 12

// project answers questions about the files that say how a workspace is built.
type project struct {
	*Library
	ctx   context.Context
	names []string
}

// stacks returns a line for each kind of project in the workspace, whose top-level names are given.
func (l *Library) stacks(ctx context.Context, names []string) (lines []string) {
	p := project{l, workspace.WithCaller(ctx, workspace.Caller{}), names}
	add := func(language, test string, markers ...string) {
		if p.has(markers...) {
			lines = append(lines, language+" project; tests likely: "+test)
		}
	}
	add("Go", "go test ./...", "go.mod")
	add("Rust", "cargo test", "Cargo.toml")
	if p.has("package.json") {
		lines = append(lines, p.javaScript())
	}
	if p.has("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "tox.ini", "Pipfile") {
		lines = append(lines, p.python())
	}
	offline := ""
	if named, all := l.Workspace.Reachable(); named == "" && !all {
		offline = " --offline"
	}
	if p.has("pom.xml") {
		add("Java", cmp.Or(p.nearest("mvnw"), "mvn")+offline+" -q test", "pom.xml")
	} else if markers := []string{"gradlew", "build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"}; p.has(markers...) {
		add("Java", cmp.Or(p.nearest("gradlew"), "gradle")+offline+" test", markers...)
	}
	add("Ruby", "bundle exec rake test", "Gemfile")
	add("C/C++", "cmake -B build && cmake --build build && ctest --test-dir build", "CMakeLists.txt")
	if p.has("Makefile") {
		var targets []string
		for _, match := range regexp.MustCompile(`(?m)^([A-Za-z][\w-]*) *:([^=]|$)`).FindAllStringSubmatch(p.read("Makefile"), -1) {
			if !slices.Contains(targets, match[1]) {
				targets = append(targets, match[1])
			}
		}
		lines = append(lines, "Make targets: "+listOf(targets, listedScripts))
	}
	return lines
}

func (p project) has(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(p.names, name) })
}

// nearest returns the way to a file in the workspace or above it in the repository, or "".
func (p project) nearest(name string) string {
	for _, dir := range slices.Backward(files.Down(p.Workspace.Top(), p.Workspace.Dir())) {
		if path := filepath.Join(dir, name); files.Exists(path) {
			path = p.shown(path)
			if !strings.Contains(path, "/") {
				return "./" + path
			}
			return path
		}
	}
	return ""
}

func (p project) read(name string) string {
	content, _ := p.Read(p.ctx, p.Workspace.Abs(name)) // A file that cannot be read tells nothing.
	return content
}

func (p project) javaScript() string {
	var manifest struct {
		PackageManager string
		Scripts        map[string]any
	}
	_ = json.Unmarshal([]byte(p.read("package.json")), &manifest)
	manager, _, _ := strings.Cut(manifest.PackageManager, "@")
	if !slices.Contains([]string{"npm", "pnpm", "yarn", "bun"}, manager) {
		manager = "npm"
		for _, lock := range []string{"bun.lockb", "bun.lock", "yarn.lock", "pnpm-lock.yaml"} {
			if p.nearest(lock) != "" && !p.has("package-lock.json") {
				manager = lock[:strings.IndexAny(lock, ".-")]
			}
		}
	}
	return "JavaScript project; scripts for " + manager + " run: " + listOf(slices.Sorted(maps.Keys(manifest.Scripts)), listedScripts)
}

func (p project) python() string {
	line, runner := "Python project", ""
	for _, manager := range [][2]string{{"uv.lock", "uv"}, {"poetry.lock", "poetry"}, {"pdm.lock", "pdm"}, {"Pipfile", "pipenv"}} {
		if runner == "" && p.nearest(manager[0]) != "" {
			line, runner = line+", managed with "+manager[1], manager[1]+" run python"
		}
	}
	line += "; tests likely: " + cmp.Or(p.nearest(".venv/bin/python"), p.nearest("venv/bin/python"), runner, "python3") + " -m pytest"
	if p.has("tox.ini", "tox.toml") {
		line += ", or tox"
	}
	return line
}
