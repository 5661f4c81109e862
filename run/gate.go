package run

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/errand/errand/providers/auth"
	"github.com/errand/errand/providers/vendors"
	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/prompt"
	"github.com/errand/errand/run/tools"
	"github.com/errand/errand/run/workspace"
	"github.com/errand/errand/run/workspace/copies"
	"github.com/errand/errand/schemas"
)

// openWorkspace sets up the gate, and the tools and prompt material that work through it.
func (s *Session) openWorkspace(ctx context.Context, allowed schemas.Permissions, task Task) (err error) {
	root, err := s.workDir(ctx)
	if err != nil {
		return err
	}
	if s.outputs, err = s.outputPaths(task); err != nil {
		return err
	}
	skills := prompt.FindSkills(s.settings, root, s.warn)
	options := workspace.Options{
		Dir: root, Permissions: allowed, Env: s.settings.Env, Masker: s.masker, CacheDir: s.settings.CacheDir,
		Approver: s.options.Approver, Files: s.options.Files,
		SecretNames: vendors.KeyVariables(), Private: s.privatePaths(),
		Settings: slices.Concat(s.settings.Files, s.outputs),
	}
	if s.copy != nil {
		options.Original = s.dir
	}
	// A path that leaves the workspace means the same place from a copy of it.
	options.Permissions.AllowRead, options.Permissions.AllowWrite = s.anchor(allowed.AllowRead), s.anchor(allowed.AllowWrite)
	if s.settings.ConfigDir != "" {
		options.Settings = append(options.Settings, s.settings.ConfigDir)
	}
	for _, profile := range s.settings.Models {
		if profile.APIKeyEnv != "" {
			options.SecretNames = append(options.SecretNames, profile.APIKeyEnv)
		}
		if profile.SystemPromptPath != "" { // a template can run commands
			options.Settings = append(options.Settings, profile.SystemPromptPath)
		}
	}
	for _, skill := range skills {
		if dir, err := filepath.EvalSymlinks(skill.AbsPath); err == nil {
			options.Readable = append(options.Readable, dir)
		}
	}
	s.settings.EachSecret(s.masker.AddSetting)
	config.EachInURL("BASE_URL", s.options.BaseURL, s.masker.AddSetting)
	if options.Permissions.Mode, err = narrowMode(s.mode, s.options.Flags.Permissions != "", task); err != nil {
		return err
	}
	if s.workspace, err = workspace.Open(options); err != nil {
		return err
	}
	s.builtIn = tools.New(tools.Options{Workspace: s.workspace, Masker: s.masker, CacheDir: s.settings.CacheDir})
	s.library = &prompt.Library{Settings: s.settings, Workspace: s.workspace, Skills: skills, Attended: s.options.Approver != nil, Warn: s.warn}
	return nil
}

// workDir returns the folder for tools to work in, making the copy for a dry run.
func (s *Session) workDir(ctx context.Context) (string, error) {
	if s.copy = s.options.Copy; s.copy == nil && s.opening.DryRun {
		var err error
		s.pool = copies.NewPool(s.settings.Dir, copies.Options{Exclude: s.privatePaths()})
		s.copy, err = s.pool.Get(ctx)
		if ctx.Err() != nil {
			return "", interruption(ctx)
		}
		if err != nil {
			return "", err
		}
	}
	if s.copy == nil {
		return s.dir, nil
	}
	below, _ := filepath.Rel(s.settings.Dir, s.dir)
	return filepath.Join(s.copy.Dir, below), nil
}

func (s *Session) anchor(paths []string) []string {
	paths = slices.Clone(paths)
	for i, path := range paths {
		if !filepath.IsAbs(path) && !filepath.IsLocal(path) && path != "" {
			paths[i] = filepath.Join(s.dir, path)
		}
	}
	return paths
}

// privatePaths are errand's own files, which no tool may read.
func (s *Session) privatePaths() []string {
	paths := append(s.storePaths(), s.settings.EnvFile)
	for _, name := range []string{config.StoreName, config.StoreName + "-wal", auth.StoreName, sealKeyName, discardedDir, logName, logName + ".1"} {
		paths = append(paths, s.settings.InConfigDir(name))
	}
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool { return path == "" })
}
