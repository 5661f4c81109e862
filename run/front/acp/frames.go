package acp

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync"

	sdk "github.com/coder/acp-go-sdk"
)

const (
	// MaxFrameBytes is the size of the largest frame: room for the largest prompt, in base64.
	MaxFrameBytes = 64 << 20
	// sdkFrameBytes is safely below the 10 MiB at which the SDK drops the connection.
	sdkFrameBytes = 8 << 20
	parkedKey     = "errand/parked"
)

// frame is a JSON-RPC message of any kind.
type frame struct {
	Version string            `json:"jsonrpc"`
	ID      *json.RawMessage  `json:"id,omitempty"`
	Method  string            `json:"method,omitempty"`
	Params  json.RawMessage   `json:"params,omitempty"`
	Result  json.RawMessage   `json:"result,omitempty"`
	Error   *sdk.RequestError `json:"error,omitempty"`
}

func (f frame) line() []byte {
	f.Version = "2.0"
	line, _ := json.Marshal(f) // Its raw parts were parsed as JSON.
	return append(line, '\n')
}

// errorLine answers the request with that id, which is nil if it could not be read.
func errorLine(id *json.RawMessage, code int, message string) []byte {
	if id == nil {
		id = new(json.RawMessage("null"))
	}
	return frame{ID: id, Error: &sdk.RequestError{Code: code, Message: message}}.line()
}

// inbox stands between the client and the SDK, which would leave a malformed frame unanswered and hang up on a large one.
type inbox struct {
	out *outbox
	// parked holds the bulk of each large frame, while a small stand-in passes through the SDK.
	parked sync.Map
	count  int
}

// pump passes frames from the client to the SDK until either is gone.
func (b *inbox) pump(client io.Reader, toSDK io.Writer) error {
	reader := bufio.NewReaderSize(client, 64<<10)
	for {
		line, whole, readErr := readLine(reader)
		line = b.admit(line, whole)
		if line != nil {
			if _, err := toSDK.Write(line); err != nil {
				return err
			}
		}
		if readErr != nil {
			return readErr
		}
	}
}

// readLine returns a line, or only the start of one that is over the limit.
func readLine(reader *bufio.Reader) (line []byte, whole bool, err error) {
	var pieces [][]byte
	size := 0
	for err = bufio.ErrBufferFull; errors.Is(err, bufio.ErrBufferFull); {
		var piece []byte
		piece, err = reader.ReadSlice('\n')
		size += len(piece)
		if size <= MaxFrameBytes {
			pieces = append(pieces, bytes.Clone(piece))
		}
	}
	if size > MaxFrameBytes {
		return pieces[0], false, err
	}
	return bytes.Join(pieces, nil), true, err
}

// admit returns what the SDK gets in place of a line, which may be nothing.
func (b *inbox) admit(line []byte, whole bool) []byte {
	line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF")))
	if len(line) == 0 {
		return nil
	}
	if !whole {
		return b.refuse(frameStart(line), MaxFrameBytes)
	}
	var f frame
	err := json.Unmarshal(line, &f)
	if _, malformed := errors.AsType[*json.SyntaxError](err); malformed {
		b.out.send(errorLine(nil, codeParseError, "the frame is not JSON: "+err.Error()))
		return nil
	}
	if f.Method == "" && f.ID == nil && f.Error != nil {
		return nil // Answering one error with another could go on for ever.
	}
	if err != nil || (f.Method == "" && (f.ID == nil || (f.Result == nil && f.Error == nil))) {
		b.out.send(errorLine(f.ID, codeInvalidRequest, "the frame is not one JSON-RPC request, notification or response"))
		return nil
	}
	switch {
	case len(line) > sdkFrameBytes:
		line = b.park(&f)
		if len(line) > sdkFrameBytes {
			return b.refuse(f, sdkFrameBytes)
		}
	case f.Method != "" && f.Params == nil:
		f.Params = json.RawMessage("{}")
		line = f.line()
	default:
		line = append(line, '\n')
	}
	if f.Method != "" {
		b.out.expect(f)
	}
	return line
}

// refuse fails the request that is too large, or the one whose response is.
func (b *inbox) refuse(f frame, limit int) []byte {
	line := errorLine(f.ID, codeInvalidRequest,
		fmt.Sprintf("the frame is larger than the limit of %d MiB; put large input in a file, and name its path in the prompt", limit>>20))
	if f.Result != nil && f.ID != nil {
		return line
	}
	b.out.send(line)
	return nil
}

// frameStart reads what it can from the start of a frame: the id, and whether a result follows.
func frameStart(start []byte) (f frame) {
	decoder := json.NewDecoder(bytes.NewReader(start))
	for _, err := decoder.Token(); err == nil; {
		var value json.RawMessage
		key, _ := decoder.Token()
		err = decoder.Decode(&value)
		if key == "id" && err == nil {
			f.ID = &value
		} else if key == "result" {
			f.Result = json.RawMessage("null")
		}
	}
	return f
}

// park takes out the only two things that grow large, a prompt and a file's content, and returns the line that is left.
func (b *inbox) park(f *frame) []byte {
	body, key, empty := &f.Result, "content", `""`
	if f.Method == sdk.AgentMethodSessionPrompt {
		body, key, empty = &f.Params, "prompt", `[]`
	}
	var fields map[string]json.RawMessage
	if json.Unmarshal(*body, &fields) == nil && len(*body)-len(fields[key]) < sdkFrameBytes/2 && fields[key] != nil {
		b.count++
		b.parked.Store(strconv.Itoa(b.count), fields[key])
		fields[key], fields["_meta"] = json.RawMessage(empty), fmt.Appendf(nil, `{%q:%d}`, parkedKey, b.count)
		*body, _ = json.Marshal(fields)
	}
	return f.line()
}

// unpark puts back what park took out of the frame with that metadata, if anything.
func (b *inbox) unpark(meta sdk.Meta, into any) error {
	bulk, found := b.parked.LoadAndDelete(string(meta[parkedKey]))
	if !found {
		return nil
	}
	if err := json.Unmarshal(bulk.(json.RawMessage), into); err != nil {
		return badRequest("the frame cannot be read: %v", err)
	}
	return nil
}
