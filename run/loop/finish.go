package loop

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/schemas"
)

const finishName = "finish"

//go:embed prompts/finish.json
var finishSchema []byte

// The output schema travels in the prompt and not here: no vendor can refuse it there, and the
// tool list stays the same for every task of a session.
var finishTool = sync.OnceValue(func() *Tool {
	return &Tool{Tool: providers.Tool{Name: finishName, Description: prompt("finish"), Schema: bytes.TrimSpace(finishSchema)}}
})

// Verdict is what the model says of its work.
type Verdict struct {
	Status    string          `json:"status"`
	Answer    string          `json:"answer"`
	Questions []string        `json:"questions"`
	Output    json.RawMessage `json:"output"`
}

// Rejection is a check's reason for not accepting that the task is done.
type Rejection struct {
	// Feedback tells the model what to put right.
	Feedback string
	// Outcome ends the run if the model does not.
	Outcome *schemas.Error
}

func (r *Rejection) Error() string { return r.Outcome.Message }

// Unwrap returns the outcome.
func (r *Rejection) Unwrap() error { return r.Outcome }

// maxRejections ends a run whose verdicts keep being rejected. One counts twice if the model did nothing since the last.
const maxRejections = 6

// doubts holds the reasons not to take "done" at its word.
type doubts struct {
	denied, editFailed, hindered bool
	// asked is why the model was asked for a verdict, if it has made no call since.
	asked string
	// lastFailed is true if the latest call failed or named no tool. Once the model has tried
	// to act, a call that only looks makes no difference to it.
	lastFailed, triedToAct bool
	// worked is true once a call has run that could change something.
	worked bool
	// idle is true if there has been no call since the last rejection.
	idle       bool
	rejections int
	// leaked is true if the model was asked whether its text was a call, and has made no call since.
	leaked bool
	// running is what the model was last told is still running.
	running string
}

func (d *doubts) sawCall(tool *Tool, failed, denied bool) {
	if acts := tool == nil || !tool.ReadOnly; acts || !d.triedToAct {
		d.lastFailed, d.triedToAct = failed, acts
	}
	d.denied = d.denied || denied
	if tool != nil && tool.Kind == Edit {
		d.editFailed = failed
	}
	d.worked = d.worked || (tool != nil && !tool.ReadOnly && !failed)
	d.asked, d.idle, d.leaked = "", false, false
}

// doubtOf returns the reason not to take a reply that has no call for a finished task, or "".
// With a command to check the work, what the reply says matters less.
func (l *Loop) doubtOf(reply string) string {
	switch d := l.doubts; {
	case d.denied:
		return "An action was denied"
	case d.editFailed:
		return "Your last edit failed"
	case d.asked != "" && l.Checked:
	case d.asked != "":
		return d.asked
	case d.lastFailed && !l.Checked && claimsWork(reply):
		return "Your last call failed"
	case announcesStep(reply):
		return onlyAnnounced
	}
	return ""
}

const onlyAnnounced = "Your reply only announced a step"

// judgeText weighs a reply that has text and no call.
func (l *Loop) judgeText(ctx context.Context) (bool, error) {
	if reason := l.doubtOf(l.Verdict.Answer); reason != "" {
		if l.doubts.asked != "" {
			return false, schemas.Fail(schemas.Blocked, "no_verdict", "%s, and the model did not say that the task is done",
				strings.Replace(strings.ToLower(reason), "your", "the", 1)).Fix("read the answer, and any flags under denied")
		}
		l.doubts.asked = reason
		if reason == onlyAnnounced {
			l.tell(prompt("announced"))
		} else {
			l.tell(prompt("verdict_needed", reason))
		}
		return false, nil
	}
	if l.doubts.hindered { // only a guess, so it is worth one question and no more
		l.doubts.hindered = false
		l.tell(prompt("verdict_needed", "The sandbox stopped a command"))
		return false, nil
	}
	output := unfence(l.Verdict.Answer)
	if l.Output == nil {
		l.Verdict.Answer = l.report.with(l.Verdict.Answer)
	}
	ruled := l.accept(ctx, output)
	if !ruled.done && ruled.end == nil {
		l.tell("[errand] " + ruled.feedback)
	}
	return ruled.done, ruled.end
}

// ruling is the loop's answer to a model that says it has finished.
type ruling struct {
	done bool
	// feedback tells the model why it is not done.
	feedback string
	// end, if set, fails the run.
	end error
}

// judgeFinish weighs the reply's call to finish, if it has one, and fills in that call's result.
func (l *Loop) judgeFinish(ctx context.Context, wanted, results []providers.Part) (bool, error) {
	at := slices.IndexFunc(wanted, func(call providers.Part) bool { return call.Name == finishName })
	if at < 0 {
		return false, nil
	}
	// A second call to finish counts as a failed sibling, so two verdicts are never guessed between.
	results[at].Failed = false
	ruled := l.finish(ctx, wanted[at].Arguments, slices.ContainsFunc(results, func(r providers.Part) bool { return r.Failed }))
	results[at].Text, results[at].Failed = cmp.Or(l.Masker.Mask(ruled.feedback), "Noted."), ruled.feedback != ""
	if results[at].Failed {
		l.Emit(schemas.Event{Type: schemas.Notice, Text: results[at].Text})
	}
	return ruled.done, ruled.end
}

func (l *Loop) finish(ctx context.Context, arguments string, siblingFailed bool) ruling {
	var verdict Verdict
	if err := finishTool().decode(arguments, &verdict); err != nil {
		return ruling{feedback: err.Error()}
	}
	if verdict.Answer != "" && verdict.Answer != l.Verdict.Answer {
		l.Verdict.Answer = verdict.Answer
		l.Emit(schemas.Event{Type: schemas.Text, Text: l.Masker.Mask(verdict.Answer)})
	}
	l.Verdict.Answer = l.report.with(l.Verdict.Answer)
	switch {
	case verdict.Status == "blocked":
		l.Verdict.Questions = verdict.Questions
		return ruling{end: schemas.Fail(schemas.Blocked, "blocked", "the model could not do the task").Fix("read its answer and questions")}
	case siblingFailed:
		return ruling{feedback: prompt("finish_too_soon")}
	case !l.doubts.worked && l.Output == nil && strings.TrimSpace(l.Verdict.Answer) == "":
		return ruling{feedback: prompt("finish_empty")}
	}
	return l.accept(ctx, verdict.Output)
}

// accept runs the checks on a task said to be done.
func (l *Loop) accept(ctx context.Context, output json.RawMessage) ruling {
	running := l.running(ctx)
	if running != "" && running != l.doubts.running {
		l.doubts.running = running
		return ruling{feedback: prompt("still_running", running)}
	}
	output, err := l.checkOutput(output)
	if err == nil && l.CheckOutput != nil {
		output, err = l.CheckOutput(ctx, output)
	}
	// The model knows, so it may be a server that nothing needs any more. The check may end it, so the warning comes first.
	if err == nil && running != "" {
		l.Emit(schemas.Event{Type: schemas.Warning, Text: "the model finished without waiting for these commands: " + running})
	}
	if err == nil && l.Check != nil {
		err = l.Check(ctx, l.Verdict.Answer)
		l.report.stale = l.report.stale || err != nil
	}
	if err == nil {
		l.Verdict.Output = output
		return ruling{done: true}
	}
	rejection, ok := errors.AsType[*Rejection](err)
	if !ok {
		return ruling{feedback: "Not finished: " + err.Error(), end: err}
	}
	if l.doubts.rejections++; l.doubts.idle {
		l.doubts.rejections++
	}
	l.doubts.idle, l.doubts.asked = true, ""
	if l.doubts.rejections >= maxRejections {
		return ruling{feedback: rejection.Feedback, end: rejection.Outcome}
	}
	return ruling{feedback: rejection.Feedback}
}

func (l *Loop) checkOutput(output json.RawMessage) (json.RawMessage, error) {
	if l.Output == nil {
		return nil, nil
	}
	problem := "there is no output"
	if output != nil {
		output = l.Masker.MaskJSON(output)
		err := l.Output.CheckJSON(output)
		if err == nil {
			return output, nil
		}
		// Models often quote an object when its parameter has no type.
		var quoted string
		if json.Unmarshal(output, &quoted) == nil && strings.ContainsAny(quoted, "{[") && l.Output.CheckJSON([]byte(quoted)) == nil {
			return json.RawMessage(quoted), nil
		}
		problem = "the output does not match the schema: " + err.Error()
	}
	return nil, &Rejection{
		Feedback: prompt("bad_output", problem),
		Outcome:  schemas.Fail(schemas.InvalidOutput, "invalid_output", "%s", problem).Fix("simplify the schema, or try a stronger model"),
	}
}

// unfence returns the JSON that makes up a whole answer, bare or in one code fence, or nil.
func unfence(answer string) json.RawMessage {
	answer = strings.TrimSpace(answer)
	if inside, ok := strings.CutPrefix(answer, "```"); ok {
		answer = strings.TrimSuffix(strings.TrimPrefix(inside, "json"), "```")
	}
	if value := bytes.TrimSpace([]byte(answer)); json.Valid(value) {
		return value
	}
	return nil
}
