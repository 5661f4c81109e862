package keepalive

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/schemas"
)

func TestKeeper(t *testing.T) {
	const life = 5 * time.Minute
	for name, c := range map[string]struct {
		command, reply  time.Duration
		uncached, broke bool
		reads           int
		kept            bool
	}{
		"short command":     {command: 4 * time.Minute, kept: true},
		"long command":      {command: 20 * time.Minute, reads: 4, kept: true},
		"slow reply":        {reply: 4 * time.Minute, command: 2 * time.Minute, reads: 1, kept: true},
		"too slow a reply":  {reply: 6 * time.Minute, command: 20 * time.Minute},
		"endless command":   {command: 5 * time.Hour, reads: maxReads},
		"nothing is cached": {command: 20 * time.Minute, uncached: true},
		"no budget":         {command: 20 * time.Minute, broke: true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var used time.Time
				model := providers.ModelFunc(func(_ context.Context, request *providers.Request, _ func(providers.Progress)) (*providers.Reply, error) {
					usage := schemas.Tokens{InputTokens: 9000}
					if time.Since(used) < life {
						usage.CacheReadTokens = 9000
					} else if !c.uncached {
						usage.CacheWriteTokens = 9000
					}
					if used = time.Now(); !request.OnlyCache {
						time.Sleep(c.reply)
					}
					return &providers.Reply{Usage: usage}, nil
				})
				reads := 0
				keeper := &Keeper{Model: model, Life: life, Affords: func(int) bool { return !c.broke }, OnRead: func(*providers.Reply) { reads++ }}
				request := &providers.Request{Tools: []providers.Tool{{Name: "bash"}}}
				_, _ = keeper.Generate(t.Context(), request, nil)
				time.Sleep(c.command)
				keeper.Stop()
				if kept := time.Since(used) < life; reads != c.reads || kept != c.kept {
					t.Errorf("%d reads; kept: %v", reads, kept)
				}
			})
		})
	}
}
