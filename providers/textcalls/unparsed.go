package textcalls

import (
	"context"
	"strings"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/wire"
)

// RejectUnparsed is for a model that has tool calling. It fails a reply that is nothing but calls written as
// text: they never run, so taking it for the answer would report work as done that never began.
func RejectUnparsed(model providers.Model) providers.Model {
	return providers.ModelFunc(func(ctx context.Context, request *providers.Request, progress providers.Notify) (*providers.Reply, error) {
		reply, err := model.Generate(ctx, request, progress)
		if err != nil {
			return nil, err
		}
		text := reply.Message.Text()
		if start := strings.TrimLeft(text, space); start == "" || !strings.ContainsAny(start[:1], "<`{") && !strings.Contains(text, thinkClose) {
			return reply, nil // Most replies need no parser.
		}
		thought, prose, calls := parse(text, request.Tools)
		if thought > 0 {
			if !endsSentence(text[:strings.LastIndex(text[:thought], thinkClose)]) && !wire.Blank(prose) {
				return reply, nil // This is an answer that mentions both kinds of tag.
			}
			moveThought(reply.Message, text, thought)
		}
		if reply.Stop != providers.StopEnd || !wire.Blank(prose) || len(reply.Message.Of(providers.Call)) > 0 {
			return reply, nil
		}
		if name := offeredIn(calls, request.Tools); name != "" {
			failure := wire.BadReply("the model wrote a call to %s as text, and the server did not pass it on as a call", name)
			failure.Hint = wire.HintTextCalls
			providers.Discard(reply, progress)
			return nil, failure
		}
		return reply, nil
	})
}

// offeredIn returns the first of tools that calls name, or "".
func offeredIn(calls []providers.Part, tools []providers.Tool) string {
	for _, call := range calls {
		unread := ""
		if call.Name == Malformed {
			unread = mistakeOf(call).Text
		}
		for _, tool := range tools {
			name := wire.ToolName(tool.Name)
			if call.Name == name || strings.Contains(unread, `"`+name+`"`) || strings.Contains(unread, "="+name+">") {
				return tool.Name
			}
		}
	}
	return ""
}
