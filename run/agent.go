package run

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/vendors"
	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/run/prompt"
	"github.com/errand/errand/schemas"
)

// agent is a model with the tools that its profile gives it.
type agent struct {
	profile      schemas.Profile
	model        providers.Model
	nativeSearch bool
	tools        []*loop.Tool
	restart      *loop.Restart
	// files went into the system prompt.
	files []string
}

// Profile returns the profile that a name stands for: a ref, TYPE/ID, or with no name, the session's own model.
func (s *Session) Profile(name string) (schemas.Profile, error) {
	if s.options.Model != nil && name == "" {
		return schemas.Profile{Ref: "custom", Type: "custom", ID: "model"}, nil
	}
	main, err := s.mainProfile(s.options.Flags.Model)
	if name == "" {
		return main, err
	}
	return s.otherProfile(name, main)
}

// mainProfile chooses the run's model: the one named, the one that a resumed session had, or the default.
func (s *Session) mainProfile(name string) (schemas.Profile, error) {
	if _, err := s.lookUp(s.state.Model); cmp.Or(name, s.settings.Env.Get("ERRAND_MODEL")) == "" && err == nil {
		if s.state.Addressed && s.baseURL() == "" {
			return schemas.Profile{}, schemas.Setup("no_model", "the session's model, %s, was reached through --base-url", s.state.Model).
				Fix("give --base-url again, or choose a model with --model")
		}
		name = s.state.Model
		if !s.state.Addressed {
			s.noteAddressee()
		}
	}
	profile, err := s.callersProfile(name)
	if err == nil && s.addressee != nil && profile.Ref != s.addressee.Ref {
		return s.otherProfile(profile.Ref, *s.addressee)
	}
	profile.BaseURL = cmp.Or(s.baseURL(), profile.BaseURL)
	return profile, err
}

// callersProfile returns the named model, or the default.
func (s *Session) callersProfile(name string) (schemas.Profile, error) {
	if name = cmp.Or(name, s.settings.Env.Get("ERRAND_MODEL"), s.settings.DefaultModel); name == "" && len(s.settings.Models) > 0 {
		name = s.settings.Models[0].Ref
	}
	if name == "" {
		return vendors.Default(s.settings.Env.Get)
	}
	return s.lookUp(name)
}

// noteAddressee ties the base URL to the caller's own model before another is chosen, whose key must not go there.
func (s *Session) noteAddressee() {
	if own, err := s.callersProfile(s.options.Flags.Model); err == nil && s.addressee == nil {
		s.addressee = &own
	}
}

// otherProfile finds a model to fall back on, escalate to or summarize with.
func (s *Session) otherProfile(name string, main schemas.Profile) (schemas.Profile, error) {
	profile, err := s.lookUp(name)
	if !slices.Contains(s.settings.Refs(), name) && profile.Type == main.Type {
		profile.BaseURL = s.baseURL()
	}
	return profile, err
}

func (s *Session) baseURL() string {
	return cmp.Or(s.options.BaseURL, s.settings.Env.Get("ERRAND_BASE_URL"))
}

func (s *Session) lookUp(name string) (schemas.Profile, error) {
	if profile, found, err := s.settings.Profile(name); found {
		return profile, err
	}
	if strings.Contains(name, "/") {
		return vendors.Parse(name)
	}
	return schemas.Profile{}, schemas.Setup("unknown_model", "no profile is named %q%s", name, schemas.Suggest(name, s.settings.Refs())).
		Fix("name a profile from errand model list, or a model as TYPE/ID, such as anthropic/claude-sonnet-4-5")
}

// Connect returns a profile's model. It checks the profile and its key, and sends nothing.
func (s *Session) Connect(profile schemas.Profile) (*vendors.Connection, error) {
	if s.options.Model != nil && profile.Type == "custom" {
		return &vendors.Connection{Model: vendors.Wrap(s.options.Model, profile), Profile: profile}, nil
	}
	return vendors.Open(profile, vendors.Options{
		Getenv: s.settings.Env.Get, ConfigDir: s.settings.ConfigDir, Gate: s.options.Gate,
		OnSecret: func(value string) { s.masker.Add(value) },
	})
}

// SetModel chooses the model for later runs, and checks that it can be used. With no name, it settles on the default.
func (s *Session) SetModel(name string) (*schemas.Profile, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.noteAddressee()
	profile, err := s.mainProfile(cmp.Or(name, s.options.Flags.Model))
	if err != nil {
		return nil, err
	}
	connection, err := s.Connect(profile)
	if err != nil {
		return nil, err
	}
	if s.state.Model != profile.Ref && s.state.Model != "" {
		s.options.Flags.Thinking = ""
	}
	s.options.Flags.Model, s.addressee = profile.Ref, cmp.Or(s.addressee, &profile)
	s.noteModel(&profile)
	return &connection.Profile, nil
}

// noteModel records the model in use. The system prompt and the thinking level belong to one model.
func (s *Session) noteModel(profile *schemas.Profile) {
	if s.state.Model != profile.Ref && s.state.Model != "" {
		s.state.System, s.state.Thinking = "", ""
	}
	s.state.Model, s.state.Addressed = profile.Ref, s.baseURL() != "" && profile.BaseURL == s.baseURL()
}

// SetThinking chooses the reasoning level for later runs; "" is the profile's own.
func (s *Session) SetThinking(level string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.options.Flags.Thinking, s.state.Thinking = level, level
}

func (s *Session) thinking(task Task) string {
	return cmp.Or(task.Thinking, s.state.Thinking, string(s.settings.Thinking))
}

// equip makes the session's agent for a model, unless it has that one already.
func (s *Session) equip(ctx context.Context, connection *vendors.Connection) (_ *agent, err error) {
	if s.agent != nil && s.agent.profile.Ref == connection.Profile.Ref {
		s.agent.model = connection.Model
		return s.agent, nil
	}
	a := &agent{profile: connection.Profile, model: connection.Model}
	if a.nativeSearch, err = s.searchesNatively(ctx, connection); err != nil {
		return nil, err
	}
	if a.tools, err = s.toolsFor(ctx, &a.profile, a.nativeSearch); err != nil {
		return nil, err
	}
	if block := a.profile.Compaction; block != nil {
		render, err := prompt.Compaction(block, s.leafID)
		if err != nil {
			return nil, err
		}
		a.restart = &loop.Restart{Compaction: *block, Render: render}
	}
	s.agent = a
	return a, nil
}

func (s *Session) leafID() string {
	if s.journal == nil {
		return ""
	}
	return fmt.Sprint(s.journal.Head())
}

// systemPrompt returns the session's system prompt. It is written once for a model and a folder,
// and stored, so that a resumed session sends the same bytes.
func (s *Session) systemPrompt(ctx context.Context, a *agent) (string, error) {
	s.noteModel(&a.profile)
	if s.state.System == "" || s.state.Root != s.workspace.Dir() {
		system, files, err := s.library.System(ctx, &a.profile)
		if err != nil {
			return "", err
		}
		a.files = files
		s.state.System, s.state.Root, s.state.Mode = s.masker.Mask(system), s.workspace.Dir(), s.workspace.Mode()
	}
	return s.state.System, nil
}
