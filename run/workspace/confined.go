package workspace

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/errand/errand/run/workspace/supervisor"
	"github.com/errand/errand/schemas"
)

// runSandboxed runs a command that needs no more approval.
func (w *Workspace) runSandboxed(ctx context.Context, c Command, mode schemas.Mode) (*Outcome, error) {
	s, request, err := w.enter(mode)
	if err != nil {
		return nil, err
	}
	var outcome *Outcome
	var exit supervisor.Exit
	if c.Origin == ByModel && s.level == supervisor.None && !w.mayRunBare(c, mode) {
		err = w.refuseBare(ctx, c)
	} else {
		if c.Origin == byGitTool {
			request.Env = w.plainEnv()
		}
		outcome, exit, err = w.execute(ctx, s.Supervisor, c, request)
	}
	undone, failure := w.leave(s, outcome != nil, exit.Busy)
	if outcome == nil || failure != nil {
		return nil, cmp.Or(failure, err)
	}
	for _, path := range undone {
		denied := w.refuse(ctx, ActionWrite, w.Rel(path), refusal{protectedReason + ", so the change was undone", flagFull})
		outcome.Output += "\n[" + denied.Error() + "]\n"
	}
	const notExecutable = 126 // which shells also call "permission denied"
	if outcome.ExitCode != 0 && outcome.ExitCode != notExecutable && s.level != supervisor.None {
		note := w.explain(outcome.Output, s)
		outcome.Output, outcome.Hindered = outcome.Output+note, note != ""
	}
	return outcome, err
}

// mayRunBare reports whether the model's command may run without a sandbox. In ask mode it has been approved or allowed.
func (w *Workspace) mayRunBare(c Command, mode schemas.Mode) bool {
	return mode == schemas.Full || mode == schemas.Ask || w.allowed(c)
}

func (w *Workspace) refuseBare(ctx context.Context, c Command) error {
	reason := "there is no sandbox here, so only allowed commands run, with no substitution, variable or redirect"
	if list := w.options.Permissions.AllowCommands; len(list) > 0 {
		reason += " (allowed: " + strings.Join(list, ", ") + ")"
	}
	return w.refuse(ctx, ActionCommand, c.String(), refusal{reason, w.allowFlag(c)})
}

// enter readies the sandbox for a command.
func (w *Workspace) enter(mode schemas.Mode) (*session, supervisor.Request, error) {
	w.box.mu.Lock()
	defer w.box.mu.Unlock()
	s, err := w.ensureSandbox(mode)
	if err != nil {
		return nil, supervisor.Request{}, err
	}
	if w.box.lowered != nil && w.options.Permissions.RequireSandbox {
		return nil, supervisor.Request{}, fmt.Errorf("the required sandbox no longer starts: %w", w.box.lowered)
	}
	w.refresh(s.tree)
	if s.guard == nil && s.access == schemas.Workspace && s.level != supervisor.None {
		s.guard = w.newGuard(s)
	}
	// A change since the last command is the user's own, unless something of the model's was still running.
	if s.guard != nil && s.active == 0 && !s.busy {
		s.guard.save()
	}
	s.active++
	return s, supervisor.Request{Env: s.env, Covers: w.covers(s)}, nil
}

// leave returns the protected paths that a command changed, which it has put back.
func (w *Workspace) leave(s *session, ran, busy bool) (undone paths, err error) {
	w.box.mu.Lock()
	defer w.box.mu.Unlock()
	s.active--
	if s != w.box.running { // whoever ended it has tidied up
		return nil, nil
	}
	s.busy, s.dirty = busy || s.busy && !ran, true
	if s.guard == nil {
		return nil, nil
	}
	return s.guard.restore()
}

// explain returns a note for the output of a failed command, if it reads like the sandbox's doing.
// The kernel refuses silently, and a model that is not told why would try again.
func (w *Workspace) explain(output string, s *session) string {
	output = strings.ToLower(output)
	mentions := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(output, phrase) })
	}
	switch {
	case !w.options.Permissions.AllowNetwork && mentions("network is unreachable", "could not resolve host", "couldn't resolve host",
		"failure in name resolution", "eai_again", "enetunreach", "dial tcp: lookup"):
		return "\n[sandbox: the outside network is closed. Only the user can open it, with --allow-network, or fetch dependencies first, with --setup.]\n"
	case !mentions("read-only file system", "device or resource busy") && (s.level == supervisor.Namespaces || !mentions("permission denied")):
		return ""
	case s.access == schemas.ReadOnly:
		return "\n[sandbox: this run is read-only, so commands can write only to $TMPDIR.]\n"
	}
	return "\n[sandbox: commands can write only to the workspace and $TMPDIR, and not to git's hooks and config. Only the user can allow more, with --allow-write DIR.]\n"
}
