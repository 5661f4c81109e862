package workspace

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/errand/errand/run/internal/text"
	"github.com/errand/errand/run/workspace/changes"
	"github.com/errand/errand/run/workspace/policy"
	"github.com/errand/errand/run/workspace/sandbox"
	"github.com/errand/errand/run/workspace/sandbox/supervisor"
	"github.com/errand/errand/schemas"
)

// The sandbox's types, under the names by which tools know them.
type (
	// Command is a program to run to its end.
	Command = sandbox.Command
	// Keeper takes a command's output, and says what to show of it.
	Keeper = sandbox.Keeper
	// Outcome is how a command ended.
	Outcome = sandbox.Outcome
	// Server is a long-lived program that errand talks to over pipes.
	Server = sandbox.Server
	// Process is a running Server.
	Process = sandbox.Process
)

// The origins of a command.
const (
	ByModel    = sandbox.ByModel
	ByCaller   = sandbox.ByCaller
	Unconfined = sandbox.Unconfined
)

// Run runs a command and returns when its first process ends. What it left in the background lasts until Quiesce or Close.
// A failing or timed-out command is an Outcome, not an error. If ctx ends it, both the Outcome and ctx's error are returned.
func (w *Workspace) Run(ctx context.Context, c Command) (*Outcome, error) {
	outcome, err := w.run(ctx, c)
	if outcome != nil {
		if plain := text.WithoutColour(outcome.Output); plain != outcome.Output {
			outcome.Output = w.Mask(plain) // A code in the middle of a secret hid it from the first pass.
		}
	}
	return outcome, err
}

func (w *Workspace) run(ctx context.Context, c Command) (*Outcome, error) {
	if c.Script == "" && len(c.Argv) == 0 {
		return nil, errors.New("the command is empty")
	}
	if strings.ContainsRune(c.String(), 0) {
		return nil, errors.New("the command holds a NUL byte")
	}
	if placeholder := w.Masker().PlaceholderIn(c.String()); placeholder != "" && c.Origin == ByModel {
		return nil, fmt.Errorf("the command was not run, because %s only stands for a secret, and could be written over the real value. "+
			"Change that file with the file tools, which keep the value, or use a command that leaves it out", placeholder)
	}
	c.Dir = w.Abs(c.Dir)
	mode := w.Mode()
	if c.Origin == Unconfined {
		// It may leave processes that nothing ends, so its change has no end.
		if _, err := w.beforeChange(ctx, c.String(), changes.Unconfined); err != nil {
			return nil, err
		}
		return w.sandbox.RunUnconfined(ctx, c, mode)
	}
	if w.started.CompareAndSwap(false, true) {
		w.Warm() // The sandbox starts while the baseline is taken, or a person decides.
	}
	if c.Origin == ByModel {
		if err := w.approveCommand(ctx, c, mode); err != nil {
			return nil, err
		}
		if intercept := w.interceptor.Load(); intercept != nil && *intercept != nil {
			if outcome, err := (*intercept)(ctx, &c); outcome != nil || err != nil {
				return outcome, err
			}
		}
	}
	return w.runApproved(ctx, c, mode, mode != schemas.ReadOnly || !w.sandbox.Confines(mode))
}

// Interceptor sees each approved command of the model's before it runs. It may return an Outcome to stand for it.
type Interceptor func(context.Context, *Command) (*Outcome, error)

// Intercept sets the workspace's Interceptor. Nil removes it.
func (w *Workspace) Intercept(intercept Interceptor) { w.interceptor.Store(&intercept) }

func (w *Workspace) approveCommand(ctx context.Context, c Command, mode schemas.Mode) error {
	if mode != schemas.Ask || w.allowed(c) {
		return nil
	}
	return w.approve(ctx, Approval{Action: ActionCommand, Target: c.String()}, w.allowFlag(c))
}

func (w *Workspace) runApproved(ctx context.Context, c Command, mode schemas.Mode, mayWrite bool) (*Outcome, error) {
	// In ask mode the command has been approved or allowed, which also lets it run without a sandbox.
	terms := sandbox.Terms{Mode: mode, NeedsSandbox: c.Origin == ByModel && mode != schemas.Full && mode != schemas.Ask && !w.allowed(c)}
	if mayWrite {
		about := []string{c.String()}
		if !w.sandbox.Confines(mode) {
			about = append(about, changes.Unconfined)
		}
		done, err := w.beforeChange(ctx, about...)
		if err != nil {
			return nil, err
		}
		defer w.noteBackground(done)
		terms.SplitLinks, terms.ReadOnly = w.atRisk()
	}
	outcome, prevented, err := w.sandbox.Run(ctx, c, terms)
	if errors.Is(err, sandbox.ErrNoSandbox) {
		reason := "there is no sandbox here, so only allowed commands run, with no substitution, variable or redirect"
		if list := w.options.Permissions.AllowCommands; len(list) > 0 {
			reason += " (allowed: " + strings.Join(list, ", ") + ")"
		}
		return nil, w.refuse(ctx, ActionCommand, c.String(), reason, w.allowFlag(c))
	}
	if unguarded, ok := errors.AsType[*sandbox.UnguardedError](err); ok {
		return nil, w.refuse(ctx, ActionCommand, c.String(), unguarded.Error(), policy.FlagFull)
	}
	for _, r := range prevented.Connections {
		outcome.Output += "\n[" + w.refuse(ctx, ActionNetwork, r.Target, r.Reason, r.Flag).Error() + "]\n"
	}
	for _, change := range prevented.Writes {
		reason := policy.ProtectedReason + ", so the change was undone"
		if change.Kept != "" {
			reason += "; what it displaced is in " + change.Kept
		}
		outcome.Output += "\n[" + w.refuse(ctx, ActionWrite, w.Rel(change.Path), reason, policy.FlagFull).Error() + "]\n"
	}
	return outcome, err
}

// allowed reports whether c consists of allowed commands and nothing else. A variable could change what they do.
func (w *Workspace) allowed(c Command) bool {
	return (len(c.Env) == 0 || c.Shown != "") && w.policy.Allows(c.String())
}

// allowFlag returns the flags that would let c run without approval or a sandbox.
func (w *Workspace) allowFlag(c Command) string {
	if flags := policy.AllowFlags(c.String()); flags != "" && (len(c.Env) == 0 || c.Shown != "") {
		return flags
	}
	if w.sandbox.Confines(schemas.Workspace) {
		return policy.FlagWorkspace
	}
	return policy.FlagFull
}

// Start starts a server, which is not sandboxed. ctx does not bound its life.
func (w *Workspace) Start(ctx context.Context, server Server) (*Process, error) {
	return w.sandbox.Start(ctx, server)
}

// Warm starts the sandbox in the background, so that the first command need not wait for it.
func (w *Workspace) Warm() { w.sandbox.Warm(w.Mode()) }

// Leftovers returns what the model's commands have left running.
func (w *Workspace) Leftovers() []supervisor.Leftover { return w.sandbox.Leftovers() }

// Quiesce ends every command that is running or in the background, so that the tree stands still. Run still works afterwards.
// What Start and Unconfined commands started is left alone.
func (w *Workspace) Quiesce() error {
	defer w.noteBackground(nil)
	return w.sandbox.Quiesce()
}

// Sandbox returns the level at which commands run, and the guarantees that hold. Until the sandbox has been started,
// the level is what the system's settings promise.
func (w *Workspace) Sandbox() schemas.Sandbox { return w.sandbox.Report(w.Mode()) }
