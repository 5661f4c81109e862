package run

import (
	"context"
	"slices"
	"strings"

	"github.com/errand/errand/run/workspace/changes"
	"github.com/errand/errand/schemas"
)

// pickUp readies the first job of a resumed session, so that resuming is no way past a check.
func (j *Job) pickUp(ctx context.Context) error {
	s := j.session
	if j.Task.FromSummary && s.opening.Resume == "" {
		return schemas.Setup("bad_flag", "--from-summary has no session to summarize").Fix("add --resume")
	}
	if s.opening.Resume == "" || s.resumed || s.options.Approver != nil || s.state.Status == schemas.Completed {
		return nil
	}
	s.resumed = true
	if s.state.Stepped && j.Task.Prompt == "" && j.Task.PromptFile == "" {
		return schemas.Setup("no_prompt", "that session is a workflow that did not finish, and its steps cannot be resumed").
			Fix("run the workflow again, or give a prompt")
	}
	now := j.guards()
	if dropped := slices.DeleteFunc(slices.Clone(s.state.Guards), func(guard string) bool { return slices.Contains(now, guard) }); len(dropped) > 0 {
		s.warn("the unfinished run had " + strings.Join(dropped, ", ") + ", and this one does not")
	}
	earlier, err := s.unchecked(ctx)
	if err != nil {
		s.warn("the checks cannot cover what the unfinished run changed: " + err.Error())
	}
	j.checks.Earlier = earlier
	return nil
}

// guards names the flags that restrict or check the job.
func (j *Job) guards() (flags []string) {
	task := j.Task
	for flag, set := range map[string]bool{
		"--permissions read-only": j.Result.Config.Permissions == schemas.ReadOnly && !task.Plan, "--verify": task.Verify != "",
		"--protect": task.Protect != nil, "--expect-changes": task.ExpectChanges, "--fail-on-denied": task.FailOnDenied,
		"--output-schema": task.OutputSchema != nil, "--dry-run": j.Result.Run.DryRun, "--tools": j.session.toolNames != nil,
	} {
		if set {
			flags = append(flags, flag)
		}
	}
	slices.Sort(flags)
	return flags
}

// unchecked returns what the session's unfinished runs changed, less the files that someone has edited since.
func (s *Session) unchecked(ctx context.Context) (*changes.Set, error) {
	if s.journal == nil || s.state.Unchecked == 0 {
		return nil, nil
	}
	store, err := s.journal.Store(ctx)
	if err != nil {
		return nil, err
	}
	bodies, err := store.RecentChanges(ctx, s.id(), s.dir, s.state.Unchecked)
	if err != nil {
		return nil, err
	}
	all := &changes.Set{}
	for _, body := range bodies {
		earlier, err := decodeChanges(s.settings, body)
		if err != nil {
			return nil, err
		}
		all = all.Following(earlier)
	}
	edited := map[string]bool{}
	for _, path := range all.Conflicts(s.dir) {
		edited[path] = true
	}
	all.Files = slices.DeleteFunc(all.Files, func(file changes.File) bool { return edited[file.Path] })
	return all, nil
}

// NotResumable says that the work has steps of its own, which --resume would not go back to.
func (j *Job) NotResumable() { j.stepped = true }

// resumeHint returns how to go on from a run that ended so, or "".
func (j *Job) resumeHint(outcome *schemas.Error) string {
	unfinished := outcome.Status == schemas.BudgetExhausted || outcome.Status == schemas.Interrupted || outcome.Code == "blocked"
	switch id := j.Result.SessionID; {
	case !unfinished || j.session == nil || j.stepped:
	case j.session.options.GoOn != "":
		return j.session.options.GoOn
	case id != nil && !j.Result.Run.DryRun:
		return "go on with --resume " + *id + " and the same flags"
	}
	return ""
}
