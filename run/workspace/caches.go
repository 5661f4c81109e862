package workspace

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/errand/errand/run/workspace/git"
	"github.com/errand/errand/run/workspace/supervisor"
)

// cacheDir returns the folder for build caches. They are errand's own, because what a command writes to the user's
// would feed later builds outside the sandbox. Where no lasting folder can be made, a temporary one serves.
func (w *Workspace) cacheDir() string {
	if w.options.CacheDir != "" {
		if dir := filepath.Join(w.Abs(w.options.CacheDir), "build"); os.MkdirAll(dir, 0o700) == nil {
			return resolve(dir)
		}
	}
	temp, _ := w.TempDir() // a command that needs it reports the failure
	return temp
}

// cacheEnv points build tools at errand's caches. Stores of downloaded packages stay the user's, which commands can read,
// unless the network is open: then commands fetch packages, and need a store that they can write.
func (w *Workspace) cacheEnv() (env []string) {
	cache, home := w.cacheDir(), w.policy.home
	usual := cmp.Or(w.env.get("XDG_CACHE_HOME"), filepath.Join(home, ".cache"))
	move := func(pairs string) {
		for pair := range strings.FieldsSeq(pairs) {
			name, folder, _ := strings.Cut(pair, "=")
			env = append(env, name+"="+filepath.Join(cache, folder))
		}
	}
	move(`XDG_CACHE_HOME=xdg GOCACHE=go-build npm_config_cache=npm PIP_CACHE_DIR=pip UV_CACHE_DIR=uv CCACHE_DIR=ccache GRADLE_USER_HOME=gradle`)
	if w.options.Permissions.AllowNetwork {
		move("GOPATH=go GOMODCACHE=go/pkg/mod CARGO_HOME=cargo")
		config := filepath.Join(cmp.Or(w.env.get("CARGO_HOME"), filepath.Join(home, ".cargo")), "config.toml")
		if root, err := os.OpenRoot(cache); err == nil {
			if exists(config) && root.MkdirAll("cargo", 0o700) == nil {
				_ = root.Symlink(config, "cargo/config.toml") // it names the user's mirrors, and may be there already
			}
			root.Close()
		}
		return env
	}
	// These keep installed programs, not caches, under the usual XDG_CACHE_HOME.
	for pair := range strings.FieldsSeq(`COREPACK_HOME=node/corepack PLAYWRIGHT_BROWSERS_PATH=ms-playwright CYPRESS_CACHE_FOLDER=Cypress
		POETRY_VIRTUALENVS_PATH=pypoetry/virtualenvs DENO_DIR=deno HF_HUB_CACHE=huggingface/hub`) {
		if name, folder, _ := strings.Cut(pair, "="); w.env.get(name) == "" && isDir(filepath.Join(usual, folder)) {
			env = append(env, name+"="+filepath.Join(usual, folder))
		}
	}
	return env
}

// plainEnv returns the variables that commands get at every level.
func (w *Workspace) plainEnv() []string {
	temp, _ := w.TempDir() // it exists once the sandbox does
	return slices.Concat(slices.DeleteFunc(slices.Clone(w.env.public), git.Redirects), unattended, []string{"TMPDIR=" + temp})
}

// commandEnv returns the variables of a session's commands.
func (w *Workspace) commandEnv(s *session, temp string) []string {
	env := w.plainEnv()
	if s.level == supervisor.None {
		return env
	}
	env = append(env, w.cacheEnv()...)
	// A command cannot write git's config, so it gets defaults, at the lowest rank, for the two things that a fresh runner lacks.
	defaults, system := filepath.Join(temp, ".gitconfig"), cmp.Or(w.env.get("GIT_CONFIG_SYSTEM"), "/etc/gitconfig")
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace
	text := "[user]\nname = " + authorName + "\nemail = " + authorEmail + "\n[safe]\ndirectory = *\n[include]\npath = \"" + escape(system) + "\"\n"
	if runtime.GOOS == "linux" && w.writeTemp(filepath.Base(defaults), text) == nil {
		env = append(env, "GIT_CONFIG_SYSTEM="+defaults)
	}
	return env
}

// writeTemp does not follow a link out of the temp folder, where an earlier command may have left one.
func (w *Workspace) writeTemp(name, text string) error {
	root, err := os.OpenRoot(*w.temp.Load())
	if err != nil {
		return err
	}
	defer root.Close()
	return saveBeside(root, name, []byte(text), nil)
}
