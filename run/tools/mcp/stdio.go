package mcp

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// pipeBytes is as much as one read from a pipe gives.
const pipeBytes = 64 << 10

// readLine returns the next line that may be a message. Others are skipped, since many programs log to stdout.
// A bufio.Scanner would search a long line again after each read, and keep its buffer for good.
func readLine(from *bufio.Reader) ([]byte, error) {
	for {
		var pieces [][]byte
		err := bufio.ErrBufferFull
		for size := 0; errors.Is(err, bufio.ErrBufferFull); {
			var piece []byte
			piece, err = from.ReadSlice('\n')
			pieces, size = append(pieces, bytes.Clone(piece)), size+len(piece)
			if size > MaxMessageBytes {
				return nil, errTooLarge
			}
		}
		if line := bytes.Trim(bytes.Join(pieces, nil), " \t\r\n\uFEFF"); bytes.Contains(line, []byte(`"jsonrpc"`)) {
			return line, nil
		} else if err != nil {
			return nil, io.EOF
		}
	}
}

func isMessage(line []byte) bool {
	if line[0] == '[' { // a batch
		return json.Valid(line)
	}
	var message struct{ JSONRPC string }
	return json.Unmarshal(line, &message) == nil && message.JSONRPC == "2.0"
}

// Stdio returns the transport over two pipes with which errand serves a client. It skips lines that are no message.
func Stdio(from io.Reader, to io.WriteCloser) sdk.Transport {
	return &sdk.IOTransport{Reader: io.NopCloser(&messages{lines: bufio.NewReader(from)}), Writer: to, MaxLineLength: -1}
}

type messages struct {
	lines  *bufio.Reader
	unread []byte
}

func (m *messages) Read(into []byte) (int, error) {
	for len(m.unread) == 0 {
		line, err := readLine(m.lines)
		if err != nil {
			return 0, err
		}
		if isMessage(line) {
			m.unread = slices.Concat(line, []byte("\n"))
		}
	}
	n := copy(into, m.unread)
	m.unread = m.unread[n:]
	return n, nil
}

// serverPipes is the transport to a server's process. It hands each line straight to the SDK's decoder,
// because the SDK's own reader would hold a large result three more times.
type serverPipes struct {
	sdk.Connection // It only writes.
	from           io.Reader
	to             io.WriteCloser
	incoming       chan jsonrpc.Message
	ended          context.Context
	end            context.CancelCauseFunc
}

func (p *serverPipes) Connect(ctx context.Context) (_ sdk.Connection, err error) {
	if p.Connection, err = Stdio(strings.NewReader(""), p.to).Connect(ctx); err != nil {
		return nil, err
	}
	p.incoming = make(chan jsonrpc.Message)
	p.ended, p.end = context.WithCancelCause(context.WithoutCancel(ctx))
	go func() {
		for lines := bufio.NewReaderSize(p.from, pipeBytes); p.ended.Err() == nil; {
			if err := p.passLine(lines); err != nil {
				p.end(err)
			}
		}
	}()
	return p, nil
}

func (p *serverPipes) passLine(lines *bufio.Reader) error {
	line, err := readLine(lines)
	if err != nil {
		return err
	}
	batch := []json.RawMessage{line}
	if line[0] == '[' {
		batch = nil
		_ = json.Unmarshal(line, &batch) // A line of a log leaves it empty.
	}
	for _, raw := range batch {
		message, err := jsonrpc.DecodeMessage(raw)
		if err == nil {
			select {
			case p.incoming <- message:
			case <-p.ended.Done():
			}
		} else if isMessage(raw) {
			return err
		}
	}
	return nil
}

func (p *serverPipes) Read(ctx context.Context) (jsonrpc.Message, error) {
	select {
	case message := <-p.incoming:
		return message, nil
	case <-p.ended.Done():
		return nil, context.Cause(p.ended)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (p *serverPipes) Close() error {
	p.end(io.EOF)
	return p.Connection.Close()
}
