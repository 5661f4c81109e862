// Package output holds what a run gives back: its events, its result and its files.
package output

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/errand/errand/run/spec"
	"github.com/errand/errand/run/workspace"
	"github.com/errand/errand/run/workspace/secret"
	"github.com/errand/errand/schemas"
)

// Run collects the output of one run. Emit, Warn, As and Denied are safe for concurrent use.
type Run struct {
	// Result is filled in as the run goes. End sets its status.
	Result *schemas.Result
	Masker *secret.Masker
	// ResumeHint says how to go on if the run is left unfinished.
	ResumeHint string

	files     outputFiles
	log       *Log
	sessionID func() string

	mu      sync.Mutex
	onEvent func(schemas.Event)
	seq     int
	step    int
	kept    []schemas.Event // These are kept only for a report.
	edited  map[string]bool
}

// New starts the output of a run. onEvent may be nil.
func New(masker *secret.Masker, onEvent func(schemas.Event)) *Run {
	return &Run{Result: schemas.NewResult(), Masker: masker, onEvent: onEvent, sessionID: func() string { return "" }, edited: map[string]bool{}}
}

// Open opens the files that a task's keys name, so that a path that cannot be written fails before anything is spent.
func (r *Run) Open(task schemas.Task) error { return r.files.open(task) }

// Describe puts the Spec in the result, and starts logging. sessionID returns the id of the run's session, or "".
func (r *Run) Describe(s spec.Spec, sessionID func() string) {
	r.log, r.sessionID = OpenLog(s.Settings), sessionID
	r.Result.Run.Cwd = s.Dir
	config := &r.Result.Config
	config.Permissions, config.Files = s.Permissions, append(config.Files, s.Settings.Files...)
	config.Limits = schemas.Budgets{
		MaxSteps: nilIfZero(s.MaxSteps), MaxToolCalls: nilIfZero(s.MaxToolCalls), MaxTokens: nilIfZero(s.MaxTokens),
		MaxCost: nilIfZero(s.MaxCost), TimeoutSeconds: nilIfZero(time.Duration(s.Timeout).Seconds()),
	}
}

func nilIfZero[T int | float64](value T) *T {
	if value == 0 {
		return nil
	}
	return &value
}

// Emit adds an event to the stream. A warning, a denial or a verdict also goes into the result.
func (r *Run) Emit(event schemas.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.seq == 0 {
		r.send(schemas.Event{Type: schemas.RunStarted, SessionID: r.sessionID(), Model: *cmp.Or(r.Result.Config.Model, new(""))})
	}
	switch event.Type {
	case schemas.StepStarted:
		if event.Parent == "" {
			r.step = event.Step
		}
	case schemas.AttemptStarted:
		if last := r.Result.Verification; last != nil {
			r.Result.Verification = &schemas.Verification{Command: last.Command, Before: last.Before, TestChanges: []string{}}
		}
		r.Result.Judgement = nil
		clear(r.edited)
	case schemas.Verified:
		r.Result.Verification = event.Verification
	case schemas.Judged:
		r.Result.Judgement = event.Judgement
	case schemas.ToolFinished:
		for _, edit := range event.Outcome.Edits {
			r.edited[edit.Path] = true
		}
	case schemas.Warning:
		if r.mask(&event.Text); slices.Contains(r.Result.Warnings, event.Text) {
			return
		}
		r.Result.Warnings = append(r.Result.Warnings, event.Text)
	case schemas.Denied:
		denial := *event.Denial
		r.mask(&denial.Target, &denial.Reason, &denial.Flag)
		r.Result.Denied, event.Denial = append(r.Result.Denied, denial), &denial
	}
	if event.Type != schemas.RunFinished {
		event.Step = cmp.Or(event.Step, r.step)
	}
	r.send(event)
}

func (r *Run) send(event schemas.Event) {
	event.V, event.Seq, event.Time = 1, r.seq, time.Now().UTC()
	r.seq++
	r.files.writeEvent(event)
	if r.files.report != nil {
		r.kept = append(r.kept, event)
	}
	if r.log != nil {
		r.log.event(event, r.sessionID, r.Result.Run.Cwd)
	}
	if r.onEvent != nil {
		r.onEvent(event)
	}
}

// Warn emits a warning, unless the run has had the same one.
func (r *Run) Warn(text string) { r.Emit(schemas.Event{Type: schemas.Warning, Text: text}) }

// As returns a context in which the workspace's refusals are reported as this run's, in the name of tool.
func (r *Run) As(ctx context.Context, tool string) context.Context {
	return workspace.WithCaller(ctx, workspace.Caller{Tool: tool, OnDenied: func(denial schemas.Denial) {
		r.Emit(schemas.Event{Type: schemas.Denied, Denial: &denial})
	}})
}

// Denied returns the refusals so far.
func (r *Run) Denied() []schemas.Denial {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clip(r.Result.Denied)
}

// Edited returns the absolute paths that file tools wrote in the latest attempt, ignored files included.
func (r *Run) Edited() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Sorted(maps.Keys(r.edited))
}

func (r *Run) mask(texts ...*string) {
	for _, text := range texts {
		*text = r.Masker.Mask(*text)
	}
}
