package run

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/workspace/secret"
	"github.com/errand/errand/schemas"
)

// Emit adds an event to the job's stream. A warning or a denial also goes into the result.
func (j *Job) Emit(event schemas.Event) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.seq == 0 {
		j.send(j.started())
	}
	switch event.Type {
	case schemas.StepStarted:
		j.step = event.Step
	case schemas.ToolFinished:
		for _, edit := range event.Outcome.Edits {
			if j.Result.Run.DryRun {
				j.edited[j.session.workspace.Rel(edit.Path)] = true
			}
		}
	case schemas.Warning:
		if event.Text = j.masker.Mask(event.Text); slices.Contains(j.Result.Warnings, event.Text) {
			return
		}
		j.Result.Warnings = append(j.Result.Warnings, event.Text)
	case schemas.Denied:
		denial := *event.Denial
		j.mask(&denial.Target, &denial.Reason, &denial.Flag)
		j.Result.Denied, event.Denial = append(j.Result.Denied, denial), &denial
	}
	if event.Type != schemas.RunFinished {
		event.Step = j.step
	}
	j.send(event)
}

func (j *Job) started() schemas.Event {
	event := schemas.Event{Type: schemas.RunStarted}
	if j.session != nil && j.session.journal != nil {
		session, _ := j.session.journal.Session()
		event.SessionID = session.ID
	}
	if model := j.Result.Config.Model; model != nil {
		event.Model = *model
	}
	return event
}

func (j *Job) send(event schemas.Event) {
	event.V, event.Seq, event.Time = 1, j.seq, time.Now().UTC()
	j.seq++
	j.files.writeEvent(event)
	if j.Task.Report != "" {
		j.kept = append(j.kept, event)
	}
	if j.session != nil {
		j.session.log.event(j.session, event)
	}
	if j.onEvent != nil {
		j.onEvent(event)
	}
}

// conclude sets the result's status and hides the secrets in it.
func (j *Job) conclude(outcome error) {
	result := j.Result.End(outcome)
	j.mask(&result.Answer)
	for i := range result.Questions {
		j.mask(&result.Questions[i])
	}
	if result.Error != nil {
		result.Error, result.Output = new(*result.Error), nil
		if resume := j.resumeHint(result.Error); resume != "" {
			result.Error.Hint = strings.TrimPrefix(result.Error.Hint+"; "+resume, "; ")
		}
		j.mask(&result.Error.Message, &result.Error.Hint)
	}
}

// end finishes the result and the event stream. An output that could not be written is never a success.
func (j *Job) end(outcome error) *schemas.Result {
	if j.session == nil {
		learnVariables(j.masker, j.env) // the run ended before its workspace could
	}
	if outcome == nil {
		outcome = j.files.err
	}
	j.conclude(outcome)
	j.Emit(schemas.Event{Type: schemas.RunFinished, Result: j.Result})
	if err := j.files.close(); outcome == nil && err != nil {
		j.conclude(err)
	}
	return j.Result
}

// KnownSecrets returns a masker for the variables, the settings and the workspace's .env file, for use where there is no session.
func KnownSecrets(settings *config.Settings) *secret.Masker {
	masker := secret.New()
	learnVariables(masker, settings.Env)
	settings.EachSecret(masker.AddSetting)
	path := filepath.Join(settings.Dir, ".env")
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		text, _ := config.ReadText(path, config.MaxFileBytes)
		masker.AddEnvFile(text)
	}
	return masker
}

func learnVariables(masker *secret.Masker, env []string) {
	if env == nil {
		env = os.Environ()
	}
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		masker.AddSetting(name, value)
	}
}

func (j *Job) mask(texts ...*string) {
	for _, text := range texts {
		*text = j.masker.Mask(*text)
	}
}
