package loop

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/textcalls"
	"github.com/errand/errand/run/internal/lazy"
	"github.com/errand/errand/schemas"
)

// leak says whether a reply's text is a call that was meant to run.
type leak int

const (
	noLeak leak = iota
	// maybeLeak may as well be an answer. It is worth one question, and never fails a run.
	maybeLeak
	sureLeak
)

var (
	// showsSample matches a line that presents what follows as a sample.
	showsSample = lazy.Regexp(`(?i)\b(examples?|samples?|e\.g|for instance|such as|looks? like|format|syntax|is|are|was|were)\b.*:\W*$`)
	// saysHere matches a line that may as well hand over the model's own work.
	saysHere  = lazy.Regexp(`(?i)\b(here|below)\b`)
	wantsJSON = lazy.Regexp(`(?i)\b(as|in|with|only|an?|output|return|print) (valid |strict )?json\b`)
)

// refuseLeak sends back a reply that has no call, if it seems to have been meant as one.
func (l *Loop) refuseLeak(reply *providers.Reply) (refused bool, err error) {
	found := l.leakIn(reply.Message.Text())
	if found == maybeLeak && l.doubts.leaked {
		l.Emit(schemas.Event{Type: schemas.Warning, Text: "the answer ends with what looks like a tool call, which did not run"})
		return false, nil
	}
	if found == noLeak {
		return false, nil
	}
	l.record(reply, "")
	l.cutOff, l.Verdict.Answer = "", ""
	if found == maybeLeak {
		l.doubts.leaked = true
		l.tell(prompt("text_call"))
		return true, nil
	}
	l.doubts.lastFailed = true
	return true, l.afterBadReply(prompt("text_call"), errTextCall)
}

// leakIn judges a call in a block of code or in JSON by the words that lead up to it.
func (l *Loop) leakIn(reply string) leak {
	if output := unfence(reply); l.Output != nil && output != nil && l.Output.CheckJSON(output) == nil {
		return noLeak
	}
	if textcalls.Leaked(reply, l.Request.Tools) {
		return sureLeak
	}
	end := textcalls.EndingOf(reply)
	named := textcalls.IsCall(end.Block, l.Request.Tools)
	tool := l.takerOf(end.Block)
	if !named && tool == "" {
		return noLeak
	}
	lead := strings.TrimSpace(end.Lead)
	line := lead[strings.LastIndex(lead, "\n")+1:]
	glued := lead == end.Lead && strings.HasSuffix(lead, ".")
	switch {
	case announcesStep(lead):
		return sureLeak
	case showsSample().MatchString(line) && !saysHere().MatchString(line):
		return noLeak
	case l.task != nil && wantsJSON().MatchString(l.task.Text()) && (!named || lead == ""):
		return maybeLeak
	case named && (lead == "" || !end.InCode && !strings.HasSuffix(lead, ":")):
		return sureLeak
	case !named && !end.InCode && (lead == "" || glued || strings.Contains(line, "tool "+tool)):
		return sureLeak
	}
	return maybeLeak
}

// takerOf returns the tool whose arguments a piece of JSON is, or "".
func (l *Loop) takerOf(block string) string {
	if !strings.HasPrefix(block, "{") {
		return ""
	}
	for _, tool := range l.Request.Tools {
		var schema struct {
			Properties map[string]any
			Required   []string
		}
		var arguments map[string]any
		call := l.translate(providers.Part{Name: tool.Name, Arguments: block})
		if json.Unmarshal(tool.Schema, &schema) != nil || json.Unmarshal([]byte(call.Arguments), &arguments) != nil {
			continue
		}
		fits, hasText := !slices.ContainsFunc(schema.Required, func(name string) bool { return arguments[name] == nil }), false
		for name, value := range arguments {
			_, isText := value.(string)
			fits, hasText = fits && schema.Properties[name] != nil, hasText || isText
		}
		if fits && hasText {
			return tool.Name
		}
	}
	return ""
}
