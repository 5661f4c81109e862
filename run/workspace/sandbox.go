package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/errand/errand/run/workspace/supervisor"
	"github.com/errand/errand/schemas"
)

// sandbox is what a Workspace knows about confining commands.
type sandbox struct {
	allowed [][]string   // the leading words of allowed commands
	level   atomic.Value // string: the best that the system seems to offer, lowered when it turns out otherwise
	abi     int

	mu      sync.Mutex // guards what follows, and the fields of running
	lowered error      // why the level was lowered
	running *session
}

// session is a running supervisor, with the state that goes with it.
type session struct {
	*supervisor.Supervisor
	access   schemas.Mode
	level    string
	writable paths
	env      []string
	tree     *survey
	guard    *guard // nil before the first command, and where commands cannot write or are not confined

	active int  // commands that are running
	busy   bool // the last command left processes behind
	dirty  bool // a command has run since the tree was last put in order
}

// accessOf returns the mode whose sandbox serves a mode.
func accessOf(mode schemas.Mode) schemas.Mode {
	if mode == schemas.Ask {
		return schemas.Workspace
	}
	return mode
}

func (w *Workspace) levelFor(mode schemas.Mode) string {
	if mode == schemas.Full {
		return supervisor.None
	}
	return w.box.level.Load().(string)
}

func (w *Workspace) openSandbox() (err error) {
	if w.box.allowed, err = parseAllowed(w.options.Permissions.AllowCommands); err != nil {
		return err
	}
	level, abi := supervisor.Best()
	switch forced := strings.ToLower(strings.TrimSpace(w.env.get("ERRAND_SANDBOX"))); {
	case forced == supervisor.Landlock && abi > 0:
		level = forced
	case forced == supervisor.Landlock || forced == supervisor.None:
		level = supervisor.None
	case forced != "" && forced != supervisor.Namespaces && forced != supervisor.Seatbelt:
		return schemas.Setup("bad_flag", "ERRAND_SANDBOX=%s is not a sandbox level", forced).Fix("set it to landlock or none, or unset it")
	}
	w.box.abi = abi
	w.box.level.Store(level)
	if w.options.Permissions.RequireSandbox {
		return w.requireSandbox()
	}
	return nil
}

// Warm starts the sandbox in the background, so that the first command need not wait for it.
func (w *Workspace) Warm() {
	go func() {
		defer func() { _ = recover() }() // the first command meets the same fault, where it can be reported
		w.box.mu.Lock()
		defer w.box.mu.Unlock()
		_, _ = w.ensureSandbox(w.Mode())
	}()
}

// ensureSandbox returns the session for a mode, and starts it if need be, at the highest level that works.
func (w *Workspace) ensureSandbox(mode schemas.Mode) (*session, error) {
	if s := w.box.running; s != nil && s.access == accessOf(mode) && s.Alive() {
		return s, nil
	}
	if err := w.stopSandbox(); err != nil {
		return nil, err
	}
	temp, err := w.TempDir()
	if err != nil {
		return nil, err
	}
	s := &session{access: accessOf(mode), level: w.levelFor(mode)}
	var surveying sync.WaitGroup
	surveying.Go(func() { s.tree = w.survey() })
	for s.Supervisor, err = supervisor.Start(w.spec(s, temp)); err != nil; s.Supervisor, err = supervisor.Start(w.spec(s, temp)) {
		// Running short of processes or memory says nothing about the system, and must not weaken the sandbox.
		if s.level == supervisor.None || supervisor.Exhausted(err) {
			surveying.Wait()
			return nil, err
		}
		if s.level == supervisor.Namespaces && w.box.abi > 0 {
			s.level = supervisor.Landlock
		} else {
			s.level = supervisor.None
		}
		w.box.lowered = err
		w.box.level.Store(s.level)
	}
	surveying.Wait()
	s.env = w.commandEnv(s, temp)
	w.box.running = s
	return s, nil
}

// spec describes the sandbox for a session, and notes in the session what is writable.
func (w *Workspace) spec(s *session, temp string) supervisor.Spec {
	spec := supervisor.Spec{Level: s.level, ABI: w.box.abi, Network: w.options.Permissions.AllowNetwork}
	if s.level == supervisor.None {
		return spec
	}
	s.writable = paths{temp, w.cacheDir()}
	repo := w.repository()
	if s.access == schemas.Workspace {
		s.writable = append(append(s.writable, w.dir), w.policy.writable...)
		if repo.Mutual() && !s.writable.hold(repo.Common) { // a linked worktree, or a folder below the top
			s.writable = append(s.writable, repo.Common)
		}
	}
	spec.Writable = s.writable
	programs := slices.DeleteFunc(filepath.SplitList(w.env.get("PATH")), func(dir string) bool { return !strings.HasPrefix(dir, "/tmp/") })
	spec.Needed = slices.Concat(w.policy.opened(), w.policy.resolveAll(append(programs, w.policy.home, repo.Top, repo.Common)))
	if s.level == supervisor.Landlock {
		for _, path := range w.hiddenPaths(s.writable) {
			// A rule for a missing file would cost the files that appear beside it later. The store is worth that.
			if !s.writable.hold(path) && !(paths{w.dir}).hold(path) && (exists(path) || w.policy.private.hold(path)) {
				spec.Unreadable = append(spec.Unreadable, path)
			}
		}
	}
	return spec
}

// stopSandbox ends the session, if there is one, and puts the tree in order.
func (w *Workspace) stopSandbox() error {
	s := w.box.running
	if s == nil {
		return nil
	}
	w.box.running = nil
	s.Close()
	return w.tidy(s)
}

func (w *Workspace) closeSandbox() error {
	w.box.mu.Lock()
	defer w.box.mu.Unlock()
	return w.stopSandbox()
}

// forgetTree has the next command take the tree as it is then, after the caller's own command has changed it.
func (w *Workspace) forgetTree() error {
	w.forgetRepository()
	return w.closeSandbox()
}

// Quiesce ends every command that is running or in the background, so that the tree stands still. Run still works afterwards.
// What Start and Unconfined commands started is left alone.
func (w *Workspace) Quiesce() error {
	w.box.mu.Lock()
	defer w.box.mu.Unlock()
	s := w.box.running
	if s == nil || !s.Alive() {
		return w.stopSandbox()
	}
	if err := s.Sweep(); err != nil {
		return errors.Join(err, w.stopSandbox())
	}
	return w.tidy(s)
}

// tidy undoes what commands did to make git or errand run a program later. No command is running.
func (w *Workspace) tidy(s *session) (err error) {
	if s.guard != nil && (s.busy || s.active > 0) {
		_, err = s.guard.restore()
	}
	if s.guard != nil && s.dirty {
		err = errors.Join(err, w.disarmNewRepositories(s))
	}
	s.busy, s.dirty = false, false
	return err
}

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
		outcome.Output += w.explain(outcome.Output, s)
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
	return w.refuse(ctx, ActionCommand, c.String(), refusal{reason, allowFlag(c)})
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
