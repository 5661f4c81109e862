package run

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/errand/errand/run/attempt"
	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/conversation"
	"github.com/errand/errand/run/internal/wait"
	"github.com/errand/errand/run/models"
	"github.com/errand/errand/run/output"
	"github.com/errand/errand/run/prompt"
	"github.com/errand/errand/run/spec"
	"github.com/errand/errand/run/workspace"
	"github.com/errand/errand/run/workspace/copies"
	"github.com/errand/errand/run/workspace/secret"
	"github.com/errand/errand/schemas"
)

// Session is a workspace and a conversation about it. It does one thing at a time, so most of its methods wait for
// a run to end, and must not be called from OnEvent. Those that only report, such as Info and ContextTokens, never wait.
type Session struct {
	options      Options
	spec         spec.Spec // The session was opened with it.
	warnings     output.Warnings
	conversation *conversation.Conversation
	tree         *attempt.Tree
	dryRun       *copies.Pool // It is nil unless the session made its own copy.

	// mu is held for the whole of a run, and by whatever changes the conversation.
	mu sync.Mutex
	// caller holds the flags for later runs, which SetModel and the like change.
	caller          spec.Caller
	setUp, prepared bool

	// standing is what the methods that never wait report.
	standing atomic.Pointer[standing]
}

// Open loads the settings and readies the workspace. It reaches no model and starts no server until a run needs one.
// Close the session to end the processes that it starts.
func Open(ctx context.Context, options Options) (*Session, error) {
	return open(ctx, options, Task{}, secret.New())
}

func open(ctx context.Context, options Options, task Task, masker *secret.Masker) (_ *Session, err error) {
	if options.Settings == nil {
		options.Dir = cmp.Or(options.Dir, options.Flags.Cwd)
		if options.Settings, err = config.Load(options.Source); err != nil {
			return nil, err
		}
	}
	s := &Session{options: options, caller: options.caller()}
	if s.spec, err = spec.Resolve(s.caller, task, options.Settings); err != nil {
		return nil, err
	}
	options.Settings.EachSecret(masker.AddSetting)
	config.EachInURL("BASE_URL", options.BaseURL, masker.AddSetting)
	config.EachServerSecret(options.MCPServers, masker.AddSetting)
	for _, warning := range options.Settings.Warnings {
		s.warnings.Add(warning)
	}
	if s.conversation, err = conversation.Open(ctx, s.spec, options.Store, masker, s.warnings.Add); err != nil {
		return nil, err
	}
	if err := s.openTree(ctx, masker); err != nil {
		s.Close()
		return nil, err
	}
	s.noteStanding(models.Chooser{
		Settings: options.Settings, BaseURL: s.spec.BaseURL, CallersModel: options.Flags.Model, Custom: options.Model,
		Gate: options.Gate, Batches: options.Batches, OnSecret: func(value string) { masker.Add(value) },
	})
	return s, nil
}

// openTree opens the workspace, or the copy of it that a dry run works in.
func (s *Session) openTree(ctx context.Context, masker *secret.Masker) (err error) {
	options := &s.options
	in := options.Copy
	if in == nil && s.spec.DryRun {
		s.dryRun = copies.NewPool(s.spec.Root, copies.Options{Exclude: s.spec.PrivatePaths()})
		in, err = s.dryRun.Get(ctx)
		if ctx.Err() != nil {
			return wait.Cause(ctx)
		} else if err != nil {
			return err
		}
	}
	outputs := slices.Clone(options.Outputs)
	for _, file := range spec.Outputs(s.spec.Task) {
		path, _ := filepath.Abs(file.Path)
		outputs = append(outputs, path)
	}
	env := &attempt.Environment{
		Spec: s.spec, Masker: masker, Approver: options.Approver, Files: options.Files, DenyPaths: s.conversation.State.DenyPaths,
		Tools: options.Tools, Servers: options.MCPServers, Plugins: options.Plugins, Prompts: options.Prompts, Warn: s.warnings.Add,
		// A device or a pipe, such as /dev/null, needs no protection.
		Outputs: slices.DeleteFunc(outputs, func(path string) bool {
			info, err := os.Stat(path)
			return err == nil && !info.Mode().IsRegular()
		}),
	}
	s.tree, err = env.Open(in)
	return err
}

// Close ends every process that the session started, and releases its store and its copy of the workspace.
func (s *Session) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var closing sync.WaitGroup
	var storeErr, err error
	closing.Go(func() { storeErr = s.conversation.Close(s.options.Exiting) })
	if s.tree != nil {
		err = s.tree.Close()
	}
	if s.dryRun != nil {
		err = errors.Join(err, s.dryRun.Close())
	}
	closing.Wait()
	return errors.Join(err, storeErr)
}

// Spec returns what the session was opened with.
func (s *Session) Spec() spec.Spec { return s.spec }

// Settings returns the settings in force.
func (s *Session) Settings() *config.Settings { return s.spec.Settings }

// Tree returns the folder that the session works in, with its tools.
func (s *Session) Tree() *attempt.Tree { return s.tree }

// Library returns the commands, skills and other prompt material of the user and the project.
func (s *Session) Library() *prompt.Library { return s.tree.Library }

// Workspace returns the gate that the session's tools pass.
func (s *Session) Workspace() *workspace.Workspace { return s.tree.Workspace }

// Warnings returns those that no run has reported yet, and forgets them.
func (s *Session) Warnings() []string { return s.warnings.Take() }

// Prepare starts the session's MCP servers and plugins now, so that one that fails does so before any run.
func (s *Session) Prepare(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	profile, _ := s.Profile("") // A model that cannot be used is for a run to report.
	if _, err := s.tree.Tools.For(ctx, &profile, false); err != nil {
		masked := *schemas.AsError(err)
		masked.Message = s.Workspace().Masker().Mask(masked.Message)
		return &masked
	}
	return nil
}

// Instructions returns what the instructions setting and --instructions add to the end of the system prompt.
func (s *Session) Instructions() string { return attempt.InstructionsSection(s.spec.Instructions) }
