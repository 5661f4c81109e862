// Package recording keeps a model's replies in a file, and plays them back in its place.
//
// A recording is JSON Lines: a header, then one reply a line. A person can write one:
//
//	{"errand_recording": 1}
//	{"text": "I will look.", "calls": [{"name": "read", "arguments": {"path": "main.go"}}]}
//	{"text": "It prints a greeting."}
package recording

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"sync"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/wire"
	"github.com/errand/errand/schemas"
)

// Name is the model that replayed replies are put down to.
const Name = "replay"

const (
	version = 1
	// withCandidates is the version of a recording whose replies may name a candidate.
	withCandidates = 2
	maxBytes       = 256 << 20
)

type header struct {
	Version int `json:"errand_recording"`
	// Note is for people: where the replies came from.
	Note string `json:"note,omitempty"`
}

type entry struct {
	// Candidate says whose reply it is, where several attempts ran at once.
	Candidate int            `json:"candidate,omitempty"`
	Model     string         `json:"model,omitempty"`
	Reasoning string         `json:"reasoning,omitempty"`
	Text      string         `json:"text,omitempty"`
	Calls     []call         `json:"calls,omitempty"`
	Stop      providers.Stop `json:"stop,omitempty"`
}

type call struct {
	Name string `json:"name"`
	// Arguments is an object, or a string that holds whatever else the model wrote.
	Arguments json.RawMessage `json:"arguments,omitempty"`
}

type candidateKey struct{}

// ForCandidate returns a context whose requests are recorded and replayed apart from those of other candidates.
func ForCandidate(ctx context.Context, number int) context.Context {
	return context.WithValue(ctx, candidateKey{}, number)
}

func candidateOf(ctx context.Context) int {
	number, _ := ctx.Value(candidateKey{}).(int)
	return number
}

// Recorder writes the replies of any number of models to one recording.
type Recorder struct {
	mu     sync.Mutex
	w      io.Writer
	broken error
}

// NewRecorder starts a recording in w, which gets one whole line with each write.
func NewRecorder(w io.Writer) *Recorder { return newRecorder(w, version) }

// NewCandidatesRecorder is NewRecorder for a run with candidates.
func NewCandidatesRecorder(w io.Writer) *Recorder { return newRecorder(w, withCandidates) }

func newRecorder(w io.Writer, version int) *Recorder {
	_, err := w.Write(append(wire.JSON(header{Version: version}), '\n'))
	return &Recorder{w: w, broken: err}
}

// Record returns a model that adds each of model's replies to the recording.
func (r *Recorder) Record(model providers.Model) providers.Model {
	return providers.ModelFunc(func(ctx context.Context, request *providers.Request, progress providers.Notify) (*providers.Reply, error) {
		if err := r.write(nil); err != nil {
			return nil, err
		}
		reply, err := model.Generate(ctx, request, progress)
		if err == nil {
			err = r.write(append(wire.JSON(entryOf(reply, candidateOf(ctx))), '\n'))
		}
		if err != nil {
			return nil, err
		}
		return reply, nil
	})
}

func (r *Recorder) write(line []byte) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.broken == nil && line != nil {
		_, r.broken = r.w.Write(line)
	}
	if r.broken != nil {
		return schemas.Setup("record_failed", "cannot write the recording: %v", r.broken).Fix("give --record a file that can be written")
	}
	return nil
}

func entryOf(reply *providers.Reply, candidate int) entry {
	e := entry{Candidate: candidate, Model: reply.Model, Text: reply.Message.Text()}
	if reply.Stop != providers.StopEnd {
		e.Stop = reply.Stop
	}
	for _, part := range reply.Message.Of(providers.Reasoning) {
		e.Reasoning += part.Text
	}
	for _, part := range reply.Message.Of(providers.Call) {
		arguments := json.RawMessage(part.Arguments)
		if wire.Arguments(part) != part.Arguments {
			arguments = wire.JSON(part.Arguments)
		}
		e.Calls = append(e.Calls, call{part.Name, arguments})
	}
	return e
}

// Replay returns a model that gives the recorded replies in order, at no cost.
func Replay(r io.Reader) (providers.Model, error) {
	all, err := parse(r)
	if err != nil {
		return nil, err
	}
	var mutex sync.Mutex
	byCandidate, played := map[int][]entry{}, map[int]int{}
	for _, e := range all {
		byCandidate[e.Candidate] = append(byCandidate[e.Candidate], e)
	}
	return providers.ModelFunc(func(ctx context.Context, request *providers.Request, progress providers.Notify) (*providers.Reply, error) {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		mutex.Lock()
		candidate := candidateOf(ctx)
		entries, at := byCandidate[candidate], played[candidate]
		played[candidate]++
		mutex.Unlock()
		if at >= len(entries) {
			return nil, schemas.Setup("replay_exhausted", "the recording ran out after %d replies, and the run needs another", len(entries)).
				Fix("replay with the files and flags that it was recorded with, or record it again")
		}
		return entries[at].play(wire.NewDraft(request, progress)), nil
	}), nil
}

func (e *entry) play(draft *wire.Draft) *providers.Reply {
	draft.Stop, draft.Usage.CostUSD = cmp.Or(e.Stop, providers.StopEnd), new(0.0)
	draft.Append(providers.Reasoning, e.Reasoning)
	draft.Append(providers.Text, e.Text)
	for _, call := range e.Calls {
		var arguments string
		if json.Unmarshal(call.Arguments, &arguments) != nil {
			arguments = string(call.Arguments)
		}
		draft.Write(draft.Add(providers.Part{Kind: providers.Call, Name: call.Name}), arguments)
	}
	return draft.Reply(Name)
}

func parse(r io.Reader) ([]entry, error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxBytes+1))
	if err != nil {
		return nil, bad("cannot be read: %v", err)
	}
	if len(data) > maxBytes {
		return nil, bad("is larger than %d MiB", maxBytes>>20)
	}
	var head header
	var entries []entry
	number := 0
	for line := range bytes.Lines(data) {
		number++
		switch {
		case len(bytes.TrimSpace(line)) == 0:
		case head.Version == 0:
			if json.Unmarshal(line, &head) != nil || head.Version == 0 {
				return nil, bad("does not start with its header")
			}
			if head.Version != version && head.Version != withCandidates {
				return nil, bad("has version %d, and this errand reads up to version %d", head.Version, withCandidates)
			}
		default:
			e, err := parseEntry(line)
			if err != nil {
				return nil, bad("has a mistake on line %d: %s", number, strings.TrimPrefix(err.Error(), "json: "))
			}
			entries = append(entries, e)
		}
	}
	if head.Version == 0 {
		return nil, bad("is empty")
	}
	return entries, nil
}

func parseEntry(line []byte) (e entry, err error) {
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&e); err != nil {
		return e, err
	}
	if len(bytes.TrimSpace(line[decoder.InputOffset():])) > 0 {
		return e, errors.New("text follows the reply")
	}
	switch e.Stop {
	case "", providers.StopEnd, providers.StopLength, providers.StopRefusal:
		return e, nil
	}
	return e, errors.New("stop must be end, length or refusal")
}

func bad(format string, args ...any) error {
	return schemas.Setup("bad_recording", "the recording "+format, args...).
		Fix(`use a file from --record: the line {"errand_recording": %d}, then one {"text", "calls"} object a line`, version)
}
