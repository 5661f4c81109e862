package verify

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/verify/checkfiles"
	"github.com/errand/errand/run/workspace"
)

// Some tools keep what they know of a project outside it, under a name made of its path. A copy has another path.

// findByPath has the clean tree's commands use the Python environment of the workspace, and trust its settings for mise.
// It returns the folder with that environment's programs, or "".
func (t *cleanTree) findByPath() (programs string) {
	settings, options := t.spec.Settings, &t.options
	if slices.ContainsFunc([]string{"mise.toml", ".mise.toml", "mise", ".mise", ".config/mise.toml", ".config/mise"}, func(name string) bool {
		return slices.ContainsFunc(files.Down(t.top, t.dir()), func(dir string) bool { return files.Exists(filepath.Join(dir, name)) })
	}) {
		// What such a file can run stays in the sandbox, like the rest of the check.
		trusted := strings.Trim(settings.Env.Get("MISE_TRUSTED_CONFIG_PATHS")+":"+t.top+":"+t.spec.Root, ":")
		options.Env = append(slices.Clone(options.Env), "MISE_TRUSTED_CONFIG_PATHS="+trusted)
	}
	if settings.Env.Get("VIRTUAL_ENV") != "" || (!t.suite.Mentions("poetry") && !t.suite.Mentions("pipenv")) {
		return ""
	}
	cache := cmp.Or(settings.Env.Get("XDG_CACHE_HOME"), filepath.Join(settings.Home(), ".cache"))
	for _, project := range []string{t.source.Workspace.Dir(), t.spec.Dir} {
		for _, place := range [][2]string{
			{settings.Env.Get("POETRY_VIRTUALENVS_PATH"), project},
			{filepath.Join(settings.CacheDir, "build/xdg/pypoetry/virtualenvs"), project},
			{filepath.Join(cache, "pypoetry/virtualenvs"), project},
			{filepath.Join(settings.Home(), "Library/Caches/pypoetry/virtualenvs"), project},
			{cmp.Or(settings.Env.Get("WORKON_HOME"), filepath.Join(settings.Home(), ".local/share/virtualenvs")), filepath.Join(project, "Pipfile")},
		} {
			// Both tools put this much of the path's hash in the environment's name.
			sum := sha256.Sum256([]byte(place[1]))
			found, _ := filepath.Glob(filepath.Join(place[0], "*-"+base64.URLEncoding.EncodeToString(sum[:6])+"*"))
			if place[0] != "" && len(found) > 0 {
				environment := found[len(found)-1]
				options.Env = append(slices.Clone(options.Env), "VIRTUAL_ENV="+environment)
				options.Permissions.AllowRead = append(slices.Clone(options.Permissions.AllowRead), environment)
				return filepath.Join(environment, "bin")
			}
		}
	}
	return ""
}

// mayMissSetup reports whether a run before the work may have failed only because --setup ran at another path.
// A test that failed, or an error that names a source file, shows that the tools did their work.
func (t *cleanTree) mayMissSetup(outcome *result) bool {
	if t.spec.Setup == "" || outcome.ExitCode == 0 || outcome.TimedOut ||
		outcome.named() || (t.isAtOwnPath() && t.source.Workspace.Dir() == t.spec.Dir) {
		return false
	}
	words := strings.FieldsFunc(outcome.Output, func(r rune) bool { return strings.ContainsRune(" \t\r\n:,()[]\"'", r) })
	return !slices.ContainsFunc(words, func(word string) bool {
		name, _ := files.Below(t.source.Workspace.Dir(), files.Join(t.source.Workspace.Dir(), word))
		return checkfiles.IsCode(name) && files.Exists(filepath.Join(t.dir(), name))
	})
}

// setUp runs --setup in the clean tree, which has none of the work yet, and makes the result the state to go back to.
func (t *cleanTree) setUp(ctx context.Context) error {
	w, err := workspace.Open(t.options)
	if err != nil {
		return err
	}
	defer w.Close()
	// If it fails here, the check fails as it did, and that is what the user is shown.
	if _, err := w.Run(ctx, workspace.Command{Script: EveryLine(t.spec.Setup), Origin: workspace.Unconfined}); err != nil {
		return notRun(ctx, err)
	}
	t.setUpAgain = true
	return t.snapshot.Snapshot(ctx)
}
