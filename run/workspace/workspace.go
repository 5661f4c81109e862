// Package workspace is the gate that every side effect of a tool passes: it decides which paths may be read and
// written, runs commands in a sandbox, keeps secrets from them, and ends every process that it started.
package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/workspace/changes"
	"github.com/errand/errand/run/workspace/git"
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
	// Masker learns the values of secret variables and .env files.
	Masker *secret.Masker
	// Approver is asked in ask mode. Nil means that there is nobody to ask.
	Approver Approver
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
	options Options
	dir     string // without symbolic links
	policy  *policy
	env     environment
	mode    atomic.Value           // schemas.Mode
	temp    atomic.Pointer[string] // once made
	always  sync.Map               // approvals that hold for the rest of the session
	box     sandbox
	tracker atomic.Pointer[changes.Tracker]
	facts   atomic.Pointer[repositoryFacts]

	started        atomic.Bool // by the first command
	partlySurveyed atomic.Bool
	closed         atomic.Bool

	mu       sync.Mutex
	cleanups []func()
	scratch  *files.Scratch

	// handedOver maps each file that was given to an editor to the sum of what was on disk then.
	handedOver sync.Map
}

var errClosed = errors.New("the workspace is closed")

// Open checks the options and returns a Workspace. It starts no process, unless the sandbox is required.
func Open(options Options) (*Workspace, error) {
	var err error
	if options.Dir, err = filepath.Abs(options.Dir); err != nil {
		return nil, schemas.Setup("bad_cwd", "cannot find the working directory: %v", err).Fix("pass --cwd")
	}
	dir, err := filepath.EvalSymlinks(options.Dir)
	if err != nil || !isDir(dir) {
		return nil, schemas.Setup("bad_cwd", "%s is not a directory", options.Dir).Fix("give --cwd an existing directory")
	}
	mode := cmp.Or(options.Permissions.Mode, schemas.Workspace)
	if !slices.Contains(schemas.Modes, mode) {
		return nil, schemas.Setup("bad_flag", "unknown permission mode %q", mode).Fix("use read-only, ask, workspace or full")
	}
	if options.Masker == nil {
		options.Masker = secret.New()
	}
	options.standInForOriginal()
	w := &Workspace{options: options, dir: dir, env: newEnvironment(options)}
	w.mode.Store(mode)
	if w.policy, err = newPolicy(dir, w.env, options); err != nil {
		return nil, err
	}
	git.Program() // before anything can be written
	w.forgetRepository()
	for _, entry := range list(dir) {
		if isEnvFile(entry.Name()) {
			w.learnEnvFile(filepath.Join(dir, entry.Name()))
		}
	}
	if err := w.openSandbox(); err != nil {
		_ = w.Close() // no command has run
		return nil, err
	}
	return w, nil
}

// Dir returns the workspace's absolute path, without symbolic links.
func (w *Workspace) Dir() string { return w.dir }

// Masker returns the masker that knows this workspace's secrets.
func (w *Workspace) Masker() *secret.Masker { return w.options.Masker }

// Mode returns the permission mode in force.
func (w *Workspace) Mode() schemas.Mode { return w.mode.Load().(schemas.Mode) }

// SetMode changes the permission mode. If commands then need another sandbox, the background commands of the old one end.
func (w *Workspace) SetMode(mode schemas.Mode) {
	w.mode.Store(mode)
	w.box.mu.Lock()
	defer w.box.mu.Unlock()
	if w.box.running != nil && w.box.running.access != accessOf(mode) {
		_ = w.stopSandbox() // Close can do nothing about it either
	}
}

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
	return w.options.inCopy(w.policy.abs(path))
}

// Rel returns a path for display: relative and slash-separated inside the workspace, absolute outside.
func (w *Workspace) Rel(path string) string {
	path = w.Abs(path)
	if rel, inside := below(w.dir, path); inside {
		return filepath.ToSlash(rel)
	}
	return path
}

// TempDir returns a folder that tools and commands may write to in every mode. Close removes it.
func (w *Workspace) TempDir() (string, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed.Load() {
		return "", errClosed
	}
	if dir := w.temp.Load(); dir != nil {
		return *dir, nil
	}
	scratch, err := files.NewScratch(w.env.get("TMPDIR"))
	if err != nil {
		return "", fmt.Errorf("cannot make a temp folder; check TMPDIR: %w", err)
	}
	w.scratch = scratch
	w.temp.Store(&scratch.Dir)
	return scratch.Dir, nil
}

// atClose has Close call end. It returns errClosed, after calling end, if that is too late.
func (w *Workspace) atClose(end func()) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed.Load() {
		end()
		return errClosed
	}
	w.cleanups = append(w.cleanups, end)
	return nil
}

// Close ends every process that the Workspace started, with its descendants, and removes the temp folder.
func (w *Workspace) Close() error {
	w.mu.Lock()
	cleanups := w.cleanups
	w.cleanups = nil
	w.closed.Store(true)
	w.mu.Unlock()

	var ending sync.WaitGroup
	for _, end := range cleanups {
		ending.Go(end)
	}
	err := w.closeSandbox()
	ending.Wait()
	if dir := w.temp.Swap(nil); dir != nil {
		err = errors.Join(err, w.scratch.Remove())
	}
	return err
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// below returns path relative to dir, if it is dir or lies in it. Both are clean and absolute.
func below(dir, path string) (rel string, inside bool) {
	if len(path) < len(dir) || !samePath(path[:len(dir)], dir) {
		return "", false
	}
	if len(path) == len(dir) {
		return ".", true
	}
	rel, inside = strings.CutPrefix(path[len(dir):], separator)
	return rel, inside || strings.HasSuffix(dir, separator)
}
