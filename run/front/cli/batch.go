package cli

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/urfave/cli/v3"
	"golang.org/x/term"

	"github.com/errand/errand/run"
	"github.com/errand/errand/run/front/batch"
	"github.com/errand/errand/run/internal/text"
	"github.com/errand/errand/schemas"
)

const (
	barEvery = 200 * time.Millisecond
	// eraseLine goes before all that is written while a bar is showing.
	eraseLine = "\r\x1b[K"
)

// batchCommand is errand batch, whose every ending is a summary on stdout.
type batchCommand struct {
	*app
	batch batch.Options

	mu     sync.Mutex // for stderr
	bar    bool
	closed bool
}

func (a *app) batchCommands() []*cli.Command {
	c := &batchCommand{app: a}
	o := &c.batch
	printsSummary := map[string]any{"fail": func(err error) { c.conclude(batch.New(c.batch).Summary(err)) }}
	running := []cli.Flag{
		countFlag(&o.Jobs, "jobs", "run `N` tasks at a time (4)"),
		shardFlag(&o.Shard),
		textFlag(&o.PatchDir, "patch-dir", "write each task's changes to ID.patch in `DIR` (beside --out)"),
		textFlag(&o.EventsDir, "events-dir", "write each task's events to ID.events.jsonl in `DIR`"),
		dollarsFlag(&o.MaxTotalCost, "max-total-cost", "stop when the tasks together have spent `USD`, in this run and earlier ones"),
	}
	for _, flag := range running {
		flag.(*cli.StringFlag).Local = true
	}
	return []*cli.Command{{
		Name: "batch", ArgsUsage: "TASKS.jsonl",
		Usage: "run a task for each line of a file, or of stdin with -", Action: c.run, Metadata: printsSummary,
		Description: "A line is like {\"id\": \"a\", \"prompt\": \"...\"}. Tasks work on copies, and your tree stays as it is.\n" +
			"Run it again to do the tasks that have not completed. Exit 0 means that all have. --report FILE writes an overview.",
		Flags: append([]cli.Flag{
			textFlag(&o.Out, "out", "keep the results in `FILE`, one to a line"),
			textFlag(&o.JUnit, "junit", "write the results to `FILE` as JUnit XML"),
		}, running...),
		Commands: []*cli.Command{{
			Name: "merge", ArgsUsage: "TASKS.jsonl RESULTS.jsonl...", Usage: "join the results of shards into --out, one line for each task",
			Description: "It runs nothing. Exit 0 means that every task has a completed result. It also takes --junit and --report.",
			Action:      c.merge, Metadata: printsSummary,
		}, {
			Name: "apply", ArgsUsage: "RESULTS.jsonl", Usage: "merge the completed tasks' patches into the workspace",
			Description: "Exit 1 names the patches that conflict, and the rest stay applied. If --verify fails on the whole, nothing is applied.",
			Flags:       []cli.Flag{textFlag(&o.PatchDir, "patch-dir", "read the patches from `DIR` (beside the results)")},
			Action:      c.apply, Metadata: printsResult,
		}},
	}}
}

func (c *batchCommand) run(ctx context.Context, command *cli.Command) error {
	args, err := arguments(command, 0, 1)
	if err != nil {
		return err
	}
	if args[0] == "" || args[0] == "-" {
		args[0] = "-"
		if isTerminal(os.Stdin) || c.noStdin {
			return schemas.Setup("bad_flag", "there are no tasks").Fix("name a JSONL file, or pipe one in")
		}
	}
	b, err := c.open(args[0])
	if err != nil {
		return err
	}
	c.await(ctx, b, func() *schemas.BatchSummary { return b.Run(ctx) })
	return nil
}

func (c *batchCommand) merge(ctx context.Context, command *cli.Command) error {
	args, err := arguments(command, 2, max(2, command.NArg()))
	if err != nil {
		return err
	}
	b, err := c.open(args[0])
	if err != nil {
		return err
	}
	c.await(ctx, b, func() *schemas.BatchSummary { return b.Merge(ctx, args[1:]) })
	return nil
}

func (c *batchCommand) apply(ctx context.Context, command *cli.Command) error {
	args, err := arguments(command, 1, 1)
	if err != nil {
		return err
	}
	if c.batch.Out != "" || c.batch.JUnit != "" {
		return schemas.Setup("bad_flag", "errand batch apply takes no --out or --junit").Fix("name the results as the argument")
	}
	c.options.Flags.RollbackOnFailure = true
	c.do(ctx, run.Task{}, batch.Apply(c.options, args[0], c.batch.PatchDir))
	return nil
}

func (c *batchCommand) open(tasks string) (*batch.Batch, error) {
	o := &c.batch
	switch {
	case c.format != "json":
		return nil, schemas.Setup("bad_flag", "--format %s is for a single run", c.format).
			Fix("read the answers with: jq -r .answer RESULTS.jsonl")
	case o.Out == "":
		return nil, schemas.Setup("bad_flag", "a batch needs --out").Fix("name the file for its results, such as --out results.jsonl")
	case o.Jobs > batch.MaxJobs:
		return nil, schemas.Setup("bad_flag", "--jobs is above the limit of %d", batch.MaxJobs).
			Fix("for more, run several processes with --shard")
	}
	o.Run, o.Tasks = c.options, tasks
	o.Report, o.Run.Flags.Report = o.Run.Flags.Report, ""
	o.Run.Outputs = redirectedOutputs()
	if !c.quiet {
		o.OnResult, o.Run.OnEvent = c.showResult, c.showEvent
		c.bar = isTerminal(os.Stderr) && os.Getenv("TERM") != "dumb"
	}
	return batch.New(*o), nil
}

// await shows the progress of work and prints its summary, or what there is of one if a signal does not end it in time.
func (c *batchCommand) await(ctx context.Context, b *batch.Batch, work func() *schemas.BatchSummary) {
	done := make(chan *schemas.BatchSummary, 1)
	go func() { done <- work() }()
	signalled := ctx.Done()
	var late, redraw <-chan time.Time
	if c.bar {
		redraw = time.Tick(barEvery)
	}
	for {
		select {
		case summary := <-done:
			c.conclude(summary)
			return
		case <-late:
			c.conclude(b.Summary(context.Cause(ctx)))
			return
		case <-signalled:
			signalled, late = nil, time.After(lastChance-drainWait-time.Second/2)
		case now := <-redraw:
			columns, _, _ := term.GetSize(int(os.Stderr.Fd()))
			if columns <= 0 {
				columns = 80
			}
			c.show(func(p *progress) { p.write(b.Progress().Bar(now, columns)) })
		}
	}
}

// show lets one goroutine at a time write progress, until the summary is out.
func (c *batchCommand) show(write func(*progress)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return
	}
	if c.bar {
		c.progress().write(eraseLine)
	}
	write(c.progress())
}

func (c *batchCommand) showResult(result *schemas.Result, progress batch.Progress) {
	if c.bar && result.Error == nil && !c.verbose {
		return
	}
	colour, text := green, oneLine(*result.ID, 80)+": "+string(result.Status)
	if result.Error != nil {
		colour, text = red, text+": "+oneLine(result.Error.Message, 200)
	}
	if !c.bar {
		text = fmt.Sprintf("[%d/%d] %s (%s)", progress.Done, progress.Total, text, progress.Figures(time.Now()))
	}
	c.showLine(colour, text)
}

func (c *batchCommand) showLine(colour, text string) {
	c.show(func(p *progress) { p.line(colour, "errand: ", text) })
}

func (c *batchCommand) showEvent(event schemas.Event) {
	if c.debug || event.Type == schemas.Retry || event.Type == schemas.Fallback {
		c.show(func(p *progress) { p.show(event) })
	}
}

func (c *batchCommand) conclude(summary *schemas.BatchSummary) {
	if summary.Status == string(schemas.Interrupted) {
		summary.Error = summary.Error.Fix("run the same command again to go on")
	}
	c.show(func(p *progress) {
		if !c.quiet {
			summarizeBatch(p, summary)
		}
		p.close()
		c.closed = true
	})
	c.setExitCode(summary.ExitCode, printJSON(summary))
}

func summarizeBatch(p *progress, summary *schemas.BatchSummary) {
	for _, warning := range summary.Warnings {
		p.line(yellow, "errand: warning: ", warning)
	}
	colour := green
	if summary.Error != nil {
		colour = red
		p.line(red, "", errorLines(summary.Error))
	}
	if summary.Out == nil {
		return
	}
	if summary.PatchDir != nil {
		p.line("", "errand: ", "the tasks' changes are patches in "+*summary.PatchDir)
	}
	p.line(colour, "errand: ", fmt.Sprintf("%d of %s completed (%d earlier), %d failed, %d not run, in %s: %s",
		summary.Completed, text.Count(summary.Total, "task"), summary.Skipped, summary.Failed, summary.NotRun,
		time.Duration(summary.Run.DurationMS)*time.Millisecond, summary.Usage.Summary()))
}
