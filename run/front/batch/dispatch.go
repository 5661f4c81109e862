package batch

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/run"
	"github.com/errand/errand/run/internal/parallel"
	"github.com/errand/errand/run/workspace/changes"
	"github.com/errand/errand/schemas"
)

// dispatch runs the tasks that have no completed result, and returns what stopped the batch, if anything did.
// A stop keeps more tasks from starting. Only the end of ctx cuts short those in flight, which are partly paid for.
func (b *Batch) dispatch(ctx context.Context) error {
	if b.hasClones {
		err := b.tasks.eachTask(func(task run.Task) bool {
			if b.isDue(task) {
				b.copies.rootOf(task).waiting++
			}
			return true
		})
		if err != nil {
			return err
		}
	}
	starting, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var workers sync.WaitGroup
	queue, started := make(chan run.Task), 0
	work := func() {
		for task := range queue {
			if err := b.start(ctx, starting, task); err != nil {
				stop(err)
			}
		}
	}
	err := b.tasks.eachTask(func(task run.Task) bool {
		if !b.isDue(task) {
			return starting.Err() == nil
		}
		if started < b.options.Jobs {
			started++
			workers.Go(work)
		}
		select {
		case queue <- task:
			return true
		case <-starting.Done():
			return false
		}
	})
	close(queue)
	workers.Wait()
	return cmp.Or(context.Cause(ctx), context.Cause(starting), err)
}

// isDue reports whether a task is this shard's, and has no completed result.
func (b *Batch) isDue(task run.Task) bool {
	entry, mine := b.tally.find(keyOf(task.ID))
	return mine && entry.status != completed
}

// start runs a task and keeps its result, unless starting ends first. Its error is a reason to stop the batch.
func (b *Batch) start(ctx, starting context.Context, task run.Task) (err error) {
	defer parallel.Recover(&err)
	spending, err := b.cost.open(starting)
	if err != nil {
		return err
	}
	defer spending.close()
	entry, _ := b.tally.find(keyOf(task.ID))
	options, root := b.options.Run, b.copies.rootOf(task)
	release, noTree := b.copies.get(starting, root, entry.mayWrite, &options)
	defer release()
	// What keeps one clone from being set up says nothing of the others.
	if starting.Err() != nil || (noTree != nil && !b.copies.isClone(root)) {
		return noTree
	}

	options.GoOn = "run the batch again"
	options.Amend = func(result *schemas.Result) { result.Run.TaskHash = new(entry.hash.String()) }
	task, _ = b.folders.addSettings(task, options.Flags) // The check of the file has loaded them.
	task.DryRun = false
	if b.cost.limit > 0 {
		options.OnCost = func(float64) error { return spending.ask(ctx) }
	}
	options.OnEvent = func(event schemas.Event) {
		if event.Type == schemas.UsageReported && event.Usage.CostUSD != nil {
			spending.pay(*event.Usage.CostUSD)
		}
		if b.options.Run.OnEvent != nil {
			b.options.Run.OnEvent(event)
		}
	}
	if dir := b.options.EventsDir; dir != "" {
		options.Flags.Events = filepath.Join(dir, task.ID+eventsSuffix)
	}
	var result *schemas.Result
	switch {
	case noTree != nil:
		result = run.Failed(options, task, noTree)
	case entry.mayWrite:
		result = b.runWithPatch(ctx, options, task)
	default:
		result = run.Once(ctx, options, task)
	}
	if err := b.keep(task.ID, entry.hash, result); err != nil {
		return err
	}
	if wait := options.Gate.Refusing(); wait > 0 && result.Status == schemas.ProviderError {
		return result.Error.Fix("run the batch again in %s", wait.Round(time.Minute))
	}
	return commonFailure(task, result.Error)
}

// runWithPatch has the task's patch in place, and none from an earlier try, by the time there is a result.
func (b *Batch) runWithPatch(ctx context.Context, options run.Options, task run.Task) *schemas.Result {
	path := filepath.Join(b.patchDir(), task.ID+patchSuffix)
	var hash *string
	amend := options.Amend
	options.Amend = func(result *schemas.Result) {
		amend(result)
		result.Run.PatchHash = hash
	}
	options.OnChanges = func(set *changes.Set) error {
		if len(set.Files) == 0 && b.options.PatchDir == "" {
			return nil
		}
		var partial error // a patch that had to leave a file out still holds the others
		sum := sha256.New()
		err := replaceFile(path, func(w io.Writer) error {
			partial = set.Patch(io.MultiWriter(w, sum))
			return nil
		})
		if err != nil {
			return cannotWrite("the patch", path, err)
		}
		hash = new(hex.EncodeToString(sum.Sum(nil)))
		b.tally.update(func() { b.tally.summary.PatchDir = new(b.patchDir()) })
		if partial != nil {
			return schemas.Setup("patch_incomplete", "%s lacks some of the task's work: %v", path, partial).Fix("run this task on its own")
		}
		return nil
	}
	result := run.Once(ctx, options, task)
	if hash == nil {
		os.Remove(path)
	}
	return result
}

func (b *Batch) keep(id string, hash taskHash, result *schemas.Result) error {
	at, err := b.results.append(result)
	if err == nil {
		b.tally.record(keyOf(id), result.Status, hash, at)
	}
	progress := b.tally.count(result)
	if err == nil && b.options.OnResult != nil {
		b.options.OnResult(result, progress)
	}
	return err
}

// commonFailure returns a task's failure if the other tasks would only meet it too.
func commonFailure(task run.Task, failure *schemas.Error) error {
	if failure == nil {
		return nil
	}
	switch failure.Code {
	case string(providers.Auth), string(providers.Quota), "max_total_cost", "output":
		return failure
	case string(providers.UnknownModel), "bad_flag", "bad_config":
		if task.Model == "" && task.Escalate == "" && task.SubtaskModel == "" &&
			!task.Economy && task.Fallback == nil && task.Tools == nil && task.Thinking == "" {
			return failure
		}
	}
	return nil
}
