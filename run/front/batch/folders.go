package batch

import (
	"cmp"
	"slices"
	"strings"

	"github.com/errand/errand/run"
	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/spec"
	"github.com/errand/errand/schemas"
)

// folderSettings holds the settings of the folders that tasks name as their cwd. All are loaded while the tasks are checked.
type folderSettings struct {
	source config.Source
	batch  *config.Settings
	loaded map[string]*config.Settings // nil for a folder that has none of its own
}

func newFolderSettings(source config.Source, batch *config.Settings) folderSettings {
	return folderSettings{source: source, batch: batch, loaded: map[string]*config.Settings{}}
}

// load returns the settings that a run started in dir would have, or nil if those are the batch's.
func (f folderSettings) load(dir string) (own *config.Settings, err error) {
	own, known := f.loaded[dir]
	if known || f.batch.Isolated {
		return own, nil
	}
	if slices.ContainsFunc(files.Down(f.batch.Dir, dir), func(at string) bool { return at != f.batch.Dir && config.FileIn(at) != "" }) {
		source := f.source
		source.Dir = dir
		if own, err = config.Load(source); err != nil {
			return nil, err
		}
	}
	f.loaded[dir] = own
	return own, nil
}

// setupOf returns the setup command in the settings of a root that has been loaded, or else the one in the batch's.
func (f folderSettings) setupOf(root string) string {
	return cmp.Or(cmp.Or(f.loaded[root], f.batch).Setup, f.batch.Setup)
}

// addSettings gives a task the restrictions and the check that a run started in its folder would have.
func (f folderSettings) addSettings(task, flags run.Task) (run.Task, error) {
	dir, err := spec.Confine(f.batch.Dir, "cwd", task.Cwd)
	if task.Cwd == "" || err != nil {
		return task, nil //nolint:nilerr // Resolving the task reports a bad cwd.
	}
	if _, err := f.load(spec.RootOf(f.batch.Dir, dir)); err != nil {
		return task, err
	}
	own, err := f.load(dir)
	if own == nil {
		return task, err
	}
	task.Protect, task.DenyPath = slices.Concat(task.Protect, own.Protect), slices.Concat(task.DenyPath, own.Permissions.DenyPaths)
	task.FailOn = slices.Concat(task.FailOn, own.FailOn)
	task.Mutants = max(task.Mutants, own.Mutants)
	task.RequireSandbox = task.RequireSandbox || own.Permissions.RequireSandbox
	if own.Permissions.Mode == schemas.ReadOnly {
		task.Permissions = schemas.ReadOnly
	}
	if own.Verify != f.batch.Verify && own.Verify != task.Verify {
		task.Verify = strings.TrimSpace(own.Verify + "\n" + task.Verify)
	}
	// The folder's settings may say how its own check is read, and have no say in the caller's.
	if own.Verify != "" && flags.Verify+flags.Holdout+f.batch.Verify == "" {
		task.AllowFailing, task.AllowTestChanges = task.AllowFailing || own.AllowFailing, task.AllowTestChanges || own.AllowTestChanges
		task.EditTests, task.TestReport = slices.Concat(task.EditTests, own.EditTests), slices.Concat(task.TestReport, own.TestReport)
		task.QuickVerify = task.QuickVerify || own.QuickVerify
	}
	return task, nil
}
