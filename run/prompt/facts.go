package prompt

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/errand/errand/schemas"

	"github.com/errand/errand/run/internal/text"
)

const (
	listedFiles   = 40
	listedChanges = 10
)

// facts are what a model would otherwise spend its first steps on.
func (l *Library) facts(ctx context.Context) string {
	dir := l.Workspace.Dir()
	permissions := describeMode(l.Workspace.Mode())
	if also := l.Workspace.AlsoWritable(); len(also) > 0 && l.Workspace.Mode() == schemas.Workspace {
		permissions += ", and in " + listOf(also, listedChanges)
	}
	if named, all := l.Workspace.Reachable(); !all && named != "" {
		permissions += "; no outside network but " + named
	} else if !all {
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
	if top := l.Workspace.Top(); top != dir {
		lines = append(lines, "The repository starts at "+l.shown(top)+", and you can read all of it.")
	}
	return strings.Join(append(lines, l.stacks(ctx, names)...), "\n")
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
	for _, name := range names {
		shown = append(shown, plain(name))
	}
	return text.List(shown, most)
}

// plain quotes a name that could otherwise pass for a line of the prompt.
func plain(name string) string {
	if strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) || r == unicode.ReplacementChar }) {
		return strconv.Quote(name)
	}
	return name
}
