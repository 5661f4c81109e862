package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/errand/errand/run/internal/fold"
	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/run/workspace"
)

const (
	defaultSeconds = 120
	// The run's own deadline is the real bound. This one only keeps the arithmetic in range.
	maxSeconds      = 7 * 24 * 60 * 60
	maxCommandBytes = 30_000
	succeeded       = "[exit code 0]"
)

type bashArguments struct {
	Command string  `json:"command"`
	Timeout float64 `json:"timeout"`
	Job     int     `json:"job"`
	Stop    bool    `json:"stop"`
}

func (s *Set) bash(ctx context.Context, args bashArguments) (loop.Output, error) {
	found, err := findShellPatch(args.Command)
	if err != nil {
		return loop.Output{}, err
	}
	if found == nil {
		return s.runScript(ctx, args)
	}
	applied, err := s.applyPatch(ctx, found.dir, found.patch)
	if err != nil || found.rest == "" {
		return applied, err
	}
	args.Command = found.rest
	output, err := s.runScript(ctx, args)
	output.Text, output.Edits = applied.Text+"\n"+output.Text, applied.Edits
	return output, err
}

func (s *Set) runScript(ctx context.Context, args bashArguments) (loop.Output, error) {
	seconds := min(cmp.Or(args.Timeout, defaultSeconds), maxSeconds)
	timeout := max(time.Duration(seconds*float64(time.Second)), 1)
	switch hasCommand := strings.TrimSpace(args.Command) != ""; {
	case args.Timeout < 0:
		return loop.Output{}, errors.New("timeout is a number of seconds, and cannot be negative")
	case hasCommand && (args.Job != 0 || args.Stop):
		return loop.Output{}, errors.New("give either command, or job to wait for or stop one that is running")
	case hasCommand:
		return s.runCommand(ctx, args.Command, timeout)
	case args.Job != 0:
		return s.awaitJob(ctx, args.Job, timeout, args.Stop)
	}
	return loop.Output{}, errors.New("command is empty")
}

type gitArguments struct {
	Args []string `json:"args"`
}

func (s *Set) git(ctx context.Context, args gitArguments) (loop.Output, error) {
	if len(args.Args) > 0 && args.Args[0] == "git" {
		args.Args = args.Args[1:]
	}
	if len(args.Args) == 0 || strings.Contains(args.Args[0], " ") {
		return loop.Output{}, errors.New(`args is a list with one word in each item, such as ["log", "-n", "5"]`)
	}
	log := fold.New(s.w, "", maxCommandBytes)
	defer log.Close()
	var outcome *workspace.Outcome
	var err error
	s.seen.during(func() { outcome, err = s.w.Git(ctx, args.Args, log) })
	return report(outcome, log), err
}

// report puts a command's outcome, which is nil if it never ran, into words.
func report(outcome *workspace.Outcome, log *fold.Log) loop.Output {
	if outcome == nil {
		return loop.Output{}
	}
	ending, note := "", log.Note()
	switch {
	case outcome.TimedOut:
		ending = "[Timed out and was stopped.]"
	case outcome.ExitCode != 0:
		ending = fmt.Sprintf("[exit code %d]", outcome.ExitCode)
	case note != "": // The lines that were left out cannot show how it ended.
		ending = succeeded
	}
	shown := cmp.Or(fold.Join(outcome.Output, note, ending), "[no output]")
	return loop.Output{Text: shown, Failed: outcome.TimedOut || outcome.ExitCode != 0, Hindered: outcome.Hindered}
}
