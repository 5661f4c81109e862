package run

import (
	"context"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand/errand/providers/recording"
	"github.com/errand/errand/run/attempt"
	"github.com/errand/errand/run/conversation"
	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/run/models"
	"github.com/errand/errand/run/output"
	"github.com/errand/errand/run/spec"
	"github.com/errand/errand/run/tools/registry"
	"github.com/errand/errand/run/verify"
	"github.com/errand/errand/run/workspace/changes"
	"github.com/errand/errand/schemas"
)

// maxRecordingBytes is the size of the largest recording to replay.
const maxRecordingBytes = 256 << 20

// Job is a run in progress: one budget, one baseline of the tree, one stream of events and one result.
type Job struct {
	Spec spec.Spec
	// Result is filled in as the job goes. Its status and usage are set when the job ends.
	Result *schemas.Result
	Tree   *attempt.Tree
	Budget *loop.Budget

	out          *output.Run
	conversation *conversation.Conversation
	rules        *verify.Rules
	checks       *verify.Checks
	judge        attempt.Judge
	tracking     changes.Options
	// profile is the main model's, as far as it could be found.
	profile schemas.Profile
	models  *models.Set
	// noModel says why models is nil. It matters only to work that asks a model.
	noModel error
	// checked is true once the work has applied the checks itself, as a task's attempts do.
	checked bool
	// kept is true once the work has said that its changes stay.
	kept bool
}

func (s *Session) newJob(next spec.Spec, out *output.Run) (_ *Job, err error) {
	j := &Job{Spec: next, Result: out.Result, Tree: s.tree, out: out, conversation: s.conversation}
	j.Result.Run.DryRun = s.tree.IsCopy()
	j.Budget = loop.NewBudget(next.Limits, j.Result.Run.StartedAt, s.options.OnCost)
	if j.rules, err = verify.NewRules(next, out.Emit); err != nil {
		return nil, err
	}
	j.rules.Shared = s.options.Checks
	j.checks = j.rules.For(s.tree.ForChecks())
	if next.Report != "" && s.options.Report == nil {
		return nil, schemas.Setup("bad_task", "the task asks for a report, and this program writes none").Fix("set Options.Report")
	}
	if err := j.checkOutputs(); err != nil {
		return nil, err
	}
	err = out.Open(next.Task)
	out.RemovePlaceholders()
	j.noteOutputs(&s.options) // The run may not live to do so at its end.
	j.tracking = changes.Options{
		Exclude: slices.Concat(next.StorePaths(), s.options.Outputs, out.Paths(), []string{next.Settings.CacheDir}),
		Watch:   j.rules.Protect.Patterns,
	}
	if dir := next.Settings.ConfigDir; dir != "" {
		j.tracking.Exclude = append(j.tracking.Exclude, dir)
	}
	for _, warning := range next.Warnings {
		s.warnings.Add(warning)
	}
	return j, err
}

// checkOutputs lets a task name an output only where the model could have written without asking.
func (j *Job) checkOutputs() error {
	s, w := j.Spec, j.Tree.Workspace
	for _, file := range spec.Outputs(s.Task) {
		relative, _ := filepath.Rel(s.Dir, file.Path)
		switch {
		case s.SetBy(file.Key) != spec.Task:
		case s.CallerMode == schemas.ReadOnly || s.CallerMode == schemas.Ask || j.rules.Protect.Has(filepath.ToSlash(relative)) ||
			w.Hidden(w.Abs(relative), false) || slices.Contains(s.Settings.Files, file.Path):
			return spec.Widens(file.Key, relative)
		case !output.IsReplaceable(file.Path):
			return schemas.Setup("task_widens", "the task's %s names %s, which holds something else", file.Key, relative).Fix("name a new file")
		}
	}
	return nil
}

// connect checks every model that the job may use, and sends nothing.
func (j *Job) connect(ctx context.Context, chooser models.Chooser) {
	s := j.Spec
	name := s.Model
	if name == "" && len(s.CandidateModel) > 0 {
		name = s.CandidateModel[0]
	}
	j.profile, j.noModel = chooser.Main(name, j.conversation.Model())
	if s.Replay != "" {
		var text []byte
		text, j.noModel = j.input().ReadText(ctx, "replay", s.Replay, maxRecordingBytes)
		if j.noModel == nil {
			j.models, j.noModel = models.Replay(chooser, s, j.profile, text, j.out.Recording())
		}
		if j.noModel == nil {
			j.Result.Run.Replayed, j.Result.Config.Model = true, new(recording.Name)
		}
	} else if j.noModel == nil {
		j.Result.Config.Model = new(j.profile.Name())
		j.models, j.noModel = models.Connect(chooser, s, j.profile, j.out.Recording())
		if j.noModel == nil {
			j.noModel = j.models.Main.CheckThinking(j.conversation.Thinking(s, j.profile.Ref))
		}
	}
}

func (j *Job) input() attempt.Input { return attempt.Input{Spec: j.Spec, Tree: j.Tree} }

// Attempt returns the job's model with the session's history, tools and tree, or the reason that no model can be used.
func (j *Job) Attempt() (attempt.Attempt, error) {
	if j.noModel != nil {
		return attempt.Attempt{}, j.noModel
	}
	return attempt.Attempt{
		ID: "1", Model: j.models.Main, Conversation: j.conversation, Tools: j.Tree.Tools, Tree: j.Tree,
		Spec: j.Spec, Models: j.models, Budget: j.Budget, Output: j.out,
	}, nil
}

// Prompt has the model work on text as it is, until it says that it is done. Only Check decides whether it was right.
// The first prompt of a job comes with the task's attachments and piped input.
func (j *Job) Prompt(ctx context.Context, text string) error {
	a, err := j.Attempt()
	if err != nil {
		return err
	}
	var turn attempt.Turn
	turn.Message, err = attempt.Compose(text, nil)
	if j.conversation.Prompt() == "" {
		turn, err = j.input().Prompt(ctx, text)
	}
	if err == nil {
		var result attempt.Result
		result, err = a.Run(ctx, turn)
		j.Adopt(result)
	}
	return err
}

// Adopt makes what an attempt's model said the job's own.
func (j *Job) Adopt(from attempt.Result) {
	result := j.Result
	result.Answer, result.Output, result.Questions = from.Answer, from.Output, append([]string{}, from.Questions...)
	result.Run.Attempts, result.Config.Tools = from.Number, append([]string{}, from.Tools...)
	result.Candidates = append([]schemas.Candidate{}, from.Candidates...)
	for _, candidate := range from.Candidates {
		if candidate.Chosen && !result.Run.Replayed {
			result.Config.Model = &candidate.Model
		}
	}
	if from.Conversation != nil {
		result.Config.Files = append(result.Config.Files[:len(j.Spec.Settings.Files)], from.Conversation.SystemFiles...)
	}
}

func (j *Job) adoptVerdict(verdict verify.Verdict) {
	j.Result.Verification, j.Result.Attention = verdict.Verification, append([]schemas.Attention{}, verdict.Attention...)
	if check := verdict.Verification; check != nil && j.Tree.IsCopy() {
		// The copy is gone by the time that anybody reads this.
		inWorkspace := strings.NewReplacer(j.Tree.Workspace.Dir(), j.Spec.Dir).Replace
		j.Result.Verification = new(*check)
		j.Result.Verification.Output = inWorkspace(check.Output)
		if check.Before != nil {
			j.Result.Verification.Before = &schemas.CheckRun{Passed: check.Before.Passed, Output: inWorkspace(check.Before.Output)}
		}
	}
}

// Check runs the task's checks on the tree as it stands. They run again when the work is done.
func (j *Job) Check(ctx context.Context) error {
	_, err := j.checks.Run(j.As(ctx, "verify"))
	j.adoptVerdict(j.checks.Verdict())
	return err
}

// CheckUncommitted has the checks take all that differs from git's HEAD for the job's work. Call it in the Validate stage.
func (j *Job) CheckUncommitted() { j.rules.Earlier.Uncommitted = true }

// Tools returns the tools that the job's model would be offered. It needs no key, and works with no model at all.
func (j *Job) Tools(ctx context.Context) (*registry.Offer, error) {
	if j.Spec.Model != "" && j.Result.Config.Model == nil {
		return nil, j.noModel
	}
	return j.Tree.Tools.For(j.As(ctx, "plugin"), &j.profile, false)
}

// SetOutput gives the result an output that stays even if the job fails, for work that may succeed in part.
func (j *Job) SetOutput(output json.RawMessage) { j.out.FixedOutput = output }

// Watch has files, named from the workspace, count as changes even if git ignores them. Call it in the Validate stage.
func (j *Job) Watch(paths ...string) { j.tracking.WatchPaths = append(j.tracking.WatchPaths, paths...) }

// AddCheck adds a command that must pass, as a task's verify does. Call it in the Validate stage.
func (j *Job) AddCheck(script string) error {
	next := j.Spec.WithCheck(script)
	rules, err := verify.NewRules(next, j.out.Emit)
	if err == nil {
		j.Spec, j.rules, j.checks = next, rules, rules.For(j.Tree.ForChecks())
	}
	return err
}

// KeepChanges lets the changes stay in spite of --rollback-on-failure, whatever fails from now on.
func (j *Job) KeepChanges() { j.kept = true }

// Emit adds an event to the job's stream. A warning or a denial also goes into the result.
func (j *Job) Emit(event schemas.Event) { j.out.Emit(event) }

// As returns a context in which the gate's refusals are reported as this job's, in the name of tool.
func (j *Job) As(ctx context.Context, tool string) context.Context { return j.out.As(ctx, tool) }
