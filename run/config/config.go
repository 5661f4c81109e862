// Package config loads errand's settings: the files in their layers, the variables, and the rule of
// trust for what a checkout may set.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/workspace/git"
	"github.com/errand/errand/schemas"
)

// Source says where to look for settings.
type Source struct {
	// Dir is the workspace; the current directory if empty.
	Dir string
	// Env is the environment; the process's own if nil.
	Env Env
	// File is a settings file that the caller chose, and so trusts.
	File    string
	EnvFile string
	// MCPFiles hold MCP servers in the form of .mcp.json. The caller chose them too.
	MCPFiles schemas.List
	// Isolated loads nothing from the checkout or the user's folders.
	Isolated bool
	// Trust lets the checkout's settings and plugins do anything, this once.
	Trust bool
	// AskTrust, if set, is asked before such settings are refused. A yes is remembered.
	AskTrust func(dir string, needs []string) bool
	// StandIn, if set, returns the file or folder to read in place of an absolute path, such as its version in another commit.
	StandIn func(path string) (string, error)
}

// Settings are the layers merged. They do not change once loaded.
type Settings struct {
	schemas.Config
	// Dir is the workspace, absolute and with links resolved.
	Dir      string
	Env      Env
	EnvFile  string
	Isolated bool
	// ConfigDir and CacheDir are errand's folders for this user.
	ConfigDir, CacheDir string
	// Files are the settings files that were loaded, the weakest first.
	Files []string
	// Warnings say what was left out.
	Warnings []string
	// ProjectPlugins are the checkout's plugin files, which are trusted.
	ProjectPlugins []string

	// A variable that is not set matters only to a run that uses the profile it is in.
	unsetIn map[string]error
	standIn func(path string) (string, error)
}

var configSchema = schemas.Committed("config")

// Load reads and merges the settings.
func Load(source Source) (*Settings, error) {
	settings, err := Locate(source)
	if err != nil {
		return nil, err
	}
	source.File = cmp.Or(source.File, settings.Env.Get("ERRAND_CONFIG"))
	layers := layers{settings: settings, merged: map[string]any{}}
	if !source.Isolated {
		err = layers.addDiscovered(source)
	}
	if err == nil && source.File != "" {
		err = layers.addFile(source.File)
	}
	for _, path := range source.MCPFiles {
		if err == nil {
			err = layers.addServers(path)
		}
	}
	if err == nil {
		err = layers.finish()
	}
	if _, classified := errors.AsType[*schemas.Error](err); err != nil && !classified {
		err = schemas.Setup("bad_config", "%v", err).Fix("errand schema config describes every key")
	}
	return settings, err
}

// Locate finds the workspace, the environment and errand's folders, and loads no settings file.
func Locate(source Source) (*Settings, error) {
	dir, err := ResolveDir(source.Dir)
	if err != nil {
		return nil, err
	}
	env := source.Env
	if env == nil {
		env = os.Environ()
	}
	settings := &Settings{Dir: dir, Env: env, Isolated: source.Isolated, unsetIn: map[string]error{}}
	settings.standIn = source.StandIn
	if source.StandIn == nil {
		settings.standIn = func(path string) (string, error) { return path, nil }
	}
	if source.EnvFile != "" {
		settings.EnvFile, _ = filepath.Abs(source.EnvFile)
		file, err := settings.standIn(settings.EnvFile)
		if err == nil {
			settings.Env, err = env.withFile(file)
		}
		if err != nil {
			return nil, err
		}
	}
	if err := settings.homeFault(); err != nil {
		settings.Warnings = append(settings.Warnings,
			fmt.Sprintf("the home folder %s cannot be used (%v), so nothing is loaded from it or kept in it; set HOME", settings.Home(), Cause(err)))
	}
	settings.ConfigDir = settings.userDir("ERRAND_CONFIG_DIR", "XDG_CONFIG_HOME", "AppData", "Library/Application Support", ".config")
	settings.CacheDir = cmp.Or(
		settings.userDir("ERRAND_CACHE_DIR", "XDG_CACHE_HOME", "LocalAppData", "Library/Caches", ".cache"),
		filepath.Join(os.TempDir(), "errand-cache"))
	return settings, nil
}

// ResolveDir returns a folder's absolute path, with links resolved.
func ResolveDir(path string) (string, error) {
	dir, err := filepath.Abs(path)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if info, _ := os.Stat(dir); err == nil && (info == nil || !info.IsDir()) {
		err = errors.New("not a directory")
	}
	if err != nil {
		return "", schemas.Setup("bad_cwd", "cannot work in %s: %v", cmp.Or(path, "."), Cause(err)).Fix("give --cwd a folder that exists")
	}
	return dir, nil
}

// Home returns the user's home folder, or "".
func (s *Settings) Home() string { return cmp.Or(s.Env.Get("HOME"), s.Env.Get("USERPROFILE")) }

// homeFault says why the home folder cannot be entered. One that is missing may yet be made.
func (s *Settings) homeFault() error {
	if _, err := os.Stat(s.Home() + "/."); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Folders returns the folders whose settings apply, from the top of the repository down to the workspace.
func (s *Settings) Folders() []string { return files.Down(git.Root(s.Dir, s.Home()), s.Dir) }

// userDir follows os.UserConfigDir, which reads only the process's own environment. It is "" with no home.
func (s *Settings) userDir(override, xdg, windows, mac, unix string) string {
	if dir := s.Env.Get(override); dir != "" {
		dir, _ = filepath.Abs(dir)
		return dir
	}
	base := s.Env.Get(xdg)
	switch {
	case filepath.IsAbs(base):
	case s.homeFault() != nil:
		return ""
	case runtime.GOOS == "windows":
		base = s.Env.Get(windows)
	case runtime.GOOS == "darwin":
		base = filepath.Join(s.Home(), mac)
	default:
		base = filepath.Join(s.Home(), unix)
	}
	if !filepath.IsAbs(base) {
		return ""
	}
	return filepath.Join(base, "errand")
}

// InConfigDir returns the path of name in the user's config folder, or "" if there is no such folder.
func (s *Settings) InConfigDir(name string) string {
	if s.ConfigDir == "" {
		return ""
	}
	return filepath.Join(s.ConfigDir, name)
}

// StoreName is the session store's file in the config folder.
const StoreName = "sessions.db"

// DBPath returns where sessions are stored: at chosen, or the variable's path, or in the config folder.
func (s *Settings) DBPath(chosen string) string {
	if path := cmp.Or(chosen, s.Env.Get("ERRAND_DB_PATH")); path != "" {
		path, _ = filepath.Abs(path)
		return path
	}
	return s.InConfigDir(StoreName)
}

// Profile returns the profile with that ref. The error says what keeps it from being used.
func (s *Settings) Profile(ref string) (profile schemas.Profile, found bool, err error) {
	i := slices.IndexFunc(s.Models, func(profile schemas.Profile) bool { return profile.Ref == ref })
	if i < 0 {
		return profile, false, nil
	}
	return s.Models[i], true, s.unsetIn[ref]
}

// Refs lists the profiles.
func (s *Settings) Refs() (refs []string) {
	for _, profile := range s.Models {
		refs = append(refs, profile.Ref)
	}
	return refs
}
