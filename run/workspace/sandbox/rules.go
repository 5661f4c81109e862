package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/workspace/git"
	"github.com/errand/errand/run/workspace/policy"
	"github.com/errand/errand/run/workspace/sandbox/supervisor"
	"github.com/errand/errand/schemas"
)

// spec describes the sandbox for a session, and notes in the session what is writable and what is closed.
func (b *Sandbox) spec(s *session, temp string) supervisor.Spec {
	p, limits := b.policy, b.limits()
	spec := supervisor.Spec{
		Level: s.level, ABI: b.options.ABI, Network: p.Permissions.AllowNetwork,
		MaxMemory: limits.memory, MaxProcesses: limits.processes, Disks: append([]string{temp, p.Dir}, p.Writable...),
	}
	if s.level == supervisor.None {
		return spec
	}
	spec.Temp = temp
	s.route(&spec)
	s.writable = policy.Paths{temp, b.cacheDir()}
	spec.Disks = append(spec.Disks, s.writable[1])
	repo := p.Repository()
	if s.access == schemas.Workspace {
		s.splitLinks = b.splitLinks && !b.cannotSplit
		s.writable = append(append(s.writable, p.Dir), p.Writable...)
		if repo.Mutual() && !s.writable.Hold(repo.Common) { // This is a linked worktree, or a folder below the top.
			s.writable = append(s.writable, repo.Common)
		}
	}
	spec.Writable, spec.SplitLinks = s.writable, s.splitLinks
	if p.Original != "" && len(append(policy.Paths{p.Dir, p.Home}, s.writable...).Within(p.Original)) == 0 {
		spec.StandIn = []string{p.Dir, p.Original}
	}
	programs := slices.DeleteFunc(filepath.SplitList(p.Env.Get("PATH")), func(dir string) bool { return !strings.HasPrefix(dir, "/tmp/") })
	s.needed = slices.Concat(p.Opened(), b.cachesRead(),
		p.ResolveAll(slices.Concat(programs, []string{p.Home, p.Original, repo.Top, repo.Common}, repo.Alternates())))
	spec.Closed = b.closeFolders(s)
	spec.Needed = s.needed
	if b.options.ScratchHome {
		spec.Scratch = s.home
	}
	if s.level == supervisor.Landlock {
		hidden := b.hiddenPaths(s.writable)
		spec.Guarded = s.guarded
		if s.guarded {
			hidden = append(hidden, p.WithCounterparts(s.tree.closed)...)
			for pair := range slices.Chunk(s.masked, 2) { // The broker serves the copy.
				hidden = append(hidden, pair[0])
			}
		}
		for _, path := range hidden {
			// A rule for a missing file would cost the files that appear beside it later. The store is worth that.
			if !s.writable.Hold(path) && !files.Within(p.Dir, path) && (files.Exists(path) || p.Private.Hold(path)) {
				spec.Unreadable = append(spec.Unreadable, path)
			}
		}
		s.unreadable = spec.Unreadable
	}
	return spec
}

// closeFolders returns the folders in which commands see only what is needed: the home folder, and the one
// that holds the temp folders and copies of other runs. It adds what builds need from the home folder to the session.
func (b *Sandbox) closeFolders(s *session) (closed []string) {
	p := b.policy
	if parent := files.ScratchParent(p.Env.Get("TMPDIR")); !p.Opened().Hold(parent) {
		closed = append(closed, parent)
	}
	if p.Home == "" {
		return closed
	}
	home := p.InHome()
	s.masked = nil
	for _, path := range home.Settings {
		text := p.LearnSecrets(path)
		if masked := b.masker.Blank(text); masked != text && !p.Reopened(path, path) && !s.writable.Hold(path) {
			s.masked = append(s.masked, path, masked)
		}
	}
	if p.ClosesHome() {
		s.home, s.needed = files.Real(p.Home), append(s.needed, home.Open...)
		closed = append(closed, s.home)
	}
	slices.Sort(closed) // Parents go first.
	return closed
}

// hiddenPaths returns errand's private paths, the user's credentials and what else is closed outside the workspace,
// without what is opened inside them.
func (b *Sandbox) hiddenPaths(writable policy.Paths) (hidden policy.Paths) {
	opened := append(b.policy.Opened(), writable...)
	var hide func(path string)
	hide = func(path string) {
		if !slices.ContainsFunc(opened, policy.Paths{path}.Hold) {
			hidden = append(hidden, path)
		} else if !slices.Contains(opened, path) {
			for _, entry := range files.Entries(path) {
				hide(filepath.Join(path, entry.Name()))
			}
		}
	}
	for _, path := range slices.Concat(b.policy.Private, b.policy.Credentials(), b.policy.WithCounterparts(b.policy.DeniedOutside())) {
		hide(path)
	}
	return hidden
}

// exposedPaths returns those of the hidden paths that Landlock cannot close, because they lie in a folder that is open.
func (b *Sandbox) exposedPaths(s *session) policy.Paths {
	if s.level != supervisor.Landlock {
		return nil
	}
	return slices.DeleteFunc(b.hiddenPaths(s.writable), func(path string) bool {
		return !s.writable.Hold(path) && !files.Within(b.policy.Dir, path) || !files.Exists(path)
	})
}

// sharedConfig returns git's config if commands could write it while people in other working trees do, and otherwise "".
func (b *Sandbox) sharedConfig(s *session) string {
	repo := b.policy.Repository()
	if s.level == supervisor.Landlock && repo.Dir != "" && s.writable.Hold(repo.Common) && len(repo.OtherWorktrees()) > 0 {
		return filepath.Join(repo.Common, "config")
	}
	return ""
}

// pathRules returns what the sandbox must hide and protect for the next command.
func (b *Sandbox) pathRules(s *session) (rules supervisor.PathRules) {
	if s.level == supervisor.None || s.level == supervisor.Landlock && !s.guarded {
		return rules
	}
	rules.Pinned = b.pinnedFolders(s)
	for _, path := range slices.Concat(s.tree.protected, b.policy.Settings) {
		if s.writable.Hold(path) && (!s.guarded || path == b.sharedConfig(s)) {
			rules.Protected = append(rules.Protected, path)
		}
	}
	patterns := map[string]string{} // by git folder
	hidden := b.hiddenPaths(s.writable)
	if s.level == supervisor.Namespaces { // A mount needs something to go on.
		hidden = slices.DeleteFunc(hidden, func(path string) bool { return s.closedInHome(path) || !files.Exists(path) })
	}
	rules.Replaced = s.masked
	if s.hosts != "" {
		rules.Replaced = append(slices.Clip(s.masked), files.Real(hostsFile), s.hosts)
	}
	for _, path := range append(hidden, b.policy.WithCounterparts(s.tree.closed)...) {
		var repo git.Repository
		for _, r := range s.tree.repositories {
			if len(r.Top) > len(repo.Top) && files.Within(r.Top, path) {
				repo = r
			}
		}
		if repo.Dir == "" || b.policy.Private.Hold(path) && !files.Exists(path) {
			rules.Hidden = append(rules.Hidden, path)
			continue
		}
		rel, _ := files.Below(repo.Top, path)
		pattern := "/" + git.Pattern(filepath.ToSlash(rel))
		rules.Blanked, patterns[repo.Common] = append(rules.Blanked, path), patterns[repo.Common]+pattern+"\n"+pattern+"/**\n"
	}
	for dir, lines := range patterns {
		if info := filepath.Join(dir, "info"); !files.Exists(info) {
			_ = os.Mkdir(info, 0o777) // where that is not allowed, neither is a commit
		}
		rules.Untouched = append(rules.Untouched, dir, lines)
	}
	return rules
}

// pinnedFolders returns the folders that commands may not rename.
func (b *Sandbox) pinnedFolders(s *session) (pinned []string) {
	for _, repo := range s.tree.repositories {
		for _, dir := range slices.Compact(policy.Paths{repo.Common, repo.Dir}) {
			if s.writable.Hold(dir) && !s.guarded {
				pinned = append(pinned, dir)
			}
		}
	}
	// A file that is closed by its place would be open under another name if a folder above it were renamed.
	exposed := b.exposedPaths(s)
	for _, path := range slices.Concat(exposed, s.tree.closed) {
		if exposed.Hold(path) ||
			b.policy.DeniedByFlag(path) != nil && b.policy.DeniedByFlag(filepath.Join(b.policy.Dir, "moved", filepath.Base(path))) == nil {
			for dir := filepath.Dir(path); len(dir) > len(b.policy.Dir) && s.writable.Hold(dir); dir = filepath.Dir(dir) {
				pinned = append(pinned, dir)
			}
		}
	}
	slices.Sort(pinned) // parents first
	return slices.Compact(pinned)
}

// closedInHome reports whether a path lies in the part of the home folder that commands cannot read.
func (s *session) closedInHome(path string) bool {
	opens := func(dir string) bool { return len(dir) > len(s.home) && files.Within(dir, path) }
	return s.home != "" && files.Within(s.home, path) && !slices.ContainsFunc(s.needed, opens) && !s.writable.Hold(path)
}
