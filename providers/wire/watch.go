package wire

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/errand/errand/providers"
)

const (
	// defaultStall is long because vendors hold back a large tool argument until it is whole.
	defaultStall = 5 * time.Minute
	// drainTime is how long a finished stream may take to close, which keeps its connection usable.
	drainTime = 250 * time.Millisecond
)

// Watch ends a request whose model falls silent, or that passes the endpoint's timeout.
type Watch struct {
	stall            time.Duration
	silence, overall *time.Timer
	cancel           context.CancelCauseFunc
}

// Watch starts to watch one request, which must use the context that it returns.
func (e *Endpoint) Watch(ctx context.Context) (context.Context, *Watch) {
	w := &Watch{stall: cmp.Or(e.Stall, defaultStall)}
	ctx, w.cancel = context.WithCancelCause(ctx)
	end := func(format string, limit time.Duration, setting string) func() {
		return func() {
			w.cancel(&providers.Error{Failure: providers.Stalled, Retryable: true,
				Message: fmt.Sprintf(format, e.URL.Host, limit), Hint: "try again later, or for a slow model raise " + setting})
		}
	}
	w.silence = time.AfterFunc(2*w.stall, end("the model at %s stalled: no output for over %s", w.stall, "ERRAND_STALL_TIMEOUT"))
	if e.Timeout > 0 {
		w.overall = time.AfterFunc(e.Timeout, end("the request to %s passed its timeout of %s", e.Timeout, "the profile's timeout"))
	}
	return ctx, w
}

// Advance notes output from the model.
func (w *Watch) Advance() { w.silence.Reset(w.stall) }

// Stop ends the watch and its context.
func (w *Watch) Stop() {
	w.silence.Stop()
	if w.overall != nil {
		w.overall.Stop()
	}
	w.cancel(nil)
}
