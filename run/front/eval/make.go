package eval

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand/run"
	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/internal/parallel"
	"github.com/errand/errand/run/internal/text"
	"github.com/errand/errand/run/verify"
	"github.com/errand/errand/run/workspace/git"
	"github.com/errand/errand/schemas"
)

const (
	defaultTasks   = 20
	defaultCommits = 200
)

// MakeOptions are the caller's choices for Make.
type MakeOptions struct {
	Run run.Options
	Dir string
	// Make stops when the folder has this many Tasks, or it has looked at this many Commits.
	Tasks, Commits int
	// OnCommit is told of each commit whose tests were run. leftOut is empty if it became a task.
	OnCommit func(id, subject, leftOut string)
}

// NewTasks returns the document of a Make that has done nothing.
func NewTasks(stop error) *schemas.EvalTasks {
	return &schemas.EvalTasks{SchemaVersion: 1, Ending: schemas.EndingOf(stop), Tasks: []string{}, LeftOut: map[string]int{}}
}

// Make adds tasks to a folder from the newest commits. It leaves the tasks that are there as they are.
func Make(ctx context.Context, options MakeOptions) *schemas.EvalTasks {
	m, started := &maker{MakeOptions: options, found: NewTasks(nil)}, time.Now()
	m.Run.Started = time.Time{} // Each commit has the time budget to itself.
	m.found.Ending, m.found.DurationMS = schemas.EndingOf(m.make(ctx)), time.Since(started).Milliseconds()
	if m.suite != nil {
		for _, t := range m.suite.Tasks {
			m.found.Tasks = append(m.found.Tasks, t.promptFile(m.Dir))
		}
	}
	return m.found
}

type maker struct {
	MakeOptions
	*history
	suite *suite
	found *schemas.EvalTasks
	// cache is the commits' build cache. It holds their answers, and so must not outlast the command.
	cache string
	// trouble says why the newest commit that could not be checked, or that fails its own tests, does so.
	trouble string
}

func (m *maker) make(ctx context.Context) (err error) {
	defer parallel.Recover(&err)
	if m.history, err = openHistory(ctx, &m.Run, m.Dir); err != nil {
		return err
	}
	if err := m.openSuite(); err != nil {
		return err
	}
	scratch, err := files.NewScratch("")
	if err != nil {
		return cannotWrite(err)
	}
	defer scratch.Remove() //nolint:errcheck // The next run removes what is left.
	m.cache = scratch.Dir
	commits, err := git.Ask(ctx, m.top, "rev-list", "--min-parents=1", "--max-parents=1", "HEAD", "--", ":(literal)"+cmp.Or(m.within, "."))
	if err != nil {
		return gitFailed(ctx, err)
	}
	for commit := range strings.FieldsSeq(commits) {
		if len(m.suite.Tasks) >= cmp.Or(m.Tasks, defaultTasks) || m.found.Commits == cmp.Or(m.Commits, defaultCommits) {
			break
		}
		if m.found.Commits++; !slices.ContainsFunc(m.suite.Tasks, func(t task) bool { return t.Commit == commit }) {
			if err := m.consider(ctx, commit); err != nil {
				return err
			}
		}
	}
	if len(m.suite.Tasks) == 0 && m.found.Commits == 0 {
		return schemas.Setup("no_tasks", "there is no commit with one parent to make a task of").Fix("fetch more history")
	}
	if len(m.suite.Tasks) == 0 {
		commits := text.Count(m.found.Commits, "commit")
		return schemas.Setup("no_tasks", "none of %s has tests that fail before it and pass after it", commits).
			Fix("%s", cmp.Or(m.trouble, "read left_out; look further back with --commits, or fetch more history"))
	}
	return nil
}

func (m *maker) openSuite() error {
	flags, settings := m.Run.Flags, m.Run.Settings
	now := check{
		Verify: cmp.Or(flags.Verify, settings.Verify), Setup: cmp.Or(m.Run.Setup, settings.Setup),
		AllowFailing: flags.AllowFailing || settings.AllowFailing, TestReport: slices.Concat(settings.TestReport, flags.TestReport),
	}
	earlier, err := readSuite(m.Dir)
	switch {
	case err != nil:
		return err
	case now.Verify == "":
		return schemas.Setup("bad_flag", "errand eval make needs a check to run").Fix("add --verify")
	case earlier != nil && hashOf(earlier.check, earlier.Folder) != hashOf(now, m.within):
		return schemas.Setup("bad_flag", "the tasks in %s were made with another check or in another folder", m.Dir).
			Fix("pass the flags that its %s shows, or name a new folder", suiteName)
	}
	m.suite = cmp.Or(earlier, &suite{Version: version, Folder: m.within, check: now})
	return cannotWrite(os.MkdirAll(filepath.Join(m.Dir, "prompts"), 0o777))
}

// consider makes a commit a task, or counts why not.
func (m *maker) consider(ctx context.Context, commit string) error {
	tests, others, err := m.changes(ctx, commit)
	if err != nil {
		return err
	}
	message, err := git.Ask(ctx, m.top, "log", "-1", "--encoding=UTF-8", "--format=%B", commit)
	t, leftOut := task{Commit: commit}, ""
	switch message = strings.TrimSpace(message); {
	case err != nil:
		return gitFailed(ctx, err)
	case !slices.ContainsFunc(tests, func(c change) bool { return !c.removed }):
		leftOut = "it adds or edits no test file"
	case len(others) == 0:
		leftOut = "it changes only tests"
	case message == "":
		leftOut = "it has no message"
	default:
		if leftOut, err = m.try(ctx, &t, others); err != nil {
			return err
		}
		m.OnCommit(t.id(), text.Line(strings.Split(message, "\n")[0], 80), leftOut)
	}
	if leftOut != "" {
		m.found.LeftOut[leftOut]++
		return nil
	}
	if path := t.promptFile(m.Dir); !files.Exists(path) {
		err = os.WriteFile(path, []byte(message+"\n"), 0o666)
	}
	if err != nil {
		return cannotWrite(err)
	}
	m.suite.Tasks = append(m.suite.Tasks, t)
	return m.suite.write(m.Dir)
}

// try grades the parent and then the commit's own code, just as a model's work will be. It fills in the task's tests.
func (m *maker) try(ctx context.Context, t *task, code []change) (leftOut string, err error) {
	s, err := m.open(ctx, t.Commit, m.Run)
	if err != nil {
		return "", err
	}
	defer s.scratch.Remove() //nolint:errcheck // The next run removes what is left.
	s.options.Settings.CacheDir = m.cache
	var before, after verify.Grade
	work := func(ctx context.Context, job *run.Job) (err error) {
		before, err = s.grade(ctx, job)
		if err != nil || !fails(before) {
			return err
		}
		dir := job.Tree.Workspace.Dir()
		if err := job.Tree.BeginChange(ctx); err != nil {
			return err
		}
		if err := removeAll(dir, code); err != nil {
			return err
		}
		if _, err := s.export(ctx, t.Commit, code, git.Locate(dir).Top, s.scratch.Dir); err != nil {
			return err
		}
		after, err = s.grade(ctx, job)
		return err
	}
	result := run.DoStages(ctx, s.options, run.Task{}, run.Stages{NoJudge: true, Work: work})
	if m.suite.AllowFailing {
		t.MayFail = except(after.Failed, except(after.Failed, before.Failed))
	}
	t.MustPass = except(after.Passed, before.Passed)
	switch failure := result.Error; {
	case failure != nil && !slices.Contains([]string{"setup_failed", "verify_not_run", "timeout"}, failure.Code):
		return "", failure
	case failure != nil:
		m.trouble = cmp.Or(m.trouble, failure.Message+"; "+failure.Hint)
		return "its check cannot run (" + failure.Code + ")", nil
	case !fails(before):
		return "its tests do not fail before it", nil
	case !t.isSolvedIn(after):
		ending := cmp.Or(text.Tail(after.Output, 1000), "no output")
		m.trouble = cmp.Or(m.trouble, "a fresh checkout may need --setup; the check of "+t.id()+" ended with: "+ending)
		return "its tests do not pass after it", nil
	case len(after.Passed) > 0 && len(t.MustPass) == 0:
		return "its tests do not fail before it", nil
	}
	return "", nil
}

// fails does not count a linter, nor a check that timed out.
func fails(grade verify.Grade) bool { return len(grade.Failed) > 0 || grade.Broken }

func (t task) isSolvedIn(grade verify.Grade) bool {
	return !grade.OtherFailed && !grade.TimedOut && len(except(grade.Failed, t.MayFail))+len(except(t.MustPass, grade.Passed)) == 0
}

// removeAll removes the files that a commit removed, and follows no link out of dir.
func removeAll(dir string, changed []change) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, c := range changed {
		if c.removed {
			err = cmp.Or(err, root.RemoveAll(c.path))
		}
	}
	return err
}

// except returns the names that are not among others.
func except(names, others []string) []string {
	known := map[string]bool{}
	for _, name := range others {
		known[name] = true
	}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return known[name] })
}
