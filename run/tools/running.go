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
	"github.com/errand/errand/run/workspace"
)

const shownScript = 100

// Running describes the model's jobs that have not ended, or else what it put in the background with & if any of that is left.
// A daemon that a build tool started by itself is not the model's to wait for.
func (s *Set) Running(ctx context.Context) (running []string) {
	s.jobs.mu.Lock()
	for _, number := range slices.Sorted(maps.Keys(s.jobs.byNumber)) {
		if j := s.jobs.byNumber[number]; j.running() {
			running = append(running, fmt.Sprintf("job %d (%s)", number, text.Line(j.script, shownScript)))
		}
	}
	detached := slices.Clone(s.jobs.detached)
	s.jobs.mu.Unlock()
	if running != nil || detached == nil {
		return running
	}
	// The sandbox says what is left whenever a command ends.
	outcome, err := s.w.Run(ctx, workspace.Command{Script: ":", Origin: workspace.ByCaller, Timeout: 10 * time.Second})
	if err != nil || !outcome.Background {
		return nil
	}
	return []string{"what was put in the background by " + text.List(detached, maxJobs)}
}

func (list *jobs) noteEnd(j *job) {
	list.mu.Lock()
	defer list.mu.Unlock()
	switch {
	case j.outcome == nil:
	case !j.outcome.Background:
		list.detached = nil
	case detaches(j.script):
		list.detached = append(list.detached, "("+text.Line(j.script, shownScript)+")")
	}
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
