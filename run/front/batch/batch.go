// Package batch runs many tasks from one JSONL file, apart from each other and from the caller's tree.
//
// Every line is checked before the first task starts. Results are appended as they come, and are all the
// state there is: a batch that is run again does the tasks that have no completed result.
package batch

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/errand/errand/persist"
	"github.com/errand/errand/providers/batches"
	"github.com/errand/errand/providers/retry"
	"github.com/errand/errand/run"
	"github.com/errand/errand/run/attempt"
	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/internal/parallel"
	"github.com/errand/errand/run/output"
	"github.com/errand/errand/run/verify"
	"github.com/errand/errand/schemas"
)

const (
	defaultJobs = 4
	// MaxJobs is the most tasks that can be in flight.
	MaxJobs = 1024
	// storeWait is how long a locked session store may hold up the start.
	storeWait = 10 * time.Second
)

// Options are the caller's choices. Paths are relative to the current directory.
type Options struct {
	// Run applies to every task.
	Run run.Options
	// Tasks is a JSONL file, or "-" for stdin, and Out the file for their results.
	Tasks, Out string
	// PatchDir gets ID.patch for each task that may write. Without it, tasks that did write leave theirs beside Out.
	PatchDir string
	// EventsDir gets each task's events.
	EventsDir     string
	JUnit, Report string
	Jobs          int
	Shard         Shard
	// MaxTotalCost is in US dollars, and covers the results that Out already has for these tasks.
	MaxTotalCost float64
	// OnResult is called for each task once its result is written, from any goroutine.
	OnResult func(*schemas.Result, Progress)
}

// Batch is one run of a task file.
type Batch struct {
	options Options
	tally   *tally
	cost    *costLimit

	scratch string
	own     []string // the files and folders that the batch writes
	tasks   *taskFile
	results *resultsFile
	copies  *trees
	folders folderSettings
	// hasClones is true if some task works in a clone inside the workspace.
	hasClones bool
}

// New returns a batch that has done nothing yet.
func New(options Options) *Batch {
	options.Jobs = cmp.Or(options.Jobs, defaultJobs)
	// Tasks that may write get a copy anyway. Each has the time budget to itself.
	options.Run.Flags.DryRun, options.Run.Started = false, time.Time{}
	b := &Batch{options: options, tally: newTally(), cost: newCostLimit(options.MaxTotalCost)}
	if options.Shard.Count > 0 {
		b.tally.summary.Shard = new(options.Shard.String())
	}
	return b
}

// Summary returns how the batch stands, as if stop had ended it. It may be called at any time.
func (b *Batch) Summary(stop error) *schemas.BatchSummary { return b.tally.end(stop) }

// Run does the tasks that are not done. It always returns a summary, and leaves no process or copy behind.
func (b *Batch) Run(ctx context.Context) *schemas.BatchSummary {
	return b.Summary(b.inScratch(ctx, nil, b.run))
}

// inScratch does work once the outputs are checked and the tasks are in the temp folder.
func (b *Batch) inScratch(ctx context.Context, inputs []string, work func(context.Context) error) (err error) {
	defer parallel.Recover(&err)
	if err := checkOutputs(b.options, append(inputs, b.options.Tasks)); err != nil {
		return err
	}
	scratch, err := files.NewScratch("")
	if err != nil {
		return noScratch(err)
	}
	defer scratch.Remove() //nolint:errcheck // The next run removes what is left.
	b.scratch = scratch.Dir
	limit := time.Duration(cmp.Or(b.options.Run.Flags.Timeout, schemas.DefaultTimeout))
	reading, cancel := context.WithTimeoutCause(ctx, limit,
		schemas.Setup("bad_input", "the tasks did not end within %s", limit).Fix("close the pipe, or raise --timeout"))
	defer cancel()
	if b.tasks, err = copyTasks(reading, b.options.Tasks, b.scratch); err != nil {
		return err
	}
	defer b.tasks.file.Close()
	return work(ctx)
}

func (b *Batch) run(ctx context.Context) (err error) {
	if err := b.check(ctx); err != nil {
		return err
	}
	if b.results, err = openResults(b.options.Out, b.options.Shard); err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, b.results.close()) }()
	if err := b.resume(); err != nil {
		return err
	}
	if store := b.openStore(ctx); store != nil {
		b.options.Run.Store = store
		defer store.Close()
	}
	defer b.copies.close()
	output.NoteWritten(b.options.Run.Settings, b.own)
	defer output.NoteWritten(b.options.Run.Settings, b.own)
	results := []*os.File{b.results.file}
	err = b.dispatch(ctx)
	if b.tally.summary.PatchDir != nil {
		err = cmp.Or(err, b.findOverlaps(results, b.options.Run.Settings.Dir))
	}
	return cmp.Or(err, b.writeOverviews(results))
}

// check loads the settings, and finds all that would keep a task from starting.
func (b *Batch) check(ctx context.Context) (err error) {
	shared := &b.options.Run
	if err := checkRereadable(shared.Flags); err != nil {
		return err
	}
	if shared.Settings == nil {
		if shared.Settings, err = config.Load(shared.Source); err != nil {
			return err
		}
	}
	shared.Gate = cmp.Or(shared.Gate, &retry.Gate{})
	shared.Batches = cmp.Or(shared.Batches, &batches.Pool{})
	shared.Prompts, shared.Checks = &attempt.Prompts{}, &verify.Shared{}
	options := *shared
	options.Flags.NoSession, options.OnEvent = true, nil
	session, err := run.Open(ctx, options)
	if err != nil {
		return err
	}
	defer session.Close()

	b.folders = newFolderSettings(shared.Source, shared.Settings)
	holdout := hashFolder(session.Spec().Holdout)
	validate := func(task run.Task) (entry, error) {
		if err := checkIsolated(task); err != nil {
			return entry{}, err
		}
		whole, err := b.folders.addSettings(task, shared.Flags)
		if err != nil {
			return entry{}, err
		}
		needs, err := session.Needs(ctx, whole)
		for _, model := range needs.Models {
			err = cmp.Or(err, b.cost.allowFor(model))
		}
		if err == nil && (needs.MayWrite || b.options.EventsDir != "") {
			err = checkFileName(task.ID)
		}
		b.hasClones = b.hasClones || (err == nil && needs.Spec.Root != shared.Settings.Dir)
		return entry{mayWrite: needs.MayWrite, hash: hashTask(task, &needs.Spec, holdout)}, err
	}
	lines := checker{tally: b.tally, shard: b.options.Shard, validate: validate}
	_, lines.general = validate(run.Task{ID: "any", Prompt: "Any task."})
	if err := lines.check(ctx, b.tasks); err != nil {
		return err
	}
	for _, warning := range session.Warnings() {
		b.tally.warn(warning)
	}
	own, err := b.ownPaths(lines.has)
	b.own = own
	b.copies = newTrees(*shared, b.folders, slices.Concat(session.Spec().PrivatePaths(), own))
	return err
}

func (b *Batch) patchDir() string { return cmp.Or(b.options.PatchDir, defaultPatchDir(b.options.Out)) }

// resume takes in what earlier runs did, and makes sure that this one's work can be kept.
func (b *Batch) resume() error {
	o, summary := &b.options, b.tally.summary
	err := b.results.load(func(result outcome, at place) {
		if b.tally.record(keyOf(result.ID), result.Status, result.Run.TaskHash, at) {
			b.cost.addEarlier(result.Usage)
		}
	}, b.tally.warn)
	if err != nil {
		return err
	}
	for _, output := range []struct{ flag, path, dir string }{
		{"--patch-dir", o.PatchDir, o.PatchDir}, {"--events-dir", o.EventsDir, o.EventsDir},
		{"--junit", o.JUnit, filepath.Dir(o.JUnit)}, {"--report", o.Report, filepath.Dir(o.Report)},
	} {
		if output.path != "" {
			err = cmp.Or(err, cannotWrite(output.flag, output.path, probeDir(output.dir)))
		}
	}
	_, missing := os.Stat(b.patchDir())
	b.tally.update(func() {
		summary.Out, summary.Skipped = &o.Out, summary.Completed
		if missing == nil {
			summary.PatchDir = new(b.patchDir())
		}
		b.tally.progress = Progress{Total: summary.Total - summary.Skipped, Started: time.Now(), CostUSD: summary.Usage.CostUSD}
	})
	return err
}

// openStore returns the store for all tasks to share. If it returns nil, each one tries for itself, and says what went wrong.
func (b *Batch) openStore(ctx context.Context) *persist.Store {
	shared := &b.options.Run
	path := shared.Settings.DBPath(shared.DBPath)
	if path == "" || shared.Store != nil || shared.Flags.NoSession {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, storeWait)
	defer cancel()
	store, err := persist.Open(ctx, path)
	if err != nil {
		b.tally.warn(err.Error())
	}
	return store
}
