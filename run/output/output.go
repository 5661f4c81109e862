// Package output holds what a run gives back: its events, its result and its files.
package output

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/output/findings"
	"github.com/errand/errand/run/output/trace"
	"github.com/errand/errand/run/spec"
	"github.com/errand/errand/run/workspace"
	"github.com/errand/errand/run/workspace/git"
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
	// Amend, if set, may add to the result just before it is final.
	Amend func(*schemas.Result)
	// Env says whether the run is traced. Describe replaces it with that of the settings.
	Env config.Env
	// Prompt is the run's first, for the report and the trace.
	Prompt string
	// FixedOutput, if set, is the result's output however the run ends.
	FixedOutput json.RawMessage
	Findings    findings.Checker

	files     outputFiles
	log       *Log
	sessionID func() string

	mu      sync.Mutex
	onEvent func(schemas.Event)
	trace   *trace.Trace // It is nil unless the run is traced.
	seq     int
	steps   map[int]int     // It has the latest step of each candidate, and under 0 that of the run.
	kept    []schemas.Event // These are kept only for a report.
	edited  map[string]bool
}

// New starts the output of a run. onEvent may be nil.
func New(masker *secret.Masker, onEvent func(schemas.Event)) *Run {
	return &Run{
		Result: schemas.NewResult(), Masker: masker, onEvent: onEvent, sessionID: func() string { return "" },
		steps: map[int]int{}, edited: map[string]bool{},
	}
}

// Open opens the files that a task's keys name, so that a path that cannot be written fails before anything is spent.
func (r *Run) Open(task schemas.Task) error { return r.files.open(task) }

// Describe puts the Spec in the result, and starts logging. sessionID returns the id of the run's session, or "".
func (r *Run) Describe(s spec.Spec, sessionID func() string) {
	r.log, r.sessionID = OpenLog(s.Settings), sessionID
	r.Result.Run.Cwd, r.Env = s.Dir, s.Settings.Env
	if clone, _ := filepath.Rel(s.Settings.Dir, s.Root); clone != "." {
		r.Result.Run.Repository = new(filepath.ToSlash(clone))
	}
	if s.SARIF != "" || s.CodeQuality != "" {
		_, r.Findings.Within = git.Enclosing(s.Dir)
	}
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

// Emit adds an event to the stream. A warning or a denial also goes into the result.
func (r *Run) Emit(event schemas.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.start()
	switch event.Type {
	case schemas.StepStarted:
		if event.Parent == "" {
			r.steps[0], r.steps[event.Candidate] = event.Step, event.Step
		}
	case schemas.AttemptStarted:
		clear(r.edited)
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
		event.Denial = &denial
		if !slices.Contains(r.Result.Denied, denial) {
			r.Result.Denied = append(r.Result.Denied, denial)
		}
	}
	if event.Type != schemas.RunFinished {
		event.Step = cmp.Or(event.Step, r.steps[event.Candidate])
	}
	r.send(event)
}

// start opens the stream and the trace, unless they are open.
func (r *Run) start() {
	if r.seq > 0 {
		return
	}
	var err error
	r.trace, err = trace.Start(r.Env, r.Result.Run.StartedAt, r.Masker.Mask)
	r.send(schemas.Event{Type: schemas.RunStarted, SessionID: r.sessionID(), Model: *cmp.Or(r.Result.Config.Model, new(""))})
	if err != nil {
		r.Result.Warnings = append(r.Result.Warnings, err.Error())
		r.send(schemas.Event{Type: schemas.Warning, Text: err.Error()})
	}
}

// endTrace exports the last spans. A failure is only a warning, because the work stands all the same.
func (r *Run) endTrace() {
	r.mu.Lock()
	r.start()
	ended := r.trace
	r.trace = nil
	r.mu.Unlock()
	if ended == nil {
		return
	}
	if err := ended.End(r.Result, r.Prompt); err != nil {
		r.Warn(err.Error())
	}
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
	if r.trace != nil {
		r.trace.Add(event)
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
