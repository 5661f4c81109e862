package workspace

import (
	"errors"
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
	absent   absences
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
	if original := w.options.Original; original != "" && len(append(s.writable.within(original), paths{w.dir, w.policy.home}.within(original)...)) == 0 {
		spec.StandIn = []string{w.dir, original}
	}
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
