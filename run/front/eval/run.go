package eval

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/errand/errand/providers/retry"
	"github.com/errand/errand/run"
	"github.com/errand/errand/run/attempt"
	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/front/batch"
	"github.com/errand/errand/run/front/report"
	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/internal/parallel"
	"github.com/errand/errand/run/internal/text"
	"github.com/errand/errand/schemas"
)

const (
	defaultJobs = 4
	maxRepeat   = 100
)

// Options are the caller's choices for an Evaluation.
type Options struct {
	// Run applies to every variant.
	Run          run.Options
	Dir, Report  string
	Models       []string
	Repeat, Jobs int
	Shard        batch.Shard
	// MaxTotalCost is in US dollars, and covers what the folder's results for the same runs have cost.
	MaxTotalCost float64
	// OnResult is called for each run once its result is written, from any goroutine. outcome says what became of it.
	OnResult func(model, task, outcome string)
}

// Evaluation runs a folder's tasks with each model.
type Evaluation struct {
	options Options
	history *history

	mu       sync.Mutex
	tasks    []task
	variants []variant
	// due holds the ids of the runs that were asked for, and scores the first result that counts for each id.
	due      map[string]bool
	scores   map[string]score
	usage    schemas.Usage
	warnings []string
}

// score is the output of a run that counts. One that a provider, the machine or a signal ended has none, and is made again.
type score struct {
	Version int `json:"errand_eval"`
	variant
	Task   string `json:"task"`
	Repeat int    `json:"repeat"`
	Solved bool   `json:"solved"`
	WorkMS int64  `json:"work_ms"`
	// Output is that of the check with the held-out tests, if they failed.
	Output string `json:"output,omitempty"`

	completed bool
	cost      *float64
}

// round is one run that was asked for.
type round struct {
	variant
	task
	repeat int
	// named is the model as the caller named it.
	named string
}

// id is the same whenever the variant and the task are, with its prompt and its check.
func (r round) id(s check) string { return runID(r.ID, r.task, s, r.repeat) }

func runID(variant string, t task, s check, repeat int) string {
	return fmt.Sprintf("%s/%s-%.8s-%d", variant, t.id(), hashOf(t, t.prompt, s), repeat)
}

// New returns an evaluation that has done nothing yet.
func New(options Options) *Evaluation {
	options.Run.Started, options.Run.Gate, options.Run.GoOn = time.Time{}, &retry.Gate{}, "run the same command again"
	return &Evaluation{options: options, due: map[string]bool{}, scores: map[string]score{}, usage: schemas.NewResult().Usage}
}

func (e *Evaluation) locked(change func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	change()
}

func (e *Evaluation) warn(text string) {
	e.locked(func() {
		if !slices.Contains(e.warnings, text) {
			e.warnings = append(e.warnings, text)
		}
	})
}

// Run makes the runs that have no result. It always returns a summary.
func (e *Evaluation) Run(ctx context.Context) *schemas.EvalSummary {
	stop := e.run(ctx)
	if summary := e.Summary(stop); e.options.Report != "" && len(summary.Variants) > 0 {
		write := func(w io.Writer) error { return report.Eval(w, summary) }
		stop = cmp.Or(stop, cannotWrite(files.Replace(e.options.Report, 0o666, write)))
	}
	return e.Summary(stop)
}

func (e *Evaluation) run(ctx context.Context) (err error) {
	defer parallel.Recover(&err)
	o := &e.options
	s, err := e.open(ctx)
	if err != nil {
		return err
	}
	name := "results.jsonl"
	if o.Shard.Count > 0 {
		name = fmt.Sprintf("results-%d-of-%d.jsonl", o.Shard.Index, o.Shard.Count)
	}
	ledger, err := batch.OpenLedger(filepath.Join(o.Dir, name), o.Shard, o.MaxTotalCost)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, ledger.Close()) }()
	rounds, err := e.plan(ctx, s, ledger)
	if err = cmp.Or(err, e.resume(s, ledger)); err != nil {
		return err
	}
	rounds = slices.DeleteFunc(rounds, func(r round) bool { return e.scores[r.id(s)].Version > 0 })

	starting, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var workers sync.WaitGroup
	slots := make(chan struct{}, cmp.Or(o.Jobs, defaultJobs))
	for _, r := range rounds {
		if slots <- struct{}{}; starting.Err() != nil {
			break
		}
		workers.Go(func() {
			defer func() { <-slots }()
			if err := e.start(ctx, starting, s, ledger, r); err != nil {
				stop(err)
			}
		})
	}
	workers.Wait()
	return context.Cause(starting)
}

// open reads the tasks, and finds all that would keep one from starting.
func (e *Evaluation) open(ctx context.Context) (none check, err error) {
	o := &e.options
	s, err := readSuite(o.Dir)
	switch {
	case err != nil:
		return none, err
	case s == nil:
		return none, schemas.Setup("no_tasks", "%s has no %s", o.Dir, suiteName).Fix("run errand eval make first")
	case o.Repeat > maxRepeat || o.Jobs > batch.MaxJobs:
		return none, schemas.Setup("bad_flag", "--repeat may be up to %d, and --jobs up to %d", maxRepeat, batch.MaxJobs).Fix("lower it")
	case cmp.Or(o.Run.Flags.Verify, s.Verify) != s.Verify:
		return none, schemas.Setup("bad_flag", "the tasks were made with another check: %s", s.Verify).Fix("leave out --verify")
	case o.Report != "" && (!files.IsDir(filepath.Dir(o.Report)) || files.IsDir(o.Report)):
		return none, schemas.Setup("output", "cannot write --report %s", o.Report).Fix("name a file in a folder that exists")
	}
	if e.history, err = openHistory(ctx, &o.Run, o.Dir); err != nil {
		return none, err
	}
	flags, settings := &o.Run.Flags, o.Run.Settings
	e.history.within, flags.Verify, o.Run.Setup = s.Folder, s.Verify, cmp.Or(o.Run.Setup, s.Setup)
	settings.Verify, settings.Setup, settings.AllowFailing, settings.TestReport = "", "", s.AllowFailing, s.TestReport
	for _, t := range s.Tasks {
		prompt, err := config.ReadText(t.promptFile(o.Dir), attempt.MaxPromptBytes)
		if errors.Is(err, fs.ErrNotExist) {
			e.warn("the task " + t.id() + " is left out, because its prompt was removed")
			continue
		}
		t.prompt = strings.TrimSpace(strings.ReplaceAll(string(prompt), "\r\n", "\n"))
		if t.prompt == "" {
			return none, schemas.Setup("bad_input", "cannot use %s: %v", t.promptFile(o.Dir), cmp.Or(err, errors.New("it is empty"))).
				Fix("write the prompt in it, or remove it to leave the task out")
		}
		if _, _, err := e.history.changes(ctx, t.Commit); err != nil {
			return none, err
		}
		e.locked(func() { e.tasks = append(e.tasks, t) })
	}
	if len(e.tasks) == 0 {
		return none, schemas.Setup("no_tasks", "%s has no task with a prompt", o.Dir).Fix("run errand eval make with a new folder")
	}
	return s.check, nil
}

// plan returns the shard's runs, in an order that leaves the variants with the same tasks if it is cut short.
func (e *Evaluation) plan(ctx context.Context, s check, ledger *batch.Ledger) (rounds []round, err error) {
	o := &e.options
	var asked []round
	for _, model := range append(slices.Clone(o.Models), "")[:max(1, len(o.Models))] {
		v, err := e.describe(ctx, model, ledger)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(asked, func(other round) bool { return other.ID == v.ID }) {
			return nil, schemas.Setup("bad_flag", "--model %s is named twice", model).Fix("for more runs, pass --repeat")
		}
		asked = append(asked, round{variant: v, named: model})
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, r := range asked {
		e.variants = append(e.variants, r.variant)
	}
	for repeat := range max(1, o.Repeat) {
		for _, t := range e.tasks {
			for _, r := range asked {
				r.task, r.repeat = t, repeat+1
				if e.isInShard(t, r.repeat) {
					rounds, e.due[r.id(s)] = append(rounds, r), true
				}
			}
		}
	}
	return rounds, nil
}

func (e *Evaluation) isInShard(t task, repeat int) bool {
	return e.options.Shard.Has(fmt.Sprint(t.id(), "-", repeat))
}

// resume takes in the results in the folder, which other shards may have written.
func (e *Evaluation) resume(s check, ledger *batch.Ledger) (err error) {
	for _, entry := range files.Entries(e.options.Dir) {
		if isResults, _ := filepath.Match("results*.jsonl", entry.Name()); isResults && err == nil {
			err = batch.ReadResults(filepath.Join(e.options.Dir, entry.Name()), func(result *schemas.Result) {
				if e.due[*result.ID] {
					ledger.AddEarlier(result.Usage)
				}
				e.record(s, result)
			}, e.warn)
		}
	}
	return err
}

// record keeps a result's score, if it has one for a task as it now stands, and returns it.
func (e *Evaluation) record(s check, result *schemas.Result) (got score) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if json.Unmarshal(result.Output, &got) != nil || got.Version != version || e.scores[*result.ID].Version > 0 {
		return score{}
	}
	at := slices.IndexFunc(e.tasks, func(t task) bool { return t.id() == got.Task })
	if at < 0 || runID(got.ID, e.tasks[at], s, got.Repeat) != *result.ID || !e.isInShard(e.tasks[at], got.Repeat) {
		return score{}
	}
	got.completed, got.cost, got.Output = result.Error == nil, result.Usage.CostUSD, ""
	e.scores[*result.ID] = got
	if !slices.ContainsFunc(e.variants, func(v variant) bool { return v.ID == got.ID }) {
		e.variants = append(e.variants, got.variant)
	}
	return got
}

// start makes one run. Its error is a reason to start no more.
func (e *Evaluation) start(ctx, starting context.Context, s check, ledger *batch.Ledger, r round) (err error) {
	defer parallel.Recover(&err)
	options, kept := e.options.Run, filepath.Join(e.options.Dir, "runs", filepath.FromSlash(r.id(s)))
	if err := os.MkdirAll(filepath.Dir(kept), 0o777); err != nil {
		return cannotWrite(err)
	}
	flags := &options.Flags
	flags.ID, flags.Model, flags.Diff, flags.Events = r.id(s), r.named, kept+".patch", kept+".events.jsonl"
	at, err := e.history.open(ctx, r.Commit, options)
	if err != nil {
		return err
	}
	defer at.scratch.Remove() //nolint:errcheck // The next run removes what is left.
	result, err := ledger.Do(ctx, starting, at.options, func(options run.Options) *schemas.Result {
		return run.DoStages(ctx, options, run.Task{Prompt: r.prompt}, graded(ctx, at, r))
	})
	if result == nil {
		return err
	}
	e.locked(func() { e.usage.Add(result.Usage) })
	outcome := "solved"
	if got := e.record(s, result); got.Version == 0 {
		outcome = "not counted: " + text.Line(cmp.Or(result.Error, &schemas.Error{}).Message, 200)
	} else if !got.Solved {
		outcome = "not solved (" + string(result.Status) + ")"
	}
	e.options.OnResult(r.Model, r.task.id(), outcome)
	return err
}

// graded is a usual run, after which the held-out tests run once on whatever it left. The model never learns how they did.
func graded(whole context.Context, at *site, r round) run.Stages {
	stages := run.Perform()
	work := stages.Work
	stages.Work = func(ctx context.Context, job *run.Job) error {
		started := time.Now()
		outcome := work(ctx, job)
		got := score{Version: version, variant: r.variant, Task: r.task.id(), Repeat: r.repeat, WorkMS: time.Since(started).Milliseconds()}
		if outcome != nil && ctx.Err() != nil {
			outcome = context.Cause(ctx)
		}
		failure := schemas.AsError(outcome)
		if failure != nil && !failure.Status.TaskNotDone() &&
			(failure.Status != schemas.BudgetExhausted || failure.Code == "max_total_cost") {
			return outcome
		}
		grade, err := at.grade(whole, job) // The run's own time may be spent.
		if err != nil {
			return err
		}
		got.Solved = r.isSolvedIn(grade)
		if !got.Solved {
			got.Output = text.Tail(grade.Output, 4000)
		}
		output, err := json.Marshal(got)
		job.SetOutput(output)
		return cmp.Or(err, outcome)
	}
	return stages
}
