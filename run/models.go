package run

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/fallback"
	"github.com/errand/errand/providers/recording"
	"github.com/errand/errand/providers/vendors"
	"github.com/errand/errand/run/config"
	"github.com/errand/errand/schemas"
)

// maxRecordingBytes is the size of the largest recording to replay.
const maxRecordingBytes = 256 << 20

// models are all that a job may use. They are checked together, so that none fails for want of a key in mid-run.
type models struct {
	main, escalation, summarizer *vendors.Connection
	fallbacks                    []*vendors.Connection
	// recorder writes every reply to one recording, whichever model is current.
	recorder, current providers.Model
}

// Connect checks every model that the job may use, and sends nothing. Prompt does so for itself.
func (j *Job) Connect(ctx context.Context) (err error) {
	s, task, m := j.session, j.Task, &j.models
	if m.main != nil {
		return nil
	}
	if task.Replay != "" {
		return j.connectReplay(ctx)
	}
	profile, err := s.mainProfile(task.Model)
	if s.options.Model != nil && task.Model == "" {
		profile, err = s.Profile("")
	}
	if err != nil {
		return err
	}
	j.Result.Config.Model = new(profile.Name())
	if m.main, err = j.connectPriced(profile); err != nil {
		return err
	}
	if err := m.main.CheckThinking(s.thinking(task)); err != nil {
		return err
	}
	other := func(name string) (connection *vendors.Connection) {
		var found schemas.Profile
		if name != "" && err == nil {
			if found, err = s.otherProfile(name, profile); err == nil {
				connection, err = j.connectPriced(found)
			}
		}
		return connection
	}
	m.escalation, m.summarizer = other(task.Escalate), other(s.settings.Context.SummarizationModel)
	for _, name := range task.Fallback {
		m.fallbacks = append(m.fallbacks, other(name))
	}
	return err
}

func (j *Job) connectPriced(profile schemas.Profile) (*vendors.Connection, error) {
	connection, err := j.session.Connect(profile)
	if err == nil && j.Task.MaxCost > 0 && !connection.Priced {
		err = schemas.Setup("unpriced_model", "--max-cost cannot hold, because the price of %s is not known", profile.Name()).
			Fix("give its profile input_cost_per_million and output_cost_per_million, or use --max-tokens")
	}
	return connection, err
}

// connectReplay takes the replies from a recording. A profile, if there is one, still gives its tools and prompt.
func (j *Job) connectReplay(ctx context.Context) error {
	s := j.session
	text, err := j.readText(ctx, "replay", j.Task.Replay, s.options.Flags.Replay != "", maxRecordingBytes)
	if err != nil {
		return err
	}
	model, err := recording.Replay(bytes.NewReader(text))
	if err != nil {
		return err
	}
	profile, _ := s.mainProfile(j.Task.Model)
	profile.Ref, profile.ContextWindow = cmp.Or(profile.Ref, "replay"), 0
	j.models.main = &vendors.Connection{Model: model, Profile: profile}
	j.Result.Run.Replayed, j.Result.Config.Model = true, new(recording.Name)
	return nil
}

// modelFor returns what the loop talks to: the model, then its fallbacks, all through the recorder.
func (j *Job) modelFor(connection *vendors.Connection) providers.Model {
	m := &j.models
	m.current = connection
	if len(m.fallbacks) > 0 {
		var chain []fallback.Named
		for _, link := range slices.Concat([]*vendors.Connection{connection}, m.fallbacks) {
			chain = append(chain, fallback.Named{Name: link.Profile.Name(), Model: link})
		}
		m.current = fallback.New(chain...)
	}
	if j.files.record == nil {
		return j.session.extendModel(m.current)
	}
	if m.recorder == nil {
		m.recorder = recording.Record(providers.ModelFunc(
			func(ctx context.Context, request *providers.Request, progress func(providers.Progress)) (*providers.Reply, error) {
				return m.current.Generate(ctx, request, progress)
			}), &maskedLines{job: j})
	}
	return j.session.extendModel(m.recorder)
}

// maskedLines writes the recording, which comes in whole lines of JSON. An old one is kept until the first reply.
type maskedLines struct {
	job    *Job
	lines  int
	header []byte
}

func (w *maskedLines) Write(line []byte) (int, error) {
	file, text := w.job.files.record, w.job.masker.MaskJSON(line)
	switch w.lines++; w.lines {
	case 1:
		w.header = slices.Clone(text)
		return len(line), nil
	case 2:
		text, _ = append(w.header, text...), file.Truncate(0) // a pipe has nothing to cut
	}
	_, err := patient{file}.Write(text)
	return len(line), config.Cause(err)
}
