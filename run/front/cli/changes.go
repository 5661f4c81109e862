package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/errand/errand/run"
	"github.com/errand/errand/run/front/report"
	"github.com/errand/errand/run/internal/wait"
	"github.com/errand/errand/run/undo"
	"github.com/errand/errand/run/workspace/secret"
)

// changeCommands act on what earlier runs changed.
func (a *app) changeCommands() []*cli.Command {
	return []*cli.Command{
		{
			Name: "undo", ArgsUsage: "[SESSION]", Usage: "take back the last run's changes, unless a file has been edited since",
			Flags: []cli.Flag{jsonFlag()}, Action: a.withStore(0, 1, undoLast),
		},
		{
			Name: "review", ArgsUsage: "[SESSION]",
			Usage: "show the last run's diff, then accept, refine or roll back", Action: a.withStore(0, 1, a.review),
		},
		{
			Name: "commit", Usage: "commit all changes, with a message that the model writes", Metadata: printsResult,
			Flags: []cli.Flag{&cli.BoolFlag{Name: "push", Usage: "then push"}},
			Action: func(ctx context.Context, command *cli.Command) error {
				if _, err := arguments(command, 0, 0); err != nil {
					return err
				}
				a.options.Flags.NoSession = true
				a.do(ctx, run.Task{}, commit(command.Bool("push")))
				return nil
			},
		},
	}
}

func undoLast(ctx context.Context, s stored) error {
	past, err := undo.Last(ctx, s.Store, s.settings, s.args[0])
	if err != nil {
		return err
	}
	outcome, trial := undo.Outcome{Changes: past.Reverts()}, s.command.Bool("dry-run")
	err = past.Check()
	if err == nil && !trial {
		outcome, err = past.Undo(ctx)
	}
	if err != nil {
		return err
	}
	undone, masker := outcome.Changes, run.KnownSecrets(s.settings)
	for i := range undone {
		undone[i].Path = masker.Mask(undone[i].Path)
	}
	printNotes(outcome, masker)
	if s.command.Bool("json") {
		return printJSON(undone)
	}
	var rows [][]string
	for _, change := range undone {
		verb := "restored"
		if change.Action == "added" {
			verb = "removed"
		}
		if trial {
			verb = "would be " + verb
		}
		rows = append(rows, []string{verb, change.Path})
	}
	return printTable(rows)
}

// review shows a run's diff and acts on the answers that stdin gives. With no answer, the changes stay.
func (a *app) review(ctx context.Context, s stored) error {
	past, err := undo.Last(ctx, s.Store, s.settings, s.args[0])
	if err != nil {
		return err
	}
	answers := bufio.NewReader(os.Stdin)
	for rounds := []*undo.Past{past}; ; {
		masked := run.KnownSecrets(s.settings).Writer(os.Stdout)
		if err := errors.Join(report.Diff(masked, past.Set, wantsColour(os.Stdout)), masked.Close()); err != nil {
			return cannotPrint(err)
		}
		choice, err := choose(ctx, answers)
		if err != nil || choice == "accept" {
			return err
		}
		if choice == "rollback" {
			return rollBack(ctx, rounds, run.KnownSecrets(s.settings))
		}
		prompt, err := ask(ctx, answers, "What should change? ")
		if err != nil || prompt == "" {
			return err
		}
		if err := a.refine(ctx, s, past, prompt); err != nil {
			return err
		}
		if past, err = undo.Last(ctx, s.Store, s.settings, past.Session.ID); err != nil {
			return err
		}
		if !past.Same(rounds[len(rounds)-1]) {
			rounds = append(rounds, past)
		}
	}
}

func choose(ctx context.Context, answers *bufio.Reader) (string, error) {
	for {
		answer, err := ask(ctx, answers, "[a]ccept, r[e]fine or [r]oll back? ")
		switch strings.ToLower(answer) {
		case "", "a", "accept":
			return "accept", err
		case "e", "refine", "edit", "more":
			return "refine", nil
		case "r", "rollback", "roll back":
			return "rollback", nil
		}
	}
}

// ask returns a line of stdin. Only a terminal is waited for without limit.
func ask(ctx context.Context, answers *bufio.Reader, question string) (string, error) {
	waiting := ctx
	if isTerminal(os.Stdin) {
		fmt.Fprint(os.Stderr, question)
	} else {
		var cancel context.CancelFunc
		waiting, cancel = context.WithTimeout(ctx, silenceLimit)
		defer cancel()
	}
	line, _ := wait.For(waiting, func() ([]byte, error) { return answers.ReadBytes('\n') }) // The end of the input counts as no answer.
	return strings.TrimSpace(string(line)), context.Cause(ctx)
}

func (a *app) refine(ctx context.Context, s stored, past *undo.Past, prompt string) error {
	options := a.jobOptions()
	options.Store, options.Dir, options.Flags.Resume, options.Started = s.Store, past.Session.Cwd, past.Session.ID, time.Now()
	result := run.Once(ctx, options, run.Task{Prompt: prompt})
	if result.Error == nil {
		a.progress().summarize(result)
	}
	a.progress().close()
	a.printer.progress = nil
	if result.Error != nil {
		return result.Error
	}
	return nil
}

// rollBack undoes the run under review and each refinement of it, the newest first.
func rollBack(ctx context.Context, rounds []*undo.Past, masker *secret.Masker) error {
	for _, round := range slices.Backward(rounds) {
		outcome, err := round.Undo(ctx)
		if err != nil {
			return err
		}
		printNotes(outcome, masker)
	}
	return printText("Rolled back.\n")
}

func printNotes(outcome undo.Outcome, masker *secret.Masker) {
	for _, note := range outcome.Notes() {
		fmt.Fprintln(os.Stderr, "note:", masker.Mask(note))
	}
}
