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
func (s *Session) mainProfile(name string) (profile schemas.Profile, err error) {
	name = cmp.Or(name, s.settings.Env.Get("ERRAND_MODEL"))
	if _, err := s.lookUp(s.state.Model); name == "" && err == nil {
		name = s.state.Model
	}
	if name = cmp.Or(name, s.settings.DefaultModel); name == "" && len(s.settings.Models) > 0 {
		name = s.settings.Models[0].Ref
	}
	if name == "" {
		profile, err = vendors.Default(s.settings.Env.Get)
	} else {
		profile, err = s.lookUp(name)
	}
	if s.addressed != nil && profile.Ref != s.addressed.Ref {
		return s.otherProfile(name, *s.addressed)
	}
	profile.BaseURL = cmp.Or(s.baseURL(), profile.BaseURL)
	return profile, err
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
	if first, err := s.mainProfile(s.options.Flags.Model); err == nil && s.addressed == nil {
		s.addressed = &first
	}
	profile, err := s.mainProfile(cmp.Or(name, s.options.Flags.Model))
	if err != nil {
		return nil, err
	}
	connection, err := s.Connect(profile)
	if err != nil {
		return nil, err
	}
	s.options.Flags.Model = profile.Ref
	s.noteModel(profile.Ref)
	return &connection.Profile, nil
}

// noteModel records the model in use. The system prompt and the thinking level belong to one model.
func (s *Session) noteModel(ref string) {
	if s.state.Model != ref && s.state.Model != "" {
		s.state.System, s.state.Thinking = "", ""
	}
	s.state.Model = ref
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
	a.nativeSearch = connection.NativeSearch && s.settings.WebSearch != nil && s.allowsTool("web_search")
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
	s.noteModel(a.profile.Ref)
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
