package batch

import (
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

// addSettings gives a task the restrictions and the check that a run started in its folder would have.
func (f folderSettings) addSettings(task run.Task) (run.Task, error) {
	dir, err := spec.Confine(f.batch.Dir, "cwd", task.Cwd)
	if task.Cwd == "" || f.batch.Isolated || err != nil {
		return task, nil //nolint:nilerr // Resolving the task reports a bad cwd.
	}
	own, known := f.loaded[dir]
	if !known {
		if slices.ContainsFunc(files.Down(f.batch.Dir, dir), func(at string) bool { return at != f.batch.Dir && config.FileIn(at) != "" }) {
			source := f.source
			source.Dir = dir
			if own, err = config.Load(source); err != nil {
				return task, err
			}
		}
		f.loaded[dir] = own
	}
	if own == nil {
		return task, nil
	}
	task.Protect, task.DenyPath = slices.Concat(task.Protect, own.Protect), slices.Concat(task.DenyPath, own.Permissions.DenyPaths)
	task.FailOn = slices.Concat(task.FailOn, own.FailOn)
	task.RequireSandbox = task.RequireSandbox || own.Permissions.RequireSandbox
	if own.Permissions.Mode == schemas.ReadOnly {
		task.Permissions = schemas.ReadOnly
	}
	if own.Verify != f.batch.Verify && own.Verify != task.Verify {
		task.Verify = strings.TrimSpace(own.Verify + "\n" + task.Verify)
	}
	return task, nil
}
