package attempt

import (
	"context"

	"github.com/errand/errand/providers"
)

type newsFunc = func(context.Context, []providers.Part) []string

// withNews adds a turn's news to the loop's. more may be nil, and its error goes to end.
func withNews(usual newsFunc, more func() ([]string, error), end context.CancelCauseFunc) newsFunc {
	if more == nil {
		return usual
	}
	return func(ctx context.Context, calls []providers.Part) []string {
		news, err := more()
		if err != nil {
			end(err)
		}
		return append(usual(ctx, calls), news...)
	}
}
