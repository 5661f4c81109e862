package run

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"slices"

	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/run/spec"
	"github.com/errand/errand/run/verify"
	"github.com/errand/errand/schemas"
)

//go:embed prompts
var prompts embed.FS

// validatePrepare refuses the runs in which --prepare could not be obeyed.
func validatePrepare(_ context.Context, j *Job) error {
	switch s := j.Spec; {
	case s.Prepare == "":
	case s.Permissions == schemas.ReadOnly:
		return schemas.Setup("bad_flag", "--prepare changes files, and this run may only read").
			Fix("leave out --plan and --permissions read-only, or use --setup")
	case j.rules.Earlier.Changes != nil && len(j.rules.Earlier.Changes.Files) > 0:
		return schemas.Setup("bad_flag", "--prepare would run a second time, on the work of the unfinished run").
			Fix("resume %s; or run errand undo, and start again", withoutPrepare)
	}
	return nil
}

const withoutPrepare = "without --prepare, and without a --protect for the files that it changed"

// flagsToResume ends the hint that names --resume.
func (j *Job) flagsToResume() string {
	if j.Spec.Prepare != "" {
		return ", " + withoutPrepare
	}
	return " and the same flags"
}

// runPrepare runs --prepare, whose changes are the start of the work.
func (s *Session) runPrepare(ctx context.Context, j *Job) error {
	if j.Spec.Prepare == "" {
		return nil
	}
	command := func(flag, script string) func() error {
		return func() error {
			if script == "" {
				return nil
			}
			report, err := j.Tree.RunAsWork(ctx, flag, script)
			if report != nil {
				j.Emit(schemas.Event{Type: schemas.SetUp, Setup: report})
			}
			return err
		}
	}
	err := j.rules.Prepare(j.As(ctx, "verify"), j.Tree.ForChecks(), command("prepare", j.Spec.Prepare), command("setup", j.Spec.Setup))
	s.prepared = err == nil
	return err
}

// promptForPrepared gives a run that has only --prepare the prompt for the case that its check fails.
func promptForPrepared(s spec.Spec) (spec.Spec, error) {
	if s.OutputSchema != nil || s.Findings || s.Judge != "" {
		return s, schemas.Setup("no_prompt", "a judge, findings and an output schema each need a prompt").Fix("say what --prepare is to achieve")
	}
	s.Prompt = loop.Prompt(prompts, "prepare_task")
	return s, nil
}

// checkPrepared gives the verdict on the prepared changes alone. It returns what to tell the model, or nil if none is to be asked.
func (j *Job) checkPrepared(ctx context.Context, prompted bool) (notes []string, err error) {
	set, err := j.Tree.ForChecks().Changes(ctx)
	if err != nil {
		return nil, err
	}
	if len(set.Files) == 0 {
		j.out.Warn("--prepare changed no file")
	}
	mask := j.Tree.Workspace.Masker().Mask
	notes = []string{mask(loop.Prompt(prompts, "prepare_note", j.Spec.Prepare, cmp.Or(verify.ListFiles(set.Files), "no file")))}
	err = j.Check(ctx)
	refusal, refused := errors.AsType[*loop.Rejection](err)
	switch {
	case err == nil && !prompted:
		j.Result.Answer = "The prepared changes needed no more work, so no model was asked."
		return nil, nil
	case err == nil && j.Spec.Verify != "":
		return append(notes, loop.Prompt(prompts, "prepare_passes")), nil
	case err == nil:
		return notes, nil
	case !refused:
		return nil, err
	case !prompted && !slices.Contains([]string{"verify_failed", "conflict", "syntax_error"}, refusal.Outcome.Code):
		return nil, refusal.Outcome // Any other refusal is of the command's own changes, which the model is to keep.
	case j.noModel != nil:
		j.out.Warn("no model could be asked to complete the prepared changes: " + j.noModel.Error())
		return nil, refusal.Outcome
	}
	return append(notes, loop.Prompt(prompts, "prepare_refused", refusal.Feedback)), nil
}
