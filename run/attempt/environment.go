package attempt

import (
	"path/filepath"
	"slices"

	"github.com/errand/errand/providers/vendors"
	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/run/output/trace"
	"github.com/errand/errand/run/plugins"
	"github.com/errand/errand/run/prompt"
	"github.com/errand/errand/run/spec"
	"github.com/errand/errand/run/tools/registry"
	"github.com/errand/errand/run/workspace"
	"github.com/errand/errand/run/workspace/copies"
	"github.com/errand/errand/run/workspace/secret"
	"github.com/errand/errand/schemas"
)

// Environment is what all the trees of one session have in common.
type Environment struct {
	// Spec is the one that the session was opened with.
	Spec     spec.Spec
	Masker   *secret.Masker
	Approver workspace.Approver
	// Files are an editor's buffers. They stand for the user's own tree, and not for a copy of it.
	Files workspace.Files
	// DenyPaths are closed besides the Spec's, because an earlier run of the session closed them.
	DenyPaths []string
	// Outputs are files that errand or its caller writes during a run, which tools may not.
	Outputs []string
	Tools   []*loop.Tool
	Servers map[string]schemas.MCPServer
	Plugins plugins.Set
	// Prompts, if set, keeps system prompts for other sessions.
	Prompts *Prompts
	Warn    func(string)
}

// Open opens a copy of the workspace, or with nil the workspace itself. It starts no process until one is needed.
func (e *Environment) Open(in *copies.Copy) (_ *Tree, err error) {
	s, t := e.Spec, &Tree{env: e, copy: in}
	options := e.WorkspaceOptions(in)
	skills := prompt.FindSkills(s.Settings, options.Dir, e.Warn)
	for _, skill := range skills {
		options.Readable = append(options.Readable, skill.Readable...)
	}
	if t.Workspace, err = workspace.Open(options); err != nil {
		return nil, err
	}
	t.Library = &prompt.Library{
		Settings: s.Settings, Workspace: t.Workspace, Skills: skills, Attended: s.Attended, InCopy: in != nil, Warn: e.Warn,
	}
	t.Tools = &Toolbox{env: e, workspace: t.Workspace, Registry: registry.New(registry.Options{
		Settings: s.Settings, Workspace: t.Workspace, Only: s.Tools, Servers: e.Servers,
		Attended: s.Attended, Editor: options.Files.Write != nil, Warn: e.Warn,
	})}
	return t, nil
}

// WorkspaceOptions returns the rules for working in a copy of the workspace, or with nil in the workspace itself.
func (e *Environment) WorkspaceOptions(in *copies.Copy) workspace.Options {
	s, settings := e.Spec, e.Spec.Settings
	options := workspace.Options{
		Dir: s.Dir, Permissions: s.Allowed, Env: settings.Env, Masker: e.Masker, CacheDir: settings.CacheDir,
		Warn: e.Warn, Approver: e.Approver, Files: e.Files,
		SecretNames: slices.Concat(vendors.KeyVariables(), trace.HeaderVariables), Private: s.PrivatePaths(),
		Settings: slices.Concat(settings.Files, e.Outputs), Discarded: settings.InConfigDir(spec.DiscardedName),
	}
	if in != nil {
		below, _ := filepath.Rel(s.Root, s.Dir)
		options.Dir, options.Original, options.Files = filepath.Join(in.Dir, below), s.Dir, workspace.Files{}
	}
	allowed := &options.Permissions
	allowed.DenyPaths = slices.Compact(slices.Sorted(slices.Values(slices.Concat(allowed.DenyPaths, e.DenyPaths))))
	allowed.AllowRead, allowed.AllowWrite = fromOriginal(s.Dir, allowed.AllowRead), fromOriginal(s.Dir, allowed.AllowWrite)
	if settings.ConfigDir != "" {
		options.Settings = append(options.Settings, settings.ConfigDir)
	}
	for _, profile := range settings.Models {
		if profile.APIKeyEnv != "" {
			options.SecretNames = append(options.SecretNames, profile.APIKeyEnv)
		}
		if profile.SystemPromptPath != "" { // A template can run commands.
			options.Settings = append(options.Settings, profile.SystemPromptPath)
		}
	}
	return options
}

// fromOriginal makes absolute the paths that lead out of the workspace, so that they mean the same place from a copy.
func fromOriginal(dir string, paths []string) []string {
	paths = slices.Clone(paths)
	for i, path := range paths {
		if !filepath.IsAbs(path) && !filepath.IsLocal(path) && path != "" {
			paths[i] = filepath.Join(dir, path)
		}
	}
	return paths
}
