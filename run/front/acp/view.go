package acp

import (
	"context"
	"fmt"
	"strings"
	"sync"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/schemas"
)

// view renders a session's events as the protocol's updates.
type view struct {
	server *server
	id     sdk.SessionId
	folder

	mu   sync.Mutex
	mask func(string) string
	// talking is true if text was the last thing shown, and paused if more text would be a new paragraph.
	talking, paused bool
	open            map[string]*toolCall // by the model's id
	uses            map[string]int       // of each such id
	window, used    int                  // The size of the context, and how much of it the conversation fills.
	spent           schemas.Tokens
}

func newView(server *server, id sdk.SessionId, folder folder) *view {
	return &view{
		server: server, id: id, folder: folder, mask: func(text string) string { return text },
		open: map[string]*toolCall{}, uses: map[string]int{},
	}
}

// attach gives the view what is known only once the session is open.
func (v *view) attach(mask func(string) string, spent schemas.Tokens) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.mask, v.spent = mask, spent
	if spent.InputTokens+spent.OutputTokens == 0 {
		v.spent.CostUSD = new(0.0)
	}
}

func (v *view) setWindow(tokens int) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.window = tokens
}

// send takes no context, since the updates of a cancelled prompt are still due. It fails only if the client is gone.
func (v *view) send(update sdk.SessionUpdate) {
	_ = v.server.conn.SessionUpdate(context.Background(), sdk.SessionNotification{SessionId: v.id, Update: update})
}

func (v *view) show(event schemas.Event) {
	if event.Parent != "" && (event.Type == schemas.Text || event.Type == schemas.Reasoning) {
		return // What a judge or a sub-task says is not the answer.
	}
	switch event.Type {
	case schemas.Text:
		v.say(event.Text)
	case schemas.Reasoning:
		v.send(sdk.UpdateAgentThoughtText(event.Text))
	case schemas.UsageReported:
		v.mu.Lock()
		v.spent, v.paused = v.spent.Plus(*event.Usage), true
		used := v.used
		v.mu.Unlock()
		if event.Parent == "" { // A judge or a sub-task has a context of its own.
			used = event.Usage.InputTokens + event.Usage.OutputTokens
		}
		v.showUsage(used)
	case schemas.ToolStarted:
		v.startCall(event.Call.ID, v.describe(event.Call))
	case schemas.ToolFinished:
		v.finishCall(event.Call.ID, event.Outcome)
	case schemas.Verified:
		check := event.Verification
		var said []string
		for _, item := range event.Attention {
			said = append(said, "attention: "+item.String())
		}
		title, outcome := "Check: ", &schemas.Outcome{OK: check.Passed, Output: strings.Join(append(said, check.Summary(), check.Output), "\n")}
		if check.Runs == 0 {
			title, outcome = "Check before the work: ", &schemas.Outcome{OK: check.Before.Passed, Output: check.Before.Output}
		}
		v.startCall("verify", &toolCall{title: title + shorten(check.Command), kind: loop.Execute})
		v.finishCall("verify", outcome)
	case schemas.Judged:
		v.startCall("judge", &toolCall{title: "Review by " + event.Judgement.Model, kind: loop.Think})
		v.finishCall("judge", &schemas.Outcome{OK: event.Judgement.Passed, Output: strings.Join(event.Judgement.Reasons, "\n")})
	case schemas.Retry:
		v.notice(sdk.NoticeSeverityWarning, fmt.Sprintf("starting this reply again in %.1f s: %s", float64(event.DelayMS)/1000, event.Text))
	case schemas.Fallback:
		v.notice(sdk.NoticeSeverityWarning, "starting this reply again with "+event.Model+": "+event.Text)
	case schemas.Warning:
		v.notice(sdk.NoticeSeverityWarning, event.Text)
	case schemas.Compacted:
		v.notice(sdk.NoticeSeverityInfo, "the history was compacted "+event.Text)
	case schemas.AttemptStarted:
		v.notice(sdk.NoticeSeverityInfo, fmt.Sprintf("attempt %d starts from the original files, with %s", event.Attempt, event.Model))
	}
}

func (v *view) beginTurn() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.talking, v.paused = false, false
}

func (v *view) pause() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.paused = true
}

// say adds to the agent's message. Clients join the pieces as they are.
func (v *view) say(text string) {
	v.mu.Lock()
	if v.talking && v.paused {
		text = "\n\n" + text
	}
	v.talking, v.paused = true, false
	v.mu.Unlock()
	v.send(sdk.UpdateAgentMessageText(text))
}

func (v *view) hide(text string) string {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.mask(text)
}

// paragraph adds text to the agent's message as a paragraph of its own.
func (v *view) paragraph(text string) {
	if text == "" {
		return
	}
	v.pause()
	v.say(v.hide(text))
	v.pause()
}

// notice tells of something that is no part of the answer, beside it if the client has a place for that.
func (v *view) notice(severity sdk.NoticeSeverity, text string) {
	if offers := v.server.offers.Load().Session; offers == nil || offers.Notices == nil {
		v.paragraph("errand: " + text)
		return
	}
	v.pause()
	v.send(sdk.SessionUpdate{Notice: &sdk.SessionUpdateNotice{Severity: severity, Title: v.hide(text)}})
}

// showUsage gives the tokens in the context, and the cost of the whole session if every price is known.
func (v *view) showUsage(tokens int) {
	v.mu.Lock()
	v.used = tokens
	usage := &sdk.SessionUsageUpdate{Used: int64(tokens), Size: int64(v.window)}
	if cost := v.spent.CostUSD; cost != nil {
		usage.Cost = &sdk.Cost{Amount: *cost, Currency: "USD"}
	}
	v.mu.Unlock()
	v.send(sdk.SessionUpdate{UsageUpdate: usage})
}
