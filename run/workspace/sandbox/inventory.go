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
	// maxListed bounds the entries that an inventory looks at, nearest to the top first.
	maxListed = 1_000_000
	// Among this many entries every file is tested for hard links. After that, only the first file of each folder is.
	maxLinkTests = 100
)

// inventory is what the sandbox must know about the workspace, because mounts go on files and not on patterns.
type inventory struct {
	top          stamp
	secretFiles  map[string]stamp
	closed       policy.Paths     // .env files, and what --deny-path names
	repositories []git.Repository // nested ones, and the workspace's own
	bare         policy.Paths
	protected    policy.Paths
	hardLinks    bool // some file has another name, as those that uv or pnpm install do
}

func (b *Sandbox) takeInventory() *inventory {
	tree := b.listTree(true)
	if repo := b.policy.Repository(); repo.Dir != "" && repo.Top != b.policy.Dir {
		tree.repositories = append(tree.repositories, repo)
	}
	b.noteSecretFilesAround(tree)
	tree.protected = slices.Clone(b.policy.Protected())
	for _, repo := range tree.repositories {
		tree.protected = append(tree.protected, repo.Controls()...)
		b.masker.Add(repo.Secrets()...)
	}
	slices.Sort(tree.protected)
	tree.protected = slices.Compact(tree.protected)
	b.refresh(tree)
	return tree
}

// noteSecretFilesAround looks in the rest of the repository, which commands can read too.
func (b *Sandbox) noteSecretFilesAround(tree *inventory) {
	repo := b.policy.Repository()
	if repo.Dir == "" || repo.Top == "" || repo.Top == b.policy.Dir {
		return
	}
	for _, dir := range files.Down(repo.Top, filepath.Dir(b.policy.Dir)) {
		b.noteSecretFiles(tree, dir, files.Entries(dir))
	}
	queue, seen := []string{b.policy.Top}, 0
	for ; len(queue) > 0 && seen < maxListed && !b.closed.Load(); queue = queue[1:] {
		if queue[0] == b.policy.Dir {
			continue
		}
		entries := files.Entries(queue[0])
		b.noteSecretFiles(tree, queue[0], entries)
		seen += len(entries)
		for _, entry := range entries {
			if entry.IsDir() && entry.Name() != ".git" && entry.Name() != "node_modules" {
				queue = append(queue, filepath.Join(queue[0], entry.Name()))
			}
		}
	}
	if seen >= maxListed {
		b.partlyListed.Store(true)
	}
}

// listTree finds closed paths and repositories. At the start of a session it also looks for hard links, and Close ends it early.
func (b *Sandbox) listTree(atStart bool) *inventory {
	p := b.policy
	tree := &inventory{secretFiles: map[string]stamp{}}
	tree.top, _ = stampOf(p.Dir)
	queue, seen := []string{p.Dir}, 0
	for ; len(queue) > 0 && seen < maxListed && (!atStart || !b.closed.Load()); queue = queue[1:] {
		dir := queue[0]
		entries := files.Entries(dir)
		b.noteSecretFiles(tree, dir, entries)
		tree.hardLinks = tree.hardLinks || atStart && hasHardLink(entries, max(1, maxLinkTests-seen))
		seen += len(entries)
		for _, entry := range entries {
			switch name := entry.Name(); {
			case name == ".git":
				if repo := git.At(dir); repo.Dir != "" {
					tree.repositories = append(tree.repositories, repo)
				}
			case p.DeniesAny() && p.DeniedByFlag(filepath.Join(dir, name)) != nil:
				tree.closed = append(tree.closed, filepath.Join(dir, name))
			case name == "HEAD" && (files.IsDir(filepath.Join(dir, "objects")) || files.Exists(filepath.Join(dir, "commondir"))):
				tree.bare = append(tree.bare, dir)
			case name == "node_modules" && !p.DeniesAny():
				tree.hardLinks = tree.hardLinks || atStart && packagesHaveHardLink(filepath.Join(dir, name))
			case dir == "/" && (name == "proc" || name == "sys"):
			case entry.IsDir():
				queue = append(queue, filepath.Join(dir, name))
			}
		}
	}
	b.partlyListed.Store(seen >= maxListed)
	return tree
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

func (b *Sandbox) noteSecretFiles(tree *inventory, dir string, entries []fs.DirEntry) {
	for _, entry := range entries {
		if entry.IsDir() || !policy.HoldsSecrets(entry.Name()) {
			continue
		}
		named := filepath.Join(dir, entry.Name())
		path := files.Real(named)
		if files.IsDir(path) || strings.HasPrefix(path, "/dev/") && !files.Within(b.policy.Dir, path) {
			continue
		}
		if _, known := tree.secretFiles[named]; !known {
			tree.secretFiles[named] = stamp{}
		}
		if policy.IsEnvFile(entry.Name()) && !b.policy.Reopened(path, path) && !slices.Contains(tree.closed, path) {
			tree.closed = append(tree.closed, path)
		}
	}
}

// refresh notices new files with secrets at the top of the workspace, and new values in known ones.
func (b *Sandbox) refresh(tree *inventory) {
	if now, _ := stampOf(b.policy.Dir); !now.same(tree.top) {
		tree.top = now
		b.noteSecretFiles(tree, b.policy.Dir, files.Entries(b.policy.Dir))
	}
	for path, before := range tree.secretFiles {
		now, _ := stampOf(path)
		if now.IsLink() {
			now, _ = stampOf(files.Real(path))
		}
		if !now.same(before) {
			tree.secretFiles[path] = now
			b.policy.LearnSecrets(path)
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
