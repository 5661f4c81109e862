package output

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/spec"
	"github.com/errand/errand/run/workspace/git"
	"github.com/errand/errand/run/workspace/secret"
	"github.com/errand/errand/schemas"
)

// pipeWait is how long an output that is a pipe may keep a run waiting for its reader.
const pipeWait = 30 * time.Second

// outputFiles are what a run writes besides its result. They are opened before anything is spent.
type outputFiles struct {
	events, diff, report, record, sarif, codeQuality *os.File
	// placeholders were made only to prove that they can be.
	placeholders []string
	// err is the first failure to write.
	err error
}

// open opens the files that a task's keys name, unless they are open already.
func (f *outputFiles) open(task schemas.Task) error {
	for _, output := range spec.Outputs(task) {
		file := map[string]**os.File{
			"events": &f.events, "diff": &f.diff, "report": &f.report, "record": &f.record, "sarif": &f.sarif, "code_quality": &f.codeQuality,
		}[output.Key]
		if *file != nil {
			continue
		}
		path, _ := filepath.Abs(output.Path)
		err := f.checkFree(output.Path, task)
		if err == nil {
			*file, err = f.create(path, output.Key)
		}
		if err != nil {
			return schemas.Setup("output", "cannot write %s %s: %v", spec.FlagOf(output.Key), output.Path, config.Cause(err)).
				Fix("choose another path")
		}
	}
	return nil
}

// checkFree refuses a path whose content the run needs, or is already writing.
func (f *outputFiles) checkFree(path string, task schemas.Task) error {
	target, err := os.Stat(path)
	stdout, _ := os.Stdout.Stat()
	if path == "-" || (os.SameFile(target, stdout) && target.Mode()&os.ModeCharDevice == 0) {
		return errors.New("stdout is for the result alone")
	}
	if err != nil || !target.Mode().IsRegular() {
		return nil
	}
	for _, other := range slices.Concat(f.paths(), task.Attach, []string{task.Replay, task.PromptFile}) {
		if info, _ := os.Stat(other); os.SameFile(target, info) {
			return errors.New("the run uses that file for something else")
		}
	}
	if !IsReplaceable(path) && git.Tracks(files.Real(path)) {
		return errors.New("git tracks that file, and it holds something else")
	}
	return nil
}

// create opens a file. Only the events start it afresh: an old recording, patch or report stays until there is a new one.
func (f *outputFiles) create(path, name string) (*os.File, error) {
	flags := os.O_WRONLY | os.O_CREATE | syscall.O_NONBLOCK // A named pipe with no reader would otherwise hold the run for ever.
	if name == "events" {
		flags |= os.O_TRUNC
	} else if _, err := os.Lstat(path); err != nil {
		f.placeholders = append(f.placeholders, path)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(pipeWait / 3); ; time.Sleep(10 * time.Millisecond) {
		file, err := os.OpenFile(path, flags, 0o666)
		if !errors.Is(err, syscall.ENXIO) || time.Now().After(deadline) {
			return file, err
		}
	}
}

// dropPlaceholders removes those that are still empty, so that no command commits them. It leaves keep in place.
func (f *outputFiles) dropPlaceholders(keep *os.File) {
	f.placeholders = slices.DeleteFunc(f.placeholders, func(path string) bool {
		if keep != nil && keep.Name() == path {
			return false
		}
		if info, err := os.Lstat(path); err == nil && info.Size() == 0 {
			_ = os.Remove(path) // If it stays, it is merely empty.
		}
		return true
	})
}

func (f *outputFiles) all() []*os.File {
	return slices.DeleteFunc([]*os.File{f.events, f.diff, f.report, f.record, f.sarif, f.codeQuality},
		func(file *os.File) bool { return file == nil })
}

func (f *outputFiles) paths() (paths []string) {
	for _, file := range f.all() {
		if path, err := files.Resolve(file.Name()); err == nil {
			paths = append(paths, path)
		}
	}
	return paths
}

func (f *outputFiles) writeEvent(event schemas.Event) {
	if f.events != nil && f.err == nil {
		encoder := json.NewEncoder(deadlineWriter{f.events})
		encoder.SetEscapeHTML(false)
		f.fail(f.events, encoder.Encode(event))
	}
}

// write fills a file at the end of a run.
func (f *outputFiles) write(file *os.File, content func(io.Writer) error) {
	if file == nil {
		return
	}
	held, _ := file.Stat()
	if current, _ := os.Stat(file.Name()); held != nil && held.Mode().IsRegular() && !os.SameFile(held, current) {
		// It was a placeholder, or a command such as git clean took it away. Whatever now has its name is not written through.
		_ = os.Remove(file.Name())
		fresh, err := os.OpenFile(file.Name(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if f.fail(file, err); err != nil {
			return
		}
		defer fresh.Close()
		file = fresh
	}
	_ = file.Truncate(0) // A command may have written to it; a pipe has nothing to cut.
	buffered := bufio.NewWriter(deadlineWriter{file})
	f.fail(file, cmp.Or(content(buffered), buffered.Flush()))
}

func (f *outputFiles) fail(file *os.File, err error) {
	if err != nil && f.err == nil {
		f.err = schemas.Setup("output", "cannot write %s: %v", file.Name(), config.Cause(err)).
			Fix("check that the disk has room, or that the pipe has a reader")
	}
}

func (f *outputFiles) close() error {
	f.dropPlaceholders(nil)
	for _, file := range f.all() {
		f.fail(file, file.Close())
	}
	return f.err
}

// deadlineWriter gives the reader of a pipe pipeWait for each write.
type deadlineWriter struct{ file *os.File }

func (w deadlineWriter) Write(data []byte) (int, error) {
	_ = w.file.SetWriteDeadline(time.Now().Add(pipeWait)) // A regular file has no deadline, and needs none.
	return w.file.Write(data)
}

// recordingWriter takes a recording in whole lines of JSON. An old recording is kept until the first reply.
type recordingWriter struct {
	file   *os.File
	masker *secret.Masker
	lines  int
	header []byte
}

func (w *recordingWriter) Write(line []byte) (int, error) {
	text := w.masker.MaskJSON(line)
	switch w.lines++; w.lines {
	case 1:
		w.header = slices.Clone(text)
		return len(line), nil
	case 2:
		text, _ = append(w.header, text...), w.file.Truncate(0) // A pipe has nothing to cut.
	}
	_, err := deadlineWriter{w.file}.Write(text)
	return len(line), config.Cause(err)
}
