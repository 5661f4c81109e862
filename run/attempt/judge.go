package attempt

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/run/internal/text"
	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/run/prompt"
	"github.com/errand/errand/run/verify"
	"github.com/errand/errand/run/workspace"
	"github.com/errand/errand/run/workspace/changes"
	"github.com/errand/errand/schemas"
)

// maxJudgedDiffBytes is how much of a diff the judge is sent. It can read the files for the rest.
const maxJudgedDiffBytes = 200_000

//go:embed prompts/judgement.json
var judgementSchema []byte

// Judge has a second model review finished work, and lets it veto. The zero value has reviewed nothing.
type Judge struct {
	reviews int
	// verdicts keeps a model that only insists from getting a second opinion.
	verdicts map[verify.Digest]*schemas.Judgement
}

// Review returns the judgement of the changes that worker made, or nil if there is no judge. A veto is also a *loop.Rejection.
func (j *Judge) Review(ctx context.Context, worker Attempt, set *changes.Set, answer string) (_ *schemas.Judgement, err error) {
	if worker.Spec.Judge == "" {
		return nil, nil
	}
	digest := verify.DigestOf(set)
	if len(set.Files) == 0 {
		digest = sha256.Sum256([]byte(answer))
	}
	judgement := j.verdicts[digest]
	if judgement == nil {
		if judgement, err = j.ask(ctx, worker, set, answer); err != nil {
			return nil, err
		}
		if j.verdicts == nil {
			j.verdicts = map[verify.Digest]*schemas.Judgement{}
		}
		j.verdicts[digest] = judgement
	}
	if worker.emitter()(schemas.Event{Type: schemas.Judged, Judgement: judgement}); judgement.Passed {
		return judgement, nil
	}
	return judgement, &loop.Rejection{
		Feedback: promptText("judge_rejected", "- "+strings.Join(judgement.Reasons, "\n- ")),
		Outcome: schemas.Fail(schemas.VerifyFailed, "judge_rejected", "the judge rejected the work: %s", strings.Join(judgement.Reasons, "; ")).
			Fix("read judgement.reasons"),
	}
}

func (j *Judge) ask(ctx context.Context, worker Attempt, set *changes.Set, answer string) (*schemas.Judgement, error) {
	model, err := worker.Models.Named(worker.Spec.Judge)
	if err != nil {
		return nil, err
	}
	validator, err := schemas.Compile(judgementSchema)
	if err != nil {
		return nil, err
	}
	j.reviews++
	work := describeWork(worker.Tree.Workspace, set, answer, maxJudgedDiffBytes)
	judge := worker.Child("judge"+strconv.Itoa(j.reviews), model)
	judge.System = promptText("judge") // The usual prompt holds the project's instructions, which the worker could have rewritten.
	verdict, err := judge.Run(ctx, Turn{
		Message: providers.UserText(promptText("judge_task", worker.Conversation.Task(), work)),
		Notes:   []string{prompt.OutputNote(bytes.TrimSpace(judgementSchema))}, Output: validator,
	})
	judgement := &schemas.Judgement{Model: worker.Models.NameOf(model), Reasons: []string{}}
	switch outcome := schemas.AsError(err); {
	case err == nil:
		return judgement, json.Unmarshal(verdict.Output, judgement)
	case outcome.Status.TaskNotDone(): // Only a clear yes is a pass.
		judgement.Reasons = append(judgement.Reasons,
			worker.Output.Masker.Mask("the judge gave no verdict: "+cmp.Or(verdict.Answer, outcome.Message)))
		return judgement, nil
	}
	return nil, err
}

// describeWork returns the diff. The worker's own account is left out, unless that is all the work there is.
func describeWork(w *workspace.Workspace, set *changes.Set, answer string, limit int) string {
	if len(set.Files) == 0 {
		return promptText("judge_answer", answer)
	}
	diff := &text.Excerpt{Limit: limit}
	masking := w.Masker().DiscoveringWriter(diff)
	readable := set.Only(func(file changes.File) bool { return !w.Hidden(w.Abs(file.Path), false) })
	_ = errors.Join(readable.Patch(masking), masking.Close()) // A file that is left out is still in the list.
	var list strings.Builder
	for _, change := range set.List()[:min(len(set.Files), 500)] {
		fmt.Fprintf(&list, "%s %q\n", change.Action, change.Path)
	}
	return promptText("judge_diff", len(set.Files), list.String(), diff.String())
}
