package models

import (
	"bytes"
	"cmp"
	"io"
	"maps"
	"slices"
	"sync"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/batches"
	"github.com/errand/errand/providers/fallback"
	"github.com/errand/errand/providers/recording"
	"github.com/errand/errand/providers/vendors"
	"github.com/errand/errand/run/spec"
	"github.com/errand/errand/schemas"
)

// Set holds every model that a run may use. It is safe for concurrent use.
type Set struct {
	Chooser
	// Main is never nil. The others are nil unless they were asked for.
	Main, Escalation, Summarizer, Subtask *vendors.Connection
	// Replayed is true if a recording answers for every model.
	Replayed bool

	fallbacks []*vendors.Connection
	needPrice bool
	recorder  *recording.Recorder

	mu     sync.Mutex
	byName map[string]*vendors.Connection
}

// Connect checks every model that a run may use, so that none fails for want of a key in mid-run. It sends nothing.
// If record is not nil, each reply is written to it.
func Connect(chooser Chooser, s spec.Spec, main schemas.Profile, record io.Writer) (_ *Set, err error) {
	if s.Economy {
		journal := batches.NewJournal(s.Settings.InConfigDir("batches"), s.Dir, s.ID, s.Prompt, s.PromptFile)
		chooser.economy = &vendors.Economy{Pool: cmp.Or(chooser.Batches, &batches.Pool{}), Journal: journal}
	}
	set := &Set{Chooser: chooser, needPrice: s.MaxCost > 0, byName: map[string]*vendors.Connection{}}
	if set.Main, err = set.connect(main); err != nil {
		return nil, err
	}
	if s.Economy && !set.Main.Economy {
		return nil, schemas.Setup("bad_flag", "--economy knows no half-price tier for %s", main.Name()).
			Fix("use a model of the type anthropic, openai, responses or gemini with an API key, or leave out --economy")
	}
	optional := func(name string) (connection *vendors.Connection) {
		if name != "" && err == nil {
			connection, err = set.Named(name)
		}
		return connection
	}
	set.Escalation, set.Summarizer = optional(s.Escalate), optional(s.Settings.Context.SummarizationModel)
	optional(s.Judge)
	for _, name := range s.CandidateModel {
		optional(name)
	}
	set.Subtask = optional(s.SubtaskModel)
	for _, name := range s.Fallback {
		set.fallbacks = append(set.fallbacks, optional(name))
	}
	if err != nil {
		return nil, err
	}
	return set.recordingTo(record, s), nil
}

// Replay returns a Set whose replies come from a recording. The profile, which may be zero, still gives its tools and prompt.
func Replay(chooser Chooser, s spec.Spec, profile schemas.Profile, text []byte, record io.Writer) (*Set, error) {
	model, err := recording.Replay(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	profile.Ref, profile.ContextWindow = cmp.Or(profile.Ref, recording.Name), 0
	set := &Set{Chooser: chooser, Main: &vendors.Connection{Model: model, Profile: profile}, Replayed: true}
	if s.SubtaskModel != "" {
		set.Subtask = set.Main
	}
	return set.recordingTo(record, s), nil
}

func (s *Set) recordingTo(record io.Writer, run spec.Spec) *Set {
	if record != nil && run.Candidates > 0 {
		s.recorder = recording.NewCandidatesRecorder(record)
	} else if record != nil {
		s.recorder = recording.NewRecorder(record)
	}
	return s
}

// Named connects a model to use beside the main one.
func (s *Set) Named(name string) (*vendors.Connection, error) {
	if s.Replayed || name == s.Main.Profile.Ref {
		return s.Main, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if connection := s.byName[name]; connection != nil {
		return connection, nil
	}
	profile, err := s.Other(name, s.Main.Profile)
	if err != nil {
		return nil, err
	}
	connection, err := s.connect(profile)
	if err == nil {
		s.byName[name] = connection
	}
	return connection, err
}

func (s *Set) connect(profile schemas.Profile) (*vendors.Connection, error) {
	connection, err := s.Connect(profile)
	if err == nil && s.economy != nil && !connection.Economy {
		connection.Warnings = append(connection.Warnings, profile.Name()+" has no half-price tier, so it is used at its full price")
	}
	if err == nil && s.needPrice && !connection.Priced {
		err = schemas.Setup("unpriced_model", "--max-cost cannot hold, because the price of %s is not known", profile.Name()).
			Fix("%srun errand model update, give its profile input_cost_per_million and output_cost_per_million, or use --max-tokens",
				connection.DidYouMean())
	}
	return connection, err
}

// End drops the record of what the run submitted in message batches, unless it was cut short and may be run again.
func (s *Set) End(outcome error) {
	if s == nil || s.economy == nil {
		return
	}
	if failure := schemas.AsError(outcome); failure == nil || failure.Status.TaskNotDone() {
		s.economy.Journal.Remove()
	}
}

// NameOf returns a model's name for results and events. In a replay no model answers.
func (s *Set) NameOf(model *vendors.Connection) string {
	if s.Replayed {
		return recording.Name
	}
	return model.Profile.Name()
}

// All returns the models that are connected. A replay has none.
func (s *Set) All() []*vendors.Connection {
	if s.Replayed {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.AppendSeq([]*vendors.Connection{s.Main}, maps.Values(s.byName))
}

// Chain returns what an attempt talks to: a model, then the fallbacks, all through the recorder.
func (s *Set) Chain(connection *vendors.Connection) providers.Model {
	return s.recorded(s.withFallbacks(connection))
}

// ChainAndSummarizer is Chain, with the model that summarizes the same history, and that model's window.
// Summaries are not recorded, so a replay has no summarizer.
func (s *Set) ChainAndSummarizer(connection *vendors.Connection) (model, summarizer providers.Model, window int) {
	// Both use one chain, so that summaries do not go back to a model that has failed.
	chain := s.withFallbacks(connection)
	switch {
	case s.Summarizer != nil:
		summarizer, window = s.Summarizer, s.Summarizer.Profile.ContextWindow
	case !s.Replayed:
		summarizer, window = chain, connection.Profile.ContextWindow
	}
	return s.recorded(chain), summarizer, window
}

func (s *Set) withFallbacks(connection *vendors.Connection) providers.Model {
	if len(s.fallbacks) == 0 {
		return connection
	}
	var chain []fallback.Named
	for _, link := range slices.Concat([]*vendors.Connection{connection}, s.fallbacks) {
		chain = append(chain, fallback.Named{Name: link.Profile.Name(), Model: link})
	}
	return fallback.New(chain...)
}

func (s *Set) recorded(model providers.Model) providers.Model {
	if s.recorder == nil {
		return model
	}
	return s.recorder.Record(model)
}
