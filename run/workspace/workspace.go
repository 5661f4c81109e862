// Package workspace is the gate that every side effect of a tool passes. It gives access to files as the policy
// allows, asks for approval where the mode says so, and hands the commands that may run to the sandbox.
package workspace

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/workspace/changes"
	"github.com/errand/errand/run/workspace/git"
	"github.com/errand/errand/run/workspace/policy"
	"github.com/errand/errand/run/workspace/sandbox"
	"github.com/errand/errand/run/workspace/sandbox/supervisor"
	"github.com/errand/errand/run/workspace/secret"
	"github.com/errand/errand/schemas"
)

// Options say what a Workspace allows. Relative paths in them start at Dir.
type Options struct {
	Dir         string
	Permissions schemas.Permissions
	// Env is the caller's environment.
	Env []string
	// SecretNames are variables that hold keys, besides those whose names say so.
	SecretNames []string
	// Private files and folders, such as errand's store, can be neither read nor written. They need not exist yet.
	Private []string
	// Settings are errand's settings and output files, which tools cannot write. errand.yaml and .errand are always among them.
	// A file that errand writes while commands run must be open before the first of them, or its changes are taken for theirs.
	Settings []string
	// Readable folders are open to file tools besides the workspace.
	Readable []string
	// Original is the folder that Dir is a copy of, if it is one.
	Original string
	// CacheDir holds the build caches of sandboxed commands. If it is empty they last only as long as the Workspace.
	CacheDir string
	// Discarded holds what is displaced when a protected path is put back. If it is empty, a folder in CacheDir does.
	Discarded string
	// ScratchHome gives commands a home folder to write to, where the sandbox can. What they write there is lost on Close,
	// so it suits a check, and not a model that may take such a file for its work.
	ScratchHome bool
	// Masker learns the values of secret variables and .env files.
	Masker *secret.Masker
	// Approver is asked in ask mode. Nil means that there is nobody to ask.
	Approver Approver
	// Warn, if set, is told when the sandbox seems to have kept a command from working.
	Warn func(string)
	// Files are an editor's buffers.
	Files Files
}

// Files reads and writes text through an editor, by absolute path. Where a function is nil, the disk is used.
type Files struct {
	Read  func(ctx context.Context, path string) (string, error)
	Write func(ctx context.Context, path, text string) error
}

// Workspace is a folder with the rules for working in it. It is safe for concurrent use.
type Workspace struct {
	options  Options
	dir      string // without symbolic links
	policy   *policy.Policy
	sandbox  *sandbox.Sandbox
	mode     atomic.Value // schemas.Mode
	always   sync.Map     // approvals that hold for the rest of the session
	tracker  atomic.Pointer[changes.Tracker]
	original atomic.Pointer[changes.Tracker] // in a copy, once an outside tool may have written
	started  atomic.Bool                     // by the first command

	interceptor atomic.Pointer[Interceptor]

	mu         sync.Mutex
	background func() // tells the tracker that the processes which commands left behind have ended

	// handedOver maps each file that was given to an editor to the sum of what was on disk then.
	handedOver sync.Map
}

// Open checks the options and returns a Workspace. It starts no process, unless the sandbox is required.
func Open(options Options) (*Workspace, error) {
	level, abi := supervisor.Best()
	return open(options, level, abi)
}

func open(options Options, level string, abi int) (_ *Workspace, err error) {
	if options.Dir, err = filepath.Abs(options.Dir); err != nil {
		return nil, schemas.Setup("bad_cwd", "cannot find the working directory: %v", err).Fix("pass --cwd")
	}
	if !files.IsDir(options.Dir) {
		return nil, schemas.Setup("bad_cwd", "%s is not a directory", options.Dir).Fix("give --cwd an existing directory")
	}
	mode := cmp.Or(options.Permissions.Mode, schemas.Workspace)
	if !slices.Contains(schemas.Modes, mode) {
		return nil, schemas.Setup("bad_flag", "unknown permission mode %q", mode).Fix("use read-only, ask, workspace or full")
	}
	if options.Masker == nil {
		options.Masker = secret.New()
	}
	w := &Workspace{options: options}
	w.mode.Store(mode)
	w.policy, err = policy.New(policy.Options{
		Dir: options.Dir, Permissions: options.Permissions, Env: options.Env, SecretNames: options.SecretNames, Masker: options.Masker,
		Private: options.Private, Settings: options.Settings, Readable: options.Readable, Original: options.Original,
	})
	if err != nil {
		return nil, err
	}
	w.dir = w.policy.Dir
	git.Program() // Git is looked up before a command can put another on the PATH.
	w.sandbox, err = sandbox.New(sandbox.Options{
		Policy: w.policy, Masker: options.Masker, CacheDir: options.CacheDir,
		Discarded: options.Discarded, ScratchHome: options.ScratchHome, Warn: options.Warn, Level: level, ABI: abi,
	})
	if err != nil {
		return nil, err
	}
	if options.Permissions.RequireSandbox {
		if err := w.sandbox.Require(mode); err != nil {
			_ = w.Close() // No command has run.
			return nil, err
		}
	}
	return w, nil
}

// CheckOneGlob refuses a comma-separated list where a flag takes one glob.
func CheckOneGlob(flag, glob string) error { return policy.CheckOneGlob(flag, glob) }

// Dir returns the workspace's absolute path, without symbolic links.
func (w *Workspace) Dir() string { return w.dir }

// Top returns the top of the repository that the workspace lies in, or else the workspace.
func (w *Workspace) Top() string { return w.policy.Top }

// AlsoWritable returns the paths that the caller has opened for writing.
func (w *Workspace) AlsoWritable() []string { return w.policy.Writable }

// Masker returns the masker that knows this workspace's secrets.
func (w *Workspace) Masker() *secret.Masker { return w.options.Masker }

// Mask hides the secrets in a text.
func (w *Workspace) Mask(text string) string { return w.options.Masker.Mask(text) }

// Mode returns the permission mode in force.
func (w *Workspace) Mode() schemas.Mode { return w.mode.Load().(schemas.Mode) }

// Abs returns the absolute form of a path that a tool was given.
// Like a shell, it knows ~ and $TMPDIR. In a copy, a path into the original means its counterpart.
func (w *Workspace) Abs(path string) string {
	for _, name := range []string{"$TMPDIR/", "${TMPDIR}/"} {
		if rest, ok := strings.CutPrefix(path+"/", name); ok {
			if dir, err := w.TempDir(); err == nil {
				return filepath.Join(dir, rest)
			}
		}
	}
	return w.policy.InCopy(w.policy.Abs(path))
}

// Rel returns a path for display: relative and slash-separated inside the workspace, absolute outside.
func (w *Workspace) Rel(path string) string {
	path = w.Abs(path)
	if rel, inside := files.Below(w.dir, path); inside {
		return filepath.ToSlash(rel)
	}
	return path
}

// SetMode changes the permission mode. If commands then need another sandbox, the background commands of the old one end.
func (w *Workspace) SetMode(mode schemas.Mode) {
	w.mode.Store(mode)
	w.sandbox.Switch(mode)
}

// TempDir returns a folder that tools and commands may write to in every mode. Close removes it.
func (w *Workspace) TempDir() (string, error) { return w.sandbox.TempDir() }

// Close ends every process that the Workspace started, with its descendants, and removes the temp folder.
func (w *Workspace) Close() error {
	defer w.noteBackground(nil)
	if tracker := w.original.Swap(nil); tracker != nil {
		defer tracker.Close()
	}
	return w.sandbox.Close()
}
