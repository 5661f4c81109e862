package run

import (
	"maps"
	"slices"

	"github.com/errand/errand/persist"
	"github.com/errand/errand/providers"
	"github.com/errand/errand/run/models"
	"github.com/errand/errand/run/spec"
	"github.com/errand/errand/schemas"
)

// Info is how a session stands.
type Info struct {
	// Session is zero if nothing is stored.
	persist.Session
	// Model is a profile's ref or TYPE/ID, or empty if none has been chosen yet.
	Model, Thinking string
	Mode            schemas.Mode
	Messages        int
	// Usage is the sum of all its runs.
	Usage schemas.Usage
}

// standing is a view of a session that can be read during a run. It is replaced whole, and never changed.
type standing struct {
	info     Info
	chooser  models.Chooser
	named    string // The flags name this model.
	previous models.Previous
	// tokens estimates the size of the next request.
	tokens func() int
}

// noteStanding needs s.mu.
func (s *Session) noteStanding(chooser models.Chooser) {
	c := s.conversation
	next, _ := spec.Resolve(s.caller, Task{}, s.spec.Settings) // These flags were accepted when the session opened.
	request := providers.Request{System: c.State.System, Messages: slices.Clip(c.History.Messages)}
	for _, tool := range s.tree.Tools.Offered() {
		request.Tools = append(request.Tools, tool.Tool)
	}
	usage := c.State.Usage
	usage.ByModel = maps.Clone(usage.ByModel)
	s.standing.Store(&standing{
		info:    Info{c.Session(), c.State.Model, c.Thinking(next, c.State.Model), next.CallerMode, len(request.Messages), usage},
		chooser: chooser, named: next.Model, previous: c.Model(), tokens: request.EstimateTokens,
	})
}

// change runs act between runs, and then notes how the session stands.
func (s *Session) change(act func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	act()
	s.noteStanding(s.Models())
}

// countTokens keeps ContextTokens current during a run, from the provider's own counts.
func (s *Session) countTokens(event schemas.Event) {
	if event.Type == schemas.UsageReported && event.Parent == "" {
		now, tokens := *s.standing.Load(), event.Usage.InputTokens+event.Usage.OutputTokens
		now.tokens = func() int { return tokens }
		s.standing.Store(&now)
	}
}

// Info returns how the session stands, or during a run, how it stood before.
func (s *Session) Info() Info { return s.standing.Load().info }

// ContextTokens estimates how much of the model's window the system prompt, the tools and the history fill.
func (s *Session) ContextTokens() int { return s.standing.Load().tokens() }

// Models finds and connects models as the session's runs do.
func (s *Session) Models() models.Chooser { return s.standing.Load().chooser }

// Profile returns the profile that a name stands for: a ref, TYPE/ID, or with no name, the session's own model.
func (s *Session) Profile(name string) (schemas.Profile, error) {
	now := s.standing.Load()
	main, err := now.chooser.Main(now.named, now.previous)
	if name == "" {
		return main, err
	}
	return now.chooser.Other(name, main)
}
