package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/run/workspace"
)

const (
	defaultSeconds = 120
	// The run's own deadline is the real bound. This one only keeps the arithmetic in range.
	maxSeconds      = 7 * 24 * 60 * 60
	maxCommandBytes = 30_000
)

type bashArguments struct {
	Command string  `json:"command"`
	Timeout float64 `json:"timeout"`
}

func (s *Set) bash(ctx context.Context, args bashArguments) (loop.Output, error) {
	if strings.TrimSpace(args.Command) == "" {
		return loop.Output{}, errors.New("command is empty")
	}
	if args.Timeout < 0 {
		return loop.Output{}, errors.New("timeout is a number of seconds, and cannot be negative")
	}
	seconds := min(cmp.Or(args.Timeout, defaultSeconds), maxSeconds)
	command := workspace.Command{Script: args.Command, Timeout: max(time.Duration(seconds*float64(time.Second)), 1), Limit: maxCommandBytes}
	var outcome *workspace.Outcome
	var err error
	s.seen.during(func() { outcome, err = s.w.Run(ctx, command) })
	output := report(outcome,
		fmt.Sprintf("Timed out after %g s and was stopped. Give a larger timeout, or run it in the background with its output in a file.", seconds),
		"For all of it, send it to a file in $TMPDIR, and read or grep that.")
	output.Hindered = outcome != nil && outcome.Hindered
	return output, err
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
	var outcome *workspace.Outcome
	var err error
	s.seen.during(func() { outcome, err = s.w.Git(ctx, args.Args, maxCommandBytes) })
	return report(outcome, "Timed out and was stopped.", "Narrow it with paths, --stat or -n."), err
}

// report puts a command's outcome, which is nil if it never ran, into words.
func report(outcome *workspace.Outcome, ifTimedOut, ifCut string) loop.Output {
	if outcome == nil {
		return loop.Output{}
	}
	text := strings.TrimRight(outcome.Output, "\n")
	note := func(remark string) { text = strings.TrimPrefix(text+"\n["+remark+"]", "\n") }
	if strings.Contains(text, " bytes cut ...]\n") {
		note("The middle of the output was cut. " + ifCut)
	}
	switch {
	case outcome.TimedOut:
		note(ifTimedOut)
	case outcome.ExitCode != 0:
		note(fmt.Sprintf("exit code %d", outcome.ExitCode))
	case text == "":
		note("no output")
	}
	return loop.Output{Text: text, Failed: outcome.TimedOut || outcome.ExitCode != 0}
}
