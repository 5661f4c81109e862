// Package trace turns a run's events into spans by OpenTelemetry's conventions for generative AI, and exports them over OTLP.
//
// It does without OpenTelemetry's SDK, whose size and start-up every run would pay for.
package trace

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/internal/text"
	"github.com/errand/errand/schemas"
)

const (
	maxContentBytes = 16_000
	// interruptedWait leaves time to print the result before a cancelled job is killed.
	interruptedWait = time.Second
)

// Trace is the spans of one run. It is not safe for concurrent use.
type Trace struct {
	caller  parent
	queue   *queue
	content bool
	mask    func(string) string

	root     *span
	session  string
	attempts map[string]*attempt
	// current is the latest attempt that no other started, and model the one that it asks.
	current *attempt
	model   string
	tools   map[string]*span
	// quiet is when the latest work ended. A check, which reports only its end, began then.
	quiet time.Time
}

type attempt struct {
	*span
	model   string
	request *span
	reply   strings.Builder
}

// Start returns the trace of a run that began at started, or nil if env asks for none. mask hides secrets.
func Start(env config.Env, started time.Time, mask func(string) string) (*Trace, error) {
	if !wanted(env) {
		return nil, nil
	}
	caller := readParent(env)
	if !caller.keeps(env) {
		return nil, nil
	}
	to, err := readDestination(env)
	if err != nil {
		return nil, fmt.Errorf("no trace is exported: %w", err)
	}
	collector, err := connect(to)
	if err != nil {
		return nil, fmt.Errorf("no trace is exported: %w", err)
	}
	capture := strings.ToLower(env.Get("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"))
	return &Trace{
		caller: caller, queue: newQueue(collector, readResource(env)), mask: mask, quiet: started,
		content:  slices.Contains([]string{"true", "span_only", "span_and_event"}, capture),
		root:     &span{name: "invoke_agent errand", kind: kindInternal, id: newID(8), parent: caller.span, start: started},
		attempts: map[string]*attempt{}, tools: map[string]*span{},
	}, nil
}

func (s *span) child(name string, start time.Time) *span {
	return &span{name: name, kind: kindInternal, id: newID(8), parent: s.id, start: start, end: start}
}

func (t *Trace) finish(s *span, end time.Time) {
	s.end = end
	t.queue.add(s.encode(t.caller))
}

// private returns text that came from a user, a model or a command if content was asked for, and else "".
func (t *Trace) private(content string) string {
	if !t.content {
		return ""
	}
	return text.Ends(t.mask(content), maxContentBytes)
}

func (t *Trace) messages(role, content, finishReason string) string {
	content = t.private(content)
	if content == "" {
		return ""
	}
	said := map[string]any{"role": role, "parts": []any{map[string]string{"type": "text", "content": content}}}
	if finishReason != "" {
		said["finish_reason"] = finishReason
	}
	encoded, _ := json.Marshal([]any{said})
	return string(encoded)
}

// Add takes in the next event.
func (t *Trace) Add(event schemas.Event) {
	a, above := t.attemptOf(event), t.root
	if a != nil {
		above = a.span
	}
	switch event.Type {
	case schemas.RunStarted:
		t.session, t.model = event.SessionID, event.Model
		return
	case schemas.Warning, schemas.Denied:
		return
	case schemas.SetUp:
		t.addSetup(event.Setup)
	case schemas.Verified:
		t.addCheck(event, cmp.Or(a, t.current))
	case schemas.ToolStarted, schemas.ToolFinished:
		t.addTool(event, above)
	default:
		if a != nil {
			t.addRequest(event, a)
		}
	}
	t.quiet, above.end = event.Time, event.Time
}

func (t *Trace) attemptOf(event schemas.Event) *attempt {
	if known := t.attempts[event.AttemptID]; known != nil || event.AttemptID == "" {
		return known
	}
	a := &attempt{span: t.root.child("attempt "+event.AttemptID, t.quiet)}
	if above := t.attempts[event.Parent]; above != nil {
		a.parent = above.id
	} else if event.Candidate > 0 {
		a.model = event.Model
	} else {
		a.model, t.current = cmp.Or(event.Model, t.model), a
	}
	a.set("errand.attempt.id", event.AttemptID)
	t.attempts[event.AttemptID] = a
	return a
}

func (t *Trace) addSetup(setup *schemas.SetupRun) {
	s := t.root.child(setup.Name(), setup.StartedAt)
	t.endCommand(s, setup.Command, setup.Output, setup.Passed, setup.StartedAt.Add(time.Duration(setup.DurationMS)*time.Millisecond))
}

func (t *Trace) addCheck(event schemas.Event, of *attempt) {
	check, s := event.Verification, t.root.child("check", t.quiet)
	if check.Runs == 0 && check.Before != nil {
		s.name = "check before"
		t.endCommand(s, check.Command, check.Before.Output, check.Before.Passed, event.Time)
		return
	}
	if event.Candidate > 0 { // The latest work may be another's.
		s.start = of.end
	}
	if of != nil {
		s.parent, of.end = of.id, event.Time
	}
	s.set("errand.check.clean", check.Clean)
	t.endCommand(s, check.Command, check.Output, check.Passed, event.Time)
}

func (t *Trace) endCommand(s *span, command, output string, passed bool, end time.Time) {
	s.set("errand.passed", passed)
	s.set("errand.command", t.private(command))
	s.set("errand.output", t.private(output))
	if !passed && s.name != "check before" { // A check that fails before the work is the reason for the work.
		s.fail(s.name+"_failed", "")
	}
	t.finish(s, end)
}

func (t *Trace) addTool(event schemas.Event, above *span) {
	key, name := event.AttemptID+" "+event.Call.ID, text.Line(event.Call.Name, 64)
	s := t.tools[key]
	if s == nil {
		s = above.child("execute_tool "+name, event.Time)
		s.set("gen_ai.operation.name", "execute_tool")
		s.set("gen_ai.tool.name", name)
		s.set("gen_ai.tool.type", "function")
		s.set("gen_ai.tool.call.id", text.Line(event.Call.ID, 200))
		s.set("gen_ai.tool.call.arguments", t.private(string(event.Call.Arguments)))
		t.tools[key] = s
	}
	if event.Type == schemas.ToolFinished {
		if s.set("gen_ai.tool.call.result", t.private(event.Outcome.Output)); !event.Outcome.OK {
			s.fail("tool_error", "")
		}
		delete(t.tools, key)
		t.finish(s, event.Time)
	}
}

// addRequest follows an attempt's requests. One that is no step, such as for a summary, shows only by its usage.
func (t *Trace) addRequest(event schemas.Event, a *attempt) {
	begin := func(start time.Time) {
		if a.request == nil {
			a.request = a.child("chat", start)
		}
	}
	switch event.Type {
	case schemas.StepStarted:
		begin(event.Time)
	case schemas.Text:
		if t.content && a.request != nil {
			a.reply.WriteString(event.Text)
		}
	case schemas.Retry:
		var details attributes
		details.set("errand.retry.delay_ms", int(event.DelayMS))
		details.set("errand.retry.cause", t.private(event.Text))
		begin(a.end)
		a.request.addEvent("retry", event.Time, details)
		a.reply.Reset()
	case schemas.Fallback:
		begin(a.end)
		a.request.fail("provider_error", t.private(event.Text))
		t.endRequest(a, a.model, event.Time)
		a.model = event.Model
		begin(event.Time)
	case schemas.UsageReported:
		begin(a.end)
		setUsage(a.request, *event.Usage)
		a.request.set("gen_ai.output.messages", t.messages("assistant", a.reply.String(), "stop"))
		t.endRequest(a, event.Model, event.Time)
	case schemas.Judged:
		a.set("errand.judgement.passed", event.Judgement.Passed)
	}
}

func (t *Trace) endRequest(a *attempt, model string, end time.Time) {
	s := a.request
	s.name, s.kind = strings.TrimSpace("chat "+t.setOperation(s, "chat", model)), kindClient
	t.finish(s, end)
	a.request = nil
	a.reply.Reset()
}

// setOperation describes an operation with a model that is named as TYPE/ID, and returns the ID.
func (t *Trace) setOperation(s *span, operation, model string) string {
	vendor, name, _ := strings.Cut(model, "/")
	conventional := map[string]string{
		"responses": "openai", "gemini": "gcp.gemini", "anthropic_vertex": "gcp.vertex_ai", "anthropic_bedrock": "aws.bedrock",
		"azure": "azure.ai.openai", "xai": "x_ai", "mistral": "mistral_ai",
	}
	s.set("gen_ai.operation.name", operation)
	s.set("gen_ai.provider.name", cmp.Or(conventional[vendor], vendor))
	s.set("gen_ai.request.model", name)
	s.set("gen_ai.conversation.id", t.session)
	return name
}

func setUsage(s *span, used schemas.Tokens) {
	s.set("gen_ai.usage.input_tokens", used.InputTokens)
	s.set("gen_ai.usage.output_tokens", used.OutputTokens)
	s.set("gen_ai.usage.cache_read.input_tokens", used.CacheReadTokens)
	s.set("gen_ai.usage.cache_write.input_tokens", used.CacheWriteTokens)
	s.set("gen_ai.usage.cache_creation.input_tokens", used.CacheWriteTokens) // Dashboards still read the earlier name.
	if used.CostUSD != nil {
		s.set("errand.cost_usd", *used.CostUSD)
	}
}

// End closes every span, and waits a short while for them to be exported. Its error says why some were not.
func (t *Trace) End(result *schemas.Result, prompt string) error {
	now, root := time.Now(), t.root
	failure := cmp.Or(result.Error, &schemas.Error{Code: "unfinished"})
	for _, s := range t.tools {
		s.fail(failure.Code, "")
		t.finish(s, now)
	}
	for i, candidate := range result.Candidates {
		if a := t.attempts[fmt.Sprint(i+1)]; a != nil {
			a.set("errand.status", string(candidate.Status))
			a.set("errand.candidate.chosen", candidate.Chosen)
		}
	}
	for _, a := range t.attempts {
		if a.request != nil {
			a.request.fail(failure.Code, t.private(failure.Message))
			t.endRequest(a, a.model, now)
			a.end = now
		}
		if a == t.current {
			a.end = now
		}
		t.finish(a.span, a.end)
	}
	t.session = cmp.Or(*cmp.Or(result.SessionID, new("")), t.session)
	t.setOperation(root, "invoke_agent", t.model)
	setUsage(root, result.Usage.Tokens)
	root.set("gen_ai.agent.name", "errand")
	root.set("gen_ai.input.messages", t.messages("user", prompt, ""))
	root.set("gen_ai.output.messages", t.messages("assistant", result.Answer, "stop"))
	root.set("errand.task.id", *cmp.Or(result.ID, new("")))
	root.set("errand.status", string(result.Status))
	root.set("errand.changed_files", len(result.Changes))
	if result.Error != nil {
		root.fail(failure.Code, t.private(failure.Message))
	}
	t.finish(root, now)
	limit := t.queue.collector.timeout
	if result.Status == schemas.Interrupted {
		limit = min(limit, interruptedWait)
	}
	if err := t.queue.close(limit); err != nil {
		return fmt.Errorf("the trace did not fully reach %s: %w", t.queue.collector.host(), err)
	}
	return nil
}
