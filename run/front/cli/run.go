package cli

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/errand/errand/run"
	"github.com/errand/errand/run/attempt"
	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/front/report"
	"github.com/errand/errand/run/internal/wait"
	"github.com/errand/errand/run/spec"
	"github.com/errand/errand/schemas"
)

func (a *app) runCommand() *cli.Command {
	return &cli.Command{Name: "run", ArgsUsage: "[PROMPT]", Usage: "run one task; the default", Action: a.runAction, Metadata: printsResult}
}

func (a *app) runAction(ctx context.Context, command *cli.Command) error {
	if command.Bool("version") {
		return printText("errand " + schemas.Version() + "\n")
	}
	args := command.Args().Slice()
	if command == command.Root() && len(args) > 0 {
		if args[0] == "help" && len(args) == 1 {
			printHelp(os.Stdout, command)
			return nil
		}
		if err := checkNotCommand(args[0], commandNames(command)); err != nil {
			return err
		}
	}
	if len(args) > 1 {
		return schemas.Setup("bad_flag", "the prompt must be one argument, and there are %d", len(args)).Fix("put it in quotes")
	}
	if len(args) == 1 {
		a.options.Flags.Prompt = args[0]
	}
	a.options.Literal = slices.Contains(a.args, "--")
	task, err := a.readInput(ctx, len(args) == 1)
	if err != nil {
		a.finish(run.Failed(a.options, task, err))
		return nil
	}
	a.do(ctx, task, run.Perform())
	return nil
}

// checkNotCommand keeps a typing mistake from becoming a paid run.
func checkNotCommand(word string, commands []string) error {
	nearest := schemas.Nearest(word, append(commands, "help", "version"))
	if nearest == "" || strings.ContainsAny(word, " \t\n/") {
		return nil
	}
	if nearest == "help" || nearest == "version" {
		nearest = "--" + nearest
	}
	return schemas.Setup("unknown_command", "%q is not a command (did you mean errand %s?)", word, nearest).
		Fix("to use it as the prompt, write: errand run %s", word)
}

// do runs the stages as one job, shows its progress, and prints its result.
func (a *app) do(ctx context.Context, task run.Task, stages run.Stages) {
	a.options.Exiting = true
	a.finish(run.DoStages(ctx, a.jobOptions(), task, stages))
}

// jobOptions returns the options with what the command line adds to every job.
func (a *app) jobOptions() run.Options {
	options := a.options
	options.Report = report.Run
	options.Outputs = redirectedOutputs()
	if !a.quiet {
		options.OnEvent = a.progress().show
	}
	return options
}

// readInput returns the task file's task, and puts what stdin holds in the flags.
func (a *app) readInput(ctx context.Context, hasArgument bool) (task run.Task, err error) {
	flags := &a.options.Flags
	if a.stdin && (a.noStdin || a.taskFile == "-") {
		return task, schemas.Setup("bad_flag", "--stdin cannot go with --no-stdin or --task -").Fix("leave one out")
	}
	if a.taskFile != "" {
		text, err := a.readFileOrStdin(ctx, "--task", a.taskFile, attempt.MaxPromptBytes)
		if err != nil {
			return task, err
		}
		if task, err = spec.Parse(text); err != nil {
			return task, err
		}
	}
	if a.noStdin || a.taskFile == "-" || flags.PromptFile == "/dev/stdin" {
		return task, nil
	}
	if flags.PromptFile == "-" {
		flags.PromptFile, a.stdin = "", true
	}
	hasPrompt := hasArgument || flags.PromptFile != "" || task.Prompt != "" || task.PromptFile != ""
	// A resumed run or a codemod needs no prompt, so it should not wait for one for ever either.
	optional := hasPrompt || flags.Resume != "" || task.Resume != "" || a.options.Prepare != ""
	data, err := a.readStdin(ctx, optional && !a.stdin)
	if err != nil || len(data) == 0 {
		return task, err
	}
	piped, err := attempt.Attachment("stdin", data)
	switch {
	case err != nil:
		return task, schemas.AsError(err).Fix("pass --no-stdin to leave it out")
	case piped.MIME != "":
		flags.Given = append(flags.Given, piped)
	case !hasPrompt:
		flags.Prompt = string(piped.Data)
	case strings.TrimSpace(string(piped.Data)) != "":
		flags.Given = append(flags.Given, schemas.Given{Data: piped.Data})
	}
	return task, nil
}

// readFileOrStdin returns the text of a file, or of stdin for "-". what names it in errors.
func (a *app) readFileOrStdin(ctx context.Context, what, path string, limit int) ([]byte, error) {
	ctx, cancel := a.withinTimeout(ctx)
	defer cancel()
	text, err := wait.For(ctx, func() ([]byte, error) {
		if path == "-" {
			return config.ReadAll(config.Text(os.Stdin), limit)
		}
		return config.ReadText(path, limit)
	})
	if err != nil && ctx.Err() == nil {
		err = schemas.Setup("bad_input", "cannot read %s %s: %v", what, path, err).Fix("check the path")
	}
	return text, err
}

// redirectedOutputs returns the files that stdout and stderr go to, which are not a run's changes.
func redirectedOutputs() (paths []string) {
	for _, file := range []*os.File{os.Stdout, os.Stderr} {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			if path := pathOf(file); path != "" {
				paths = append(paths, path)
			}
		}
	}
	return paths
}
