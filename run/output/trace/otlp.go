package trace

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/errand/errand/schemas"
)

// The numbers and names of fields in this file are those of OTLP's trace.proto and common.proto.
type (
	message []field
	field   struct {
		number uint64
		name   string
		value  any
	}
	// attributes are KeyValue messages.
	attributes []message
	id         []byte
	enum       int
)

const (
	kindInternal enum = 1
	kindClient   enum = 3
	statusError  enum = 2
)

// set adds a string, int, float64 or bool. An empty string is left out.
func (a *attributes) set(key string, value any) {
	if value == "" {
		return
	}
	var typed field
	switch value.(type) {
	case string:
		typed = field{1, "stringValue", value}
	case bool:
		typed = field{2, "boolValue", value}
	case int:
		typed = field{3, "intValue", value}
	case float64:
		typed = field{4, "doubleValue", value}
	}
	*a = append(*a, message{{1, "key", key}, {2, "value", message{typed}}})
}

// span is one piece of work.
type span struct {
	attributes
	name       string
	kind       enum
	id, parent id
	start, end time.Time
	events     []message
	status     message
}

func (s *span) addEvent(name string, at time.Time, details attributes) {
	s.events = append(s.events, message{{1, "timeUnixNano", at}, {2, "name", name}, {3, "attributes", []message(details)}})
}

func (s *span) fail(kind, text string) {
	s.set("error.type", kind)
	s.status = message{{2, "message", text}, {3, "code", statusError}}
}

func (s *span) encode(in parent) message {
	return message{
		{1, "traceId", in.trace}, {2, "spanId", s.id}, {3, "traceState", in.state}, {4, "parentSpanId", s.parent}, {5, "name", s.name},
		{6, "kind", s.kind}, {7, "startTimeUnixNano", s.start}, {8, "endTimeUnixNano", s.end},
		{9, "attributes", []message(s.attributes)}, {11, "events", s.events}, {15, "status", s.status},
	}
}

func exportRequest(resource attributes, spans []message) message {
	scope := message{{1, "scope", message{{1, "name", "errand"}, {2, "version", schemas.Version()}}}, {2, "spans", spans}}
	return message{
		{1, "resourceSpans", []message{{{1, "resource", message{{1, "attributes", []message(resource)}}}, {2, "scopeSpans", []message{scope}}}}},
	}
}

// protobuf returns the message in Protocol Buffers' wire format.
func (m message) protobuf() (out []byte) {
	const varint, fixed64, counted = 0, 1, 2
	for _, f := range m {
		tag := func(wireType uint64) []byte { return binary.AppendUvarint(out, f.number<<3|wireType) }
		addCounted := func(data []byte) { out = append(binary.AppendUvarint(tag(counted), uint64(len(data))), data...) }
		switch value := f.value.(type) {
		case string:
			addCounted([]byte(strings.ToValidUTF8(value, "\uFFFD")))
		case id:
			addCounted(value)
		case message:
			addCounted(value.protobuf())
		case []message:
			for _, item := range value {
				addCounted(item.protobuf())
			}
		case bool:
			out = append(tag(varint), 0)
			if value {
				out[len(out)-1] = 1
			}
		case int:
			out = binary.AppendUvarint(tag(varint), uint64(value))
		case enum:
			out = binary.AppendUvarint(tag(varint), uint64(value))
		case float64:
			out = binary.LittleEndian.AppendUint64(tag(fixed64), math.Float64bits(value))
		case time.Time:
			out = binary.LittleEndian.AppendUint64(tag(fixed64), uint64(value.UnixNano()))
		}
	}
	return out
}

// object returns the message in the shape of OTLP's JSON, which has ids in hex and 64-bit numbers as text.
func (m message) object() map[string]any {
	object := map[string]any{}
	for _, f := range m {
		switch value := f.value.(type) {
		case id:
			object[f.name] = hex.EncodeToString(value)
		case message:
			object[f.name] = value.object()
		case []message:
			items := make([]any, len(value))
			for i, item := range value {
				items[i] = item.object()
			}
			object[f.name] = items
		case int:
			object[f.name] = strconv.Itoa(value)
		case time.Time:
			object[f.name] = strconv.FormatInt(value.UnixNano(), 10)
		default:
			object[f.name] = value
		}
	}
	return object
}
