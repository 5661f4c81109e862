package verify

import (
	"context"
	"slices"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/verify/checkfiles"
	"github.com/errand/errand/run/workspace"
	"github.com/errand/errand/run/workspace/changes"
	"github.com/errand/errand/run/workspace/git"
)

// prepared is the part of the work that --prepare did. Its methods take nil for a run without one.
type prepared struct {
	changes *changes.Set
	// in is the workspace that it ran in. The baseline of an attempt's copy is from after it.
	in    *workspace.Workspace
	began int64
	// merged is the commit whose merge it left in progress, or "". A merge brings in work that is not the caller's.
	merged string
}

// Prepare has run make the first changes of the work, between Begin and the first verdict.
// setUp installs the dependencies again, and is called if those changes alter them.
func (r *Rules) Prepare(ctx context.Context, tree Tree, run, setUp func() error) error {
	// The command may install where both trees look, so the run before the work has to end first.
	if err := r.awaitBefore(ctx); err != nil {
		return err
	}
	p := &prepared{in: tree.Workspace, began: files.Clock()}
	outside := editedOutside(ctx, tree.Workspace.Dir())
	err := run()
	if err == nil {
		p.changes, err = tree.Changes(ctx)
	}
	p.merged = git.Merging(tree.Workspace.Dir())
	if err == nil && p.merged == "" && checkfiles.AltersDependencies(p.changes.Files) {
		if err = setUp(); err == nil {
			p.changes, err = tree.Changes(ctx)
		}
	}
	if err == nil && p.merged == "" { // Git holds all of a merge.
		err = r.checkOutside(ctx, tree.Workspace.Dir(), outside)
	}
	if err != nil {
		return err
	}
	r.prepared = p
	r.ran.Clear() // With what it installed, even a tree with no changes is another one.
	if r.clean == nil {
		return nil
	}
	return r.clean.takeInstalled(ctx, p)
}

// takeInstalled makes the clean tree anew, so that it has the ignored files and the caches as --prepare left them.
func (t *cleanTree) takeInstalled(ctx context.Context, p *prepared) error {
	earlier := &Earlier{Changes: p.changes, Times: slices.Clone(t.earlier.Times)}
	if t.earlier.Changes != nil {
		earlier.Changes = p.changes.Following(t.earlier.Changes)
	}
	fresh, err := openCleanTree(ctx, t.source, t.spec, earlier)
	if err != nil {
		return err
	}
	byPath := t.setUpAgain
	t.close()
	fresh.took, fresh.suite = t.took, t.suite
	*t = *fresh
	if byPath {
		err = t.setUp(ctx) // This installs the old dependencies, so each trial installs its own.
	} else if p.merged == "" {
		earlier.installed = p
	}
	t.closeCaches()
	return err
}

// since returns what the work changed after --prepare.
func (p *prepared) since(all *changes.Set) *changes.Set {
	if p == nil {
		return all
	}
	return all.Following(p.changes.Inverse())
}

// before puts the prepared changes in front of those of an attempt that began with them in its copy.
func (p *prepared) before(own *changes.Set, tree Tree) *changes.Set {
	if p == nil || tree.Workspace == p.in {
		return own
	}
	return own.Following(p.changes)
}

// start returns the time from which a merge is the work's own.
func (p *prepared) start() int64 {
	if p == nil {
		return files.Clock()
	}
	return p.began
}

// undone returns the files that --prepare changed, and that are as they were before it in a set of all the changes.
// A list of dependencies counts if it has its old versions, whatever else is new in it.
func (p *prepared) undone(all *changes.Set) []changes.File {
	if p == nil {
		return nil
	}
	changed := pathsOf(all.Files)
	return without(p.changes.Files, func(file changes.File) bool {
		at, found := slices.BinarySearch(changed, file.Path)
		return found && !checkfiles.RestoresVersions(file, all.Files[at].After)
	})
}

// isAmong takes paths in the order that a Set has them.
func isAmong(paths []string, path string) bool {
	_, found := slices.BinarySearch(paths, path)
	return found
}

// checkPrepared refuses work that passes by taking back the upgrade, the codemod or the merge that it was to adapt to.
func (c *Checks) checkPrepared(ctx context.Context, all *changes.Set) error {
	undone := c.prepared.undone(all)
	if len(undone) == 0 {
		return nil
	}
	list := ListFiles(undone)
	feedback := prompt("prepare_undone", list)
	switch merged := c.prepared.merged; {
	case merged != "" && !git.HasMerged(ctx, c.Workspace.Dir(), merged):
		feedback = prompt("merge_undone", list, merged)
	case len(undone) < len(c.prepared.changes.Files) && (merged != "" || !checkfiles.AltersDependencies(undone)):
		return nil
	}
	return reject(feedback, "prepare_undone", "the work takes back what --prepare did to "+list,
		"read the answer; if the change cannot work here, narrow the command")
}

// WarnOfUndone says where accepted work may lack a prepared change.
func (r *Rules) WarnOfUndone(verdict Verdict) {
	p := r.prepared
	if p == nil || verdict.Changes == nil || verdict.Refusal != nil {
		return
	}
	undone, what := p.undone(verdict.Changes), "--prepare"
	if p.merged != "" {
		what = "the merge"
	}
	if len(undone) > 0 {
		r.warn("the model took back what " + what + " did to " + ListFiles(undone))
	}
	// One upgrade among several can be taken back inside a file.
	upgraded := pathsOf(p.changes.Files)
	edited := without(p.since(verdict.Changes).Files, func(file changes.File) bool {
		return !isAmong(upgraded, file.Path) || isAmong(pathsOf(undone), file.Path) || !checkfiles.AltersDependencies([]changes.File{file})
	})
	if len(edited) > 0 {
		r.warn("the model changed the dependencies that " + what + " had set in " + ListFiles(edited))
	}
}

// notesOnPrepared stands for notesOnBefore, because the tree that the model finds is not the one that was checked then.
func (c *Checks) notesOnPrepared() []string {
	lines := []string{prompt("note_prepared")}
	if !c.passedBefore() && c.before.failedForBug() && !c.spec.AllowTestChanges && len(c.spec.EditTests) == 0 {
		lines = append(lines, prompt("note_prepared_failed"))
	}
	if !c.passedBefore() && c.spec.AllowFailing {
		lines = append(lines, prompt("note_allow_failing"))
	}
	return lines
}
