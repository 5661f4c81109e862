// Package sandbox runs commands and servers, confines the commands as a policy says, and ends every process that it started.
// It asks nobody: whether a command may run at all is the workspace's decision.
package sandbox

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/workspace/network"
	"github.com/errand/errand/run/workspace/policy"
	"github.com/errand/errand/run/workspace/sandbox/supervisor"
	"github.com/errand/errand/run/workspace/secret"
	"github.com/errand/errand/schemas"
)

// Options say how a Sandbox is built.
type Options struct {
	Policy *policy.Policy
	Masker *secret.Masker
	// CacheDir holds the build caches. If it is empty they last only as long as the Sandbox.
	CacheDir string
	// Discarded is where a file goes that is displaced when a protected path is put back.
	Discarded string
	// ScratchHome lets commands write to the folder that stands in for the closed home folder, where there is one.
	ScratchHome bool
	// Warn is told when the sandbox seems to have kept a command from working.
	Warn func(string)
	// Level and ABI are the best level and the version of Landlock that the system seems to offer.
	Level string
	ABI   int
}

// Sandbox runs the commands of one workspace. It starts nothing until it is used, and is safe for concurrent use.
type Sandbox struct {
	// Client returns what connects to the allowed hosts and ports.
	Client func() *network.Client

	options Options
	policy  *policy.Policy
	masker  *secret.Masker
	limits  func() limits

	level  atomic.Value // string; lowered if the system turns out to refuse it
	closed atomic.Bool
	temp   atomic.Pointer[files.Scratch]

	mu          sync.Mutex // guards the next six, and the fields of running
	lowered     error      // why the level was lowered
	splitLinks  bool       // the workspace has hard links
	cannotSplit bool
	hasUnkept   bool // the workspace has files that undo could not restore
	running     *session
	// harmless has the .env files that a package brought or a command made. They are closed only once they hold a secret,
	// because npm and tests must be able to remove theirs.
	harmless map[string]bool

	pnpm pnpmLoan

	cleanupMu sync.Mutex
	cleanups  []func()
}

// ErrClosed is the error of a Sandbox after Close.
var ErrClosed = errors.New("the workspace is closed")

// New checks the variables that set the level and the limits.
func New(options Options) (*Sandbox, error) {
	b := &Sandbox{options: options, policy: options.Policy, masker: options.Masker, harmless: map[string]bool{}}
	level := options.Level
	switch forced := strings.ToLower(strings.TrimSpace(b.policy.Env.Get("ERRAND_SANDBOX"))); {
	case forced == supervisor.Landlock && options.ABI > 0:
		level = forced
	case forced == supervisor.Landlock || forced == supervisor.None:
		level = supervisor.None
	case forced != "" && forced != supervisor.Namespaces && forced != supervisor.Seatbelt:
		return nil, schemas.Setup("bad_flag", "ERRAND_SANDBOX=%s is not a sandbox level", forced).Fix("set it to landlock or none, or unset it")
	}
	if level == supervisor.Seatbelt && b.policy.Network.NamesHosts() && !b.policy.Permissions.AllowNetwork {
		return nil, schemas.Setup("bad_flag", "--allow-host works only on Linux").Fix("fetch with --setup, or pass --allow-network")
	}
	b.level.Store(level)
	b.Client = sync.OnceValue(func() *network.Client { return network.NewClient(b.policy.Network, b.policy.Env.Get) })
	given, err := parseLimits(b.policy.Env)
	b.limits = sync.OnceValue(given.withDefaults)
	return b, err
}

// Confines reports whether commands run in a sandbox in a mode.
func (b *Sandbox) Confines(mode schemas.Mode) bool { return b.levelFor(mode) != supervisor.None }

func (b *Sandbox) levelFor(mode schemas.Mode) string {
	if mode == schemas.Full {
		return supervisor.None
	}
	return b.level.Load().(string)
}

// TempDir returns a folder that commands may write to in every mode. Close removes it.
func (b *Sandbox) TempDir() (string, error) {
	b.cleanupMu.Lock()
	defer b.cleanupMu.Unlock()
	if b.closed.Load() {
		return "", ErrClosed
	}
	if b.temp.Load() == nil {
		scratch, err := files.NewScratch(b.policy.Env.Get("TMPDIR"))
		if err != nil {
			return "", fmt.Errorf("cannot make a temp folder; check TMPDIR: %w", err)
		}
		b.temp.Store(scratch)
	}
	return b.Temp(), nil
}

// Temp returns the temp folder if it has been made, and otherwise "".
func (b *Sandbox) Temp() string {
	if scratch := b.temp.Load(); scratch != nil {
		return scratch.Dir
	}
	return ""
}

// atClose has Close call end. If that is too late, it calls end and returns ErrClosed.
func (b *Sandbox) atClose(end func()) error {
	b.cleanupMu.Lock()
	defer b.cleanupMu.Unlock()
	if b.closed.Load() {
		end()
		return ErrClosed
	}
	b.cleanups = append(b.cleanups, end)
	return nil
}

// Close ends every process that the Sandbox started, with its descendants, and removes the temp folder.
func (b *Sandbox) Close() error {
	b.cleanupMu.Lock()
	cleanups := b.cleanups
	b.cleanups = nil
	b.closed.Store(true)
	b.cleanupMu.Unlock()

	var ending sync.WaitGroup
	for _, end := range cleanups {
		ending.Go(end)
	}
	err := b.endSession()
	ending.Wait()
	if scratch := b.temp.Swap(nil); scratch != nil {
		err = errors.Join(err, scratch.Remove())
	}
	return err
}
