package tree

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/workspace/git"
)

// In a copy every .git is a folder that stands alone, also where the original has a file that points
// elsewhere, as a linked worktree or a submodule does.

func isRepository(worktree string) bool {
	at := git.At(worktree)
	_, err := files.Lstat(filepath.Join(at.Common, "objects"))
	return at.Dir != "" && err == nil
}

func holdsHistory(name string) bool {
	return slices.Contains([]string{"objects", "refs", "packed-refs", "config", "index"}, name)
}

// carriedOver leaves out of a .git folder its locks, and what ties it to other working trees.
func carriedOver(name string) bool {
	return !slices.Contains([]string{"worktrees", "modules", "commondir", "gitdir", "locked"}, name) && !strings.HasSuffix(name, ".lock")
}

// gitLayers returns where a folder directly in .git has its content. A linked worktree has some refs and logs of its own.
func gitLayers(worktree, path string) []string {
	at, name := git.At(worktree), filepath.Base(path)
	switch {
	case at.Dir == at.Common:
	case name == "reftable":
		return []string{filepath.Join(at.Common, name)}
	case name == "refs" || name == "logs" || name == "info":
		return []string{filepath.Join(at.Common, name), filepath.Join(at.Dir, name)}
	}
	return []string{path}
}

// ofMainWorktree reports whether an entry in the first of a linked worktree's two layers is not for it, as the other's MERGE_HEAD is not.
func ofMainWorktree(layers []string, layer, name string, isGit bool) bool {
	if !isGit {
		name = filepath.Base(layer) + "/" + name
	}
	return len(layers) == 2 && layer == layers[0] && git.OfOneWorktree(name)
}

// detached returns other content for a file of git's that names a place outside the copy.
func detached(path string, inGit bool) (text string, ok bool) {
	var lines []string
	switch name := filepath.Base(path); {
	case inGit && (name == "config" || name == "config.worktree"):
		inCore := false
		for line := range strings.Lines(git.ReadFile(path)) {
			key, _, _ := strings.Cut(strings.ToLower(line), "=")
			key = strings.TrimSpace(key)
			if strings.HasPrefix(key, "[") {
				inCore = strings.HasPrefix(key, "[core]")
			}
			if !inCore || key != "worktree" && key != "bare" {
				lines = append(lines, line)
			}
		}
	case strings.HasSuffix(filepath.ToSlash(path), "/objects/info/alternates"):
		for line := range strings.Lines(git.ReadFile(path)) {
			lines = append(lines, files.Join(filepath.Dir(filepath.Dir(path)), strings.TrimSpace(line))+"\n")
		}
	default:
		return "", false
	}
	return strings.Join(lines, ""), true
}
