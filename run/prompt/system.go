// Package prompt writes what a model is told besides its task: the system prompt, with the user's
// instructions, skills and knowledge, and the expansion of custom commands.
package prompt

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/tools"
	"github.com/errand/errand/run/workspace"
	"github.com/errand/errand/schemas"
)

// Library is the user's and the project's own prompt material.
type Library struct {
	Settings  *config.Settings
	Workspace *workspace.Workspace
	Skills    []Skill
	// Attended is true when a person reads along and can answer.
	Attended bool
	// InCopy leaves the folder's path out of the system prompt, so that all copies of a tree share one cached prefix.
	InCopy bool
	// Warn is told of each file that had to be left out.
	Warn func(string)
}

// System returns the system prompt for a model, and the files that went into it.
func (l *Library) System(ctx context.Context, profile *schemas.Profile) (system string, loaded []string, err error) {
	system = l.builtIn(ctx)
	if profile.SystemPromptPath != "" {
		if system, err = l.render(ctx, profile, system); err != nil {
			return "", nil, err
		}
		loaded = append(loaded, profile.SystemPromptPath)
	}
	found := l.standingInstructions(ctx)
	if !l.Settings.Isolated {
		found.add(ctx, filepath.Join(l.Workspace.Dir(), tools.KnowledgeFile), 0)
	}
	return found.after(system), append(loaded, found.paths...), nil
}

// Standing returns the skills and instructions as the system prompt would have them now. It leaves out the knowledge file,
// which the model writes itself.
func (l *Library) Standing(ctx context.Context) string {
	quiet := *l
	quiet.Warn = func(string) {}
	found := quiet.standingInstructions(ctx)
	return found.after(l.skillList())
}

func (l *Library) builtIn(ctx context.Context) string {
	audience := promptText("unattended")
	if l.Attended {
		audience = promptText("attended")
	}
	return promptText("system", audience) + "\n\n" + l.facts(ctx) + l.skillList()
}

func (l *Library) skillList() string {
	var lines []string
	for _, skill := range l.visibleSkills() {
		lines = append(lines, fmt.Sprintf("- %s (%s): %s", plain(skill.Name), plain(skill.Path), skill.Description))
	}
	return section("skills", lines)
}

// section returns a paragraph of lines under the text of a prompt, or "" if there are none.
func section(heading string, lines []string) string {
	if lines == nil {
		return ""
	}
	return "\n\n" + promptText(heading) + "\n" + strings.Join(lines, "\n")
}

// Read returns the text of a user's or project's file. The project's go through the gate, since a
// checkout can make any of them a link to a file that the model may not see.
func (l *Library) Read(ctx context.Context, path string) (string, error) {
	var content []byte
	var err error
	if l.Settings.ConfigDir != "" && strings.HasPrefix(path, l.Settings.ConfigDir+string(filepath.Separator)) {
		content, err = config.ReadText(path, config.MaxFileBytes)
	} else {
		content, err = l.readGated(ctx, path)
	}
	return strings.ReplaceAll(string(content), "\r\n", "\n"), err
}

func (l *Library) readGated(ctx context.Context, path string) ([]byte, error) {
	file, err := l.Workspace.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return config.ReadAll(config.Text(file), config.MaxFileBytes)
}

// Folders returns where commands or workflows are kept, the nearest to the workspace first.
func (l *Library) Folders(kind string) (dirs []string) {
	if l.Settings.Isolated {
		return nil
	}
	for _, dir := range slices.Backward(files.Down(l.Workspace.Top(), l.Workspace.Dir())) {
		dirs = append(dirs, filepath.Join(dir, ".errand", kind))
		if kind == "commands" {
			dirs = append(dirs, filepath.Join(dir, claudeCommands))
		}
	}
	if dir := l.Settings.InConfigDir(kind); dir != "" {
		dirs = append(dirs, dir)
	}
	return dirs
}
