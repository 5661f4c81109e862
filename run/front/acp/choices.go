package acp

import (
	"cmp"
	"context"
	"slices"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/errand/errand/providers/vendors"
	"github.com/errand/errand/schemas"
)

// The ids of the config options.
const (
	optionModel    = "modelRef"
	optionThinking = "thinkingLevel"
	optionMode     = "mode"
)

// defaultThinking is the option's value for leaving the level to the profile.
const defaultThinking = "default"

// choices are what the user sets for one session.
type choices struct {
	model, thinking string
	mode            schemas.Mode
}

type choice = sdk.SessionConfigSelectOption

func newChoice(value, name, description string) choice {
	c := choice{Value: sdk.SessionConfigValueId(value), Name: cmp.Or(name, value)}
	if description != "" {
		c.Description = &description
	}
	return c
}

func holds(list []choice, value string) bool {
	return slices.ContainsFunc(list, func(c choice) bool { return string(c.Value) == value })
}

func modeChoices() []choice {
	return []choice{
		newChoice(string(schemas.ReadOnly), "Read only", "Look, and change nothing"),
		newChoice(string(schemas.Ask), "Ask", "Ask before each write and command"),
		newChoice(string(schemas.Workspace), "Workspace", "Write in the workspace and run sandboxed commands without asking"),
		newChoice(string(schemas.Full), "Full", "Write anywhere and run commands with no sandbox, without asking"),
	}
}

// offer adds the session's model to those that the client lists. The caller holds mu,
// as it does for modelChoices, thinkingChoices, mode and choose.
func (s *session) offer(profile schemas.Profile) {
	if profile.Ref != "" && !holds(s.modelChoices(), profile.Ref) {
		s.models = append(slices.Clip(s.models), profile)
	}
	s.view.setWindow(s.core.Models().Describe(profile).ContextWindow)
}

func (s *session) modelChoices() (list []choice) {
	for _, profile := range s.models {
		list = append(list, newChoice(profile.Ref, profile.DisplayName, profile.Name()))
	}
	return list
}

// thinkingChoices are the chosen profile's own levels, or else the ones that every model takes.
func (s *session) thinkingChoices() []choice {
	list := []choice{newChoice(defaultThinking, "Default", "As the settings say")}
	for _, profile := range s.models {
		for _, level := range profile.ThinkingValues {
			if profile.Ref == s.chosen.model && !holds(list, string(level.Value)) {
				list = append(list, newChoice(string(level.Value), level.Name, level.Description))
			}
		}
	}
	if len(list) == 1 {
		for _, level := range []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"} {
			list = append(list, newChoice(level, "", ""))
		}
	}
	return list
}

func (s *session) mode() schemas.Mode {
	return cmp.Or(s.chosen.mode, s.options.Flags.Permissions, schemas.Ask)
}

// choose notes the user's choice. A mode holds at once, even in a prompt; the rest wait for apply.
func (s *session) choose(option, value string) error {
	list, known := map[string][]choice{optionModel: s.modelChoices(), optionThinking: s.thinkingChoices(), optionMode: modeChoices()}[option]
	if !known {
		return badRequest("there is no option %.60q%s", option, schemas.Suggest(option, []string{optionModel, optionThinking, optionMode}))
	}
	if option == optionModel && !holds(list, value) {
		if _, err := vendors.Parse(value); err == nil {
			list = append(list, newChoice(value, "", ""))
		}
	}
	if !holds(list, value) && (option != optionThinking || value != s.chosen.thinking) {
		var values []string
		for _, c := range list {
			values = append(values, string(c.Value))
		}
		return badRequest("%s cannot be %.60q%s", option, value, schemas.Suggest(value, values))
	}
	switch option {
	case optionModel:
		changed := s.chosen.model != value
		s.chosen.model = value
		if changed && !holds(s.thinkingChoices(), s.chosen.thinking) {
			s.chosen.thinking = ""
		}
	case optionThinking:
		s.chosen.thinking = value
		if value == defaultThinking {
			s.chosen.thinking = ""
		}
	case optionMode:
		s.chosen.mode = schemas.Mode(value)
		if s.core != nil {
			s.core.Tree().SetMode(s.chosen.mode)
		}
	}
	return nil
}

// apply hands the user's choices to the core. If the model cannot be used, the earlier choices return.
func (s *session) apply() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.chosen.mode != s.applied.mode {
		s.core.SetMode(s.chosen.mode)
		s.applied.mode = s.chosen.mode
	}
	if s.chosen.model != s.applied.model {
		profile, err := s.core.SetModel(s.chosen.model)
		if err != nil {
			s.chosen = s.applied
			return masked(s.core, err)
		}
		s.chosen.model = profile.Ref
		s.offer(*profile)
	}
	if s.chosen != s.applied {
		s.core.SetThinking(s.chosen.thinking)
		s.applied = s.chosen
	}
	return nil
}

// change makes a choice while no prompt is running, and keeps it for when the session is loaded again.
func (s *session) change(ctx context.Context, option, value string) error {
	s.mu.Lock()
	err := s.choose(option, value)
	s.mu.Unlock()
	if err == nil {
		err = s.apply()
	}
	if err == nil {
		s.save(ctx)
	}
	return err
}

func (s *session) save(ctx context.Context) {
	if err := s.core.Save(ctx); err != nil {
		s.view.notice(sdk.NoticeSeverityWarning, "the session was not saved: "+err.Error())
	}
}

func (s *session) set(ctx context.Context, option, value string) error {
	s.mu.Lock()
	if (s.cancelPrompt != nil && s.core != nil) || (option != optionModel && option != optionThinking) {
		defer s.mu.Unlock()
		return s.choose(option, value)
	}
	s.mu.Unlock()
	return s.hold(ctx, func(ctx context.Context, _ context.CancelFunc) error {
		if err := s.ready(ctx); err != nil {
			return err
		}
		return s.change(ctx, option, value)
	})
}

func (s *session) configOptions() (options []sdk.SessionConfigOption) {
	s.mu.Lock()
	defer s.mu.Unlock()
	add := func(id, name string, category sdk.SessionConfigOptionCategory, current string, list sdk.SessionConfigSelectOptionsUngrouped) {
		if !holds(list, current) {
			list = append(list, newChoice(current, "", ""))
		}
		options = append(options, sdk.SessionConfigOption{Select: &sdk.SessionConfigOptionSelect{
			Id: sdk.SessionConfigId(id), Name: name, Category: &category,
			CurrentValue: sdk.SessionConfigValueId(current), Options: sdk.SessionConfigSelectOptions{Ungrouped: &list},
		}})
	}
	if s.chosen.model != "" {
		add(optionModel, "Model", sdk.SessionConfigOptionCategoryModel, s.chosen.model, s.modelChoices())
		add(optionThinking, "Thinking", sdk.SessionConfigOptionCategoryThoughtLevel,
			cmp.Or(s.chosen.thinking, defaultThinking), s.thinkingChoices())
	}
	add(optionMode, "Permissions", sdk.SessionConfigOptionCategoryMode, string(s.mode()), modeChoices())
	return options
}

func (s *session) modes() *sdk.SessionModeState {
	s.mu.Lock()
	defer s.mu.Unlock()
	state := &sdk.SessionModeState{CurrentModeId: sdk.SessionModeId(s.mode())}
	for _, mode := range modeChoices() {
		state.AvailableModes = append(state.AvailableModes,
			sdk.SessionMode{Id: sdk.SessionModeId(mode.Value), Name: mode.Name, Description: mode.Description})
	}
	return state
}

// showChoices tells the client of them in both of the protocol's forms.
func (s *session) showChoices() {
	s.view.send(sdk.SessionUpdate{ConfigOptionUpdate: &sdk.SessionConfigOptionUpdate{ConfigOptions: s.configOptions()}})
	s.view.send(sdk.SessionUpdate{CurrentModeUpdate: &sdk.SessionCurrentModeUpdate{CurrentModeId: s.modes().CurrentModeId}})
}

// SetSessionConfigOption sets the model, the thinking level or the permission mode.
func (s *server) SetSessionConfigOption(
	ctx context.Context, request sdk.SetSessionConfigOptionRequest,
) (response sdk.SetSessionConfigOptionResponse, err error) {
	defer toClientError(&err)
	wanted := request.ValueId
	if wanted == nil {
		return response, badRequest("each of errand's options takes one of its listed values")
	}
	session, err := s.session(wanted.SessionId)
	if err == nil {
		err = session.set(ctx, string(wanted.ConfigId), string(wanted.Value))
	}
	if err != nil {
		return response, err
	}
	if wanted.ConfigId == optionMode {
		session.showChoices()
	}
	return sdk.SetSessionConfigOptionResponse{ConfigOptions: session.configOptions()}, nil
}

// SetSessionMode sets the permission mode, for clients that know no config options.
func (s *server) SetSessionMode(ctx context.Context, request sdk.SetSessionModeRequest) (sdk.SetSessionModeResponse, error) {
	_, err := s.SetSessionConfigOption(ctx, sdk.SetSessionConfigOptionRequest{ValueId: &sdk.SetSessionConfigOptionValueId{
		SessionId: request.SessionId, ConfigId: optionMode, Value: sdk.SessionConfigValueId(request.ModeId),
	}})
	return sdk.SetSessionModeResponse{}, err
}
