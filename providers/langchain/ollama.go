package langchain

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"github.com/tmc/langchaingo/llms"
	"github.com/tmc/langchaingo/llms/ollama"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/wire"
	"github.com/errand/errand/schemas"
)

// Ollama is a model behind Ollama's own API, which unlike its /v1 can set the size of the window.
// langchaingo's client for it has no tool calling, so requests must hold only text and images.
type Ollama struct {
	// Config's endpoint is the root of the server.
	wire.Config
	Window int
}

// Generate implements providers.Model.
func (o *Ollama) Generate(ctx context.Context, request *providers.Request, progress providers.Notify) (*providers.Reply, error) {
	ctx, watch := o.Endpoint.Watch(ctx)
	defer watch.Stop()
	draft := wire.NewDraft(request, progress)
	relay := &relay{endpoint: o.Endpoint, watch: watch}
	llm, err := ollama.New(ollama.WithModel(o.ID), ollama.WithServerURL(o.Endpoint.URL.String()),
		ollama.WithHTTPClient(&http.Client{Transport: relay}), ollama.WithRunnerNumCtx(o.Window))
	if err == nil {
		_, err = llm.GenerateContent(ctx, messages(request), o.options, llms.WithStreamingFunc(func(_ context.Context, text []byte) error {
			draft.Append(providers.Text, string(text))
			return nil
		}))
	}
	if outcome, ok := errors.AsType[*providers.Error](err); ok {
		return nil, outcome
	}
	if outcome, ok := errors.AsType[*schemas.Error](err); ok {
		return nil, outcome
	}
	switch last := relay.last; {
	case last.Error != "":
		return nil, wire.StreamError(wire.JSON(last.Error))
	case !last.Done && last.Message == nil && !wire.Blank(string(relay.start)) && relay.lines.Err() == nil:
		return nil, wire.NotAStream(relay.start)
	case err != nil || !last.Done:
		return nil, cmp.Or[error](context.Cause(ctx), wire.BadReply("the reply broke off before its end"))
	case last.Reason == "length":
		draft.Stop = providers.StopLength
	default:
		draft.Stop = providers.StopEnd
	}
	draft.Usage = schemas.Tokens{InputTokens: relay.last.Input, OutputTokens: relay.last.Output}
	return draft.Reply(o.Name), nil
}

func (o *Ollama) options(call *llms.CallOptions) {
	zero, none := new(0.0), new(0)
	call.MaxTokens, call.StopWords = o.MaxOutput, o.Params.StopSequences
	// The client always sends a temperature, so Ollama's own default has to be spelt out.
	call.Temperature = *cmp.Or(o.Params.Temperature, new(0.8))
	call.TopP, call.TopK = *cmp.Or(o.Params.TopP, zero), *cmp.Or(o.Params.TopK, none)
	call.FrequencyPenalty, call.PresencePenalty = *cmp.Or(o.Params.FrequencyPenalty, zero), *cmp.Or(o.Params.PresencePenalty, zero)
}

// relay sends the client's request through the endpoint, and notes the last line of the reply,
// since the client reports neither a stream that broke off nor a reply that hit its limit.
type relay struct {
	endpoint *wire.Endpoint
	watch    *wire.Watch
	io.Closer
	lines   *bufio.Scanner
	pending bytes.Buffer
	// start is what came with the reply's first line, to show one that is not Ollama's.
	start []byte
	last  struct {
		Message *struct{}
		Done    bool
		Error   string
		Reason  string `json:"done_reason"`
		Input   int    `json:"prompt_eval_count"`
		Output  int    `json:"eval_count"`
	}
}

func (r *relay) RoundTrip(request *http.Request) (*http.Response, error) {
	defer request.Body.Close()
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return nil, err
	}
	response, err := r.endpoint.Do(request.Context(), request.Method, request.URL, nil, wire.Body{body})
	if err != nil {
		return nil, err
	}
	r.Closer, r.lines = response.Body, bufio.NewScanner(response.Body)
	r.lines.Buffer(nil, 1<<20)
	r.lines.Split(func(data []byte, ended bool) (int, []byte, error) {
		length, line, err := bufio.ScanLines(data, ended)
		if length > 0 && r.start == nil {
			r.start = bytes.Clone(data)
		}
		return length, line, err
	})
	response.Body = r
	return response, nil
}

func (r *relay) Read(buffer []byte) (int, error) {
	if r.pending.Len() == 0 {
		if !r.lines.Scan() {
			return 0, io.EOF // Whatever went wrong shows as a missing last line.
		}
		r.watch.Advance()
		_ = json.Unmarshal(r.lines.Bytes(), &r.last) // The client reports a bad line.
		r.pending.WriteString(r.lines.Text() + "\n")
	}
	return r.pending.Read(buffer)
}
