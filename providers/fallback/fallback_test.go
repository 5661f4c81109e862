package fallback

import (
	"context"
	"strings"
	"testing"

	"github.com/errand/errand/providers"
)

func TestFallback(t *testing.T) {
	for failure, want := range map[error]string{
		&providers.Error{Failure: providers.Unavailable}:     "a>bbb",
		&providers.Error{Failure: providers.Auth}:            "a>bbb",
		&providers.Error{Failure: providers.Quota}:           "a>bbb",
		&providers.Error{Failure: providers.ContextOverflow}: "aa",
		context.Canceled: "aa",
		nil:              "aa",
	} {
		var log strings.Builder
		named := func(name string, err error) Named {
			return Named{name, providers.ModelFunc(func(context.Context, *providers.Request, func(providers.Progress)) (*providers.Reply, error) {
				log.WriteString(name)
				return nil, err
			})}
		}
		model := New(named("a", failure), named("b", &providers.Error{}))
		for range 2 {
			_, _ = model.Generate(t.Context(), &providers.Request{}, func(p providers.Progress) { log.WriteString(">" + p.Fallback.Model) })
		}
		if log.String() != want {
			t.Errorf("%#v: got %s, want %s", failure, &log, want)
		}
	}
}
