package scripted

import (
	"strings"

	"github.com/aws/smithy-go/eventstream"
)

const bedrockSuffix = "/invoke-with-response-stream"

// bedrockFrame returns an event in AWS's binary framing.
func bedrockFrame(event object) string {
	message := eventstream.Message{Payload: []byte(encode(object{"bytes": []byte(encode(event))}))}
	message.Headers.Set(":message-type", eventstream.StringValue("event"))
	message.Headers.Set(":event-type", eventstream.StringValue("chunk"))
	var frame strings.Builder
	_ = eventstream.NewEncoder().Encode(&frame, message) // A Builder never fails.
	return frame.String()
}

func (r *Request) viaBedrock() bool { return strings.HasSuffix(r.Path, bedrockSuffix) }
