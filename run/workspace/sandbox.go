package workspace

import (
	"context"
	"slices"
	"sync"

	"github.com/errand/errand/run/workspace/git"
	"github.com/errand/errand/run/workspace/supervisor"
	"github.com/errand/errand/schemas"
)

type sandbox struct {
	allowed [][]string
	mu      sync.Mutex
	running *session
}

type session struct {
	access schemas.Mode
	*supervisor.Supervisor
}

func accessOf(mode schemas.Mode) schemas.Mode { return mode }

func (w *Workspace) openSandbox() (err error) {
	w.box.allowed, err = parseAllowed(w.options.Permissions.AllowCommands)
	return err
}

func (w *Workspace) stopSandbox() {
	if w.box.running != nil {
		w.box.running.Close()
		w.box.running = nil
	}
}

func (w *Workspace) closeSandbox() error { return w.Quiesce() }
func (w *Workspace) protected() paths    { return nil }
func (w *Workspace) learnEnvFile(string) {}
func (w *Workspace) forgetTree()         {}
func (w *Workspace) cacheEnv() []string  { return nil }

// Warm starts the sandbox in the background.
func (w *Workspace) Warm() {}

// Sandbox returns the level and its guarantees.
func (w *Workspace) Sandbox() schemas.Sandbox {
	return schemas.Sandbox{Level: supervisor.None, Guarantees: []string{}}
}

// Quiesce ends every background command.
func (w *Workspace) Quiesce() error {
	w.box.mu.Lock()
	defer w.box.mu.Unlock()
	w.stopSandbox()
	return nil
}

func (w *Workspace) runSandboxed(ctx context.Context, c Command, mode schemas.Mode) (*Outcome, error) {
	w.box.mu.Lock()
	if w.box.running == nil {
		s, err := supervisor.Start(supervisor.Spec{Level: supervisor.None})
		if err != nil {
			w.box.mu.Unlock()
			return nil, err
		}
		w.box.running = &session{mode, s}
	}
	s := w.box.running
	w.box.mu.Unlock()
	outcome, _, err := w.execute(ctx, s.Supervisor, c, supervisor.Request{Env: slices.Concat(w.env.public, unattended)})
	return outcome, err
}

// Git runs status, diff, log, show, add or commit for the git tool, and keeps limit bytes of the output.
func (w *Workspace) Git(ctx context.Context, args []string, limit int) (*Outcome, error) {
	return w.Run(ctx, Command{Argv: append([]string{"git"}, git.Harden(ctx, w.dir, args)...), Env: git.Env(), Limit: limit})
}
