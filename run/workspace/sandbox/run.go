package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/errand/errand/run/workspace/network"
	"github.com/errand/errand/run/workspace/sandbox/supervisor"
	"github.com/errand/errand/schemas"
)

// Terms are what the workspace adds to a command.
type Terms struct {
	Mode schemas.Mode
	// NeedsSandbox makes Run fail with ErrNoSandbox where it would run the command unconfined.
	NeedsSandbox bool
	// SplitLinks says that files in the workspace have hard links elsewhere, which a write must not reach.
	SplitLinks bool
	// ReadOnly holds files in the workspace that could not be restored if the command changed them.
	ReadOnly []string
}

// Undone is a protected path that a command changed, and that has been put back.
type Undone struct {
	Path string
	// Kept is the folder that holds what was displaced, if anything was.
	Kept string
}

// Prevented is what the sandbox is known to have kept a command from.
type Prevented struct {
	Writes      []Undone
	Connections []network.Refusal
}

// ErrNoSandbox is Run's error for a command that needs a sandbox where there is none.
var ErrNoSandbox = errors.New("there is no sandbox here")

// UnguardedError is Run's error where the sandbox could not keep a command from a file that must stay secret or unchanged.
type UnguardedError struct{ Path string }

func (e *UnguardedError) Error() string {
	return "no command can run while " + e.Path + " is there, because this system does not let the sandbox check the paths that " +
		"commands use (see kernel.yama.ptrace_scope). Move the file out of the workspace"
}

// Run runs a command in the sandbox, and returns when its first process ends.
func (b *Sandbox) Run(ctx context.Context, c Command, terms Terms) (_ *Outcome, prevented Prevented, _ error) {
	s, request, shell, err := b.enter(terms)
	if err != nil {
		return nil, prevented, err
	}
	if c.Origin == ByGitTool {
		request.Env = b.plainEnv()
	}
	giveBack := b.lendPnpmStore(c, s)
	outcome, exit, err := b.execute(ctx, s.Supervisor, c, &request, shell)
	giveBack()
	undone, failure := b.leave(s, request, outcome != nil, exit.Busy)
	if outcome == nil || failure != nil {
		return nil, prevented, cmp.Or(failure, err)
	}
	if s.level != supervisor.None {
		var note string
		prevented.Connections = b.refusals(outcome, s, c)
		if prevented.Connections == nil {
			note = b.explain(outcome, s, c, terms)
		}
		outcome.Output, outcome.Hindered = outcome.Output+note, (note != "" || prevented.Connections != nil) && outcome.ExitCode != 0
	}
	prevented.Writes = undone
	return outcome, prevented, err
}

// enter readies the sandbox for a command.
func (b *Sandbox) enter(terms Terms) (_ *session, request supervisor.Request, _ *spare, _ error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.splitLinks, b.hasUnkept = b.splitLinks || terms.SplitLinks, len(terms.ReadOnly) > 0
	s, err := b.session(terms.Mode)
	switch {
	case err != nil:
		return nil, request, nil, err
	case b.lowered != nil && b.policy.Permissions.RequireSandbox:
		return nil, request, nil, fmt.Errorf("the required sandbox no longer starts: %w", b.lowered)
	case terms.NeedsSandbox && s.level == supervisor.None:
		return nil, request, nil, ErrNoSandbox
	case s.guarded && !supervisor.CanGuard():
		if path := cmp.Or(s.tree.confidential, cmp.Or(b.exposedPaths(s)...), cmp.Or(terms.ReadOnly...)); path != "" {
			return nil, request, nil, &UnguardedError{path}
		}
	}
	if s.snapshot == nil && s.access == schemas.Workspace && s.level != supervisor.None {
		s.snapshot = b.newSnapshot(s)
	}
	// A change since the last command is the user's own, unless something of the model's was still running.
	if s.snapshot != nil && s.active == 0 && !s.busy {
		s.snapshot.save()
	}
	s.active++
	request = supervisor.Request{Env: s.env, Rules: b.pathRules(s)}
	request.Rules.Protected = append(request.Rules.Protected, terms.ReadOnly...)
	return s, request, s.takeSpare(), nil
}

// leave puts back the protected paths that a command changed, and returns them.
func (b *Sandbox) leave(s *session, request supervisor.Request, ran, busy bool) ([]Undone, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	s.active--
	if s != b.running { // Whoever ended the session has put them back.
		return nil, nil
	}
	s.busy, s.dirty = busy || s.busy && !ran, true
	b.startSpare(s, request)
	b.refresh(s.tree, s.access == schemas.Workspace)
	if s.snapshot == nil {
		return nil, nil
	}
	return s.snapshot.restore()
}

// RunUnconfined runs a command as the caller would, but with some of errand's caches if mode has a sandbox.
func (b *Sandbox) RunUnconfined(ctx context.Context, c Command, mode schemas.Mode) (*Outcome, error) {
	// The session is ended first, or it would take the caller's changes for the model's.
	if err := b.endSession(); err != nil {
		return nil, err
	}
	s, err := b.startUnconfined()
	if err != nil {
		return nil, err
	}
	env := slices.Concat(b.policy.Env.All, unattended)
	if b.Confines(mode) {
		env = append(env, b.setupCacheEnv()...)
	}
	outcome, exit, err := b.execute(ctx, s, c, &supervisor.Request{Env: env}, nil)
	if !exit.Busy {
		s.Close()
	}
	b.policy.ForgetRepository()
	return outcome, cmp.Or(err, b.endSession())
}

// startUnconfined starts a supervisor without a sandbox, which lasts until Close.
func (b *Sandbox) startUnconfined() (*supervisor.Supervisor, error) {
	s, err := supervisor.Start(supervisor.Spec{Level: supervisor.None})
	if err != nil {
		return nil, err
	}
	return s, b.atClose(s.Close)
}
