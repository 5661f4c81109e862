package sandbox

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/errand/errand/run/internal/files"
)

// cacheDir returns the folder for build caches. They are errand's own, because what a command writes to the user's
// would feed later builds outside the sandbox. Where no lasting folder can be made, a temporary one serves.
func (b *Sandbox) cacheDir() string {
	if b.options.CacheDir != "" {
		if dir := filepath.Join(b.policy.InCopy(b.policy.Abs(b.options.CacheDir)), "build"); os.MkdirAll(dir, 0o700) == nil {
			return files.Real(dir)
		}
	}
	temp, _ := b.TempDir() // a command that needs it reports the failure
	return temp
}

// cacheEnv points build tools at errand's caches. Stores of downloaded packages stay the user's, which commands can read,
// unless the network is open: then commands fetch packages, and need a store that they can write.
func (b *Sandbox) cacheEnv() (env []string) {
	cache, home := b.cacheDir(), b.policy.Home
	usual := cmp.Or(b.policy.Env.Get("XDG_CACHE_HOME"), filepath.Join(home, ".cache"))
	move := func(pairs string) {
		for pair := range strings.FieldsSeq(pairs) {
			name, folder, _ := strings.Cut(pair, "=")
			env = append(env, name+"="+filepath.Join(cache, folder))
		}
	}
	move(`XDG_CACHE_HOME=xdg GOCACHE=go-build npm_config_cache=npm PIP_CACHE_DIR=pip UV_CACHE_DIR=uv CCACHE_DIR=ccache GRADLE_USER_HOME=gradle`)
	if b.policy.Permissions.AllowNetwork {
		move("GOPATH=go GOMODCACHE=go/pkg/mod CARGO_HOME=cargo")
		config := filepath.Join(cmp.Or(b.policy.Env.Get("CARGO_HOME"), filepath.Join(home, ".cargo")), "config.toml")
		if root, err := os.OpenRoot(cache); err == nil {
			if files.Exists(config) && root.MkdirAll("cargo", 0o700) == nil {
				_ = root.Symlink(config, "cargo/config.toml") // it names the user's mirrors, and may be there already
			}
			root.Close()
		}
		return env
	}
	// These keep installed programs, not caches, under the usual XDG_CACHE_HOME.
	for pair := range strings.FieldsSeq(`COREPACK_HOME=node/corepack PLAYWRIGHT_BROWSERS_PATH=ms-playwright CYPRESS_CACHE_FOLDER=Cypress
		POETRY_VIRTUALENVS_PATH=pypoetry/virtualenvs DENO_DIR=deno HF_HUB_CACHE=huggingface/hub`) {
		if name, folder, _ := strings.Cut(pair, "="); b.policy.Env.Get(name) == "" && files.IsDir(filepath.Join(usual, folder)) {
			env = append(env, name+"="+filepath.Join(usual, folder))
		}
	}
	return env
}
