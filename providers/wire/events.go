package wire

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"

	"github.com/tmaxmax/go-sse"
)

// Done is the data with which Chat Completions ends a stream. Gateways add it to the other formats too.
const Done = "[DONE]"

type events = func(yield func(sse.Event, error) bool)

// eventsIn reads a body by how it starts, since a gateway may answer a request for a stream with plain JSON.
func eventsIn(stream *sampler) events {
	if stream.binary {
		return readAWSEvents(stream)
	}
	body := bufio.NewReader(stream)
	first, _, err := body.ReadRune()
	// Comments keep the connection open while a gateway waits for either kind of reply.
	for inComment := false; err == nil && (inComment || first == ':' || strings.ContainsRune(leadingBlanks, first)); {
		inComment = first == ':' || inComment && first != '\n' && first != '\r'
		first, _, err = body.ReadRune()
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return func(yield func(sse.Event, error) bool) { yield(sse.Event{}, err) }
	}
	_ = body.UnreadRune() // An empty body has nothing to unread.
	if first == '{' || first == '[' {
		return readJSONValues(body)
	}
	// The added blank line dispatches a last event that the server did not close.
	return sse.Read(io.MultiReader(body, strings.NewReader("\n\n")), &sse.ReadConfig{MaxEventSize: maxEvent})
}

// readJSONValues yields each value of a body, or each item of a list, as an event. It stops at anything that is not JSON.
func readJSONValues(body io.Reader) events {
	return func(yield func(sse.Event, error) bool) {
		for decoder := json.NewDecoder(body); ; {
			var value json.RawMessage
			err := decoder.Decode(&value)
			if _, foreign := errors.AsType[*json.SyntaxError](err); foreign || errors.Is(err, io.EOF) {
				return
			} else if err != nil {
				yield(sse.Event{}, err)
				return
			}
			var items []json.RawMessage
			if json.Unmarshal(value, &items) != nil {
				items = []json.RawMessage{value}
			}
			for _, item := range items {
				event := sse.Event{Data: string(item)}
				if errorIn(item) != nil {
					event.Type = "error"
				}
				if !yield(event, nil) {
					return
				}
			}
		}
	}
}

// isKeepAlive reports whether an event says only that the server is still there. Some gateways wrap a comment as data.
func isKeepAlive(event sse.Event) bool {
	data := strings.TrimSpace(event.Data)
	for _, word := range []string{event.Type, data} {
		switch strings.ToLower(strings.Trim(word, `"[]`)) {
		case "ping", "keepalive", "keep-alive", "keep_alive", "heartbeat", "null":
			return true
		}
	}
	return data == "" || data[0] == ':'
}

// IsError reports whether the error field of an event holds one. Some servers fill it with an empty value.
func IsError(field json.RawMessage) bool {
	switch string(bytes.TrimSpace(field)) {
	case "", "null", "false", `""`, "{}", "[]":
		return false
	}
	return true
}
