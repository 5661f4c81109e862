package batch

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"unicode"

	"github.com/errand/errand/run"
	"github.com/errand/errand/run/attempt"
	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/internal/wait"
	"github.com/errand/errand/run/spec"
	"github.com/errand/errand/schemas"
)

const (
	maxLineBytes = attempt.MaxPromptBytes
	maxLines     = 10_000_000
	maxBadLines  = 100
	// maxNameBytes leaves room for a suffix in the 255 bytes of a file's name.
	maxNameBytes = 230
)

// taskFile is a private copy of the input. It can be read again and again, and cannot change once it is checked.
type taskFile struct {
	name string
	file *os.File
}

// copyTasks copies the tasks at path, or on stdin for "-", into dir.
func copyTasks(ctx context.Context, path, dir string) (*taskFile, error) {
	file, err := os.Create(filepath.Join(dir, "tasks.jsonl"))
	if err != nil {
		return nil, noScratch(err)
	}
	tasks := &taskFile{name: path, file: file}
	if path == "-" {
		tasks.name = "stdin"
	}
	_, err = wait.For(ctx, func() (_ []byte, err error) { // a pipe may never end
		input := os.Stdin
		if path != "-" {
			if input, err = os.Open(path); err != nil {
				return nil, err
			}
			defer input.Close()
		}
		_, err = io.Copy(&limitedLines{Writer: file}, config.Text(input))
		return nil, err
	})
	if err == nil {
		return tasks, nil
	}
	file.Close()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if failure, ok := errors.AsType[*schemas.Error](err); ok {
		return nil, failure
	}
	return nil, schemas.Setup("bad_input", "cannot read the tasks from %s: %v", tasks.name, config.Cause(err)).
		Fix("check the path, and that TMPDIR has room for a copy")
}

// limitedLines fails as soon as a line is too long or there are too many, without waiting for the end.
type limitedLines struct {
	io.Writer
	ended, length int
}

func (w *limitedLines) Write(data []byte) (int, error) {
	for piece := range bytes.Lines(data) {
		w.length += len(piece)
		if w.length > maxLineBytes {
			return 0, schemas.Setup("bad_task", "line %d is longer than the limit of %d MiB", w.ended+1, maxLineBytes>>20).
				Fix("put one task on each line, and large input in a file that the prompt names")
		}
		if w.ended == maxLines {
			return 0, schemas.Setup("bad_input", "the tasks pass the limit of %d lines", maxLines).Fix("split them into several batches")
		}
		if piece[len(piece)-1] == '\n' {
			w.ended, w.length = w.ended+1, 0
		}
	}
	return w.Writer.Write(data)
}

// each calls visit with every line that is not blank, until that returns false. visit must not keep the text.
func (f *taskFile) each(visit func(number int, text []byte) bool) error {
	lines := bufio.NewScanner(io.NewSectionReader(f.file, 0, 1<<62))
	lines.Buffer(make([]byte, 64<<10), maxLineBytes+1)
	for number := 1; lines.Scan(); number++ {
		// Files that were joined keep their byte-order marks.
		text := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\uFEFF")))
		if len(text) > 0 && !visit(number, text) {
			break
		}
	}
	if err := lines.Err(); err != nil {
		return noScratch(err)
	}
	return nil
}

// eachTask calls visit with every task of a file that has been checked.
func (f *taskFile) eachTask(visit func(run.Task) bool) error {
	return f.each(func(_ int, text []byte) bool {
		task, _ := spec.Decode(text) // The check of the file has accepted this line.
		return visit(task)
	})
}

// checker finds all that is wrong with a task file, and enters the shard's tasks in the tally.
type checker struct {
	tally *tally
	shard Shard
	// validate is what a task must pass besides its form.
	validate func(run.Task) (entry, error)
	// general is an error that lies in the flags or settings. It is not for every line to repeat.
	general error

	lines map[key]int32 // where each id was first seen
	bad   int
}

func (c *checker) check(ctx context.Context, tasks *taskFile) error {
	c.lines = map[key]int32{}
	var stop error
	summary := c.tally.summary
	err := tasks.each(func(number int, text []byte) bool {
		problem := c.enter(number, text)
		switch {
		case ctx.Err() != nil:
			stop = context.Cause(ctx)
		case problem == nil:
		case c.general != nil && problem.Error() == c.general.Error():
			stop = problem
		default:
			if c.bad++; c.bad <= maxBadLines {
				c.tally.update(func() {
					summary.BadLines = append(summary.BadLines, schemas.BadLine{Line: number, Error: *schemas.AsError(problem)})
				})
			}
		}
		return stop == nil
	})
	switch {
	case err != nil:
		return err
	case c.bad > 0:
		return c.refusal(tasks.name)
	case stop == nil && len(c.lines) == 0:
		return schemas.Setup("bad_input", "%s holds no tasks", tasks.name).Fix(`write one to a line, such as {"id": "a", "prompt": "..."}`)
	}
	return stop
}

func (c *checker) enter(number int, text []byte) error {
	if text[0] == '[' || len(text) == 1 {
		return schemas.Setup("bad_task", "it is not a whole task").Fix("put each on a line of its own, as jq -c '.[]' does for a list")
	}
	task, err := spec.Parse(text)
	if task.ID == "" {
		if err != nil {
			return err
		}
		return schemas.Setup("bad_task", "the task has no id").Fix("give each task an id of its own, by which a rerun knows it")
	}
	id := keyOf(task.ID)
	if first, seen := c.lines[id]; seen {
		return schemas.Setup("duplicate_id", "the id %q is also on line %d", task.ID, first).Fix("give each task an id of its own")
	}
	c.lines[id] = int32(number)
	if err != nil {
		return err
	}
	expected, err := c.validate(task)
	if err == nil && expected.mayWrite {
		err = c.checkCase(task.ID, number)
	}
	if err == nil && c.shard.has(id) {
		c.tally.expect(id, expected)
	}
	return err
}

// has reports whether any shard has a task with this id.
func (c *checker) has(id string) bool { return c.lines[keyOf(id)] > 0 }

// checkCase refuses two ids that would share one patch, where file names usually ignore case.
func (c *checker) checkCase(id string, number int) error {
	if runtime.GOOS == "linux" {
		return nil
	}
	folded := keyOf("\x00" + strings.ToLower(id))
	if first, seen := c.lines[folded]; seen {
		return schemas.Setup("duplicate_id", "the id %q differs only in case from that on line %d", id, first).
			Fix("rename one: an id names a file")
	}
	c.lines[folded] = int32(number)
	return nil
}

func (c *checker) refusal(name string) error {
	const shown = 10
	found := c.tally.summary.BadLines
	var text []string
	for _, bad := range found[:min(len(found), shown)] {
		text = append(text, fmt.Sprintf("%s, line %d: %s", name, bad.Line, bad.Message))
	}
	if c.bad > shown {
		text = append(text, fmt.Sprintf("and %d more lines", c.bad-shown))
	}
	return schemas.Setup(found[0].Code, "%s", strings.Join(text, "\n")).Fix("no task was run; for line %d, %s", found[0].Line, found[0].Hint)
}

// checkFileName refuses an id that cannot be the name of a file in a folder.
func checkFileName(id string) error {
	if id == "." || id == ".." || len(id) > maxNameBytes || strings.ContainsAny(id, `/\`) ||
		strings.ContainsFunc(id, unicode.IsControl) || !filepath.IsLocal(id+patchSuffix) {
		return schemas.Setup("bad_task", "the id %q cannot name the task's files", id).
			Fix("use at most %d bytes, with no slash, backslash or control character", maxNameBytes)
	}
	return nil
}

// checkIsolated refuses the keys by which a task would change the caller's tree, or depend on the order of the others.
func checkIsolated(task run.Task) error {
	for _, output := range []struct{ key, path, fix string }{
		{"diff", task.Diff, "each task's patch is in --patch-dir"},
		{"events", task.Events, "pass --events-dir"},
		{"report", task.Report, "--report gives an overview, and errand session show a task's whole story"},
		{"sarif", task.SARIF, "set findings, and read them from the task's result"},
		{"code_quality", task.CodeQuality, "set findings, and read them from the task's result"},
		{"record", task.Record, "record the task on its own, with errand --task"},
	} {
		if output.path != "" {
			return schemas.Setup("bad_task", "a task in a batch cannot have %q, which would write to your tree", output.key).
				Fix("leave it out: %s", output.fix)
		}
	}
	if task.Resume == "latest" {
		return schemas.Setup("bad_task", "in a batch, the latest session could be any task's").
			Fix("resume by the session_id of the task's result")
	}
	return nil
}
