// Package loop runs a model and its tools within budgets. It knows no flag, database or protocol,
// and reports only through events.
package loop

import (
	"context"
	"encoding/json"
	"io"
	"slices"
	"strings"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/wire"
	"github.com/errand/errand/schemas"
)

// Loop takes one task from its prompt to its verdict. It is used once.
type Loop struct {
	Model providers.Model
	// Request holds all that is the same in each request; the loop adds messages and tools.
	Request providers.Request
	Tools   []*Tool
	// Unlisted tools are left out of requests, and still work when they are called.
	Unlisted []*Tool
	History  *History
	Budget   *Budget
	Masker   Masker
	Emit     func(schemas.Event)

	// InputPrice is what the model charges for a token that it has not been sent before, or 0.
	InputPrice float64
	// CallContext returns the context that a call runs in. Whatever is refused to the call is reported to denied.
	CallContext func(ctx context.Context, call providers.Part, denied func(schemas.Denial)) context.Context
	Compactor   Compactor
	// Output, if set, is the schema that the verdict's output must match.
	Output *schemas.Validator
	// CheckOutput, if set, takes an output that matches the schema, and returns the one to keep or a *Rejection.
	CheckOutput func(ctx context.Context, output json.RawMessage) (json.RawMessage, error)
	// Check, if set, runs when the model says that it is done. A *Rejection goes back to the model.
	Check func(ctx context.Context, answer string) error
	// Checked is true if Check runs a command that tests the work.
	Checked bool
	// ExpectCommand, if set, is called when the first call that runs a command has arrived, while its reply still streams.
	ExpectCommand func()
	// News, if set, returns what to tell the model after the results of its calls.
	News func(ctx context.Context, calls []providers.Part) []string
	// Lasting, if set, reports whether a text of errand's, or the result of a call, holds instructions.
	// Those are never cleared, and outlive compaction.
	Lasting func(providers.Part) bool
	// Running, if set, describes the model's commands that have not ended.
	Running func(ctx context.Context) []string
	// Translate, if set, turns a call as the model wrote it into the one to run. The history keeps the former.
	Translate func(name, arguments string) (string, string)
	// Withheld, if set, may explain a call to a tool that is not on offer.
	Withheld func(ctx context.Context, name string) error

	// Verdict is what the model has said so far, however the run ends.
	Verdict Verdict

	task       *providers.Message
	notes      []*providers.Message // what the task came with, which outlives compaction as it does
	spending   spending
	doubts     doubts
	repeats    repeats
	report     report
	ranAway    bool   // whether the last reply repeated itself without end
	badReplies int    // empty or cut-off replies in a row
	cutOff     string // the start of an answer that the output limit cut short
	restarts   restarts
}

// Masker hides secrets in all that the loop keeps or emits.
type Masker interface {
	Mask(text string) string
	MaskJSON(text []byte) []byte
	// Discover learns the secrets that a tool's result gives away, and Disclose notes what the model wrote itself.
	Discover(text string)
	Disclose(text string)
	Writer(to io.Writer) io.WriteCloser
}

const maxBadReplies = 4

// Run returns nil only if the model said that it is done and every check agreed.
func (l *Loop) Run(ctx context.Context, task *providers.Message, notes ...string) error {
	l.Request.Tools = l.Offered()
	l.task = masked(l.Masker, task)
	for _, note := range notes {
		l.notes = append(l.notes, providers.UserText(l.Masker.Mask(note)))
	}
	l.History.Append(append([]*providers.Message{l.task}, l.notes...)...)
	for {
		if done, err := l.step(ctx); done || err != nil {
			return err
		}
	}
}

// step asks the model once and acts on its reply.
func (l *Loop) step(ctx context.Context) (done bool, err error) {
	if err := l.makeRoom(ctx); err != nil {
		return false, err
	}
	step, err := l.Budget.beginStep(l.forecast(l.contextSize()))
	if err != nil {
		return false, err
	}
	last := l.warnOfLimits(step.gauges)

	calls := l.newCalls(ctx, last != nil)
	defer calls.cancel()
	reply, err := l.ask(ctx, step.number, calls)
	if err != nil {
		return false, err
	}
	if over := l.Budget.overspent(); over != nil {
		l.record(reply, prompt("not_run", over.Message))
		return false, over
	}
	if last != nil {
		return l.wrapUp(ctx, reply, last)
	}

	wanted := reply.Message.Of(providers.Call)
	switch {
	case reply.Stop == providers.StopRefusal:
		l.record(reply, prompt("not_run", "the reply was a refusal"))
		return false, errRefused
	case reply.Stop == providers.StopLength:
		return false, l.afterCutOff(reply)
	case len(wanted) == 0 && strings.TrimSpace(reply.Message.Text()) == "":
		return false, l.afterBadReply(prompt("empty"), errEmpty)
	case len(wanted) == 0:
		if refused, err := l.refuseLeak(reply); refused {
			return false, err
		}
	}
	l.report.saw(l.cutOff + reply.Message.Text())
	l.badReplies, l.cutOff = 0, ""
	l.History.Append(masked(l.Masker, reply.Message))
	if len(wanted) == 0 {
		return l.judgeText(ctx)
	}
	return l.act(ctx, calls, wanted)
}

// act runs a reply's calls, then weighs its verdict if it gave one.
func (l *Loop) act(ctx context.Context, calls *calls, wanted []providers.Part) (done bool, err error) {
	if l.Compactor.Restart.calledIn(wanted) {
		return false, l.restart(ctx, wanted)
	}
	results, err := calls.run(wanted)
	if err == nil {
		done, err = l.judgeFinish(ctx, wanted, results)
	}
	if calls.waited {
		l.repeats = repeats{}
	}
	repeated := l.repeats.add(wanted, results)
	l.urgeRestart(results)
	l.History.Append(&providers.Message{Role: providers.User, Parts: results})
	switch {
	case done || err != nil:
		return done, err
	case repeated == 1:
		l.tell(prompt("repeating"))
	case repeated >= maxRepeats:
		return false, errStuck
	}
	l.tell(calls.notice)
	if l.News != nil {
		for _, notice := range l.News(ctx, wanted) {
			l.tell(notice)
		}
	}
	return false, nil
}

// wrapUp ends the run at the last step of a budget. Only a verdict of done that passes its checks completes it.
func (l *Loop) wrapUp(ctx context.Context, reply *providers.Reply, spent *schemas.Error) (bool, error) {
	wanted := reply.Message.Of(providers.Call)
	if reply.Stop != providers.StopEnd || len(wanted) != 1 || wanted[0].Name != finishName {
		l.record(reply, prompt("not_run", spent.Message))
		return false, spent
	}
	l.History.Append(masked(l.Masker, reply.Message))
	l.report.saw(l.cutOff + reply.Message.Text())
	results := refuseAll(wanted, "")
	done, err := l.judgeFinish(ctx, wanted, results)
	l.History.Append(&providers.Message{Role: providers.User, Parts: results})
	if done || ctx.Err() != nil {
		return done, err
	}
	if outcome := schemas.AsError(err); outcome != nil && !outcome.Status.TaskNotDone() {
		return false, err // A larger budget would not mend this.
	}
	return false, spent
}

// record keeps a reply whose calls will not run, and pairs each with the reason.
func (l *Loop) record(reply *providers.Reply, reason string) {
	wanted := reply.Message.Of(providers.Call)
	if len(wanted) > 0 {
		l.History.Append(masked(l.Masker, reply.Message), &providers.Message{Role: providers.User, Parts: refuseAll(wanted, reason)})
	} else if strings.TrimSpace(reply.Message.Text()) != "" {
		l.History.Append(masked(l.Masker, reply.Message))
	}
}

func (l *Loop) afterCutOff(reply *providers.Reply) error {
	l.record(reply, prompt("cut_off_call"))
	if wanted := reply.Message.Of(providers.Call); len(wanted) > 0 {
		l.doubts.editFailed = l.doubts.editFailed ||
			slices.ContainsFunc(wanted, func(call providers.Part) bool { return l.mentionsEdit(l.translate(call).Name) })
		return l.afterBadReply("", errCutOff)
	}
	if reply.Message.Text() == "" {
		return l.afterBadReply(prompt("cut_off_reasoning"), errCutOff)
	}
	if l.ranAway {
		l.cutOff, l.Verdict.Answer = "", ""
		return l.afterBadReply(prompt("runaway"), errCutOff)
	}
	l.cutOff = l.Verdict.Answer
	return l.afterBadReply(prompt("cut_off_text"), errCutOff)
}

func (l *Loop) afterBadReply(notice string, outcome error) error {
	if l.badReplies++; l.badReplies >= maxBadReplies {
		return outcome
	}
	l.tell(notice)
	return nil
}

// tell adds a message from errand to the history.
func (l *Loop) tell(notice string) {
	if notice != "" {
		notice = l.Masker.Mask(notice)
		l.History.Append(providers.UserText(notice))
		l.Emit(schemas.Event{Type: schemas.Notice, Text: notice})
	}
}

// Offered returns the tools as the model sees them, the loop's own included.
func (l *Loop) Offered() []providers.Tool {
	offered := make([]providers.Tool, 0, len(l.Tools)+2)
	for _, tool := range l.Tools {
		offered = append(offered, tool.Tool)
	}
	if restart := l.Compactor.Restart; restart != nil {
		offered = append(offered, restart.tool())
	}
	return append(offered, finishTool().Tool)
}

var (
	errRefused = schemas.Fail(schemas.Refused, "refused", "the model refused the task").
			Fix("reword the prompt, or try another model")
	errEmpty = schemas.Fail(schemas.ProviderError, "empty_reply", "the model keeps sending empty replies").
			Fix("try again later, or try another model")
	errTextCall = schemas.Fail(schemas.Stuck, "malformed_call", "the model keeps writing its tool calls as text, so they do not run").
			Fix("%s", wire.HintTextCalls)
	errCutOff = schemas.Fail(schemas.BudgetExhausted, "max_output", "the model's replies keep running past its output limit")
	errStuck  = schemas.Fail(schemas.Stuck, "stuck", "the model keeps repeating the same calls with the same results")
)
