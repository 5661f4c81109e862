package prompt

import (
	"cmp"
	"context"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/errand/errand/schemas"
)

// Command is a prompt kept in a Markdown file, which /NAME runs.
type Command struct {
	Name        string             `json:"name"`
	Description string             `json:"description"`
	Args        []schemas.Argument `json:"args"`
	// ArgumentHint is shown to people; if the file has none, it is made from Args.
	ArgumentHint schemas.List `json:"argument-hint"`
	Path         string       `json:"path"`
	// Problem says why the file cannot be used, or is empty.
	Problem string `json:"problem,omitempty"`

	body  string
	front frontmatter
	// forClaude is true for a command of Claude Code's, in which $1 is an argument and not a sum of money.
	forClaude bool
	// skillDir is set if the command is a skill.
	skillDir string
}

const claudeCommands = ".claude/commands"

// Commands returns the custom commands by name. A project's hides a user's of the same name.
func (l *Library) Commands(ctx context.Context) []Command {
	commands := []Command{}
	for _, dir := range l.Folders("commands") {
		// A folder that is missing or unreadable has no commands.
		_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() && strings.EqualFold(path.Ext(name), ".md") {
				command := l.readCommand(ctx, filepath.Join(dir, name), name[:len(name)-len(".md")])
				command.forClaude = strings.HasSuffix(filepath.ToSlash(dir), claudeCommands)
				if !slices.ContainsFunc(commands, func(known Command) bool { return known.Name == command.Name }) {
					commands = append(commands, command)
				}
			}
			return nil
		})
	}
	slices.SortFunc(commands, func(a, b Command) int { return strings.Compare(a.Name, b.Name) })
	return commands
}

func (l *Library) readCommand(ctx context.Context, file, name string) (command Command) {
	content, err := l.Read(ctx, file)
	if err == nil {
		command.body, err = splitFrontmatter(file, content, &command, &command.front)
	}
	command.Name, command.Path, command.Problem = cmp.Or(command.Name, name), file, ""
	if err != nil {
		command.Problem = err.Error()
	} else if command.body == "" {
		command.Problem = file + " holds no prompt"
	}
	if command.ArgumentHint == nil {
		for _, argument := range command.Args {
			command.ArgumentHint = append(command.ArgumentHint, argument.Name)
		}
	}
	return command
}

// Expand returns a prompt with its /NAME command and its /skill:NAME mentions written out.
// A command's arguments are the rest of its line; later lines follow its text.
func (l *Library) Expand(ctx context.Context, prompt, model string) (string, error) {
	if !strings.HasPrefix(prompt, "/") || strings.HasPrefix(prompt, "/skill:") {
		expanded := l.expandSkills(prompt)
		if strings.HasPrefix(expanded, "/skill:") {
			return "", schemas.Setup("unknown_command", "there is no skill %.100s", strings.Fields(prompt)[0]).
				Fix("errand commands lists the skills; to send this as plain text, put a space before the slash")
		}
		return expanded, nil
	}
	line, later, _ := strings.Cut(prompt[1:], "\n")
	end := strings.IndexFunc(line+" ", unicode.IsSpace)
	name, arguments := line[:end], strings.TrimSpace(line[end:])

	var names []string
	for _, command := range l.withSkill(l.Commands(ctx), name) {
		if command.Name == name || command.forClaude && command.Name == strings.ReplaceAll(name, ":", "/") {
			expanded, err := l.fill(command, arguments, SplitWords(arguments), model)
			return l.expandSkills(strings.TrimSpace(expanded + "\n\n" + later)), err
		}
		names = append(names, command.Name)
	}
	if meansCommand(name, arguments+later, names) {
		return "", unknownCommand(name, names).Fix("errand commands lists them; to send this as plain text, put a space before the slash")
	}
	return l.expandSkills(prompt), nil
}

// Command returns the prompt of a custom command, for arguments that are already split into words.
func (l *Library) Command(ctx context.Context, name string, words []string, model string) (string, error) {
	var names []string
	for _, command := range l.withSkill(l.Commands(ctx), name) {
		if command.Name == name {
			return l.fill(command, strings.Join(words, " "), words, model)
		}
		names = append(names, command.Name)
	}
	return "", unknownCommand(name, names).Fix("errand commands lists them")
}

// withSkill adds the skill of that name after the commands, so that a command of the same name wins.
func (l *Library) withSkill(commands []Command, name string) []Command {
	for _, skill := range l.Skills {
		if skill.isCalled(name) {
			skill.Name = name
			return append(commands, skill.asCommand())
		}
	}
	return commands
}

func unknownCommand(name string, known []string) *schemas.Error {
	return schemas.Setup("unknown_command", "there is no command /%s%s", name, schemas.Suggest(name, known))
}

// meansCommand tells a mistyped command from a prompt that starts with a path or a route.
func meansCommand(name, rest string, known []string) bool {
	if _, err := os.Stat("/" + name); err == nil {
		return false
	}
	oneWord := !strings.ContainsAny(name, "/.")
	return schemas.Nearest(name, known) != "" || (oneWord && (len(known) > 0 || strings.TrimSpace(rest) == ""))
}

func (l *Library) fill(command Command, arguments string, words []string, model string) (string, error) {
	if command.Problem != "" {
		return "", schemas.Setup("bad_command", "%s", command.Problem).Fix("correct the file")
	}
	values, err := Bind("/"+command.Name, command.Args, words)
	if err != nil {
		return "", err
	}
	if command.forClaude {
		maps.Copy(values, command.claudeValues(words))
	}
	takesArguments := len(command.Args) > 0 || command.fill(lookupIn(values)) != command.body
	if len(command.Args) == 0 {
		values["ARGUMENTS"] = arguments // The text is prose, so its quotes stay.
	}
	if command.forClaude {
		values["CLAUDE_PROJECT_DIR"], values["CLAUDE_SKILL_DIR"] = ".", cmp.Or(command.skillDir, l.shown(filepath.Dir(command.Path)))
	}
	filled := command.fill(l.Lookup(values, model))
	if !takesArguments {
		filled += "\n\n" + arguments
	}
	return filled, nil
}
