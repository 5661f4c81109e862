package plugins

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/errand/errand/schemas"
)

const cloneTimeout = 5 * time.Minute

// Install copies the plugin at a path or a git URL into dir, and returns its new path. It runs none of it.
// With no name, the plugin keeps its own. One of that name is replaced only if replace is set.
func Install(ctx context.Context, dir, from, name string, replace bool) (string, error) {
	cannot := func(err error) error {
		return schemas.Setup("output", "cannot install into %s: %v", dir, err).Fix("check the folder's permissions")
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", cannot(err)
	}
	// The copy is made in a hidden folder and then renamed, so that no run finds half a plugin.
	staging, err := os.MkdirTemp(dir, ".install-")
	if err != nil {
		return "", cannot(err)
	}
	defer os.RemoveAll(staging)
	local, own, err := fetch(ctx, from, filepath.Join(staging, "clone"))
	if err != nil {
		return "", err
	}
	name = cmp.Or(name, own)
	if name == "" || name[0] == '.' || strings.ContainsAny(name, `/\:`) || isCode(name) {
		return "", schemas.Setup("bad_flag", "%q cannot be a plugin's name", name).Fix("give another with --name")
	}
	source, err := Read(local)
	if err != nil {
		return "", err
	}
	fresh, target := filepath.Join(staging, "new"), filepath.Join(dir, name)
	if err := source.write(fresh); err != nil {
		return "", cannot(err)
	}
	if source.main != entryFile {
		fresh, target = filepath.Join(fresh, source.main), target+extension
	}
	old, _ := Installed(dir, name)
	if old != "" && !replace {
		return "", schemas.Setup("bad_flag", "a plugin named %s is already installed, at %s", name, old).
			Fix("pass --force to replace it, or --name")
	} else if old != "" {
		err = os.Rename(old, filepath.Join(staging, "old"))
	}
	if err == nil {
		err = os.Rename(fresh, target)
		if err != nil && old != "" {
			err = errors.Join(err, os.Rename(filepath.Join(staging, "old"), old))
		}
	}
	if err != nil {
		return "", cannot(err)
	}
	return target, nil
}

// fetch returns a local path for the plugin, and its own name. A git URL is cloned into scratch.
func fetch(ctx context.Context, from, scratch string) (local, name string, err error) {
	_, missing := os.Stat(from)
	if _, bare := os.Stat(filepath.Join(from, "HEAD")); bare != nil && (missing == nil || !strings.Contains(from, ":")) {
		local, err = filepath.Abs(from)
		return local, NameOf(local), err
	}
	ctx, cancel := context.WithTimeout(ctx, cloneTimeout)
	defer cancel()
	url, ref, _ := strings.Cut(from, "#")
	args := []string{"-c", "protocol.ext.allow=never", "clone", "--quiet", "--depth=1"}
	if ref != "" {
		args = append(args, "--branch="+ref)
	}
	clone := exec.CommandContext(ctx, "git", append(args, "--", url, scratch)...)
	clone.Env, clone.WaitDelay = append(os.Environ(), "GIT_TERMINAL_PROMPT=0"), time.Second
	if output, err := clone.CombinedOutput(); err != nil {
		return "", "", schemas.Setup("bad_input", "cannot clone the plugin: %s", cmp.Or(strings.TrimSpace(string(output)), err.Error())).
			Fix("check the URL, and that git can reach it without asking for a password")
	}
	if files, _ := codeFiles(scratch); len(files) == 1 && files[0] != entryFile {
		scratch = filepath.Join(scratch, files[0])
	}
	return scratch, strings.TrimSuffix(path.Base(strings.ReplaceAll(strings.TrimSuffix(url, "/.git"), ":", "/")), ".git"), nil
}

func (s *Source) write(dir string) error {
	for name, text := range s.files {
		file := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(text), 0o644)); err != nil {
			return err
		}
	}
	return nil
}

// Installed returns the path of the plugin of that name in dir.
func Installed(dir, name string) (string, error) {
	paths, err := Find(dir)
	var names []string
	for _, path := range paths {
		names = append(names, NameOf(path))
		if NameOf(path) == name {
			return path, nil
		}
	}
	return "", cmp.Or(err, error(schemas.Setup("bad_flag", "no plugin named %q is installed%s", name, schemas.Suggest(name, names)).
		Fix("see errand plugins list; a project's plugin is removed by deleting it from .errand/plugins")))
}
