package batch

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand/errand/run"
	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/internal/text"
	"github.com/errand/errand/run/spec"
	"github.com/errand/errand/run/workspace/changes"
	"github.com/errand/errand/run/workspace/git"
	"github.com/errand/errand/schemas"
)

// patch is the work of one completed task.
type patch struct {
	// file is "" for a task that changed nothing in its clone, which is checked all the same.
	id, file string
	// repository is the clone that it applies in, from the workspace, or "" for the workspace itself.
	repository string
	// within is the way from the top of the repository, where the patch's paths start, down to the workspace.
	within string
	patchContent
	// The rest is filled in as it is merged.
	paths    []string
	conflict *conflict
	merged   bool
	// moves has the new path of each file that it moves. It is nil until that is needed.
	moves map[string]string
	// alreadyApplied says that the tree had all of its changes before its turn.
	alreadyApplied bool
}

// fromWorkspace turns a path of the patch into one as changes and overlaps have it. It leaves one that is outside as it is.
func (p *patch) fromWorkspace(name, within string) string {
	if below, inside := strings.CutPrefix(name, within); inside && filepath.IsLocal(below) {
		return path.Join(filepath.ToSlash(p.repository), below)
	}
	return name
}

type conflict struct {
	ID string `json:"id"`
	// Paths are the files that did not merge, from the workspace.
	Paths  []string `json:"paths"`
	Reason string   `json:"reason"`
}

// Apply is the work of applying the patches of a batch's completed tasks, in the order of their results.
// Run it with rollback_on_failure, so that nothing stays if the checks fail. patchDir may be empty.
// options are the job's own, with which each clone in its workspace is checked.
func Apply(options run.Options, results, patchDir string) run.Stages {
	var patches []*patch
	var clones []*clone
	return run.Stages{
		NoJudge: true, NotResumable: true,
		Validate: func(_ context.Context, job *run.Job) (err error) {
			patches, err = readPatches(job, results, cmp.Or(patchDir, defaultPatchDir(results)))
			if job.Watch(namedPaths(patches)...); err == nil {
				clones, err = findClones(job, options, patches)
			}
			patches = slices.DeleteFunc(patches, func(p *patch) bool { return p.file == "" })
			return err
		},
		Work: func(ctx context.Context, job *run.Job) error {
			err := applyPatches(ctx, job, options, patches, clones)
			reportPatches(job, patches, clones, false)
			return err
		},
		AfterChecks: func(_ context.Context, job *run.Job) error {
			job.KeepChanges()
			if conflicting := reportPatches(job, patches, clones, true); conflicting != nil {
				return schemas.Fail(schemas.Blocked, "conflict", "the patches of these tasks conflict, and only the others were applied: %s",
					text.List(conflicting, 100)).
					Fix("run those tasks again on the tree as it now is, with a new --out; output.conflicts names their files")
			}
			return nil
		},
	}
}

// namedPaths returns the files of the patches, from the workspace. Git may ignore some, as after git add -f.
func namedPaths(patches []*patch) (paths []string) {
	for _, p := range patches {
		for name := range p.adds {
			paths = append(paths, p.fromWorkspace(name, p.within))
		}
	}
	return paths
}

// reportPatches sets the job's output, and returns the ids of the patches that conflict.
func reportPatches(job *run.Job, patches []*patch, clones []*clone, kept bool) (conflicting []string) {
	applied, already, conflicts := []string{}, []string{}, []*conflict{}
	for _, p := range patches {
		if p.conflict != nil {
			conflicts, conflicting = append(conflicts, p.conflict), append(conflicting, p.id)
		} else if kept {
			applied = append(applied, p.id)
			if p.alreadyApplied {
				already = append(already, p.id)
			}
		}
	}
	fields := map[string]any{"applied": applied, "already_applied": already, "conflicts": conflicts}
	if reportClones(job.Result, clones); clones != nil {
		fields["clones"] = clones
	}
	output, _ := json.Marshal(fields)
	job.SetOutput(job.Tree.Workspace.Masker().MaskJSON(output))
	job.Result.Answer = "Applied the changes of " + text.Count(len(applied)-len(already), "task") + "."
	if len(already) > 0 {
		job.Result.Answer += " The tree already had those of " + text.Count(len(already), "task") + "."
	}
	return conflicting
}

// readPatches returns the patches of the results that count. It refuses if any is missing, or is not its result's.
func readPatches(job *run.Job, path, dir string) (patches []*patch, err error) {
	if job.Spec.Permissions == schemas.ReadOnly || job.Spec.Permissions == schemas.Ask {
		return nil, schemas.Setup("bad_flag", "patches cannot be applied with the permissions %s", job.Spec.Permissions).
			Fix("pass --permissions workspace")
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, schemas.Setup("bad_input", "the results %s are not an ordinary file", path).Fix("name the file that errand batch wrote")
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, schemas.Setup("bad_input", "cannot read the results %s: %v", path, config.Cause(err)).Fix("check the path")
	}
	defer file.Close()
	counted := newTally()
	var ids []string
	err = scanResults(file, isCutShort, func(result outcome, at place) {
		id := keyOf(result.ID)
		known, seen := counted.find(id)
		if !seen {
			ids = append(ids, result.ID)
		}
		known.hash = result.Run.TaskHash // The latest version of a task is the one whose patch is there.
		counted.entries[id] = known
		counted.record(id, result.Status, result.Run.TaskHash, at)
	}, func(warning string) { job.Emit(schemas.Event{Type: schemas.Warning, Text: warning}) })
	if err == nil && ids == nil {
		err = schemas.Setup("bad_results", "%s holds no results", path).Fix("name the file that errand batch wrote")
	}
	if failed := counted.summary.Failed; failed > 0 {
		job.Emit(schemas.Event{Type: schemas.Warning, Text: "left out: " + text.Count(failed, "task") + " that did not complete"})
	}
	for _, id := range ids {
		if entry, _ := counted.find(keyOf(id)); entry.status == completed && err == nil {
			var p *patch
			p, err = readPatch(job.Spec.Dir, file, entry.place, id, dir)
			if p != nil {
				patches = append(patches, p)
				if p.empty {
					job.Emit(schemas.Event{
						Type: schemas.Warning, Text: "the patch of " + id + " is empty, because a patch holds no permission but the executable bit",
					})
				}
			}
		}
	}
	return patches, err
}

// readPatch returns nil for a task that changed nothing, unless its clone is there.
func readPatch(workspace string, results *os.File, at place, id, dir string) (*patch, error) {
	var result changed
	line, err := readLine([]*os.File{results}, at)
	if err := cmp.Or(err, json.Unmarshal(line, &result)); err != nil {
		return nil, schemas.Setup("bad_results", "the result of %q cannot be read: %v", id, err).Fix("name a file that errand batch wrote")
	}
	p := &patch{id: id, repository: result.Run.Repository}
	if len(result.Changes) == 0 {
		if p.repository == "" || !hasClone(workspace, p.repository) {
			return nil, nil
		}
		return p, nil
	}
	p.file, _ = filepath.Abs(filepath.Join(dir, id+patchSuffix))
	if err := checkFileName(id); err != nil {
		return nil, err
	}
	if info, err := os.Stat(p.file); err != nil || !info.Mode().IsRegular() {
		return nil, schemas.Setup("bad_input", "the task %q changed files, and there is no patch %s", id, p.file).
			Fix("name the batch's folder of patches with --patch-dir; if the patch is lost, run the task again with a new --out")
	}
	if p.patchContent, err = scanPatch(p.file); err != nil {
		return nil, p.unreadable(err)
	}
	if !p.belongsTo(result) {
		return nil, p.mismatch()
	}
	if p.repository == "" {
		_, p.within = git.Enclosing(workspace)
		return p, nil
	}
	if !hasClone(workspace, p.repository) {
		return nil, schemas.Setup("bad_input", "the task %q is for the clone %s, which is not in %s", id, p.repository, workspace).
			Fix("run this in the folder of clones")
	}
	return p, nil
}

func hasClone(workspace, repository string) bool {
	clone, err := spec.Confine(workspace, "cwd", repository)
	return err == nil && clone == filepath.Join(workspace, repository) && files.IsDir(clone)
}

// applyPatches merges the patches in a copy, so that the tree itself never holds half of one or a conflict's markers.
func applyPatches(ctx context.Context, job *run.Job, options run.Options, patches []*patch, clones []*clone) error {
	if len(patches)+len(clones) == 0 {
		return nil
	}
	tree, err := job.Tree.Copies().Get(ctx)
	if err != nil {
		return err
	}
	defer tree.Release()
	tracker := tree.NewTracker(tree.Dir, changes.Options{WatchPaths: namedPaths(patches)})
	defer tracker.Close()
	if err := tracker.Begin(ctx); err != nil {
		return err
	}
	byRepository := map[string][]*patch{}
	for _, p := range patches {
		byRepository[p.repository] = append(byRepository[p.repository], p)
	}
	for _, c := range clones {
		var named []string
		for _, p := range byRepository[filepath.FromSlash(c.Repository)] {
			named = slices.AppendSeq(named, maps.Keys(p.adds))
		}
		c.tracker = tree.NewTracker(filepath.Join(tree.Dir, c.Repository), changes.Options{WatchPaths: named})
		defer c.tracker.Close()
		if err := c.tracker.Begin(ctx); err != nil {
			return err
		}
	}
	for repository, some := range byRepository {
		if err := mergePatches(ctx, filepath.Join(job.Spec.Dir, repository), filepath.Join(tree.Dir, repository), some); err != nil {
			return cmp.Or(context.Cause(ctx), error(schemas.Setup("apply_failed", "cannot merge the patches: %v", err).
				Fix("check that git is version 2.32 or later, and that the disk has room")))
		}
	}
	for _, p := range patches {
		if err := p.checkUnchanged(); err != nil {
			return err
		}
	}
	set, err := tracker.Changes(ctx)
	if err != nil {
		return err
	}
	w := job.Tree.Workspace
	for _, file := range set.Files {
		// The gate says whether a model could have written there, which is where a patch comes from.
		root, _, err := w.Entry(job.As(ctx, "apply"), file.Path)
		if err != nil {
			return schemas.Fail(schemas.Blocked, "denied", "nothing was applied: %v", err).Fix("denied names the flag that would allow it")
		}
		root.Close()
	}
	if err := checkClones(ctx, job, options, clones); err != nil {
		return err
	}
	if edited := set.ApplyConflicts(w.Dir()); len(edited) > 0 {
		slices.Sort(edited)
		return schemas.Fail(schemas.Blocked, "edited_since", "nothing was applied, because these files changed meanwhile: %s",
			strings.Join(edited, ", ")).
			Fix("run it again")
	}
	if err := job.Tree.BeginChange(ctx); err != nil {
		return err
	}
	if err := set.Apply(w.Dir()); err != nil {
		return schemas.Setup("apply_failed", "cannot write the changes: %v", err).Fix("check that the disk has room")
	}
	return nil
}
