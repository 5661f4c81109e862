package cli

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/errand/errand/run/front/batch"
	"github.com/errand/errand/run/front/eval"
	"github.com/errand/errand/run/internal/text"
	"github.com/errand/errand/schemas"
)

// evalCommand is errand eval, whose every ending is a document on stdout.
type evalCommand struct {
	*batchCommand
	making  eval.MakeOptions
	running eval.Options
	models  schemas.List
	ended   sync.Once
}

func (a *app) evalCommand() *cli.Command {
	c := &evalCommand{batchCommand: &batchCommand{app: a}}
	models := listFlag(&c.models, "model", "measure `MODEL`")
	models.(*cli.StringSliceFlag).Aliases = []string{"m"}
	return &cli.Command{Name: "eval", Usage: "measure models and instructions on this repository's own history", Commands: []*cli.Command{{
		Name: "make", ArgsUsage: "DIR", Usage: "turn recent commits whose tests fail before them into tasks", Action: c.make,
		Description: "Each task's prompt is its commit's message, in a file under DIR/prompts that you can edit or remove.",
		Flags: []cli.Flag{
			countFlag(&c.making.Tasks, "tasks", "stop when DIR has `N` tasks (20)"),
			countFlag(&c.making.Commits, "commits", "look at the newest `N` commits (200)"),
		},
		Metadata: map[string]any{"fail": func(err error) { c.concludeMake(eval.NewTasks(err)) }},
	}, {
		Name: "run", ArgsUsage: "DIR", Usage: "run the tasks with each model, and grade them by their commits' tests", Action: c.run,
		Description: "Run it again to go on, or with other flags to add variants. --report FILE writes a page with a plot.",
		Flags: []cli.Flag{
			models,
			countFlag(&c.running.Repeat, "repeat", "run each task `K` times with each model (1)"),
			countFlag(&c.running.Jobs, "jobs", "make `N` runs at a time (4)"),
			shardFlag(&c.running.Shard),
			dollarsFlag(&c.running.MaxTotalCost, "max-total-cost", "stop when these runs together have spent `USD`, now and earlier"),
		},
		Metadata: map[string]any{"fail": func(err error) { c.concludeRun(eval.New(c.running).Summary(err)) }},
	}}}
}

func shardFlag(into *batch.Shard) cli.Flag {
	return parsedFlag("shard", "run only part `I/N` of the tasks, counted from 0", func(text string) (err error) {
		*into, err = batch.ParseShard(text)
		return err
	})
}

func (c *evalCommand) say(colour, line string) {
	if !c.quiet {
		c.showLine(colour, oneLine(line, 400))
	}
}

func (c *evalCommand) make(ctx context.Context, command *cli.Command) error {
	args, err := arguments(command, 1, 1)
	if err != nil {
		return err
	}
	o := c.making
	o.Run, o.Dir = c.options, args[0]
	o.OnCommit = func(id, subject, leftOut string) {
		if leftOut == "" {
			c.say(green, "kept "+id+" "+subject)
		} else {
			c.say(dim, "left out "+id+" "+subject+": "+leftOut)
		}
	}
	defer beforeLastChance(ctx, func() { c.concludeMake(eval.NewTasks(context.Cause(ctx))) })()
	c.concludeMake(eval.Make(ctx, o))
	return nil
}

func (c *evalCommand) run(ctx context.Context, command *cli.Command) error {
	args, err := arguments(command, 1, 1)
	if err != nil {
		return err
	}
	o := c.running
	o.Run, o.Dir, o.Models = c.options, args[0], c.models
	if first := o.Run.Flags.Model; first != "" { // It came before the command's name.
		o.Models = slices.Insert(o.Models, 0, first)
	}
	o.Report, o.Run.Flags.Report = o.Run.Flags.Report, ""
	if !c.quiet {
		o.Run.OnEvent = c.showEvent
	}
	o.OnResult = func(model, task, outcome string) { c.say("", model+" on "+task+": "+outcome) }
	e := eval.New(o)
	defer beforeLastChance(ctx, func() { c.concludeRun(e.Summary(context.Cause(ctx))) })()
	c.concludeRun(e.Run(ctx))
	return nil
}

// beforeLastChance calls conclude if a signal has not ended the work shortly before errand must exit.
func beforeLastChance(ctx context.Context, conclude func()) (stop func() bool) {
	return context.AfterFunc(ctx, func() { time.AfterFunc(lastChance-drainWait-time.Second/2, conclude) })
}

func (c *evalCommand) concludeMake(found *schemas.EvalTasks) {
	took := time.Duration(found.DurationMS) * time.Millisecond
	c.end(found, found.Ending, fmt.Sprintf("%s from %s in %s", text.Count(len(found.Tasks), "task"), text.Count(found.Commits, "commit"),
		took))
}

func (c *evalCommand) concludeRun(summary *schemas.EvalSummary) {
	var lines []string
	for _, warning := range summary.Warnings {
		lines = append(lines, "warning: "+warning)
	}
	for _, v := range summary.Variants {
		line := fmt.Sprintf("%s (%.6s) solved %d of %d, %.0f%% (%.0f%% to %.0f%%), in a median of %s", v.Model, v.ID, v.Solved, v.Runs,
			100*v.Share, 100*v.Interval[0], 100*v.Interval[1], time.Duration(v.MedianMS)*time.Millisecond)
		if v.CostPerSolvedUSD != nil {
			line += fmt.Sprintf(", at $%.4f for each solved", *v.CostPerSolvedUSD)
		}
		lines = append(lines, line)
	}
	for _, comparison := range summary.Comparisons {
		lines = append(lines, comparison.Summary)
	}
	c.end(summary, summary.Ending, lines...)
}

func (c *evalCommand) end(document any, ending schemas.Ending, lines ...string) {
	c.ended.Do(func() {
		for _, line := range lines {
			c.say("", line)
		}
		c.show(func(p *progress) {
			if ending.Error != nil && !c.quiet {
				p.line(red, "", errorLines(ending.Error))
			}
			p.close()
			c.closed = true
		})
		c.setExitCode(ending.ExitCode, printJSON(document))
	})
}
