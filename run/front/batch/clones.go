package batch

import (
	"cmp"
	"context"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand/errand/run"
	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/internal/text"
	"github.com/errand/errand/run/workspace/changes"
	"github.com/errand/errand/schemas"
)

// clone is a repository in the workspace that some completed task worked in. Its merged changes get a verdict of their own.
type clone struct {
	Repository   string                `json:"repository"`
	Verification *schemas.Verification `json:"verification"`
	Error        *schemas.Error        `json:"error"`

	settings  *config.Settings
	hasCheck  bool
	attention []schemas.Attention
	tracker   *changes.Tracker
}

// findClones loads the settings of each clone that a patch is for. If all patches are for clones, the job itself checks nothing.
func findClones(job *run.Job, options run.Options, patches []*patch) (clones []*clone, err error) {
	names := map[string]bool{}
	for _, p := range patches {
		names[p.repository] = true
	}
	folders := newFolderSettings(options.Source, job.Spec.Settings)
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if name == "" {
			continue
		}
		dir := filepath.Join(job.Spec.Dir, name)
		settings, err := folders.load(dir)
		if err != nil {
			return nil, err
		}
		own := *cmp.Or(settings, job.Spec.Settings)
		own.Dir, own.Verify, own.Setup = dir, cmp.Or(own.Verify, job.Spec.Settings.Verify), cmp.Or(own.Setup, job.Spec.Settings.Setup)
		if settings == nil {
			own.Protect = nil // These globs start at the workspace, where the job applies them.
		}
		clones = append(clones, &clone{Repository: filepath.ToSlash(name), settings: &own, hasCheck: options.Flags.Verify+own.Verify != ""})
	}
	if clones != nil && !names[""] {
		err = job.DropCheck()
	}
	return clones, err
}

// checkClones gives the verdict on each clone, so that one refusal names all that fail. Nothing is in the workspace yet.
func checkClones(ctx context.Context, job *run.Job, options run.Options, clones []*clone) error {
	var first *clone
	var failed, unchecked []string
	for _, c := range clones {
		if !c.hasCheck {
			unchecked = append(unchecked, c.Repository)
		}
		set, err := c.tracker.ChangesToFiles(ctx)
		if err != nil {
			return err
		}
		if c.check(ctx, job, options, set); ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if c.Error != nil {
			first, failed = cmp.Or(first, c), append(failed, c.Repository)
		}
	}
	if len(unchecked) > 0 && len(unchecked) < len(clones) {
		job.Emit(schemas.Event{Type: schemas.Warning, Text: "these clones have no check: " + text.List(unchecked, 100)})
	}
	if first == nil {
		return nil
	}
	failure := *first.Error
	failure.Message = "nothing was applied, because of " + text.List(failed, 100) + "; in " + first.Repository + ", " + failure.Message
	return &failure
}

// check does in a copy of the clone what a run started there would do with these changes.
func (c *clone) check(ctx context.Context, job *run.Job, options run.Options, set *changes.Set) {
	if !c.hasCheck && len(c.settings.Protect)+len(c.settings.FailOn) == 0 {
		return
	}
	flags := &options.Flags
	flags.DryRun, flags.NoSession, flags.RollbackOnFailure = true, true, false
	flags.Cwd, flags.Events, flags.Diff, flags.Report, flags.Protect = "", "", "", "", nil
	options.Settings, options.Exiting = c.settings, false
	options.OnEvent = func(event schemas.Event) {
		if event.Type == schemas.Warning {
			event.Text = c.Repository + ": " + event.Text
		}
		if slices.Contains([]schemas.EventType{schemas.Warning, schemas.SetUp, schemas.Verified, schemas.Denied}, event.Type) {
			job.Emit(event)
		}
	}
	result := run.DoStages(ctx, options, run.Task{}, run.Stages{
		NoJudge: true, NotResumable: true,
		Validate: func(_ context.Context, inClone *run.Job) error {
			for _, file := range set.Files {
				inClone.Watch(file.Path)
			}
			return nil
		},
		Work: func(ctx context.Context, inClone *run.Job) error {
			dir := inClone.Tree.Workspace.Dir()
			if edited := set.ApplyConflicts(dir); len(edited) > 0 {
				return schemas.Setup("setup_failed", "--setup changes files that the patches change too: %s", strings.Join(edited, ", ")).
					Fix("use a command that only installs, such as npm ci")
			}
			if err := inClone.Tree.BeginChange(ctx); err != nil {
				return err
			}
			return set.Apply(dir)
		},
	})
	c.Verification, c.attention = result.Verification, result.Attention
	if result.Error != nil {
		c.Error = result.Error
		c.Error.Status = result.Status
	}
}

// reportClones adds the clones' attention to the job's. Its verification is that of a clone that failed, or else of the first.
func reportClones(result *schemas.Result, clones []*clone) {
	for _, c := range clones {
		if c.Verification != nil && (result.Verification == nil || result.Verification.Passed && !c.Verification.Passed) {
			result.Verification = c.Verification
		}
		for _, item := range c.attention {
			item.Path = new(path.Join(c.Repository, *cmp.Or(item.Path, new(""))))
			isSame := func(known schemas.Attention) bool {
				return known.Place() == item.Place() && known.Detail == item.Detail
			}
			if !slices.ContainsFunc(result.Attention, isSame) {
				result.Attention = append(result.Attention, item)
			}
		}
	}
}
