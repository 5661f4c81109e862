package batch

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/text"
	"github.com/errand/errand/run/workspace/git"
)

// A patch has a move as a deletion and an addition. Git would merge two deletions of a file, and keep both new names.
// It would also delete a file whose mode has changed.

// maxIncluded is how many files one git command line names.
const maxIncluded = 500

// doubtfulDeletions returns the paths that p deletes, and that the tree lacks or has with another mode.
func (m *merger) doubtfulDeletions(p *patch, tree git.IndexRange) (paths []string) {
	for _, path := range p.paths {
		if mode, entry := p.oldModes[m.inPatch(p, path)], tree.File(path); mode != "" && (entry == nil || entry.Mode() != mode) {
			paths = append(paths, path)
		}
	}
	return paths
}

// deletionsConflict returns a conflict if p disagrees with the tree or an earlier patch about what became of a file.
func (m *merger) deletionsConflict(ctx context.Context, p *patch, tree git.IndexRange) (*conflict, error) {
	var paths, causes []string
	for _, path := range m.doubtfulDeletions(p, tree) {
		earlier, exists := cmp.Or(m.deletedBy[path], p), tree.File(path) != nil
		if err := cmp.Or(m.findMoves(ctx, earlier), m.findMoves(ctx, p)); err != nil {
			return nil, err
		}
		var cause string
		// A patch that turns a file into a link finds the link if it has been applied before.
		changedMode := exists && (p.deletes[m.inPatch(p, path)] || isLink(tree.File(path).Mode()) == isLink(p.oldModes[m.inPatch(p, path)]))
		switch to := p.moves[path]; {
		case earlier.moves[path] != to:
			cause = "the earlier task " + earlier.id + " " + m.describeMove(earlier, path) + ", and this one " + m.describeMove(p, path)
		case changedMode, to != "" && tree.File(to) == nil:
			cause = m.cause(p, path, exists)
		default:
			continue
		}
		paths, causes = append(paths, path), append(causes, cause)
	}
	if paths == nil {
		return nil, nil
	}
	return m.newConflict(p, paths, text.List(causes, maxCauses)), nil
}

func isLink(mode string) bool { return mode == "120000" }

func (m *merger) describeMove(p *patch, path string) string {
	if to := p.moves[path]; to != "" {
		return "moved " + p.fromWorkspace(path, m.within) + " to " + p.fromWorkspace(to, m.within)
	}
	return "deleted " + p.fromWorkspace(path, m.within)
}

// findMoves has git match the files that a patch deletes with those that it adds.
func (m *merger) findMoves(ctx context.Context, p *patch) error {
	if p.moves != nil {
		return nil
	}
	p.moves = map[string]string{}
	var deleted, added []string
	for _, path := range p.paths {
		if name := m.inPatch(p, path); p.deletes[name] {
			deleted = append(deleted, onlyPath(path))
		} else if p.adds[name] {
			added = append(added, onlyPath(path))
		}
	}
	if added == nil {
		return nil
	}
	before, errBefore := m.treeOf(ctx, p, deleted, "--reverse")
	after, errAfter := m.treeOf(ctx, p, added)
	if err := cmp.Or(errBefore, errAfter); err != nil {
		return err
	}
	fields, err := m.git(ctx, nil, "diff-tree", "-r", "-z", "--find-renames", "--diff-filter=R", "--name-status", before, after)
	for move := range slices.Chunk(fields, 3) { // Each is a score and two paths.
		p.moves[move[1]] = move[2]
	}
	return err
}

// treeOf returns the id of a tree that has only the files which the selected parts of a patch create.
func (m *merger) treeOf(ctx context.Context, p *patch, selected []string, options ...string) (string, error) {
	apart, index := *m, m.index+".moves"
	apart.env = append(slices.Clip(m.env), "GIT_INDEX_FILE="+index)
	defer os.Remove(index)
	for some := range slices.Chunk(selected, maxIncluded) {
		if _, err := apart.gitApply(ctx, []*patch{p}, slices.Concat(options, some, []string{"--cached"})...); err != nil {
			return "", err
		}
	}
	id, err := apart.run(ctx, "", "write-tree")
	return strings.TrimSpace(id), err
}
