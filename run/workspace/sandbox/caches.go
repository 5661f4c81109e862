package sandbox

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/workspace/policy"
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

// inCache returns variables for pairs of a name and a folder in errand's cache.
func (b *Sandbox) inCache(pairs string) (env []string) {
	cache := b.cacheDir()
	for pair := range strings.FieldsSeq(pairs) {
		name, folder, _ := strings.Cut(pair, "=")
		env = append(env, name+"="+filepath.Join(cache, folder))
	}
	return env
}

// inHome returns a variable's folder, or else the usual one in the home folder.
func (b *Sandbox) inHome(variable, usual string) string {
	return cmp.Or(b.policy.Env.Get(variable), filepath.Join(b.policy.Home, usual))
}

// usersCache returns the folder in which programs keep their caches outside the sandbox.
func (b *Sandbox) usersCache() string {
	if runtime.GOOS == "darwin" {
		return filepath.Join(b.policy.Home, "Library/Caches")
	}
	return b.inHome("XDG_CACHE_HOME", ".cache")
}

// uses reports whether the workspace, or a folder above it in the repository, has one of the files.
func (b *Sandbox) uses(names ...string) bool {
	return slices.ContainsFunc(files.Down(b.policy.Top, b.policy.Dir), func(dir string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return files.Exists(filepath.Join(dir, name)) })
	})
}

// sharedCacheEnv is for --setup and commands alike. These tools cannot read through to a second cache, so what
// --setup fetches must go to errand's, where a command or a check can install it again without the network.
func (b *Sandbox) sharedCacheEnv() []string {
	// A hard link would change the time of a cached file, by which a check tells what the model wrote.
	env := append(b.inCache("XDG_CACHE_HOME=xdg npm_config_cache=npm PIP_CACHE_DIR=pip UV_CACHE_DIR=uv"), "UV_LINK_MODE=copy")
	// These keep installed programs, not caches, under the usual XDG_CACHE_HOME.
	for pair := range strings.FieldsSeq(`COREPACK_HOME=node/corepack PLAYWRIGHT_BROWSERS_PATH=ms-playwright CYPRESS_CACHE_FOLDER=Cypress
		POETRY_VIRTUALENVS_PATH=pypoetry/virtualenvs DENO_DIR=deno HF_HUB_CACHE=huggingface/hub`) {
		name, folder, _ := strings.Cut(pair, "=")
		if path := filepath.Join(b.usersCache(), folder); !b.fetches() && b.policy.Env.Get(name) == "" && files.IsDir(path) {
			env = append(env, name+"="+path)
		}
	}
	return env
}

// setupCacheEnv leaves --setup the user's own caches where commands read through to them.
func (b *Sandbox) setupCacheEnv() []string {
	env := b.sharedCacheEnv()
	if files.IsDir(b.policy.Home) {
		return append(env, "GOCACHE="+b.goCache(), "CCACHE_DIR="+b.ccache())
	}
	return env
}

// commandCacheEnv points build tools at errand's caches, and has those read through to the user's.
func (b *Sandbox) commandCacheEnv(s *session) []string {
	return slices.Concat(b.sharedCacheEnv(), b.goEnv(), b.cargoEnv(), b.ccacheEnv(), b.gradleEnv(s), b.mavenEnv(), b.pnpmEnv())
}

// cachesRead returns what commands must be able to read for that, if it is not in a usual place.
func (b *Sandbox) cachesRead() policy.Paths {
	gradle := b.gradleHome()
	paths := []string{
		b.goCacheProgram(), b.goCache(), b.goModules(), b.ccache(),
		b.mavenRepository(), gradle + "/caches", gradle + "/wrapper", gradle + "/jdks",
	}
	paths = slices.DeleteFunc(paths, func(path string) bool { return !filepath.IsAbs(path) || !files.Exists(path) })
	return slices.DeleteFunc(b.policy.ResolveAll(paths), func(path string) bool { return files.Within(path, b.policy.Home) })
}
