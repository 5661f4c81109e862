package conversation

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand/persist"
	"github.com/errand/errand/providers"
	"github.com/errand/errand/run/spec"
	"github.com/errand/errand/run/undo"
	"github.com/errand/errand/run/workspace/changes"
	"github.com/errand/errand/schemas"
)

func (c *Conversation) resume(ctx context.Context, journal *persist.Journal) (err error) {
	onlyHere := c.spec.SetBy("resume") == spec.Task
	if c.History.Messages, c.State, err = journal.Resume(ctx, c.spec.Resume, onlyHere); err == nil {
		if finished := c.State.Finished; finished != nil && finished.Reply == journal.Head() {
			c.History.Finished = finished.Results
		}
		c.State.Finished = nil
		err = c.loadInputs(ctx, journal)
	} else if failure := schemas.AsError(err); failure.Code == "session_not_found" &&
		!onlyHere && c.spec.Prompt == "" && c.spec.Resume != "latest" {
		err = failure.Fix("if that is the prompt, write --resume latest %.200q; %s", c.spec.Resume, failure.Hint)
	}
	if err != nil || c.spec.NoSession {
		// With --no-session the run goes on from the session, and leaves it as it is.
		err = cmp.Or(err, journal.Close(false))
	} else {
		c.journal, c.History.Journal = journal, journal
	}
	if err == nil && c.State.Pending != nil {
		message := &providers.Message{Role: providers.User, Parts: c.State.Pending}
		c.State.Pending = nil
		if c.journal != nil {
			c.journal.SetState(c.State)
			c.journal.Label(c.Session().Name, cmp.Or(c.Session().Title, persist.Title(message.Text())))
		}
		c.History.Mend()
		c.History.Append(message)
	}
	c.resumed = true
	return err
}

// takeBackHalfApplied undoes what a run had moved from its copy to the workspace when it was killed. Nothing has checked a part of it.
func (c *Conversation) takeBackHalfApplied(ctx context.Context) {
	applying := c.State.Applying
	c.State.Applying = 0
	if applying == 0 || c.State.Unchecked < applying {
		return
	}
	err := errors.New("this run may not change the workspace or the session")
	if !c.spec.DryRun && !c.spec.NoSession && !c.spec.Plan && c.spec.Permissions != schemas.ReadOnly {
		_, err = c.Undo(ctx)
	}
	if err != nil {
		c.State.Undone = false
		c.warn("the last run was killed while its changes were applied, and a part of them is still in the workspace: " + err.Error())
	}
}

// TakeOver returns what the unfinished runs of a resumed session changed, or nil, and when they ran. The checks cover that too, so that
// resuming is no way past them. Only the first run after resuming takes over, and only if no person is watching.
func (c *Conversation) TakeOver(ctx context.Context, s spec.Spec) (*changes.Set, []persist.Period, error) {
	if !c.resumed || s.Attended || (c.State.Status == schemas.Completed && c.State.Unchecked == 0) {
		return nil, nil, nil
	}
	c.resumed = false
	if c.State.Stepped && s.Prompt == "" && s.PromptFile == "" {
		return nil, nil, schemas.Setup("no_prompt", "that session is a workflow that did not finish, and its steps cannot be resumed").
			Fix("run the workflow again, or give a prompt")
	}
	if c.State.Status != schemas.Completed && c.State.Undone {
		c.warn("the changes of the last run are not in the workspace, because they were in a working copy or have been undone")
	}
	dropped := slices.DeleteFunc(slices.Clone(c.State.Guards), func(flag string) bool { return slices.Contains(c.run.restrictions, flag) })
	if len(dropped) > 0 {
		c.warn("the unfinished run had " + strings.Join(dropped, ", ") + ", and this one does not")
	}
	earlier, err := c.unchecked(ctx)
	if err != nil {
		c.warn("the checks cannot cover what the unfinished run changed: " + err.Error())
	}
	for i := range c.State.Unfinished {
		c.State.Unfinished[i].To = cmp.Or(c.State.Unfinished[i].To, time.Now().UnixNano())
	}
	return earlier, slices.Clone(c.State.Unfinished), nil
}

// restrictions names the flags that restrict or check a run.
func restrictions(s spec.Spec, dryRun bool) (flags []string) {
	for flag, set := range map[string]bool{
		"--permissions read-only": s.Permissions == schemas.ReadOnly && !s.Plan, "--verify": s.Verify != "",
		"--protect": s.Protect != nil, "--expect-changes": s.ExpectChanges, "--fail-on-denied": s.FailOnDenied,
		"--output-schema": s.OutputSchema != nil, "--dry-run": dryRun, "--tools": s.Tools != nil,
		"--expect-fix": s.ExpectFix, "--holdout": s.Holdout != "", "--judge": s.Judge != "", "--fail-on": s.FailOn != nil,
		"--mutants": s.Mutants > 0,
	} {
		if set {
			flags = append(flags, flag)
		}
	}
	slices.Sort(flags)
	return flags
}

// unchecked returns what the session's unfinished runs changed.
// A file that was edited since still counts, or any edit would hide a weakened test.
func (c *Conversation) unchecked(ctx context.Context) (*changes.Set, error) {
	if c.journal == nil || c.State.Unchecked == 0 {
		return nil, nil
	}
	store, err := c.journal.Store(ctx)
	if err != nil {
		return nil, err
	}
	bodies, err := store.RecentChanges(ctx, c.ID(), c.spec.Dir, c.State.Unchecked)
	if err != nil {
		return nil, err
	}
	if len(bodies) < c.State.Unchecked {
		c.warn("the checks take the tree as it is now for the original, " +
			"because this fork or import does not hold what its unfinished run changed")
	}
	all := &changes.Set{}
	for _, body := range bodies {
		earlier, err := undo.Decode(c.spec.Settings, body)
		if err != nil {
			return nil, err
		}
		all = all.Following(earlier)
	}
	return all.Only(func(file changes.File) bool { return !file.ByOthers() }).AsNowIn(c.spec.Dir), nil
}

// recoverKilled stores the changes of killed runs before this one can change the tree further, or resumes one of them.
func (c *Conversation) recoverKilled(ctx context.Context, store *persist.Store) {
	journal := persist.NewJournal(store, c.storePath, c.spec.Dir)
	defer journal.Close(false)
	if err := undo.Recover(ctx, c.spec.Settings, c.spec.Dir, c.storePath, journal.Store); err != nil {
		c.warn(err.Error())
	}
}
