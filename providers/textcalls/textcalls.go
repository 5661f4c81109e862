// Package textcalls gives tools to a model that has no tool calling. The tools are described in the
// system prompt, and calls are read from the text of each reply. For every model, it keeps reasoning
// and calls that a server left in the text from passing for an answer.
package textcalls

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/wire"
	"github.com/errand/errand/schemas"
)

//go:embed prompt.txt
var prompt string

// Malformed is the name of a call that could not be read. No tool has it, so the call fails like
// any other and costs a step; the model is then shown its mistake in place of the result.
const Malformed = "malformed_call"

// maxRepairs is how many replies in a row may follow one that held only malformed calls.
const maxRepairs = 2

// mistake is the arguments of a Malformed call.
type mistake struct {
	Problem string `json:"problem"`
	Text    string `json:"text"`
}

type textModel struct {
	model    providers.Model
	format   Format
	messages providers.Memo[*providers.Message]
	manual   providers.ToolMemo[string]
}

// New returns model with calls written in format.
func New(model providers.Model, format Format) providers.Model {
	return &textModel{model: model, format: format}
}

func (m *textModel) Generate(ctx context.Context, request *providers.Request, progress providers.Notify) (*providers.Reply, error) {
	if err := outOfRepairs(request.Messages); err != nil {
		return nil, err
	}
	plain := m.plain(request)
	if len(request.Tools) == 0 {
		return m.model.Generate(ctx, plain, progress)
	}
	// Text is passed on until something that may open a call, and the rest once it has been read.
	shown, holding := 0, false
	reply, err := m.model.Generate(ctx, plain, func(p providers.Progress) {
		switch at := strings.IndexAny(p.Text, "<`{"); {
		case p.Retry != nil:
			shown, holding = 0, false
		case p.Call != nil || p.Text != "" && holding:
			return
		case at >= 0:
			p.Text, holding = p.Text[:at], true
			if at == 0 {
				return
			}
		}
		shown += len(p.Text)
		progress(p)
	})
	if err != nil {
		return nil, err
	}
	text := reply.Message.Text()
	thought, prose, calls := parse(text, request.Tools)
	if thought > 0 {
		moveThought(reply.Message, text, thought)
		shown = 0
	}
	if len(prose) > shown {
		progress(providers.Progress{Text: prose[shown:]})
	}
	if len(calls) > 0 {
		parts := slices.DeleteFunc(reply.Message.Parts, func(part providers.Part) bool { return part.Kind == providers.Text })
		if !wire.Blank(prose) {
			parts = append(parts, providers.Part{Kind: providers.Text, Text: prose})
		}
		reply.Message.Parts = slices.Concat(parts, calls)
	}
	return reply, nil
}

// outOfRepairs ends a run whose model keeps writing calls that cannot be read.
func outOfRepairs(messages []*providers.Message) error {
	var last mistake
	failures := 0
	for _, message := range slices.Backward(messages) {
		calls := message.Of(providers.Call)
		if message.Role == providers.User {
			if failures == 0 && len(message.Of(providers.Result)) == 0 {
				return nil // A new prompt earns another try.
			}
			continue
		}
		if len(calls) == 0 || slices.ContainsFunc(calls, func(call providers.Part) bool { return call.Name != Malformed }) {
			return nil
		}
		if failures++; failures == 1 {
			last = mistakeOf(calls[0])
		}
		if failures > maxRepairs {
			return schemas.Fail(schemas.Stuck, "malformed_call", "the model wrote %d tool calls in a row that could not be read; in the last, %s",
				failures, last.Problem).
				Fix("set tool_call_format to the one that the model was trained on, or use a stronger model")
		}
	}
	return nil
}

func mistakeOf(call providers.Part) (m mistake) {
	_ = json.Unmarshal([]byte(call.Arguments), &m) // A model that calls this name itself gets an empty mistake.
	return m
}

// plain returns the request with its tools, calls and results as text.
func (m *textModel) plain(request *providers.Request) *providers.Request {
	plain := *request
	plain.Tools, plain.WebSearch = nil, false
	if len(request.Tools) > 0 {
		plain.System = strings.TrimLeft(request.System+"\n\n", "\n") + m.manual.Get(request.Tools, m.describe)
	}
	plain.Messages = make([]*providers.Message, len(request.Messages))
	for i, message := range request.Messages {
		plain.Messages[i] = m.messages.Get(message, func(message *providers.Message) *providers.Message {
			return m.rewrite(message, request.Messages[max(i-1, 0)], request.Tools)
		})
	}
	return &plain
}

// describe ends on how to call, since a small model copies whatever it read last.
func (m *textModel) describe(tools []providers.Tool) string {
	var manual strings.Builder
	for _, tool := range tools {
		fmt.Fprintf(&manual, "\n%s: %s\n%s\n", tool.Name, strings.TrimSpace(tool.Description), compact(tool.Schema))
	}
	return fmt.Sprintf(prompt, &manual, m.format.sample(tools))
}

func (m *textModel) rewrite(message, previous *providers.Message, tools []providers.Tool) *providers.Message {
	rewritten := &providers.Message{Role: message.Role, Origin: message.Origin}
	for _, part := range message.Parts {
		switch part.Kind {
		case providers.Call:
			text := m.format.write(part.Name, wire.Arguments(part))
			if part.Name == Malformed {
				text = mistakeOf(part).Text
			}
			if before := rewritten.Text(); before != "" && !strings.HasSuffix(before, "\n") {
				text = "\n" + text
			}
			part = providers.Part{Kind: providers.Text, Text: text}
		case providers.Result:
			part = providers.Part{Kind: providers.File, Text: m.result(part, previous, tools), Media: part.Media}
		}
		rewritten.Parts = append(rewritten.Parts, part)
	}
	return rewritten
}

func (m *textModel) result(result providers.Part, previous *providers.Message, tools []providers.Tool) string {
	for _, call := range previous.Of(providers.Call) {
		if call.Name == Malformed && call.CallID == result.CallID {
			return fmt.Sprintf("Your tool call was not run: %s. If nothing is left to do, answer in plain words. "+
				"Otherwise write a call in exactly this form, with the tool and arguments that you mean:\n\n%s",
				mistakeOf(call).Problem, m.format.sample(tools))
		}
	}
	status := ""
	if result.Failed {
		status = ` failed="true"`
	}
	// Output must not be able to close its own frame and speak as the user.
	text := strings.ReplaceAll(result.Text, "</tool_result", `<\/tool_result`)
	return fmt.Sprintf("%s name=%q%s>\n%s\n</tool_result>", resultOpen, result.Name, status, text)
}
