// Package cli is errand's command line.
//
// A command that runs a model prints exactly one result on stdout, however it ends. Any other prints
// for people, or JSON with --json, and fails with one line on stderr and a hint that names the fix.
package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/errand/errand/run"
	"github.com/errand/errand/run/internal/parallel"
	"github.com/errand/errand/schemas"
)

// app is one invocation.
type app struct {
	// The flags fill these in.
	options                               run.Options
	taskFile, format                      string
	stdin, noStdin, quiet, verbose, debug bool

	args []string
	// command is the one that the arguments chose, once they are parsed.
	command  *cli.Command
	printer  printer
	exitCode int
}

// Main runs the command that args name, and returns the exit code.
func Main(args []string) int {
	delayFirstCollection()
	a := &app{args: withLatestSession(args), format: "json", command: &cli.Command{Metadata: printsResult}}
	a.options.Started = time.Now()
	ctx := a.watchSignals()
	if err := a.dispatch(ctx); err != nil {
		a.fail(err)
	}
	return a.exitCode
}

// withLatestSession gives a --resume that has no value the value latest. The library has no flags with optional values.
func withLatestSession(args []string) []string {
	args = slices.Clone(args)
	for i, arg := range args {
		if arg == "--" {
			break
		}
		if arg == "--resume" && (i+1 == len(args) || strings.HasPrefix(args[i+1], "-")) {
			args[i] += "=latest"
		}
	}
	return args
}

func (a *app) dispatch(ctx context.Context) (err error) {
	defer parallel.Recover(&err)
	root := &cli.Command{
		Name: "errand", Usage: "a coding agent for jobs that nobody watches", Version: schemas.Version(), HideVersion: true,
		Flags: a.flags(), Action: a.runAction, Metadata: printsResult,
		Commands: slices.Concat(
			[]*cli.Command{a.runCommand(), a.proveCommand(), a.evalCommand()}, a.batchCommands(), a.workflowCommands(), a.acpCommands(),
			a.sessionCommands(), a.changeCommands(), a.modelCommands(), a.extensionCommands(), a.setupCommands(),
		),
		EnableShellCompletion: true,
		ConfigureShellCompletionCommand: func(completion *cli.Command) {
			completion.Hidden, completion.Usage = false, "print the completion script for bash, zsh, fish or powershell"
			for _, shell := range completion.Commands {
				if shell.Name == "pwsh" {
					shell.Aliases = append(shell.Aliases, "powershell")
				}
			}
		},
		ExitErrHandler: func(context.Context, *cli.Command, error) {}, // The default handler exits.
	}
	for _, command := range root.Commands {
		// The library takes most of a millisecond to set up every command, and at most one is wanted.
		if !slices.ContainsFunc(command.Names(), func(name string) bool { return slices.Contains(a.args, name) }) {
			command.Commands, command.Flags, command.HideHelp = nil, nil, true
		}
	}
	a.prepare(root)
	a.command = root
	// After --, the word that asks for completions could be Tab or someone else's text. Neither may start a run or exit 0.
	if dashes := slices.Index(a.args, "--"); dashes >= 0 && dashes < len(a.args)-1 && a.args[len(a.args)-1] == completionFlag {
		return schemas.Setup("bad_flag", "%s is reserved for shell completion", completionFlag).Fix("pass the prompt on stdin")
	}
	return root.Run(ctx, a.args)
}

const completionFlag = "--generate-shell-completion"

// printsResult marks a command whose every ending is a result on stdout.
var printsResult = map[string]any{"result": true}

// prepare gives a command and those below it the behaviour that all share.
func (a *app) prepare(command *cli.Command) {
	command.HideHelpCommand, command.DisableSliceFlagSeparator = true, true
	command.OnUsageError = func(_ context.Context, command *cli.Command, err error, _ bool) error {
		a.command = command
		return usageError(command, err)
	}
	action := command.Action
	if action == nil {
		action = needsSubcommand
	}
	command.Action = func(ctx context.Context, command *cli.Command) error {
		a.command = command
		a.printer.expected.Store(command.Metadata["result"] == true)
		if err := refuseIgnored(command); err != nil {
			return err
		}
		return action(ctx, command)
	}
	for _, below := range command.Commands {
		a.prepare(below)
	}
}

func needsSubcommand(_ context.Context, command *cli.Command) error {
	names := commandNames(command)
	message := fmt.Sprintf("%s needs one of: %s", command.FullName(), strings.Join(names, ", "))
	if word := command.Args().First(); word != "" {
		message = fmt.Sprintf("%s has no command %q%s", command.FullName(), word, schemas.Suggest(word, names))
	}
	return schemas.Setup("bad_flag", "%s", message).Fix("see %s --help", command.FullName())
}

func commandNames(command *cli.Command) (names []string) {
	for _, below := range command.VisibleCommands() {
		names = append(names, below.Name)
	}
	return names
}

func usageError(command *cli.Command, err error) error {
	message, hint := err.Error(), "see "+command.FullName()+" --help"
	if _, name, unknown := strings.Cut(message, "flag provided but not defined: -"); unknown {
		var names []string
		for _, owner := range command.Lineage() {
			for _, flag := range owner.Flags {
				names = append(names, flag.Names()[0])
			}
		}
		message = fmt.Sprintf("unknown flag --%.60s", strings.TrimLeft(name, "-"))
		if nearest := schemas.Nearest(name, names); nearest != "" {
			message += fmt.Sprintf(" (did you mean --%s?)", nearest)
		} else if command == command.Root() || command.FullName() == "errand run" {
			hint += "; a prompt that starts with a dash goes after run --"
		}
	}
	return schemas.Setup("bad_flag", "%s", strings.Replace(message, "for flag -", "for flag --", 1)).Fix("%s", hint)
}

// arguments returns a command's arguments, padded with "" to most, or an error if there are too few or too many.
func arguments(command *cli.Command, least, most int) ([]string, error) {
	args := command.Args().Slice()
	if len(args) < least || len(args) > most {
		return nil, schemas.Setup("bad_flag", "usage: %s", strings.TrimSpace(command.FullName()+" "+command.ArgsUsage)).
			Fix("see %s --help", command.FullName())
	}
	return append(args, make([]string, most-len(args))...), nil
}

// fail ends the command with err.
func (a *app) fail(err error) {
	if _, fromLibrary := err.(cli.ExitCoder); fromLibrary { //nolint:errorlint // the library returns it bare
		err = schemas.Setup("bad_flag", "%v", err).Fix("see errand --help")
	}
	if fail, ok := a.command.Metadata["fail"].(func(error)); ok { // The command prints a document of its own.
		fail(err)
		return
	}
	if a.command.Metadata["result"] == true {
		a.recoverOutputFlags()
		a.finish(run.Failed(a.options, run.Task{}, err))
		return
	}
	result := schemas.NewResult().End(err)
	printError(result.Error)
	a.exitCode = result.ExitCode
}

// recoverOutputFlags finds the flags that say where a result goes, since parsing stops at the first bad one.
func (a *app) recoverOutputFlags() {
	for i, arg := range a.args {
		name, value, joined := strings.Cut(arg, "=")
		if !joined && i+1 < len(a.args) && !strings.HasPrefix(a.args[i+1], "-") {
			value = a.args[i+1]
		}
		switch name {
		case "--":
			return
		case "--events":
			a.options.Flags.Events = value
		case "--format":
			a.format = value
		case "--quiet":
			a.quiet = true
		}
	}
}
