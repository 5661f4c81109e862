package report

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/errand/errand/schemas"
)

// step is a model's reply and what followed from it.
type step struct {
	Title   string
	AtMS    int64
	Usage   *schemas.Tokens
	Entries []*entry
}

// entry is text, a tool call or a notice.
type entry struct {
	Label, Subject string
	Tone           string
	Fields         []field
	Outcome        *schemas.Outcome

	kind schemas.EventType
	text strings.Builder
}

type field struct{ Name, Value string }

func (e *entry) Text() string { return e.text.String() }

// Lead is what names the step while it is folded: its first tool call, or else its first words.
func (s *step) Lead() *entry {
	for _, kind := range []schemas.EventType{schemas.ToolStarted, schemas.Text} {
		if i := slices.IndexFunc(s.Entries, func(e *entry) bool { return e.kind == kind }); i >= 0 {
			return s.Entries[i]
		}
	}
	return nil
}

// Troubled reports whether anything in the step failed.
func (s *step) Troubled() bool {
	return slices.ContainsFunc(s.Entries, func(e *entry) bool { return e.Tone == "bad" })
}

func timeline(events []schemas.Event) []*step {
	steps := []*step{{Title: "Start"}}
	calls := map[string]*entry{}
	// The events of candidates are interleaved, and are shown one candidate after another.
	apart := slices.Clone(events)
	slices.SortStableFunc(apart, func(a, b schemas.Event) int { return a.Candidate - b.Candidate })
	for _, event := range apart {
		now, at := steps[len(steps)-1], event.Time.Sub(events[0].Time).Milliseconds()
		switch {
		case event.Type == schemas.StepStarted:
			steps = append(steps, &step{Title: fmt.Sprint("Step ", event.Step), AtMS: at})
		case event.Type == schemas.AttemptStarted && event.Candidate > 0:
			steps = append(steps, &step{Title: fmt.Sprint("Candidate ", event.Candidate), AtMS: at})
			steps[len(steps)-1].add(event, "model", "", event.Model)
		case event.Type == schemas.AttemptStarted && event.Attempt > 1:
			steps = append(steps, &step{Title: fmt.Sprint("Attempt ", event.Attempt), AtMS: at})
			steps[len(steps)-1].add(event, "model", "", event.Model)
		case event.Type == schemas.ToolStarted && event.Call != nil:
			calls[event.Call.ID] = now.call(event)
		case event.Type == schemas.ToolFinished && event.Call != nil && event.Outcome != nil:
			call := calls[event.Call.ID]
			if call == nil {
				call = now.call(event)
			}
			delete(calls, event.Call.ID)
			call.Outcome, call.Tone = event.Outcome, goodIf(event.Outcome.OK)
		default:
			now.note(event)
		}
	}
	if steps[0].Entries == nil {
		return steps[1:]
	}
	return steps
}

func (s *step) note(event schemas.Event) {
	switch event.Type {
	case schemas.Text, schemas.Reasoning:
		if n := len(s.Entries); n > 0 && s.Entries[n-1].kind == event.Type {
			s.Entries[n-1].text.WriteString(event.Text)
		} else {
			s.add(event, string(event.Type), "", event.Text)
		}
	case schemas.Retry, schemas.Fallback:
		s.Entries = slices.DeleteFunc(s.Entries, func(e *entry) bool { return e.kind == schemas.Text || e.kind == schemas.Reasoning })
		s.add(event, strings.TrimSpace(string(event.Type)+" "+event.Model), "warn", event.Text)
	case schemas.Warning:
		s.add(event, "warning", "warn", event.Text)
	case schemas.Notice, schemas.Compacted:
		s.add(event, string(event.Type), "", event.Text)
	}
	switch {
	case event.Denial != nil:
		s.add(event, "denied", "bad", event.Denial.Target+": "+event.Denial.Reason)
	case event.Judgement != nil:
		s.add(event, "judge", goodIf(event.Judgement.Passed), strings.Join(event.Judgement.Reasons, "\n"))
	case event.Verification != nil && event.Verification.Runs == 0 && event.Verification.Before != nil:
		// The check before the work belongs to no step, and has its own place on the page.
	case event.Verification != nil:
		check := s.add(event, "check", goodIf(event.Verification.Passed), "")
		check.Subject, check.Outcome = event.Verification.Command, &schemas.Outcome{Output: event.Verification.Output}
	case event.Usage != nil && s.Usage != nil:
		s.Usage = new(s.Usage.Plus(*event.Usage))
	case event.Usage != nil:
		s.Usage = event.Usage
	}
}

func (s *step) add(event schemas.Event, label, tone, text string) *entry {
	e := &entry{Label: label, Tone: tone, kind: event.Type}
	e.text.WriteString(text)
	s.Entries = append(s.Entries, e)
	return e
}

// call shows string arguments as the text that they hold, not as JSON.
func (s *step) call(event schemas.Event) *entry {
	e := s.add(event, event.Call.Name, "warn", "")
	e.kind = schemas.ToolStarted
	raw := event.Call.Arguments
	var arguments map[string]json.RawMessage
	if json.Unmarshal(raw, &arguments) != nil {
		arguments = map[string]json.RawMessage{"arguments": raw}
	}
	asWritten := func(a, b string) int {
		return bytes.Index(raw, []byte(`"`+a+`"`)) - bytes.Index(raw, []byte(`"`+b+`"`))
	}
	values := map[string]string{}
	for _, name := range slices.SortedFunc(maps.Keys(arguments), asWritten) {
		var value string
		if json.Unmarshal(arguments[name], &value) != nil {
			value = string(arguments[name])
		}
		values[name] = value
		e.Fields = append(e.Fields, field{name, value})
	}
	e.Subject = cmp.Or(values["command"], values["pattern"], values["query"], values["path"], values["args"], values["status"])
	return e
}

func goodIf(ok bool) string {
	if ok {
		return "good"
	}
	return "bad"
}
