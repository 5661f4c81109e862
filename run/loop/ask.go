package loop

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/schemas"
)

// maxOverflows is how often one request is compacted and sent again.
const maxOverflows = 3

// ask gets the next reply, compacting the history if the provider finds it too long.
func (l *Loop) ask(ctx context.Context, step int, calls *calls) (reply *providers.Reply, err error) {
	var started time.Time
	defer func() { l.Budget.endStep(reply != nil && err == nil, time.Since(started)) }()
	l.Emit(schemas.Event{Type: schemas.StepStarted, Step: step})
	for overflows := 0; ; overflows++ {
		started = time.Now()
		reply, err := l.generate(ctx, calls)
		if !providers.Failed(err, providers.ContextOverflow) || overflows == maxOverflows {
			return reply, err
		}
		if shrunk, failure := l.compact(ctx, l.contextSize()>>overflows); failure != nil || !shrunk {
			return nil, errors.Join(failure, err)
		}
	}
}

func (l *Loop) generate(ctx context.Context, calls *calls) (*providers.Reply, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if err := l.History.checkPairing(); err != nil {
		return nil, err
	}
	request := l.Request
	request.Messages = l.History.sent()
	stream := stream{loop: l, calls: calls}
	reply, err := l.Model.Generate(ctx, &request, stream.progress)
	stream.flush()

	text := stream.text.String()
	if err == nil {
		// An answer that ended by itself is the caller's as it stands.
		goesOn := reply.Stop == providers.StopLength || len(reply.Message.Of(providers.Call)) > 0
		l.ranAway = goesOn && trimRunaways(reply)
		text = reply.Message.Text()
	}
	if strings.TrimSpace(text) != "" {
		l.Verdict.Answer = l.cutOff + text
	}
	if err != nil && ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if err != nil {
		return nil, err
	}
	if cost := reply.Usage.CostUSD; cost != nil {
		l.spending.lastCost, l.spending.lastSize = *cost, reply.Usage.InputTokens
	}
	l.History.counted(reply.Usage.InputTokens)
	l.spend(reply.Model, reply.Usage)
	return reply, nil
}

// Ask is one step outside any history: a question to the loop's model, with no tools.
func (l *Loop) Ask(ctx context.Context, system, question string) (*providers.Reply, error) {
	if _, err := l.Budget.beginStep(l.forecast((len(system) + len(question)) / bytesPerToken)); err != nil {
		return nil, err
	}
	reply, err := l.aside(ctx, l.Model, system, question)
	l.Budget.endStep(err == nil, 0)
	return reply, err
}

// aside asks a model one question outside the history and without tools. Its tokens count, but not as a step.
func (l *Loop) aside(ctx context.Context, model providers.Model, system, question string) (*providers.Reply, error) {
	request := providers.Request{System: system, Messages: []*providers.Message{providers.UserText(question)}}
	reply, err := model.Generate(ctx, &request, l.announce)
	if err == nil {
		l.spend(reply.Model, reply.Usage)
	} else if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return reply, err
}

// stream turns one request's progress into events.
type stream struct {
	loop  *Loop
	calls *calls
	text  strings.Builder
	kind  schemas.EventType
	// masking holds back the end of a piece while it could be the start of a secret.
	masking io.WriteCloser
}

func (s *stream) progress(news providers.Progress) {
	switch {
	case news.Text != "":
		s.text.WriteString(news.Text)
		s.say(schemas.Text, news.Text)
	case news.Reasoning != "":
		s.say(schemas.Reasoning, news.Reasoning)
	case news.Call != nil:
		s.calls.startEarly(*news.Call)
	case news.Retry != nil || news.Fallback != nil:
		s.flush()
		s.text.Reset()
		s.calls.forgetEarly()
	}
	s.loop.announce(news)
}

// announce emits what happens to a request besides its content.
func (l *Loop) announce(news providers.Progress) {
	switch {
	case news.Retry != nil:
		l.Emit(schemas.Event{
			Type: schemas.Retry, Attempt: news.Retry.Attempt, DelayMS: news.Retry.Delay.Milliseconds(),
			Text: l.Masker.Mask(news.Retry.Cause.Error()),
		})
	case news.Fallback != nil:
		l.Emit(schemas.Event{Type: schemas.Fallback, Model: news.Fallback.Model, Text: l.Masker.Mask(news.Fallback.Cause.Error())})
	case news.Discarded != nil:
		l.spend(news.Discarded.Model, news.Discarded.Usage)
	case news.Warning != "":
		l.Emit(schemas.Event{Type: schemas.Warning, Text: l.Masker.Mask(news.Warning)})
	}
}

func (s *stream) say(kind schemas.EventType, piece string) {
	if kind != s.kind {
		s.flush()
		s.kind, s.masking = kind, s.loop.Masker.Writer(s)
	}
	_, _ = io.WriteString(s.masking, piece) // ends in Write below, which cannot fail
}

func (s *stream) Write(piece []byte) (int, error) {
	if len(piece) > 0 {
		s.loop.Emit(schemas.Event{Type: s.kind, Text: string(piece)})
	}
	return len(piece), nil
}

func (s *stream) flush() {
	if s.masking != nil {
		s.masking.Close()
		s.kind, s.masking = "", nil
	}
}

// masked returns a copy of the message that is fit for the history.
func masked(masker Masker, message *providers.Message) *providers.Message {
	clean := *message
	clean.Parts = slices.Clone(message.Parts)
	for i := range clean.Parts {
		part := &clean.Parts[i]
		part.Text, part.Arguments = masker.Mask(part.Text), masker.Mask(part.Arguments)
		if part.Native != nil {
			part.Native = masker.MaskJSON(part.Native)
		}
	}
	return &clean
}
