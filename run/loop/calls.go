package loop

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/textcalls"
	"github.com/errand/errand/run/internal/parallel"
	"github.com/errand/errand/schemas"
)

const (
	maxParallel = 16
	// cancelGrace is how long a tool has to notice that it was cancelled, before the loop leaves it behind.
	cancelGrace = time.Second
)

// calls runs the tool calls of one reply: neighbours that only read together, the others in order.
type calls struct {
	loop   *Loop
	runCtx context.Context // ctx also ends when the time for wrapping up begins
	ctx    context.Context
	// cancel also stops calls that started early and turned out not to be wanted.
	cancel context.CancelFunc
	early  []*call
	// inOrder is set once no more calls may start early.
	inOrder, lastStep bool
	// waited is set if a call waited for a job that is still running.
	waited bool
	// notice, if set, goes to the model after the results.
	notice string
}

// call is one tool call in flight.
type call struct {
	providers.Part
	tool   *Tool
	done   chan struct{}
	output Output
	err    error
	took   time.Duration

	mu      sync.Mutex
	denials []schemas.Denial
}

func (l *Loop) newCalls(ctx context.Context, lastStep bool) *calls {
	c := &calls{loop: l, runCtx: ctx, inOrder: lastStep, lastStep: lastStep}
	c.ctx, c.cancel = l.Budget.toolContext(ctx)
	return c
}

// startEarly uses the time in which the rest of the reply streams. A call may start only if all before it did.
func (c *calls) startEarly(part providers.Part) {
	part = c.loop.translate(part)
	tool := c.loop.tool(part.Name)
	if tool != nil && tool.Kind == Execute && c.loop.ExpectCommand != nil {
		c.loop.ExpectCommand()
		c.loop.ExpectCommand = nil
	}
	c.inOrder = c.inOrder || tool == nil || !tool.ReadOnly || (tool.Kind != Read && tool.Kind != Search) ||
		len(c.early) >= min(maxParallel, c.loop.Budget.callsLeft())
	if !c.inOrder {
		c.early = append(c.early, c.start(part))
	}
}

func (c *calls) forgetEarly() { c.early, c.inOrder = nil, c.lastStep }

// run returns a result for every call. That of finish is left for the caller to fill in.
func (c *calls) run(wanted []providers.Part) ([]providers.Part, error) {
	results := refuseAll(wanted, prompt("not_run", "the run ended first"))
	var failure error
	running := make(map[int]*call)
	collect := func() {
		for i := range results {
			if call := running[i]; call != nil {
				failure = errors.Join(failure, c.finish(call, &results[i]))
			}
		}
		clear(running)
	}
	for i, part := range wanted {
		if part.Name == finishName {
			continue
		}
		part = c.loop.translate(part)
		tool := c.loop.tool(part.Name)
		alone := tool != nil && !tool.ReadOnly
		if alone || len(running) == maxParallel {
			collect()
		}
		if failure != nil || c.ctx.Err() != nil {
			break
		}
		if !c.loop.Budget.TakeCall() {
			results[i].Text = prompt("not_run", "the budget of tool calls is spent")
			continue
		}
		c.loop.Emit(schemas.Event{Type: schemas.ToolStarted, Call: c.loop.describe(part)})
		if i < len(c.early) && c.early[i].Name == part.Name && c.early[i].Arguments == part.Arguments {
			running[i] = c.early[i]
		} else {
			running[i] = c.start(part)
		}
		if !alone {
			continue
		}
		if collect(); i+1 < len(wanted) && c.loop.History.OnFinished != nil {
			c.loop.History.OnFinished(results[:i+1])
		}
	}
	collect()
	if failure == nil && c.runCtx.Err() != nil {
		failure = context.Cause(c.runCtx)
	}
	return results, failure
}

func (c *calls) start(part providers.Part) *call {
	call := &call{Part: part, tool: c.loop.tool(part.Name), done: make(chan struct{})}
	c.loop.Masker.Disclose(part.Arguments)
	ctx := c.loop.CallContext(c.ctx, part, call.deny)
	go func() {
		defer close(call.done)
		defer parallel.Recover(&call.err)
		started := time.Now()
		if call.tool == nil {
			call.err = c.loop.unknown(ctx, part)
		} else {
			call.output, call.err = call.tool.Call(ctx, part.Arguments)
		}
		call.took = time.Since(started)
	}()
	return call
}

func (c *call) deny(denial schemas.Denial) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.denials = append(c.denials, denial)
}

// finish waits for a call and fills in its result. Its error is a fault of errand's, not of the call.
func (c *calls) finish(call *call, result *providers.Part) error {
	output, took, err := call.wait(c.ctx)
	if err != nil && c.ctx.Err() != nil {
		err = errors.New(prompt("interrupted"))
	}
	if err != nil {
		output.Text = strings.TrimSpace(output.Text + "\nerror: " + err.Error())
	}
	if output.Text == "" && len(output.Media) == 0 {
		output.Text = "(no output)"
	}
	l := c.loop
	l.Masker.Discover(output.Text)
	result.Text = strings.ToValidUTF8(l.Masker.Mask(output.Text), "\uFFFD")
	result.Media, result.Failed = output.Media, output.Failed || err != nil

	call.mu.Lock()
	denials := slices.Clone(call.denials)
	call.mu.Unlock()
	for _, denial := range denials {
		l.Emit(schemas.Event{Type: schemas.Denied, Denial: &denial})
	}
	// Asked now, the model can give its verdict with its answer, and not in a step of its own.
	if (len(denials) > 0 || output.Hindered) && !l.doubts.denied && !l.doubts.hindered {
		c.notice = prompt("verdict_later")
	}
	l.doubts.sawCall(call.tool, result.Failed, len(denials) > 0)
	l.report.stale = l.report.stale || l.report.age > 0 && (call.tool == nil || call.tool.Kind == Edit)
	c.waited = c.waited || output.Waited
	l.doubts.hindered = l.doubts.hindered || output.Hindered
	l.doubts.editFailed = l.doubts.editFailed || (call.Name == textcalls.Malformed && l.mentionsEdit(call.Arguments))
	for i := range output.Edits {
		edit := &output.Edits[i]
		edit.After = l.Masker.Mask(edit.After)
		if edit.Before != nil {
			edit.Before = new(l.Masker.Mask(*edit.Before))
		}
	}
	call.CallID = result.CallID // an early call may have had no id yet
	l.Emit(schemas.Event{Type: schemas.ToolFinished, Call: l.describe(call.Part), Outcome: &schemas.Outcome{
		OK: !result.Failed, Output: result.Text, DurationMS: took.Milliseconds(), Edits: output.Edits,
	}})
	if outcome, ok := errors.AsType[*schemas.Error](err); ok && outcome.Status == schemas.InternalError {
		return outcome
	}
	return nil
}

func (c *call) wait(ctx context.Context) (Output, time.Duration, error) {
	select {
	case <-c.done:
	case <-ctx.Done():
		select {
		case <-c.done:
		case <-time.After(cancelGrace):
			return Output{}, cancelGrace, ctx.Err()
		}
	}
	return c.output, c.took, c.err
}

func (l *Loop) translate(part providers.Part) providers.Part {
	if l.Translate != nil {
		part.Name, part.Arguments = l.Translate(part.Name, part.Arguments)
	}
	return part
}

func (l *Loop) tool(name string) *Tool {
	for _, tools := range [][]*Tool{l.Tools, l.Unlisted} {
		if i := slices.IndexFunc(tools, func(tool *Tool) bool { return tool.Name == name }); i >= 0 {
			return tools[i]
		}
	}
	return nil
}

// mentionsEdit reports whether a call that could not be read or run was meant for a tool that edits.
func (l *Loop) mentionsEdit(text string) bool {
	return slices.ContainsFunc(l.Tools, func(tool *Tool) bool { return tool.Kind == Edit && strings.Contains(text, tool.Name) })
}

func (l *Loop) unknown(ctx context.Context, call providers.Part) error {
	name := call.Name
	if name == textcalls.Malformed {
		return errors.New("a call in the reply's text could not be read")
	}
	if l.Withheld != nil {
		if err := l.Withheld(ctx, name); err != nil {
			return err
		}
	}
	var names []string
	for _, tool := range l.Request.Tools {
		names = append(names, tool.Name)
	}
	return fmt.Errorf("unknown tool %.80q; the tools are: %s", name, strings.Join(names, ", "))
}

func (l *Loop) describe(part providers.Part) *schemas.Call {
	kind := Other
	if tool := l.tool(part.Name); tool != nil && tool.Kind != "" {
		kind = tool.Kind
	}
	return Describe(part.CallID, part.Name, kind, l.Masker.Mask(part.Arguments))
}

// Describe returns a call as events show it.
func Describe(id, name string, kind Kind, arguments string) *schemas.Call {
	raw := json.RawMessage(arguments)
	if strings.TrimSpace(arguments) == "" {
		raw = json.RawMessage("{}")
	} else if !json.Valid(raw) {
		raw, _ = json.Marshal(arguments)
	}
	return &schemas.Call{ID: id, Name: name, Kind: string(kind), Arguments: raw}
}

// refuseAll returns a failed result for each call.
func refuseAll(wanted []providers.Part, reason string) []providers.Part {
	results := make([]providers.Part, len(wanted))
	for i, call := range wanted {
		results[i] = providers.Part{Kind: providers.Result, CallID: call.CallID, Name: call.Name, Text: reason, Failed: true}
	}
	return results
}
