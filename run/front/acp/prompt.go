package acp

import (
	"context"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/errand/errand/run"
	"github.com/errand/errand/schemas"
)

// Prompt runs one task, or one of errand's own slash commands.
func (s *server) Prompt(ctx context.Context, request sdk.PromptRequest) (_ sdk.PromptResponse, err error) {
	defer toClientError(&err)
	if err := s.inbox.unpark(request.Meta, &request.Prompt); err != nil {
		return sdk.PromptResponse{}, err
	}
	session, err := s.session(request.SessionId)
	if err != nil {
		return sdk.PromptResponse{}, err
	}
	task, err := session.taskOf(request.Prompt)
	if err != nil {
		return sdk.PromptResponse{}, err
	}
	var response sdk.PromptResponse
	err = session.hold(ctx, func(ctx context.Context, cancel context.CancelFunc) (err error) {
		session.setPrompt(cancel)
		defer session.setPrompt(nil)
		response, err = session.conclude(ctx, session.respond(ctx, task))
		return err
	})
	if err == errCancelled { //nolint:errorlint // hold returns it bare
		return sdk.PromptResponse{StopReason: sdk.StopReasonCancelled}, nil
	}
	return response, err
}

func (s *session) setPrompt(cancel context.CancelFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cancelPrompt = cancel
}

// ended is the result of a prompt that needed no run.
func ended(err error) *schemas.Result { return schemas.NewResult().End(err) }

func (s *session) respond(ctx context.Context, task run.Task) *schemas.Result {
	s.view.beginTurn()
	if s.record.warning != "" {
		s.view.notice(sdk.NoticeSeverityWarning, s.record.warning)
		s.record.warning = ""
	}
	if err := s.ready(ctx); err != nil {
		return ended(err)
	}
	if err := s.apply(); err != nil {
		s.showChoices()
		return ended(err)
	}
	s.advertise(ctx)
	defer s.showTitle()
	if command, words := ownCommand(task.Prompt); command != nil {
		return command.call(ctx, s, words)
	}
	return s.do(ctx, task, run.Perform())
}

// do runs the stages as a job, with the budgets of one prompt.
func (s *session) do(ctx context.Context, task run.Task, stages run.Stages) *schemas.Result {
	s.working.Store(true)
	defer s.working.Store(false)
	validate := stages.Validate
	stages.Validate = func(ctx context.Context, job *run.Job) error {
		s.mu.Lock()
		job.Tree.SetMode(s.chosen.mode) // The job has just set its own, which may already be out of date.
		s.mu.Unlock()
		if validate == nil {
			return nil
		}
		return validate(ctx, job)
	}
	result := s.core.DoStages(ctx, task, stages)
	s.view.failOpenCalls()
	return result
}

// conclude tells the client how a prompt ended. After a cancel the protocol allows only one answer.
func (s *session) conclude(ctx context.Context, result *schemas.Result) (sdk.PromptResponse, error) {
	reason := stopReason(result)
	switch {
	case ctx.Err() != nil:
		reason = sdk.StopReasonCancelled
	case reason == "":
		return sdk.PromptResponse{}, result.Error
	case result.Error != nil:
		s.view.showQuestions(result.Questions)
		s.view.paragraph("errand stopped: " + explain(result.Error) + ".")
	}
	return reply(result, reason), nil
}
