package batch

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"

	"github.com/errand/errand/run"
	"github.com/errand/errand/run/config"
	"github.com/errand/errand/schemas"
)

// Merge writes to Out the one result that counts for each task, in the tasks' order, from the files that shards wrote.
// It runs nothing, and needs no settings and no key.
func (b *Batch) Merge(ctx context.Context, paths []string) *schemas.BatchSummary {
	return b.Summary(b.inScratch(ctx, paths, func(ctx context.Context) error { return b.merge(ctx, paths) }))
}

func (b *Batch) merge(ctx context.Context, paths []string) error {
	lines := checker{tally: b.tally, validate: func(task run.Task) (entry, error) { return entry{hash: hashTask(task, nil, 0)}, nil }}
	if err := lines.check(ctx, b.tasks); err != nil {
		return err
	}
	var files []*os.File
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return schemas.Setup("bad_input", "cannot read the results %s: %v", path, config.Cause(err)).Fix("check the path")
		}
		defer file.Close()
		if err := b.takeIn(file, len(files)); err != nil {
			return err
		}
		files = append(files, file)
	}
	if err := b.checkReplaceable(); err != nil {
		return err
	}
	err := replaceFile(b.options.Out, func(w io.Writer) error {
		return b.eachLine(files, func(_ string, line []byte) (err error) {
			if line != nil {
				_, err = w.Write(append(line, '\n'))
			}
			return err
		})
	})
	if err != nil {
		return cannotWrite("--out", b.options.Out, err)
	}
	b.tally.update(func() { b.tally.summary.Out = &b.options.Out })
	dir, _ := config.ResolveDir(".") // Without it, paths are absolute.
	return cmp.Or(b.findOverlaps(files, dir), b.writeOverviews(files))
}

func (b *Batch) takeIn(file *os.File, index int) error {
	strangers := 0
	err := scanResults(file, isDamaged, func(result outcome, at place) {
		at.file = int32(index)
		if b.tally.record(keyOf(result.ID), result.Status, result.Run.TaskHash, at) {
			b.tally.update(func() { b.tally.summary.Usage.Add(result.Usage) })
		} else {
			strangers++
		}
	}, b.tally.warn)
	if strangers > 0 {
		b.tally.warn(fmt.Sprintf("%d results in %s are for no task in %s, and were left out", strangers, file.Name(), b.tasks.name))
	}
	return err
}

// checkReplaceable lets a merge be repeated, but not overwrite work that is nowhere else, as a slip in the arguments would.
func (b *Batch) checkReplaceable() error {
	if _, err := os.Stat(b.options.Out); err != nil {
		return nil //nolint:nilerr // there is nothing to lose
	}
	out, err := openResults(b.options.Out, Shard{})
	if err != nil {
		return err
	}
	defer out.close()
	lost := ""
	err = scanResults(out.file, isDamaged, func(result outcome, _ place) {
		entry, _ := b.tally.find(keyOf(result.ID))
		if entry.status == noResult || result.Status == schemas.Completed && entry.status != completed {
			lost = result.ID
		}
	}, func(string) {})
	if err == nil && lost != "" {
		err = schemas.Setup("output", "--out %s has a result for %q that the merge would lose", b.options.Out, lost).Fix("merge into a new file")
	}
	return err
}
