package run

import (
	"cmp"
	"context"
	"slices"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/vendors"
	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/run/prompt"
	"github.com/errand/errand/schemas"
)

// turn is one prompt to the model, and what its answer has to meet.
type turn struct {
	message *providers.Message
	notes   []string
	output  *schemas.Validator
	check   func(context.Context) error
}

func (j *Job) perform(ctx context.Context) error {
	s, task := j.session, j.Task
	if task.Prompt == "" && task.PromptFile == "" && task.Given == nil && len(s.history.Messages) == 0 {
		return errNoPrompt // before any complaint about a model
	}
	if err := j.pickUp(ctx); err != nil {
		return err
	}
	if err := j.Connect(ctx); err != nil {
		return err
	}
	turn, err := j.taskTurn(ctx)
	if err != nil {
		return err
	}
	if task.FromSummary {
		if err := j.Compact(ctx); err != nil {
			return err
		}
		s.options.Flags.FromSummary = false
	}
	earlier := s.mendedHistory()
	attempts := cmp.Or(task.Attempts, 1)
	if task.Escalate != "" {
		attempts = cmp.Or(task.Attempts, 2)
	}
	return j.checks.Attempt(ctx, attempts, func(number int, note string) error {
		j.Result.Run.Attempts = number
		connection, turn := j.models.main, turn
		if number > 1 {
			connection = cmp.Or(j.models.escalation, connection)
			turn.notes = append(slices.Clone(turn.notes), note)
			s.history.Restart(nil, earlier)
			j.Emit(schemas.Event{Type: schemas.AttemptStarted, Attempt: number, Model: connection.Profile.Name()})
		}
		err := j.converse(ctx, connection, turn)
		if outcome := schemas.AsError(err); err == nil || outcome.Status == schemas.Blocked {
			err = cmp.Or(j.checkDenied(), err)
		}
		return err
	})
}

func (j *Job) taskTurn(ctx context.Context) (t turn, err error) {
	if t.message, err = j.taskMessage(ctx); err != nil {
		return t, err
	}
	schema, validator, err := j.outputSchema(ctx)
	if j.Task.Plan {
		t.notes = []string{prompt.PlanNote()}
	} else {
		t.notes, t.check = j.checks.Notes(), j.Check
	}
	if t.output = validator; validator != nil {
		t.notes = append(t.notes, prompt.OutputNote(schema))
	}
	return t, err
}

// Check runs the task's checks on the tree as it stands.
func (j *Job) Check(ctx context.Context) error {
	if err := j.Ready(ctx); err != nil {
		return err
	}
	return j.checks.Run(j.As(ctx, "verify"))
}

// Prompt has the model work on text as it is, until it says that it is done. Only Check decides whether it was right.
// The first prompt of a job comes with the task's attachments and piped input.
func (j *Job) Prompt(ctx context.Context, text string) error {
	if err := j.Connect(ctx); err != nil {
		return err
	}
	var given []schemas.Given
	var err error
	if j.prompt == "" {
		if given, err = j.given(ctx); err != nil {
			return err
		}
	}
	message, err := compose(text, given)
	if err != nil {
		return err
	}
	j.Result.Run.Attempts = 1
	return j.converse(ctx, j.models.main, turn{message: message})
}

// converse runs the loop for one turn, and puts what the model said in the result.
func (j *Job) converse(ctx context.Context, connection *vendors.Connection, t turn) error {
	s := j.session
	l, err := j.newLoop(ctx, connection)
	if err != nil {
		return err
	}
	l.Output, l.Check = t.output, t.check
	notes := append(j.newsForModel(), t.notes...)
	if j.prompt == "" {
		j.prompt = cmp.Or(t.message.Text(), "(media)")
	}
	if s.opened(); s.journal != nil {
		if session, _ := s.journal.Session(); session.Title == "" {
			j.first = true
			s.label(j.prompt, nil)
		} else if name := s.opening.SessionName; name != "" {
			s.journal.Label(name, session.Title)
		}
		s.state.Status, s.state.Guards, s.state.Stepped = "", j.guards(), j.stepped
		s.journal.SetState(s.state)
	}
	s.mendedHistory()

	err = l.Run(ctx, t.message, notes...)
	j.Result.Answer, j.Result.Output = l.Verdict.Answer, l.Verdict.Output
	j.Result.Questions = append([]string{}, l.Verdict.Questions...)
	return err
}

// newsForModel returns what has changed since the model was last told. The system prompt cannot say it, as it stays the same.
func (j *Job) newsForModel() (notes []string) {
	state, mode := &j.session.state, j.session.workspace.Mode()
	if state.Mode != mode {
		notes = append(notes, prompt.ModeNote(mode))
	}
	if state.Planning && !j.Task.Plan {
		notes = append(notes, prompt.PlanOverNote())
	}
	if state.Undone {
		notes = append(notes, prompt.UndoneNote())
	}
	state.Mode, state.Planning, state.Undone = mode, j.Task.Plan, false
	return notes
}

func (j *Job) newLoop(ctx context.Context, connection *vendors.Connection) (*loop.Loop, error) {
	s := j.session
	if err := j.Ready(ctx); err != nil {
		return nil, err
	}
	agent, err := s.equip(ctx, connection)
	if err != nil {
		return nil, err
	}
	system, err := s.systemPrompt(ctx, agent)
	if err != nil {
		return nil, err
	}
	s.state.Thinking = cmp.Or(j.Task.Thinking, s.state.Thinking)
	j.budget.InputPrice = *cmp.Or(agent.profile.InputCostPerMillion, new(0.0)) / 1e6
	l := &loop.Loop{
		Model: j.modelFor(connection), Tools: agent.tools, Withheld: s.withheld, ExpectCommand: s.workspace.Warm,
		Request: providers.Request{System: system, Thinking: s.thinking(j.Task), WebSearch: agent.nativeSearch, CacheKey: s.id()},
		History: &s.history, Budget: j.budget, Masker: j.masker, Emit: j.Emit,
		Compactor: loop.Compactor{Window: agent.profile.ContextWindow, Restart: agent.restart},
	}
	if !j.Result.Run.Replayed { // summaries are not recorded, and must not use up the recording's replies
		l.Compactor.Summarizer, l.Compactor.SummarizerWindow = s.extendModel(j.models.current), agent.profile.ContextWindow
	}
	if summarizer := j.models.summarizer; summarizer != nil {
		l.Compactor.Summarizer, l.Compactor.SummarizerWindow = s.extendModel(summarizer), summarizer.Profile.ContextWindow
	}

	config := &j.Result.Config
	config.Files, config.Tools = append(config.Files[:len(s.settings.Files)], agent.files...), config.Tools[:0]
	for _, tool := range l.Offered() {
		config.Tools = append(config.Tools, tool.Name)
	}
	return l, nil
}

func (s *Session) id() string {
	if s.journal == nil {
		return ""
	}
	session, _ := s.journal.Session()
	return session.ID
}

// Compact replaces the history with its first task and a summary.
func (j *Job) Compact(ctx context.Context) error {
	if err := j.Connect(ctx); err != nil {
		return err
	}
	l, err := j.newLoop(ctx, j.models.main)
	if err != nil {
		return err
	}
	j.session.mendedHistory()
	return l.Summarize(ctx)
}

// Tools returns the tools that the job's model would be offered. It needs no key, and works with no model at all.
func (j *Job) Tools(ctx context.Context) ([]*loop.Tool, error) {
	profile, err := j.session.mainProfile(j.Task.Model)
	if err != nil && j.Task.Model != "" {
		return nil, err
	}
	if err := j.Ready(ctx); err != nil {
		return nil, err
	}
	return j.session.toolsFor(ctx, &profile, false)
}
