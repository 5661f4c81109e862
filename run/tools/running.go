package tools

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"mvdan.cc/sh/v3/syntax"

	"github.com/errand/errand/run/internal/shell"
	"github.com/errand/errand/run/internal/text"
)

const (
	shownScript = 100
	// A helper such as git's maintenance outlives its command for a moment, so it gets this long to end.
	settleTime, settlePause = time.Second, 50 * time.Millisecond
)

// Running describes the model's jobs that have not ended, and the processes that its other commands have left at work.
func (s *Set) Running(ctx context.Context) (running []string) {
	s.jobs.mu.Lock()
	for _, number := range slices.Sorted(maps.Keys(s.jobs.byNumber)) {
		if j := s.jobs.byNumber[number]; j.running() {
			running = append(running, fmt.Sprintf("job %d (%s)", number, text.Line(j.script, shownScript)))
		}
	}
	s.jobs.mu.Unlock()
	left := s.leftAtWork()
	for began := time.Now(); left != nil && time.Since(began) < settleTime && ctx.Err() == nil; left = s.leftAtWork() {
		time.Sleep(settlePause)
	}
	if left != nil {
		running = append(running, text.List(left, maxJobs))
	}
	return running
}

// leftAtWork leaves out a server that the model did not put in the background itself, such as a build tool's daemon.
func (s *Set) leftAtWork() (left []string) {
	for _, process := range s.w.Leftovers() {
		if !process.Listens || detaches(process.Label) {
			left = append(left, fmt.Sprintf("process %s (from %s)", process.PID, text.Line(s.w.Mask(process.Label), shownScript)))
		}
	}
	slices.Sort(left)
	return left
}

func detaches(script string) (found bool) {
	if file, err := shell.Parse(script); err == nil {
		syntax.Walk(file, func(node syntax.Node) bool {
			statement, ok := node.(*syntax.Stmt)
			found = found || ok && statement.Background
			return !found
		})
	}
	return found
}
