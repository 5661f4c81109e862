package acp

import (
	"bytes"
	"encoding/json"
	"io"
	"sync"
	"time"

	sdk "github.com/coder/acp-go-sdk"
)

// backlog is how many frames may wait for a slow client before runs do.
const backlog = 64

// exchange is a request or a notification from the client, and how it was answered.
type exchange struct {
	Method    string        `json:"-"`
	SessionID sdk.SessionId `json:"sessionId"`
	Cwd       string        `json:"cwd"`

	arrived time.Time
	failure *sdk.RequestError
}

// outbox is the one writer of stdout. It also sees each request answered, which the SDK does not report.
type outbox struct {
	// arrived may complete an exchange, and answered gets it once its reply is ahead of any later frame.
	arrived  func(*exchange)
	answered func(exchange)

	lines chan []byte
	// abandoned is closed when the client is taken to have stopped reading.
	abandoned chan struct{}
	abandon   func()
	// owed counts the replies that are due and the frames that are not yet written.
	owed tally

	mu      sync.Mutex
	waiting map[string]exchange // by request id
}

func newOutbox(client io.Writer, arrived func(*exchange), answered func(exchange)) *outbox {
	o := &outbox{
		arrived: arrived, answered: answered, lines: make(chan []byte, backlog), abandoned: make(chan struct{}), waiting: map[string]exchange{},
	}
	o.abandon = sync.OnceFunc(func() { close(o.abandoned) })
	go func() {
		defer o.abandon()
		for {
			select {
			case line := <-o.lines:
				if _, err := client.Write(line); err != nil {
					return
				}
				o.owed.add(-1)
			case <-o.abandoned:
				return
			}
		}
	}()
	return o
}

func (o *outbox) send(line []byte) {
	o.owed.add(1)
	select {
	case o.lines <- line:
	case <-o.abandoned:
	}
}

// expect notes a request or a notification on its way to the SDK.
func (o *outbox) expect(request frame) {
	e := exchange{Method: request.Method, arrived: time.Now()}
	_ = json.Unmarshal(request.Params, &e) // The SDK says what is wrong with them.
	if o.arrived(&e); request.ID == nil {
		o.answered(e)
		return
	}
	id, _ := json.Marshal(request.ID) // This is the form in which the SDK will write it.
	o.mu.Lock()
	defer o.mu.Unlock()
	if _, repeated := o.waiting[string(id)]; !repeated {
		o.owed.add(1)
	}
	o.waiting[string(id)] = e
}

// Write takes one whole frame from the SDK.
func (o *outbox) Write(line []byte) (int, error) {
	o.send(bytes.Clone(line))
	var reply frame
	if !bytes.HasPrefix(line, []byte(`{"jsonrpc":"2.0","id":`)) ||
		json.Unmarshal(line, &reply) != nil || reply.Method != "" || reply.ID == nil {
		return len(line), nil
	}
	o.mu.Lock()
	e, found := o.waiting[string(*reply.ID)]
	delete(o.waiting, string(*reply.ID))
	o.mu.Unlock()
	if found {
		_ = json.Unmarshal(reply.Result, &e) // The result may hold a new session's id.
		e.failure = reply.Error
		o.answered(e)
		o.owed.add(-1)
	}
	return len(line), nil
}

// drain waits until the client has all that it is owed, but no longer than patience. Later frames are dropped.
func (o *outbox) drain(patience time.Duration) {
	defer o.abandon()
	select {
	case <-o.owed.zero():
	case <-o.abandoned:
	case <-time.After(patience):
	}
}

// tally is a count whose return to zero can be awaited while it still goes up and down, which a WaitGroup's cannot.
type tally struct {
	mu      sync.Mutex
	count   int
	reached chan struct{}
}

func (t *tally) add(delta int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.count += delta
	if t.count == 0 && t.reached != nil {
		close(t.reached)
		t.reached = nil
	}
}

func (t *tally) zero() <-chan struct{} {
	reached := make(chan struct{})
	t.mu.Lock()
	t.reached = reached
	t.mu.Unlock()
	t.add(0)
	return reached
}
