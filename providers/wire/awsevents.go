package wire

import (
	"encoding/json"
	"errors"
	"io"

	"github.com/aws/smithy-go/eventstream"
	"github.com/tmaxmax/go-sse"
)

// awsEventStream is the content type of Bedrock's streams.
const awsEventStream = "application/vnd.amazon.eventstream"

// readAWSEvents yields the events that Bedrock wraps in its own framing, and its exceptions as error events.
func readAWSEvents(stream io.Reader) events {
	return func(yield func(sse.Event, error) bool) {
		decoder := eventstream.NewDecoder()
		for {
			message, err := decoder.Decode(stream, nil)
			if errors.Is(err, io.EOF) || !yield(awsEvent(message), err) || err != nil {
				return
			}
		}
	}
}

func awsEvent(message eventstream.Message) sse.Event {
	header := func(name string) string {
		if value := message.Headers.Get(name); value != nil {
			return value.String()
		}
		return ""
	}
	var payload struct {
		Bytes   []byte
		Message string
	}
	err := json.Unmarshal(message.Payload, &payload)
	switch {
	case header(":message-type") != "event":
		return sse.Event{
			Type: "error",
			Data: string(JSON(Object{
				"type": header(":exception-type") + header(":error-code"), "message": payload.Message + header(":error-message"),
			})),
		}
	case err != nil: // The reader of the event reports it.
		return sse.Event{Data: string(message.Payload)}
	}
	return sse.Event{Data: string(payload.Bytes)}
}
