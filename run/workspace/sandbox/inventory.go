package sandbox

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/workspace/git"
	"github.com/errand/errand/run/workspace/policy"
	"github.com/errand/errand/schemas"
)

const (
	// Among this many entries every file is tested for hard links. After that, only the first file of each folder is.
	maxLinkTests = 100
	// Up to this many folders are stamped before each command, and not watched.
	fewFolders = 32
)

// inventory is what the sandbox must know about the workspace, because mounts go on files and not on patterns.
type inventory struct {
	folders      map[string]listed
	watcher      *files.Watcher
	secretFiles  map[string]stamp
	closed       policy.Paths     // .env files, and what --deny-path names
	confidential string           // one of those that holds a secret, or that --deny-path names
	repositories []git.Repository // nested ones, and the workspace's own
	bare         policy.Paths
	protected    policy.Paths
	hardLinks    bool // some file has another name, as those that uv or pnpm install do
	afterCommand bool // what turns up now is a command's doing
}

// listed is a folder as it was when it was last read.
type listed struct {
	stamp
	area area
}

// area says what is looked for in a folder. Closed files are looked for in all of them.
type area int

const (
	own area = iota
	// beside is the rest of the repository, which commands can read too.
	beside
	// above is a folder on the way to the top of a repository that is not open as a whole.
	above
	// installed is node_modules.
	installed
)

func (b *Sandbox) takeInventory() *inventory {
	p, repo := b.policy, b.policy.Repository()
	tree := &inventory{
		folders: map[string]listed{}, watcher: &files.Watcher{Few: fewFolders}, secretFiles: map[string]stamp{},
	}
	b.list(tree, p.Dir, own, true)
	if repo.Dir != "" && repo.Top != p.Dir {
		tree.repositories = append(tree.repositories, repo)
	}
	if repo.Dir != "" && repo.Top != "" && repo.Top != p.Dir {
		if p.Top != p.Dir {
			b.list(tree, p.Top, beside, false)
		}
		for _, dir := range files.Down(repo.Top, filepath.Dir(p.Dir)) {
			if _, known := tree.folders[dir]; !known {
				b.list(tree, dir, above, false)
			}
		}
	}
	tree.protected = slices.Clone(p.Protected())
	for _, repo := range tree.repositories {
		tree.protected = append(tree.protected, repo.Controls()...)
		b.masker.Add(repo.Secrets()...)
	}
	slices.Sort(tree.protected)
	tree.protected = slices.Compact(tree.protected)
	b.learnSecrets(tree)
	return tree
}

// repositoriesNow finds the repositories in the workspace, outside node_modules.
func (b *Sandbox) repositoriesNow() *inventory {
	tree := &inventory{}
	for queue := []string{b.policy.Dir}; len(queue) > 0; queue = queue[1:] {
		entries := files.Entries(queue[0])
		tree.noteRepositories(queue[0], entries)
		for _, entry := range entries {
			if entry.IsDir() && entry.Name() != "node_modules" && !unlisted(queue[0], entry.Name()) {
				queue = append(queue, filepath.Join(queue[0], entry.Name()))
			}
		}
	}
	return tree
}

// unlisted reports a folder that no search enters.
func unlisted(dir, name string) bool {
	return name == ".git" || dir == "/" && (name == "proc" || name == "sys")
}

// list reads a folder, and those below it that are new. It notes repositories and hard links only if it reads the whole workspace.
// Close ends it early.
func (b *Sandbox) list(tree *inventory, top string, in area, whole bool) {
	type folder struct {
		path string
		area area
	}
	seen := 0
	for queue := []folder{{top, in}}; len(queue) > 0 && !b.closed.Load(); queue = queue[1:] {
		dir, in := queue[0].path, queue[0].area
		tree.watcher.Add(dir)
		now, _ := stampOf(dir)
		tree.folders[dir] = listed{now, in}
		entries := files.Entries(dir)
		if whole && in == own {
			tree.noteRepositories(dir, entries)
			tree.hardLinks = tree.hardLinks || hasHardLink(entries, max(1, maxLinkTests-seen))
			seen += len(entries)
		}
		for _, entry := range entries {
			name := entry.Name()
			if b.noteClosed(tree, dir, entry, in) || !entry.IsDir() || in == above || unlisted(dir, name) {
				continue
			}
			next := folder{filepath.Join(dir, name), in}
			if name == "node_modules" {
				next.area = installed
				tree.hardLinks = tree.hardLinks || whole && in == own && packagesHaveHardLink(next.path)
			}
			if _, known := tree.folders[next.path]; !known {
				queue = append(queue, next)
			}
		}
	}
}

func (tree *inventory) noteRepositories(dir string, entries []fs.DirEntry) {
	for _, entry := range entries {
		switch name := entry.Name(); {
		case name == ".git":
			if repo := git.At(dir); repo.Dir != "" {
				tree.repositories = append(tree.repositories, repo)
			}
		case name == "HEAD" && (files.IsDir(filepath.Join(dir, "objects")) || files.Exists(filepath.Join(dir, "commondir"))):
			tree.bare = append(tree.bare, dir)
		}
	}
}

// hasHardLink tests the first few files among the entries.
func hasHardLink(entries []fs.DirEntry, tests int) bool {
	for _, entry := range entries {
		if tests == 0 {
			break
		}
		if entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil && files.HardLinked(info) {
				return true
			}
			tests--
		}
	}
	return false
}

// packagesHaveHardLink samples a node_modules folder. A package manager that links one package from its store links them all.
func packagesHaveHardLink(dir string) bool {
	queue := []string{dir}
	for tests := 0; len(queue) > 0 && tests < maxLinkTests; tests++ {
		dir, queue = queue[len(queue)-1], queue[:len(queue)-1]
		entries := files.Entries(dir)
		if hasHardLink(entries, 1) {
			return true
		}
		for _, entry := range entries {
			if entry.IsDir() && entry.Name() != ".cache" && entry.Name() != ".vite" {
				queue = append(queue, filepath.Join(dir, entry.Name()))
			}
		}
	}
	return false
}

// noteClosed notes an entry if it is closed or may hold secrets, and reports whether --deny-path names it.
func (b *Sandbox) noteClosed(tree *inventory, dir string, entry fs.DirEntry, in area) (denied bool) {
	p, name := b.policy, entry.Name()
	holdsSecrets := !entry.IsDir() && (policy.IsEnvFile(name) || in != installed && policy.HoldsSecrets(name))
	if !holdsSecrets && !p.DeniesAny() {
		return false
	}
	named := filepath.Join(dir, name)
	denied = name != ".git" && p.DeniedByFlag(named) != nil
	if denied && !p.DeniedOutside().Hold(named) {
		tree.close(named)
		tree.confidential = named
	}
	if !holdsSecrets {
		return denied
	}
	path := files.Real(named)
	if files.IsDir(path) || strings.HasPrefix(path, "/dev/") && !files.Within(p.Dir, path) {
		return denied
	}
	if _, known := tree.secretFiles[named]; !known {
		tree.secretFiles[named] = stamp{}
		b.harmless[named] = b.harmless[named] || in == installed || tree.afterCommand
	}
	if policy.IsEnvFile(name) && !b.harmless[named] && !p.Reopened(path, path) {
		tree.close(path)
	}
	return denied
}

func (tree *inventory) close(path string) {
	if !slices.Contains(tree.closed, path) {
		tree.closed = append(tree.closed, path)
	}
}

// refresh notices the closed files that have turned up, and new values in known ones.
func (b *Sandbox) refresh(tree *inventory, afterCommand bool) {
	tree.afterCommand = afterCommand
	for _, dir := range tree.watcher.Changed() {
		before, known := tree.folders[dir]
		if !known {
			continue
		}
		tree.watcher.Add(dir)
		if now, _ := stampOf(dir); !now.Mode.IsDir() {
			delete(tree.folders, dir)
		} else if !now.same(before.stamp) {
			b.list(tree, dir, before.area, false)
		}
	}
	b.learnSecrets(tree)
}

func (b *Sandbox) learnSecrets(tree *inventory) {
	for named, before := range tree.secretFiles {
		now, _ := stampOf(named)
		if now.IsLink() {
			now, _ = stampOf(files.Real(named))
		}
		if now.same(before) {
			continue
		}
		tree.secretFiles[named] = now
		text, path := b.policy.LearnSecrets(named), files.Real(named)
		if policy.IsEnvFile(filepath.Base(named)) && b.masker.Blank(text) != text && !b.policy.Reopened(path, path) {
			tree.close(path)
			tree.confidential = path
		}
	}
}

// ClosedPaths returns the .env files in the workspace, and what --deny-path names there.
func (b *Sandbox) ClosedPaths(mode schemas.Mode) (policy.Paths, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	s, err := b.session(mode)
	if err != nil {
		return nil, err
	}
	return slices.Clone(s.tree.closed), nil
}
