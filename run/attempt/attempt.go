// Package attempt runs one model on one task, with a history, tools and a tree of its own.
//
// A retry or a candidate is an Attempt in another copy of the tree. A judge or a sub-task is a Child of an Attempt.
package attempt

import (
	"cmp"
	"context"
	"embed"
	"encoding/json"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/vendors"
	"github.com/errand/errand/run/conversation"
	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/run/models"
	"github.com/errand/errand/run/output"
	"github.com/errand/errand/run/prompt"
	"github.com/errand/errand/run/spec"
	"github.com/errand/errand/run/verify"
	"github.com/errand/errand/run/workspace"
	"github.com/errand/errand/schemas"
)

// Attempt is one model's try at a task. It is a value: copy it and change a field to make another.
type Attempt struct {
	// ID and Parent are given to its events. Parent is empty unless another attempt started this one.
	ID, Parent   string
	Model        *vendors.Connection
	Conversation *conversation.Conversation
	Tools        *Toolbox
	Tree         *Tree
	// System, if set, is used in place of the usual system prompt.
	System string

	// candidate is its number among the attempts that run at once, or 0.
	candidate int

	// Budget is the run's, or a part of it.
	Budget *loop.Budget

	// All the attempts of a run share these.
	Spec   spec.Spec
	Models *models.Set
	Output *output.Run
}

// Result is what an attempt has to show, however it ended. The run copies the one that it keeps.
type Result struct {
	// Number is the attempt's place in its series, from 1.
	Number       int
	Conversation *conversation.Conversation
	// The model gave the answer, the output and the questions.
	Answer    string
	Output    json.RawMessage
	Questions []string
	// Tools names those that the model was offered.
	Tools []string
	// Usage includes that of its judge and its sub-tasks.
	Usage schemas.Usage
	// A Series fills these in.
	Verdict   verify.Verdict
	Judgement *schemas.Judgement
	// Candidates is empty unless the attempt was chosen among several.
	Candidates []schemas.Candidate

	checks *verify.Checks
}

// Turn is one prompt to the model, and what its answer has to meet.
type Turn struct {
	Message *providers.Message
	// Notes follow the message, and outlive compaction as it does.
	Notes []string
	// News, if set, returns more to tell the model after each step. Its error ends the turn.
	News func() ([]string, error)
	// Output, if set, is the schema of the value that the model must return.
	Output *schemas.Validator
	// Check, if set, runs when the model says that it is done. A *loop.Rejection goes back to the model.
	Check func(ctx context.Context, answer string) error

	// Message was composed of these, if it came from an Input.
	prompt string
	given  []schemas.Given

	// checkOutput, if set, may reject the output or return it in a tidier form.
	checkOutput func(context.Context, Attempt, json.RawMessage) (json.RawMessage, error)
}

// Child returns an attempt that can only look at a's tree, and starts from an empty history that is not stored.
// name tells it from a's other children, which may run at the same time.
func (a Attempt) Child(name string, model *vendors.Connection) Attempt {
	a.ID, a.Parent, a.System = a.ID+"/"+name, a.ID, ""
	a.Model, a.Conversation, a.Tools = model, &conversation.Conversation{}, a.Tools.readOnly()
	return a
}

// Run has the model work on a turn.
// The error is nil only if the model said that it is done and the turn's checks agreed.
func (a Attempt) Run(ctx context.Context, turn Turn) (Result, error) {
	a.Budget = a.Budget.Part()
	result := Result{Number: 1, Conversation: a.Conversation}
	if a.Model.CacheLife > 0 {
		keeper, kept := a.cacheKeeper(), *a.Model
		defer keeper.Stop()
		kept.Model, a.Model = keeper, &kept
	}
	before, dir := a.Conversation.State, a.Tree.Workspace.Dir()
	l, err := a.newLoop(ctx)
	if err != nil {
		return result, err
	}
	for _, tool := range l.Offered() {
		result.Tools = append(result.Tools, tool.Name)
	}
	if canReadFiles(l.Tools) {
		if turn.Message, err = a.message(turn); err != nil {
			return result, err
		}
		turn.Notes = append(a.restoreInputs(), turn.Notes...)
	}
	l.Output, l.Check, l.Checked = turn.Output, turn.Check, a.Spec.Verify != "" && a.Parent == ""
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	l.News = withNews(l.News, turn.News, end)
	if turn.checkOutput != nil {
		l.CheckOutput = func(ctx context.Context, output json.RawMessage) (json.RawMessage, error) {
			return turn.checkOutput(ctx, a, output)
		}
	}
	news := a.Conversation.StartTurn(turn.Message, a.mode(), a.Spec.Plan, a.Tree.IsCopy())
	switch {
	case before.Root == dir:
		news = append(news, a.changedInstructions(ctx)...)
	case a.Tree.IsCopy():
		news = append(news, promptText("directory", dir))
	case before.Root != "" && len(a.Conversation.History.Messages) > 0:
		news = append(news, promptText("moved", dir, before.Root))
	}
	news = append(news, a.notInHistory(a.callersInstructions())...) // A resumed session keeps its system prompt.
	err = l.Run(ctx, turn.Message, append(news, turn.Notes...)...)
	result.Answer, result.Output, result.Questions, result.Usage = l.Verdict.Answer, l.Verdict.Output, l.Verdict.Questions, a.Budget.Usage()
	return result, err
}

// Summarize replaces the history with its first task and a summary.
func (a Attempt) Summarize(ctx context.Context) error {
	l, err := a.newLoop(ctx)
	if err != nil {
		return err
	}
	a.Conversation.Messages()
	return l.Summarize(ctx)
}

// Ask puts one question to the model, with no history and no tools. It counts as a step.
func (a Attempt) Ask(ctx context.Context, system, question string) (*providers.Reply, error) {
	l, err := a.connectLoop(ctx)
	if err != nil {
		return nil, err
	}
	return l.Ask(ctx, system, question)
}

func (a Attempt) mode() schemas.Mode {
	if a.Parent != "" {
		return schemas.ReadOnly
	}
	return a.Tree.Workspace.Mode()
}

// connectLoop returns a loop that has its models, and nothing yet to say to them.
func (a Attempt) connectLoop(ctx context.Context) (*loop.Loop, error) {
	asPlugin := func(ctx context.Context) context.Context { return a.Output.As(ctx, "plugin") }
	loaded, err := a.Tools.Plugins(asPlugin(ctx))
	if err != nil {
		return nil, err
	}
	hooks := models.Hooks{Plugins: loaded, Context: asPlugin, Warn: a.Output.Warn}
	model, summarizer, summarizerWindow := a.Models.ChainAndSummarizer(a.Model)
	profile := &a.Model.Profile
	return &loop.Loop{
		Model: a.Models.WithHooks(model, hooks), InputPrice: *cmp.Or(profile.InputCostPerMillion, new(0.0)) / 1e6,
		Budget: a.Budget, Masker: a.Output.Masker, Emit: a.emitter(),
		Compactor: loop.Compactor{Window: profile.ContextWindow, PriceRisesAbove: a.Model.PriceRisesAbove,
			Summarizer: a.Models.WithHooks(summarizer, hooks), SummarizerWindow: summarizerWindow},
	}, nil
}

func (a Attempt) newLoop(ctx context.Context) (*loop.Loop, error) {
	c, profile := a.Conversation, &a.Model.Profile
	l, err := a.connectLoop(ctx)
	if err != nil {
		return nil, err
	}
	offer, err := a.Tools.For(ctx, profile, a.Model.NativeSearch)
	if err != nil {
		return nil, err
	}
	if block := profile.Compaction; block != nil {
		l.Compactor.Restart = &loop.Restart{Compaction: *block}
		if l.Compactor.Restart.Render, err = prompt.Compaction(block, c.LeafID); err != nil {
			return nil, err
		}
	}
	c.SetModel(a.Models.Used(*profile))
	if err := a.writeSystemPrompt(ctx, offer.Instructions); err != nil {
		return nil, err
	}
	if a.Spec.SetBy("thinking") >= spec.Task {
		c.State.Thinking = a.Spec.Thinking
	}
	l.Request = providers.Request{
		System: c.State.System, Thinking: c.Thinking(a.Spec, profile.Ref), WebSearch: offer.NativeSearch, CacheKey: c.ID(),
	}
	l.History, l.Tools, l.Unlisted, l.Withheld = &c.History, offer.Tools, offer.Unlisted, offer.Withheld
	if a.Models.Subtask != nil && a.Parent == "" {
		l.Tools = offer.With(a.subtaskTool())
	}
	if canReadFiles(l.Tools) {
		l.Compactor.Clearing = a.clearing()
	}
	l.News, l.Lasting = a.nestedInstructions, isLasting
	if !a.Spec.Attended { // In an editor, commands go on after the turn.
		l.Running = a.Tools.BuiltIn.Running
	}
	l.Translate, l.ExpectCommand, l.CallContext = offer.Translate, a.Tree.Workspace.Warm, callContext
	return l, nil
}

func callContext(ctx context.Context, call providers.Part, denied func(schemas.Denial)) context.Context {
	return workspace.WithCaller(ctx, workspace.Caller{Tool: call.Name, CallID: call.CallID, OnDenied: denied})
}

// emitter returns a function that marks each event with the attempt and the step that it belongs to.
func (a Attempt) emitter() func(schemas.Event) {
	step := 0
	return func(event schemas.Event) {
		step = cmp.Or(event.Step, step)
		event.AttemptID, event.Parent, event.Candidate, event.Step = a.ID, a.Parent, a.candidate, step
		a.Output.Emit(event)
	}
}

//go:embed prompts
var prompts embed.FS

func promptText(name string, values ...any) string { return loop.Prompt(prompts, name, values...) }
