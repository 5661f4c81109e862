package prompt

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/internal/lazy"
	"github.com/errand/errand/run/workspace"
)

const (
	maxImportDepth = 5
	maxImports     = 100
)

// instructions collects files of instructions, each once.
type instructions struct {
	*Library
	paths, texts []string
	// described has a line for each rule that the model reads when it sees fit.
	described []string
}

// after returns a system prompt with the instructions at its end.
func (n *instructions) after(system string) string {
	system += section("rules", n.described)
	for i, content := range n.texts {
		if !strings.Contains(system, content) { // A template may have included it.
			system += fmt.Sprintf("\n\n# From %s\n\n%s", plain(n.shown(n.paths[i])), content)
		}
	}
	return system
}

// standingInstructions lists the user's instructions first and the workspace's last, so that the nearer override the others.
func (l *Library) standingInstructions(ctx context.Context) instructions {
	found := instructions{Library: l}
	if l.Settings.Isolated {
		return found
	}
	if path := l.Settings.InConfigDir("instructions.md"); path != "" {
		found.add(ctx, path, 0)
	}
	for _, dir := range files.Down(l.Workspace.Top(), l.Workspace.Dir()) {
		found.addFolder(ctx, dir)
	}
	return found
}

// Nested returns a message for each file of instructions that applies to one of the paths and is not in the system prompt.
func (l *Library) Nested(ctx context.Context, paths []string) (messages []string) {
	if l.Settings.Isolated {
		return nil
	}
	// scoped holds the rules of each folder that no path has matched yet.
	w, scoped := l.Workspace, map[string][]rule{}
	for _, path := range paths {
		path = w.Abs(path)
		if !files.Within(w.Top(), path) {
			continue
		}
		for _, dir := range files.Down(w.Top(), path) {
			// A dependency's own instructions are not the team's.
			if slices.Contains([]string{"node_modules", "vendor", "site-packages", ".git"}, filepath.Base(dir)) && !files.Within(dir, w.Dir()) {
				break
			}
			standing := files.Within(dir, w.Dir())
			if !standing && (!files.IsDir(dir) || w.Hidden(dir, true)) {
				break
			}
			_, seen := scoped[dir]
			if !seen {
				scoped[dir] = slices.DeleteFunc(l.rulesIn(ctx, dir), func(r rule) bool { return r.always })
			}
			messages = append(messages, l.matching(scoped, dir, path)...)
			if standing || seen {
				continue
			}
			found := instructions{Library: l}
			found.addFolder(ctx, dir)
			for i, file := range found.paths {
				messages = append(messages, promptText("nested", plain(l.shown(dir)), plain(l.shown(file)), found.texts[i]))
			}
		}
	}
	return messages
}

// matching returns a message for each of a folder's rules that applies to path, and takes those out of scoped.
func (l *Library) matching(scoped map[string][]rule, dir, path string) (messages []string) {
	below, _ := files.Below(dir, path)
	scoped[dir] = slices.DeleteFunc(scoped[dir], func(r rule) bool {
		if !r.appliesTo(filepath.ToSlash(below)) {
			return false
		}
		messages = append(messages, promptText("nested", plain(strings.Join(r.globs, ", ")), plain(l.shown(r.path)), r.text))
		return true
	})
	return messages
}

// shown returns a path in the repository relative to the workspace, which is the same in every copy of it.
func (l *Library) shown(path string) string {
	if relative, err := filepath.Rel(l.Workspace.Dir(), path); err == nil && files.Within(l.Workspace.Top(), path) {
		return filepath.ToSlash(relative)
	}
	return path
}

func (n *instructions) addFolder(ctx context.Context, dir string) {
	if own := filepath.Join(dir, "AGENTS.md"); files.Exists(own) {
		n.add(ctx, own, 0)
	} else {
		for _, name := range []string{"CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md"} {
			n.add(ctx, filepath.Join(dir, name), maxImportDepth)
		}
	}
	n.add(ctx, filepath.Join(dir, ".github/copilot-instructions.md"), 0)
	n.add(ctx, filepath.Join(dir, ".cursorrules"), 0)
	for _, r := range n.rulesIn(ctx, dir) {
		if r.always {
			n.paths, n.texts = append(n.paths, r.path), append(n.texts, r.text)
		} else if r.globs == nil && r.description != "" {
			n.described = append(n.described, fmt.Sprintf("- %s: %s", plain(n.shown(r.path)), r.description))
		}
	}
	n.add(ctx, filepath.Join(dir, ".errand/instructions.md"), 0)
}

// add adds a file, and what it imports down to a depth.
func (n *instructions) add(ctx context.Context, path string, depth int) {
	if !files.Exists(path) || files.IsDir(path) || slices.Contains(n.paths, path) {
		return
	}
	content, err := n.Read(workspace.WithCaller(ctx, workspace.Caller{}), path) // The model has not asked for it, so it is no denial.
	if len(n.paths) >= maxImports && depth > 0 {
		err = fmt.Errorf("there are more than %d files of instructions", maxImports)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		n.Warn(fmt.Sprintf("%s was left out: %v", path, config.Cause(err)))
	}
	content = strings.TrimSpace(content)
	if content == "" || err != nil {
		return
	}
	n.paths, n.texts = append(n.paths, path), append(n.texts, content)
	if depth == 0 {
		return
	}
	for _, name := range imports(content) {
		if !strings.HasPrefix(name, "~/") {
			name = files.Join(filepath.Dir(path), name)
		}
		name = n.Workspace.Abs(name)
		if !files.Exists(name) { // The sentence may end after it.
			name = strings.TrimRight(name, ".,;:!?)")
		}
		if !files.IsDir(name) {
			n.add(ctx, name, depth-1)
		}
	}
}

var importOrCode = lazy.Regexp("(?s)```.*?```|~~~.*?~~~|`[^`\n]*`|(?:^|[\\s(])@((?:\\\\ |[^\\s`])+)")

// imports returns each @PATH that is not in code.
func imports(content string) (names []string) {
	for _, match := range importOrCode().FindAllStringSubmatch(content, -1) {
		if match[1] != "" {
			names = append(names, strings.ReplaceAll(match[1], `\ `, " "))
		}
	}
	return names
}
