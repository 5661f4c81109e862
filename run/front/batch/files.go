package batch

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand/errand/run"
	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/workspace/git"
	"github.com/errand/errand/schemas"
)

const (
	patchSuffix  = ".patch"
	eventsSuffix = ".events.jsonl"
)

// defaultPatchDir lies beside the results: results.patches for results.jsonl.
func defaultPatchDir(out string) string {
	return strings.TrimSuffix(out, ".jsonl") + ".patches"
}

// ownPaths are what the batch writes, which no copy of the workspace should hold.
func (b *Batch) ownPaths(isTask func(id string) bool) (paths []string, err error) {
	o := &b.options
	add := func(path string) {
		if absolute, err := filepath.Abs(path); path != "" && err == nil {
			paths = append(paths, absolute)
		}
	}
	for _, path := range append([]string{b.scratch, o.Out, o.Out + ".lock", o.JUnit, o.Report}, o.Run.Outputs...) {
		add(path)
	}
	for suffix, dir := range map[string]string{patchSuffix: b.patchDir(), eventsSuffix: o.EventsDir} {
		if dir == "" || !holdsProjectFiles(o.Run.Settings.Dir, dir, suffix, isTask) {
			add(dir)
			continue
		}
		err = cmp.Or(err, b.tasks.eachTask(func(task run.Task) bool {
			add(filepath.Join(dir, task.ID+suffix))
			return true
		}))
	}
	return paths, err
}

// holdsProjectFiles reports whether a folder for the tasks' files is also in use by the project, as patches/ often is.
func holdsProjectFiles(workspace, dir, suffix string, isTask func(id string) bool) bool {
	dir, err := config.ResolveDir(dir)
	if below, _ := filepath.Rel(cmp.Or(git.Locate(workspace).Top, workspace), dir); err != nil || !filepath.IsLocal(below) {
		return false
	}
	entries, _ := os.ReadDir(dir)
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		id, ours := strings.CutSuffix(entry.Name(), suffix)
		return !ours || !isTask(id)
	})
}

// replaceFile gives path new content in one step, so that a reader or a rerun never finds half of it.
func replaceFile(path string, content func(io.Writer) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return files.Replace(path, 0o666, content)
}

func cannotWrite(flag, path string, err error) error {
	if err == nil {
		return nil
	}
	return schemas.Setup("output", "cannot write %s %s: %v", flag, path, config.Cause(err)).Fix("check the path, and that the disk has room")
}

// probeDir finds out that a folder cannot be written while that still costs nothing.
func probeDir(dir string) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	file, err := os.CreateTemp(dir, ".errand-")
	if err != nil {
		return err
	}
	return cmp.Or(file.Close(), os.Remove(file.Name()))
}

// checkRereadable refuses a pipe among the files that every task reads, since only the first would get its content.
func checkRereadable(flags run.Task) error {
	var schema string
	_ = json.Unmarshal(flags.OutputSchema, &schema) // otherwise it names no file
	for _, path := range append([]string{schema, flags.Replay}, flags.Attach...) {
		if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
			return schemas.Setup("bad_flag", "%s is not an ordinary file, which each task could read", path).Fix("save its content to a file first")
		}
	}
	return nil
}

// checkOutputs refuses an output that is no ordinary file, or is a file that the batch has another use for.
func checkOutputs(o Options, inputs []string) error {
	var taken []fs.FileInfo
	for _, file := range []*os.File{os.Stdin, os.Stdout, os.Stderr} {
		if info, err := file.Stat(); err == nil {
			taken = append(taken, info)
		}
	}
	for _, path := range inputs {
		if info, err := os.Stat(path); err == nil {
			taken = append(taken, info)
		}
	}
	named := map[string]bool{}
	for _, output := range [][2]string{{"--out", o.Out}, {"--junit", o.JUnit}, {"--report", o.Report}} {
		flag, path := output[0], output[1]
		if path == "" {
			continue
		}
		absolute, _ := filepath.Abs(path)
		info, err := os.Stat(path)
		if path == "-" || err == nil && !info.Mode().IsRegular() {
			return cannotWrite(flag, path, errors.New("it must be an ordinary file"))
		}
		for _, other := range taken {
			named[absolute] = named[absolute] || os.SameFile(info, other)
		}
		if named[absolute] {
			return schemas.Setup("output", "%s %s is a file that the batch uses for something else", flag, path).Fix("choose another path")
		}
		named[absolute], taken = true, append(taken, info)
	}
	return nil
}
