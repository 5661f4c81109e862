package anthropic

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/batches"
	"github.com/errand/errand/providers/wire"
)

// ViaBatches returns a delivery that sends each request as part of a message batch.
func ViaBatches(client *batches.Client) wire.Delivery {
	return func(ctx context.Context, _ string, header http.Header, body wire.Object, draft *wire.Draft, read func([]byte) error) error {
		delete(body, "stream")
		whole, err := client.Send(ctx, header, body.Body().Bytes(), func(warning string) { draft.Report(providers.Progress{Warning: warning}) })
		if err != nil {
			return err
		}
		var message struct {
			Content     []json.RawMessage
			StopReason  string          `json:"stop_reason"`
			StopDetails json.RawMessage `json:"stop_details"`
			Usage       json.RawMessage
		}
		if err := wire.Decode(whole, &message); err != nil {
			return err
		}
		// The message is read as the events that would have streamed it, so that there is one reader of replies.
		events := []wire.Object{{"type": "message_start", "message": wire.Object{"usage": message.Usage}}}
		for i, block := range message.Content {
			events = append(events, wire.Object{"type": "content_block_start", "index": i, "content_block": block}, wire.Object{"type": "content_block_stop", "index": i})
		}
		events = append(events, wire.Object{"type": "message_delta", "delta": wire.Object{"stop_reason": message.StopReason, "stop_details": message.StopDetails}},
			wire.Object{"type": "message_stop"})
		draft.Billing.Tier = "batch" // The usage names the tier too, and what it says replaces this.
		for _, event := range events {
			if err := read(wire.JSON(event)); err != nil {
				return err
			}
		}
		return nil
	}
}
