package run

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/errand/errand/persist"
	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/run/prompt"
	"github.com/errand/errand/run/tools"
	"github.com/errand/errand/run/workspace"
	"github.com/errand/errand/run/workspace/copies"
	"github.com/errand/errand/run/workspace/secret"
	"github.com/errand/errand/schemas"
)

// Session is a workspace and a conversation about it. It does one thing at a time: its methods wait for each other.
type Session struct {
	mu       sync.Mutex
	options  Options
	settings *config.Settings
	// opening is the task that the session was opened for, with the flags laid over it.
	opening Task
	// dir is the workspace as the user knows it. Tools work there or, in a dry run, in a copy.
	dir       string
	copy      *copies.Copy
	pool      *copies.Pool
	mode      schemas.Mode
	toolNames []string // the only ones to offer, or nil
	allTools  []string // before that choice
	outputs   []string

	masker     *secret.Masker
	workspace  *workspace.Workspace
	builtIn    *tools.Set
	library    *prompt.Library
	extensions extensions
	log        *Log

	journal *persist.Journal // nil if nothing is stored
	opened  func()           // waits for the store to open
	state   persist.State
	history loop.History
	agent   *agent
	// addressee is the model that the base URL was given for, once another may be chosen.
	addressee *schemas.Profile
	resumed   bool // its first job has picked up where the last one stopped
	setUp     bool

	job      atomic.Pointer[Job]
	warnings []string // for the next run
}

// Open loads the settings and readies the workspace. It reaches no model and starts no server until a run needs one.
// Close the session to end the processes that it starts.
func Open(ctx context.Context, options Options) (*Session, error) {
	return open(ctx, options, Task{}, secret.New())
}

func open(ctx context.Context, options Options, task Task, masker *secret.Masker) (_ *Session, err error) {
	s := &Session{options: options, settings: options.Settings, opening: overlay(options.Flags, task), masker: masker, opened: func() {}}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	if s.settings == nil {
		options.Dir = cmp.Or(options.Dir, options.Flags.Cwd)
		if s.settings, err = config.Load(options.Source); err != nil {
			return nil, err
		}
	}
	s.log, s.warnings = OpenLog(s.settings), slices.Clone(s.settings.Warnings)
	allowed := callerPermissions(&options, s.settings)
	if s.dir, err = taskDir(s.settings, options.Flags, task, allowed); err != nil {
		return nil, err
	}
	if s.mode = allowed.Mode; !slices.Contains(schemas.Modes, s.mode) {
		return nil, schemas.Setup("bad_flag", "unknown permission mode %q", s.mode).Fix("use read-only, ask, workspace or full")
	}
	if allowed, err = narrow(allowed, task); err != nil {
		return nil, err
	}
	if s.toolNames = allowed.Tools; task.Tools != nil {
		s.toolNames = task.Tools
	}
	if err := s.openHistory(ctx, task); err != nil {
		return nil, err
	}
	allowed.DenyPaths = slices.Compact(slices.Sorted(slices.Values(slices.Concat(allowed.DenyPaths, s.state.DenyPaths))))
	s.state.DenyPaths = slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.state.DenyPaths, options.Flags.DenyPath, task.DenyPath))))
	if err := s.openWorkspace(ctx, allowed, task); err != nil {
		return nil, err
	}
	return s, nil
}

// warn tells the run in progress, or else the next one.
func (s *Session) warn(text string) {
	if job := s.job.Load(); job != nil {
		job.Emit(schemas.Event{Type: schemas.Warning, Text: text})
	} else {
		s.warnings = append(s.warnings, text)
	}
}

// Warnings returns those that no run has reported yet, and forgets them.
func (s *Session) Warnings() (warnings []string) {
	warnings, s.warnings = s.warnings, nil
	return warnings
}

// Close ends every process that the session started, and releases its store and its copy of the workspace.
func (s *Session) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var closing sync.WaitGroup
	var storeErr, err error
	if s.journal != nil {
		closing.Go(func() {
			s.opened()
			// A store at a path of the caller's choosing is always left as one file, which can be copied or cached.
			storeErr = s.journal.Close(s.options.Exiting && s.settings.DBPath(s.options.DBPath) == s.settings.InConfigDir(config.StoreName))
		})
	}
	if s.workspace != nil {
		s.extensions.close()
		err = s.workspace.Close()
	}
	if s.pool != nil {
		err = errors.Join(err, s.pool.Close())
	}
	closing.Wait()
	return errors.Join(err, storeErr)
}

// Dir returns the workspace.
func (s *Session) Dir() string { return s.dir }

// Settings returns the settings in force.
func (s *Session) Settings() *config.Settings { return s.settings }

// Library returns the commands, skills and other prompt material of the user and the project.
func (s *Session) Library() *prompt.Library { return s.library }

// Workspace returns the gate that the session's tools pass.
func (s *Session) Workspace() *workspace.Workspace { return s.workspace }

// SetMode changes the permission mode for later runs. It is the caller's own choice, so it may widen.
func (s *Session) SetMode(mode schemas.Mode) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.mode = mode
	s.workspace.SetMode(mode)
}
