package sandbox

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/errand/errand/run/internal/parallel"
	"github.com/errand/errand/run/workspace/git"
	"github.com/errand/errand/run/workspace/network"
	"github.com/errand/errand/run/workspace/policy"
	"github.com/errand/errand/run/workspace/sandbox/supervisor"
	"github.com/errand/errand/schemas"
)

// session is a running supervisor, with the state that goes with it.
type session struct {
	*supervisor.Supervisor
	access     schemas.Mode
	level      string
	splitLinks bool
	guarded    bool // the supervisor's broker keeps commands from closed files
	writable   policy.Paths
	home       string       // the home folder, if it is closed
	needed     policy.Paths // what stays readable in closed folders
	unreadable policy.Paths // what Landlock closes
	masked     []string     // pairs of a settings file and its text without credentials
	env        []string
	gateway    *network.Gateway // nil unless hosts or ports are allowed
	hosts      string           // the text of /etc/hosts, if commands get their own
	tree       *inventory
	snapshot   *snapshot // nil before the first command, and where commands cannot write or are not confined
	spare      *spare

	commands int  // those that have ended
	active   int  // commands that are running
	busy     bool // the last command left processes behind
	dirty    bool // a command has run since new repositories were last disarmed
}

// accessOf returns the mode whose sandbox serves a mode.
func accessOf(mode schemas.Mode) schemas.Mode {
	if mode == schemas.Ask {
		return schemas.Workspace
	}
	return mode
}

// Warm starts the sandbox in the background, so that the first command need not wait for it.
func (b *Sandbox) Warm(mode schemas.Mode) {
	go func() { _ = b.startIfIdle(mode) }() // The first command meets the same error, and can report it.
}

func (b *Sandbox) startIfIdle(mode schemas.Mode) (err error) {
	defer parallel.Recover(&err)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.running == nil {
		_, err = b.session(mode)
	}
	return err
}

// Switch ends the background commands if a new mode needs another sandbox.
func (b *Sandbox) Switch(mode schemas.Mode) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.running != nil && b.running.access != accessOf(mode) {
		_ = b.stop() // The caller could do nothing about a failure.
	}
}

// session returns the session for a mode, and starts it if need be. The caller holds b.mu.
func (b *Sandbox) session(mode schemas.Mode) (*session, error) {
	if s := b.running; s != nil && s.access == accessOf(mode) && s.Alive() && !b.mustSplitLinks(s) {
		b.refresh(s.tree, false)
		// A first closed file needs another sandbox. Only one with something to hide is worth the commands in the background.
		needsGuard := s.level == supervisor.Landlock && !s.guarded && (b.hasUnkept || len(s.tree.closed) > 0)
		if !needsGuard || s.active > 0 || s.busy && s.tree.confidential == "" {
			return s, nil
		}
	}
	if err := b.stop(); err != nil {
		return nil, err
	}
	temp, err := b.TempDir()
	if err != nil {
		return nil, err
	}
	s := &session{access: accessOf(mode), level: b.levelFor(mode)}
	b.openGateway(s)
	var listing sync.WaitGroup
	listing.Go(func() { s.tree = b.takeInventory() })
	err = b.start(s, temp)
	listing.Wait()
	b.splitLinks = b.splitLinks || s.tree.hardLinks
	if err == nil && (b.mustSplitLinks(s) || b.mustGuard(s)) {
		s.Close()
		s.guarded = b.mustGuard(s)
		err = b.start(s, temp)
	}
	if err != nil {
		s.closeGateway()
		s.tree.watcher.Close()
		return nil, err
	}
	s.env = b.commandEnv(s, temp)
	b.running = s
	return s, nil
}

// mustSplitLinks reports whether a session has to be started again, because hard links have turned up since its start.
func (b *Sandbox) mustSplitLinks(s *session) bool {
	return b.splitLinks && !b.cannotSplit && !s.splitLinks && s.access == schemas.Workspace && s.level != supervisor.None && s.active == 0
}

// mustGuard reports whether a session has files that only the broker can keep commands from. That slows each open.
func (b *Sandbox) mustGuard(s *session) bool {
	return s.level == supervisor.Landlock &&
		(b.hasUnkept || len(s.tree.closed)+len(s.masked)+len(b.exposedPaths(s)) > 0 || b.sharedConfig(s) != "")
}

// start starts a session's supervisor at the highest level that works.
func (b *Sandbox) start(s *session, temp string) (err error) {
	for {
		s.Supervisor, err = supervisor.Start(b.spec(s, temp))
		// Running short of processes or memory says nothing about the system, and must not weaken the sandbox.
		if err == nil || s.level == supervisor.None || supervisor.Exhausted(err) {
			return err
		}
		// The system allows one listener for system calls, which an outer sandbox may hold. That must not cost the level.
		if s.splitLinks {
			b.cannotSplit = true
			continue
		}
		if s.level == supervisor.Namespaces && b.options.ABI > 0 {
			s.level = supervisor.Landlock
		} else {
			s.level = supervisor.None
		}
		b.lowered, b.cannotSplit = err, false
		b.level.Store(s.level)
	}
}

// stop ends the session, if there is one, and undoes what its commands planted. The caller holds b.mu.
func (b *Sandbox) stop() error {
	s := b.running
	if s == nil {
		return nil
	}
	b.running = nil
	s.takeSpare().discard()
	s.Close()
	s.closeGateway()
	s.tree.watcher.Close()
	return b.undoPlanted(s)
}

func (b *Sandbox) endSession() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.stop()
}

// Quiesce ends every sandboxed command that is running or in the background.
func (b *Sandbox) Quiesce() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	s := b.running
	if s == nil || !s.Alive() {
		return b.stop()
	}
	s.takeSpare().discard()
	if err := s.Sweep(); err != nil {
		return errors.Join(err, b.stop())
	}
	return b.undoPlanted(s)
}

// Busy reports whether a sandboxed command is running, or left processes behind when it ended.
func (b *Sandbox) Busy() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.running != nil && (b.running.busy || b.running.active > 0)
}

// Leftovers returns what the model's commands have left running.
func (b *Sandbox) Leftovers() []supervisor.Leftover {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.running == nil || !b.running.busy {
		return nil
	}
	return b.running.Leftovers()
}

// undoPlanted undoes what commands did to make git or errand run a program later. No command is running.
func (b *Sandbox) undoPlanted(s *session) (err error) {
	if s.snapshot != nil && (s.busy || s.active > 0) {
		_, err = s.snapshot.restore()
	}
	if s.snapshot != nil && s.dirty {
		err = errors.Join(err, b.disarmNewRepositories(s))
	}
	s.busy, s.dirty = false, false
	return err
}

// disarmNewRepositories takes the programs out of repositories that commands have made in the workspace.
// The user's next git status would enter one that is in the index, and run its file monitor outside the sandbox.
func (b *Sandbox) disarmNewRepositories(s *session) (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), policy.GitTimeout)
	defer cancel()
	tree := b.repositoriesNow()
	found := tree.repositories
	if repo := b.policy.Repository(); repo.Dir != "" && repo.Top != b.policy.Dir {
		found = append(found, git.At(repo.Top))
	}
	found = git.WithSubmodules(ctx, found...) // the walk leaves out node_modules, which git does not
	for _, dir := range tree.bare {
		if !slices.Contains(s.tree.bare, dir) {
			found = append(found, git.Bare(dir))
		}
	}
	for _, repo := range found {
		err = errors.Join(err, repo.Disarm(ctx, func(path string) bool {
			return s.writable.Hold(path) && !slices.Contains(s.tree.protected, path)
		}))
	}
	return err
}
