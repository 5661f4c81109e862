package schemas

import (
	"encoding/json"
	"time"
)

// EventType names what happened.
type EventType string

// The types of event. eventFields says which keys each one has.
const (
	RunStarted     EventType = "run_started"
	SetUp          EventType = "setup"
	AttemptStarted EventType = "attempt_started"
	StepStarted    EventType = "step_started"
	Text           EventType = "text"
	Reasoning      EventType = "reasoning"
	UsageReported  EventType = "usage"
	ToolStarted    EventType = "tool_started"
	ToolFinished   EventType = "tool_finished"
	Denied         EventType = "denied"
	Retry          EventType = "retry"
	Fallback       EventType = "fallback"
	Notice         EventType = "notice"
	Compacted      EventType = "compaction"
	Verified       EventType = "verification"
	Judged         EventType = "judgement"
	Warning        EventType = "warning"
	RunFinished    EventType = "run_finished"
)

var eventFields = map[EventType][]string{
	RunStarted:     nil,
	SetUp:          {"setup"},
	AttemptStarted: {"attempt", "model"},
	StepStarted:    {"step"},
	Text:           {"text"},
	Reasoning:      {"text"},
	UsageReported:  {"model", "usage"},
	ToolStarted:    {"call"},
	ToolFinished:   {"call", "outcome"},
	Denied:         {"denial"},
	Retry:          {"attempt", "text"},
	Fallback:       {"model", "text"},
	Notice:         {"text"},
	Compacted:      {"text"},
	Verified:       {"verification"},
	Judged:         {"judgement"},
	Warning:        {"text"},
	RunFinished:    {"result"},
}

// Event is one line of the event stream. The first is run_started and the last is run_finished.
type Event struct {
	V int `json:"v" jsonschema:"enum=1"`
	// Counts from 0 with no gaps.
	Seq  int       `json:"seq"`
	Time time.Time `json:"time"`
	Type EventType `json:"type"`
	// The model reply that the event belongs to, from 1.
	Step int `json:"step,omitempty"`
	// The attempt that the event comes from: 1, 2 and so on, or a judge's or sub-task's own, such as 1/judge1.
	AttemptID string `json:"attempt_id,omitempty"`
	// For an event of a judge or a sub-task, the attempt_id of the attempt that started it.
	Parent string `json:"parent,omitempty"`
	// With candidates, the one that the event comes from, from 1. Their events are interleaved.
	Candidate int `json:"candidate,omitempty"`
	// A piece of the model's text or reasoning, what errand told the model, or a reason.
	// A retry or fallback event voids the text and reasoning of its step so far.
	Text      string `json:"text,omitempty"`
	SessionID string `json:"session_id,omitempty"`
	// TYPE/ID.
	Model string `json:"model,omitempty"`
	// Which attempt at the task, or which retry of a request, from 1.
	Attempt int `json:"attempt,omitempty"`
	// How long errand waits before the retry.
	DelayMS int64 `json:"delay_ms,omitempty"`
	// What one request used.
	Usage        *Tokens       `json:"usage,omitempty"`
	Setup        *SetupRun     `json:"setup,omitempty"`
	Call         *Call         `json:"call,omitempty"`
	Outcome      *Outcome      `json:"outcome,omitempty"`
	Denial       *Denial       `json:"denial,omitempty"`
	Verification *Verification `json:"verification,omitempty"`
	Attention    []Attention   `json:"attention,omitempty"`
	Judgement    *Judgement    `json:"judgement,omitempty"`
	Result       *Result       `json:"result,omitempty"`
}

// SetupRun is one run of the caller's setup or prepare command.
type SetupRun struct {
	Command string `json:"command"`
	// True for the command of --prepare.
	Prepare bool `json:"prepare,omitempty"`
	CheckRun
	StartedAt  time.Time `json:"started_at"`
	DurationMS int64     `json:"duration_ms"`
}

// Name is the flag that gave the command, without its dashes.
func (r SetupRun) Name() string {
	if r.Prepare {
		return "prepare"
	}
	return "setup"
}

// Call is a tool call by the model.
type Call struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	Kind string `json:"kind" jsonschema:"enum=read,enum=edit,enum=search,enum=execute,enum=fetch,enum=think,enum=other"`
	// An object, or a string holding what the model wrote if that was not JSON.
	Arguments json.RawMessage `json:"arguments"`
}

// Outcome is how a tool call ended.
type Outcome struct {
	OK bool `json:"ok"`
	// The text that the model is given.
	Output     string `json:"output"`
	DurationMS int64  `json:"duration_ms"`
	// Edits serve editors. They hold whole files, so they stay out of the JSON.
	Edits []Edit `json:"-"`
}

// Edit is a file's text before and after a tool changed it.
type Edit struct {
	Path   string  // absolute
	Before *string // nil for a new file
	After  string
}
