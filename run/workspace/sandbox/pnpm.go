package sandbox

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/internal/lazy"
	"github.com/errand/errand/run/workspace/sandbox/supervisor"
	"github.com/errand/errand/schemas"
)

// pnpm records its store in node_modules, and installs nothing there from another. Commands have errand's store and the user has
// their own, so the record names errand's only while a command runs.

const pnpmRecord = "node_modules/.modules.yaml"

var (
	pnpmStoreLine = lazy.Regexp(`(?m)^(\s*"?storeDir"?: *["']?)([^"'\r\n]+)`)
	pnpmInstalls  = lazy.Regexp(`\bpnpm\b.* (add|i|install|up|update|upgrade|rm|remove|dedupe|rebuild)\b`)
	mayRunPnpm    = lazy.Regexp(`pnpm|\b(make|just|sh|bash)\b|\.sh\b`)
)

// pnpmLoan counts the commands for which the record has been changed.
type pnpmLoan struct {
	mu       sync.Mutex
	commands int
	// users is the store that the record named, without the folder of its version.
	users    string
	mirrored bool
}

func (b *Sandbox) usesPnpm() bool { return b.uses("pnpm-lock.yaml", "pnpm-workspace.yaml") }

// lendPnpmStore lets a command install from errand's store until giveBack is called.
func (b *Sandbox) lendPnpmStore(c Command, s *session) (giveBack func()) {
	script, loan := c.String(), &b.pnpm
	if s.level == supervisor.None || s.access == schemas.ReadOnly || !mayRunPnpm().MatchString(script) || !b.usesPnpm() ||
		strings.Contains(script, "--store-dir") {
		return func() {}
	}
	own := filepath.Join(b.cacheDir(), "pnpm")
	loan.mu.Lock()
	defer loan.mu.Unlock()
	if loan.commands++; loan.commands == 1 {
		loan.users = cmp.Or(b.recordPnpmStore(own), b.usualPnpmStore())
	}
	// The model could have written the record, and the links would show it the names in any folder.
	if !loan.mirrored && loan.users == b.usualPnpmStore() && pnpmInstalls().MatchString(script) {
		loan.mirrored = true
		b.mirror(loan.users, "pnpm", func(name string) treatment {
			return linkedIf(name != "projects" && name != "tmp" && name != "links" && !strings.HasPrefix(name, "index.db"))
		})
	}
	return func() {
		loan.mu.Lock()
		defer loan.mu.Unlock()
		if loan.commands--; loan.commands == 0 {
			b.recordPnpmStore(loan.users)
		}
	}
}

// recordPnpmStore has the record name a store. It returns the one that it named, unless there was none or that was errand's.
func (b *Sandbox) recordPnpmStore(store string) (was string) {
	root, err := os.OpenRoot(b.policy.Dir)
	if err != nil {
		return ""
	}
	defer root.Close()
	if info, err := root.Lstat(pnpmRecord); err != nil || !info.Mode().IsRegular() || info.Size() > maxListBytes {
		return ""
	}
	text, _ := root.ReadFile(pnpmRecord) // One that cannot be read names no store.
	at := pnpmStoreLine().FindSubmatchIndex(text)
	if at == nil {
		return ""
	}
	was, version := filepath.Split(string(text[at[4]:at[5]]))
	was = filepath.Clean(was)
	if was != store {
		// If this fails, pnpm says which store it expected.
		_ = files.WriteIn(root, pnpmRecord, []byte(string(text[:at[4]])+filepath.Join(store, version)+string(text[at[5]:])))
	}
	if strings.HasSuffix(filepath.ToSlash(was), "/build/pnpm") {
		return ""
	}
	return was
}

func (b *Sandbox) usualPnpmStore() string {
	data := b.inHome("XDG_DATA_HOME", ".local/share")
	if runtime.GOOS == "darwin" {
		data = b.inHome("XDG_DATA_HOME", "Library")
	}
	return filepath.Join(cmp.Or(b.policy.Env.Get("PNPM_HOME"), filepath.Join(data, "pnpm")), "store")
}

// pnpmEnv is for commands. A hard link would change the time of a cached file, by which a check tells what the model wrote.
func (b *Sandbox) pnpmEnv() (env []string) {
	if !b.usesPnpm() { // npm warns of settings that it does not know.
		return nil
	}
	for _, prefix := range []string{"npm_config_", "pnpm_config_"} {
		env = append(env, prefix+"package_import_method=clone-or-copy", prefix+"confirm_modules_purge=false")
		env = append(env, b.inCache(prefix+"store_dir=pnpm")...)
	}
	return env
}
