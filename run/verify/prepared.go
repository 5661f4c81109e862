package verify

import (
	"context"
	"slices"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/verify/checkfiles"
	"github.com/errand/errand/run/workspace"
	"github.com/errand/errand/run/workspace/changes"
	"github.com/errand/errand/run/workspace/git"
	"github.com/errand/errand/schemas"
)

// prepared is the part of the work that --prepare did. Its methods take nil for a run without one.
type prepared struct {
	changes *changes.Set
	// in is the workspace that it ran in. The baseline of an attempt's copy is from after it.
	in    *workspace.Workspace
	began int64
	// merging is true if it left a merge in progress, and so brought in work that is not the caller's.
	merging bool
}

// Prepare has run make the first changes of the work, between Begin and the first verdict.
// setUp installs the dependencies again, and is called if those changes alter them.
func (r *Rules) Prepare(ctx context.Context, tree Tree, run, setUp func() error) error {
	// The command may install where both trees look, so the run before the work has to end first.
	if err := r.awaitBefore(ctx); err != nil {
		return err
	}
	p := &prepared{in: tree.Workspace, began: files.Clock()}
	err := run()
	if err == nil {
		p.changes, err = tree.Changes(ctx)
	}
	if dir := git.Locate(tree.Workspace.Dir()).Dir; dir != "" {
		p.merging = git.ReadFile(dir, "MERGE_HEAD") != ""
	}
	if err == nil && !p.merging && checkfiles.AltersDependencies(p.changes.Files) {
		if err = setUp(); err == nil {
			p.changes, err = tree.Changes(ctx)
		}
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
	} else if !p.merging {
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

// Undone returns the files that --prepare changed, and that are as they were before it in a set of all the changes.
func (r *Rules) Undone(all *changes.Set) []changes.File {
	if r.prepared == nil {
		return nil
	}
	changed := map[string]bool{}
	for _, file := range all.Files {
		changed[file.Path] = true
	}
	return r.prepared.changes.Only(func(file changes.File) bool { return !changed[file.Path] }).Files
}

// checkPrepared refuses work that passes by taking back the upgrade or the codemod that it was to adapt to.
func (r *Rules) checkPrepared(all *changes.Set) error {
	undone := r.Undone(all)
	if len(undone) == 0 || len(undone) < len(r.prepared.changes.Files) && (r.prepared.merging || !checkfiles.AltersDependencies(undone)) {
		return nil
	}
	list := ListFiles(undone)
	return reject(prompt("prepare_undone", list), "prepare_undone", "the work takes back what --prepare did to "+list,
		"read the answer; if the change cannot work here, narrow the command")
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

// noteMergedTests names the tests that a merge brought and that the model then cut. They have no old form to be held to.
func (p *proof) noteMergedTests() {
	if p.prepared == nil || !p.prepared.merging {
		return
	}
	brought := pathsOf(p.prepared.changes.Files)
	for _, file := range p.prepared.since(p.set).Files {
		if _, found := slices.BinarySearch(brought, file.Path); !found || !checkfiles.IsTest(file.Path) {
			continue
		}
		if diff, err := file.Diff(); err != nil || diff.Removed > 0 {
			p.notes.add(schemas.ExpectationChanged, file.Path, 0, "the model changed or removed tests that came with the merge")
		}
	}
}
