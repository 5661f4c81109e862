package run

import (
	"cmp"
	"context"

	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/run/undo"
	"github.com/errand/errand/schemas"
)

// This file holds what a caller can do to a session between runs.

// SetModel chooses the model for later runs, and checks that it can be used. With no name, it takes the default.
func (s *Session) SetModel(name string) (*schemas.Profile, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c, flags := s.conversation, &s.caller.Flags
	chooser, profile, err := s.Models().Switch(cmp.Or(name, flags.Model), c.Model())
	if err != nil {
		return nil, err
	}
	connection, err := chooser.Connect(profile)
	if err != nil {
		return nil, err
	}
	if c.State.Model != profile.Ref && c.State.Model != "" {
		flags.Thinking = ""
	}
	if chooser.Custom == nil || name != "" {
		flags.Model = profile.Ref
	}
	c.SetModel(chooser.Used(profile))
	s.noteStanding(chooser)
	return &connection.Profile, nil
}

// SetThinking chooses the reasoning level for later runs; "" is the profile's own.
func (s *Session) SetThinking(level string) {
	s.change(func() { s.caller.Flags.Thinking, s.conversation.State.Thinking = level, level })
}

// SetMode changes the permission mode for later runs. It is the caller's own choice, so it may widen.
func (s *Session) SetMode(mode schemas.Mode) {
	s.change(func() {
		s.caller.Flags.Permissions = mode
		s.tree.SetMode(mode)
	})
}

// Save stores the session as it stands, even if nothing has been said in it.
func (s *Session) Save(ctx context.Context) (err error) {
	s.change(func() { _, err = s.conversation.Save(ctx) })
	return err
}

// Rename gives the session a new name.
func (s *Session) Rename(ctx context.Context, name string) (err error) {
	s.change(func() { err = s.conversation.Rename(ctx, name) })
	return err
}

// Clear has the model start from an empty history. The old messages stay in the store.
func (s *Session) Clear() {
	s.change(func() {
		s.conversation.Clear()
		loop.ResetAll(s.tree.Tools.Offered())
	})
}

// Undo takes back the changes of the session's latest run that has any. The outcome lists them, and also says
// which files were left alone and where the displaced ones are kept.
func (s *Session) Undo(ctx context.Context) (outcome undo.Outcome, err error) {
	s.change(func() {
		if err = s.tree.Workspace.Quiesce(); err == nil {
			outcome, err = s.conversation.Undo(ctx)
		}
		if err == nil {
			s.tree.Tools.BuiltIn.Reverted()
		}
	})
	return outcome, err
}
