package attempt

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/recording"
	"github.com/errand/errand/providers/vendors"
	"github.com/errand/errand/run/internal/parallel"
	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/run/verify"
	"github.com/errand/errand/schemas"
)

// cacheWait is the longest that a candidate waits for another's request to fill the provider's cache.
const cacheWait = 5 * time.Second

// candidate is one of the attempts that run at once. Each has its own copy, conversation and judge.
type candidate struct {
	number int
	Attempt
	// trial is nil if its copy could not be made.
	trial   *trial
	result  Result
	outcome error
}

// compete runs the candidates, has those that pass run each other's tests, and keeps the work of the best.
func (s Series) compete(ctx context.Context) (Result, error) {
	first := s.First
	all, err := first.candidates()
	if err != nil {
		return Result{}, err
	}
	first.Conversation.SaveExpected(ctx) // Nothing else is stored until one is chosen.
	ended := s.start(ctx, all)
	var passed []*candidate
	var runs []verify.CrossRun
	var uncompared error
	for range all {
		c := <-ended
		if c.trial != nil {
			defer c.trial.close()
		}
		if c.outcome != nil {
			continue
		}
		// Each is compared as it ends, so that one which uses up the time leaves the others compared.
		for _, rival := range passed {
			found, err := compare(first.Output.As(ctx, "verify"), c, rival)
			runs, uncompared = append(runs, found...), cmp.Or(uncompared, err)
		}
		passed = append(passed, c)
	}
	if uncompared != nil {
		first.Output.Warn("not all candidates ran each other's tests: " + uncompared.Error())
	}

	chosen, entries := choose(ctx, all, runs)
	result, outcome := chosen.result, chosen.outcome
	if outcome == nil {
		result.Verdict = result.checks.WithDisagreements(result.Verdict, chosen.number, runs)
		if refusal, refused := errors.AsType[*loop.Rejection](result.Verdict.Refusal); refused {
			outcome = refusal.Outcome
		} else if first.Spec.FailsOn(schemas.Disagreement) {
			outcome = uncompared
		}
		outcome = cmp.Or(outcome, s.Rules.CheckDenied(first.Output.Denied()))
	}
	first.Conversation.Adopt(chosen.Conversation)
	result.Number, result.Conversation, result.Candidates, result.Usage = 1, first.Conversation, entries, first.Budget.Usage()
	if chosen.trial == nil || chosen.trial.changes == nil {
		return result, outcome
	}
	return result, chosen.trial.keep(ctx, first, outcome)
}

// candidates returns the attempts, with the models in turn.
func (a Attempt) candidates() (all []*candidate, err error) {
	leaders := map[*vendors.Connection]*leader{}
	for i := range a.Spec.Candidates {
		c := &candidate{number: i + 1, Attempt: a}
		if names := a.Spec.CandidateModel; len(names) > 0 {
			if c.Model, err = a.Models.Named(names[i%len(names)]); err != nil {
				return nil, err
			}
		}
		if leaders[c.Model] == nil {
			leaders[c.Model] = &leader{answered: make(chan struct{})}
		}
		c.ID, c.candidate, c.Conversation, c.Model = strconv.Itoa(c.number), c.number, a.Conversation.Fork(),
			leaders[c.Model].pace(c.Model)
		all = append(all, c)
	}
	return all, nil
}

// start sends each candidate on the channel once it has ended.
func (s Series) start(ctx context.Context, all []*candidate) <-chan *candidate {
	ended := make(chan *candidate, len(all))
	s.First.Tree.Copies() // The pool is made on its first use, which must not be by several at once.
	for _, c := range all {
		c.emitter()(schemas.Event{Type: schemas.AttemptStarted, Attempt: c.number, Model: c.Models.NameOf(c.Model)})
	}
	run := func(c *candidate) {
		defer func() { ended <- c }()
		defer parallel.Recover(&c.outcome)
		own := s
		own.Judge = &Judge{}
		c.trial, c.outcome = s.openTrial(ctx, &c.Attempt)
		if c.outcome == nil {
			c.result, c.outcome = own.try(recording.ForCandidate(ctx, c.number), c.Attempt)
			c.outcome = cmp.Or(c.outcome, c.trial.end(ctx))
		} else {
			c.result.Verdict = s.Rules.For(s.First.Tree.ForChecks()).Verdict()
		}
	}
	go func() {
		for _, c := range all {
			if s.First.Budget.OnCost != nil { // It allows one request at a time.
				run(c)
			} else {
				go run(c)
			}
		}
	}()
	return ended
}

// compare has two candidates run each other's tests.
func compare(ctx context.Context, a, b *candidate) (runs []verify.CrossRun, err error) {
	defer parallel.Recover(&err)
	for _, pair := range [][2]*candidate{{a, b}, {b, a}} {
		run, err := pair[1].result.checks.RunTestsOf(ctx, pair[0].result.checks)
		if err != nil {
			return nil, err // Half of a comparison would favour one of them.
		}
		if run != nil {
			run.From, run.To = pair[0].number, pair[1].number
			runs = append(runs, *run)
		}
	}
	return runs, nil
}

// leader lets one request to a model go first. A provider's cache holds a prompt only once it has begun to answer it.
type leader struct {
	chosen   sync.Once
	answered chan struct{}
}

func (l *leader) pace(model *vendors.Connection) *vendors.Connection {
	paced := *model
	generate := func(ctx context.Context, request *providers.Request, progress providers.Notify) (*providers.Reply, error) {
		leads := false
		if l.chosen.Do(func() { leads = true }); !leads {
			select {
			case <-l.answered:
			case <-ctx.Done():
			}
			return model.Generate(ctx, request, progress)
		}
		release := sync.OnceFunc(func() { close(l.answered) })
		defer release()
		defer time.AfterFunc(cacheWait, release).Stop()
		return model.Generate(ctx, request, func(news providers.Progress) {
			if news.Warning == "" && news.Retry == nil {
				release()
			}
			if progress != nil {
				progress(news)
			}
		})
	}
	paced.Model = providers.ModelFunc(generate)
	return &paced
}
