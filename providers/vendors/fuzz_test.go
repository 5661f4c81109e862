package vendors_test

import (
	"encoding/json"
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/scripted"
	"github.com/errand/errand/schemas"
)

// FuzzStream checks that any stream gives a failed request, or a reply that can be stored and sent back.
func FuzzStream(f *testing.F) {
	f.Add(`{"type":"content_block_start","content_block":{"type":"tool_use","input":null}}` + "\n" + `{"type":"message_stop"}`)
	f.Add(`{"type":"content_block_start","content_block":null}` + "\n" + `{"type":"message_stop"}`)
	f.Add(`{"type":"response.output_item.done","item":{"type":"reasoning","encrypted_content":"x"}}` + "\n" + `{"type":"response.completed"}`)
	f.Add(`{"choices":[{"delta":{"reasoning_details":[null],"tool_calls":[{}]},"finish_reason":"stop"}]}`)
	f.Add(`{"candidates":[{"content":{"parts":[null,{"functionCall":{"args":7}}]},"finishReason":"STOP"}]}`)
	var reply atomic.Value
	server := scripted.StartWith(func(*scripted.Request) scripted.Reply { return reply.Load().(scripted.Reply) }, scripted.Options{Forget: true})
	f.Cleanup(server.Close)
	f.Fuzz(func(t *testing.T, events string) {
		reply.Store(stream(events))
		for _, wire := range wires {
			c := &chat{TB: t, server: server, request: providers.Request{Messages: []*providers.Message{providers.UserText("hello")}}}
			c.use(schemas.Profile{Type: wire, ID: "m"}, "ERRAND_RETRY_DELAY", "1ns")
			got, err := c.try(t.Context())
			if _, classified := errors.AsType[*providers.Error](err); classified {
				continue
			} else if err != nil {
				t.Fatal(err)
			}
			if data, err := json.Marshal(got); err != nil || !strings.Contains(string(data), wire) {
				t.Fatalf("cannot store %+v: %v", got, err)
			}
			c.step()
			c.step()
		}
	})
}
