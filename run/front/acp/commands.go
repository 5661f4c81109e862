package acp

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/errand/errand/run"
	"github.com/errand/errand/run/prompt"
	"github.com/errand/errand/schemas"
)

// command is a slash command as the client lists it.
type command struct{ name, hint, description string }

// builtInCommand is one that errand answers itself. It hides a custom command of the same name.
type builtInCommand struct {
	command
	run commandFunc
}

type commandFunc func(s *session, ctx context.Context, words []string) *schemas.Result

func builtInCommands() []builtInCommand {
	return []builtInCommand{
		{command{"help", "", "List the commands"}, textCommand((*session).help)},
		{command{"model", "[NAME [--from-summary]]", "Show the models, or switch to one"}, (*session).switchModel},
		{command{"clear", "", "Have the model start from an empty history"}, textCommand((*session).clear)},
		{command{"compact", "", "Replace the history with a summary"}, (*session).compact},
		{command{"cost", "", "Show this session's tokens and cost"}, textCommand((*session).cost)},
		{command{"commands", "", "List the custom commands and skills"}, textCommand((*session).listCustom)},
		{command{"session", sessionUsage, "Manage this project's sessions"}, textCommand((*session).manage)},
		{command{"undo", "", "Take back the file changes of the last prompt that made any"}, textCommand((*session).undo)},
		{command{"workflow", "[NAME [key=value ...]]", "List the workflows, or run one"}, (*session).workflow},
	}
}

// ownCommand returns the built-in command that a prompt calls, with its words, or nil.
func ownCommand(text string) (*builtInCommand, []string) {
	text, slash := strings.CutPrefix(text, "/")
	if !slash {
		return nil, nil
	}
	end := strings.IndexFunc(text+" ", unicode.IsSpace)
	for _, known := range builtInCommands() {
		if strings.EqualFold(known.name, text[:end]) {
			return &known, prompt.SplitWords(text[end:])
		}
	}
	return nil, nil
}

// call runs a command. One that takes no words is refused with some, since they were meant for the model.
func (c *builtInCommand) call(ctx context.Context, s *session, words []string) *schemas.Result {
	if c.hint == "" && len(words) > 0 {
		return ended(usageError(c.name, "with nothing after it"))
	}
	return c.run(s, ctx, words)
}

func usageError(name, hint string) error {
	return schemas.Setup("bad_command", "usage: /%s %s", name, hint).Fix("to send it to the model as text, put a space before the slash")
}

// textCommand adapts a command that needs no model, and answers with a text.
func textCommand(tell func(*session, context.Context, []string) (string, error)) commandFunc {
	return func(s *session, ctx context.Context, words []string) *schemas.Result {
		text, err := tell(s, ctx, words)
		s.view.paragraph(text)
		return ended(err)
	}
}

// advertise tells the client of the commands, if they are not as it last heard.
func (s *session) advertise(ctx context.Context) {
	var commands []command
	for _, known := range builtInCommands() {
		commands = append(commands, known.command)
	}
	if s.core != nil {
		commands = append(commands, s.custom(ctx)...)
	}
	if slices.Equal(commands, s.advertised) {
		return
	}
	s.advertised = commands
	update := &sdk.SessionAvailableCommandsUpdate{}
	for _, c := range commands {
		available := sdk.AvailableCommand{Name: c.name, Description: s.view.hide(c.description)}
		if c.hint != "" {
			available.Input = &sdk.AvailableCommandInput{Unstructured: &sdk.UnstructuredCommandInput{Hint: c.hint}}
		}
		update.AvailableCommands = append(update.AvailableCommands, available)
	}
	s.view.send(sdk.SessionUpdate{AvailableCommandsUpdate: update})
}

// custom returns the user's and the project's commands and skills, as they are on disk now.
func (s *session) custom(ctx context.Context) (commands []command) {
	library := s.core.Library()
	for _, c := range library.Commands(ctx) {
		if hidden, _ := ownCommand("/" + c.Name); hidden == nil {
			// Clients send the rest of the line only to a command that has a hint.
			commands = append(commands, command{c.Name, cmp.Or(strings.Join(c.ArgumentHint, " "), "[text]"), cmp.Or(c.Problem, c.Description)})
		}
	}
	// A new skill outside the workspace has to wait for a new session, whose gate will let the model read it.
	library.Skills = slices.DeleteFunc(prompt.FindSkills(library.Settings, s.dir, func(string) {}), func(found prompt.Skill) bool {
		below, _ := filepath.Rel(s.dir, found.AbsPath)
		return !filepath.IsLocal(below) &&
			!slices.ContainsFunc(library.Skills, func(known prompt.Skill) bool { return known.AbsPath == found.AbsPath })
	})
	for _, skill := range library.Skills {
		commands = append(commands, command{"skill:" + skill.Name, "[text]", skill.Description})
	}
	return commands
}

func listCommands(commands []command) string {
	var rows [][]string
	for _, c := range commands {
		rows = append(rows, []string{"/" + c.name + " " + c.hint, c.description})
	}
	return table(rows)
}

func (s *session) help(context.Context, []string) (string, error) {
	return listCommands(s.advertised), nil
}

func (s *session) listCustom(context.Context, []string) (string, error) {
	if custom := s.advertised[len(builtInCommands()):]; len(custom) > 0 {
		return listCommands(custom), nil
	}
	return "There are no custom commands or skills. A file `.errand/commands/NAME.md` makes `/NAME`.", nil
}

func (s *session) switchModel(ctx context.Context, words []string) *schemas.Result {
	fromSummary := len(words) == 2 && words[1] == "--from-summary"
	if len(words) == 0 {
		s.view.paragraph(s.listModels())
		return ended(nil)
	} else if len(words) > 1 && !fromSummary {
		return ended(usageError("model", "[NAME [--from-summary]]"))
	}
	profile, err := s.core.Profile(words[0])
	if err == nil && fromSummary { // The new model is checked before a summary is paid for.
		_, err = s.core.Models().Connect(profile)
	}
	result := ended(err)
	if err == nil && fromSummary {
		result = s.compact(ctx, nil) // The old model writes it, because the history fits its window.
	}
	if result.Error != nil {
		return result
	}
	if err := s.change(ctx, optionModel, profile.Ref); err != nil {
		return result.End(err)
	}
	s.showChoices()
	s.showContextUse()
	s.view.paragraph("The model is now " + profile.Ref + ".")
	return result
}

func (s *session) listModels() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var rows [][]string
	for _, profile := range s.models {
		rows = append(rows, []string{profile.Ref, profile.Name(), profile.DisplayName})
	}
	return fmt.Sprintf("The model is %s. Switch with `/model NAME`, where NAME is listed here or is TYPE/ID.\n\n%s",
		cmp.Or(s.chosen.model, "not chosen"), table(rows))
}

func (s *session) clear(ctx context.Context, _ []string) (string, error) {
	s.core.Clear()
	s.save(ctx)
	s.showContextUse()
	return "The model starts from an empty history. The earlier messages stay in the store.", nil
}

func (s *session) compact(ctx context.Context, _ []string) *schemas.Result {
	if s.core.Info().Messages < 2 {
		s.view.paragraph("There is nothing to compact yet.")
		return ended(nil)
	}
	defer s.showContextUse()
	return s.do(ctx, run.Task{}, run.Stages{NoChecks: true, Work: func(ctx context.Context, job *run.Job) error {
		a, err := job.Attempt()
		if err != nil {
			return err
		}
		return a.Summarize(ctx)
	}})
}

func (s *session) cost(context.Context, []string) (string, error) {
	usage := s.core.Info().Usage
	if len(usage.ByModel) == 0 {
		return "This session has used no tokens yet.", nil
	}
	var rows [][]string
	for _, model := range slices.Sorted(maps.Keys(usage.ByModel)) {
		rows = append(rows, []string{model, usage.ByModel[model].Summary()})
	}
	return table(append(rows, []string{
		"total", fmt.Sprintf("%s; steps: %d, tool calls: %d", usage.Summary(), usage.Steps, usage.ToolCalls),
	})), nil
}

func (s *session) undo(ctx context.Context, _ []string) (string, error) {
	outcome, err := s.core.Undo(ctx)
	if err != nil {
		return "", err
	}
	s.save(ctx)
	var rows [][]string
	for _, change := range outcome.Changes {
		rows = append(rows, []string{change.Action, change.Path})
	}
	paragraphs := []string{"These changes were undone:", table(rows)}
	for _, note := range outcome.Notes() {
		paragraphs = append(paragraphs, "Note: "+note+".")
	}
	return strings.Join(paragraphs, "\n\n"), nil
}
