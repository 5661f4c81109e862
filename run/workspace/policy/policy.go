// Package policy decides which paths may be read and written, which variables commands get, and which commands are allowed.
// It only judges: the workspace applies its answers to file tools, and the sandbox to commands.
package policy

import (
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/workspace/git"
	"github.com/errand/errand/run/workspace/network"
	"github.com/errand/errand/run/workspace/secret"
	"github.com/errand/errand/schemas"
)

// Options say what a Policy allows. Relative paths in them start at Dir. The workspace's options describe each field.
type Options struct {
	Dir                                           string // absolute, as the caller spelled it
	Permissions                                   schemas.Permissions
	Env, SecretNames, Private, Settings, Readable []string
	Original                                      string
	Masker                                        *secret.Masker
}

// Policy holds the rules for one workspace. Its paths are absolute and have no symbolic links. It is safe for concurrent use.
type Policy struct {
	Dir, Home string
	// Top is the top of the repository that Dir lies in, or else Dir. File tools may read all of it.
	Top string
	// Network says which hosts and ports are open.
	Network network.Rules
	// Original is the folder that Dir is a copy of, if it is one.
	Original    string
	Permissions schemas.Permissions
	Env         Env
	// Private paths can be neither read nor written, and Settings cannot be written.
	Private, Settings Paths
	// Readable and Writable paths are outside the workspace, or closed by default.
	Readable, Writable Paths
	// Credentials returns where well-known programs keep their keys.
	Credentials func() Paths
	// DeniedOutside returns what --deny-path matches outside the workspace.
	DeniedOutside func() Paths

	given   string
	masker  *secret.Masker
	denied  []denyRule
	allowed [][]string // the leading words of allowed commands
	facts   atomic.Pointer[repositoryFacts]
}

// Refusal is a reason to deny, with the flag that would lift it.
type Refusal struct{ Reason, Flag string }

// The flags and reasons that several refusals share.
const (
	FlagFull        = "--permissions full"
	FlagWorkspace   = "--permissions workspace"
	ReadOnlyRun     = "this run is read-only"
	ProtectedReason = "the repository's hooks and config, and errand's settings, are protected"

	outsideReason = "it is outside the workspace, where relative paths start"
)

// New checks the options, and gives the masker the secrets of the environment and of the workspace's top folder.
func New(options Options) (_ *Policy, err error) {
	options.redirectToCopy()
	permissions := options.Permissions
	p := &Policy{
		Dir: files.Real(options.Dir), Original: options.Original, Permissions: permissions, given: options.Dir, masker: options.Masker,
	}
	p.ForgetRepository()
	p.masker.SetPublic(p.namesAFile())
	p.masker.SetTracked(p.isTracked())
	p.Env = newEnv(options)
	p.Home = p.Env.home()
	p.Top = git.Root(p.Dir, p.Home)
	if p.Network, err = network.Parse(permissions.AllowHosts, permissions.AllowPorts); err != nil {
		return nil, err
	}
	p.Private = p.ResolveAll(options.Private)
	p.Settings = append(p.ResolveAll(options.Settings), p.projectSettings()...)
	p.Writable = p.ResolveAll(permissions.AllowWrite)
	p.Readable = slices.Concat(p.ResolveAll(permissions.AllowRead), p.ResolveAll(options.Readable), p.Writable)
	p.Credentials = sync.OnceValue(func() Paths { return credentialPaths(p.Home, p.Env) })
	p.DeniedOutside = sync.OnceValue(p.findDeniedOutside)
	if err := p.parseDenied(permissions.DenyPaths); err != nil {
		return nil, err
	}
	if p.allowed, err = parseAllowed(permissions.AllowCommands); err != nil {
		return nil, err
	}
	for _, entry := range files.Entries(p.Dir) {
		if !entry.IsDir() && HoldsSecrets(entry.Name()) {
			p.LearnSecrets(filepath.Join(p.Dir, entry.Name()))
		}
	}
	return p, nil
}

// Hidden says why a file tool may neither read nor write a path in a mode, or returns nil. It judges the name alone.
// A file that may be read and that holds secrets is about to be read, so the masker learns those.
func (p *Policy) Hidden(mode schemas.Mode, path string, isDir bool) (r *Refusal) {
	if mode == schemas.Full {
		r = p.DeniedByFlag(path)
	} else {
		r = p.closed(path, isDir)
	}
	if r == nil && !isDir && HoldsSecrets(filepath.Base(path)) {
		p.LearnSecrets(path)
	}
	return r
}

// Judge returns the folder under which a file tool may read or write a real path, or the reason why it may not.
// temp is the run's temp folder, if it has one.
func (p *Policy) Judge(mode schemas.Mode, temp, path string, isDir, write bool) (root string, _ *Refusal) {
	if r := p.Hidden(mode, path, isDir); r != nil {
		return "", r
	}
	switch {
	case mode == schemas.Full:
		root = filepath.Dir(path)
		for !files.Exists(root) && root != filepath.Dir(root) {
			root = filepath.Dir(root)
		}
		return root, nil
	case temp != "" && files.Within(temp, path):
		return temp, nil
	case !write:
		root = append(p.Opened(), p.Top).Holder(path)
		if root == "" {
			return "", &Refusal{outsideReason, "--allow-read " + Quote(path)}
		}
		return root, nil
	}
	switch root = append(Paths{p.Dir}, p.Writable...).Holder(path); {
	case root == "":
		return "", &Refusal{outsideReason, "--allow-write " + Quote(filepath.Dir(path))}
	case mode == schemas.ReadOnly:
		return "", &Refusal{ReadOnlyRun, FlagWorkspace}
	case p.Settings.Hold(path):
		return "", &Refusal{"errand's own settings and output files are protected", FlagFull}
	case gitFolder(path[len(root):]) != "" || p.Protected().Hold(path):
		return "", &Refusal{ProtectedReason, FlagFull}
	}
	return root, nil
}

// closed says why a path may be neither read nor written, or returns nil.
func (p *Policy) closed(path string, isDir bool) *Refusal {
	if r := p.DeniedByFlag(path); r != nil {
		return r
	}
	if dir := p.Private.Holder(path); dir != "" && !p.Reopened(dir, path) {
		return &Refusal{"it is private to errand", FlagFull}
	}
	if dir := p.Credentials().Holder(path); dir != "" && !p.Reopened(dir, path) {
		return &Refusal{"it holds credentials", "--allow-read " + Quote(path)}
	}
	if !isDir && IsEnvFile(filepath.Base(path)) && !p.Reopened(path, path) {
		return &Refusal{".env files hold secrets", "--allow-read " + Quote(path)}
	}
	if dir := gitFolder(path); dir != "" && !p.Reopened(dir, path) {
		return &Refusal{"file tools stay out of .git; use git itself", FlagFull}
	}
	return nil
}

// Reopened reports whether path is opened from within the closed folder. Opening the home folder leaves ~/.ssh closed.
func (p *Policy) Reopened(closed, path string) bool {
	return p.Opened().Within(closed).Hold(path)
}

// Opened returns the workspace and what else the caller has opened for reading.
func (p *Policy) Opened() Paths { return append(Paths{p.Dir}, p.Readable...) }
