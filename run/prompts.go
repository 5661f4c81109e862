package run

import (
	"context"
	"slices"
	"sync"

	"github.com/errand/errand/schemas"
)

// SharedPrompts lets sessions with the same options, that all start from the same tree, write their system prompt once.
// It takes a run of git, which costs more than all the rest of a short task. The zero value is ready to use.
type SharedPrompts struct{ written sync.Map }

type (
	promptKey struct {
		dir, model string
		mode       schemas.Mode
	}
	sharedPrompt struct {
		once            sync.Once
		system          string
		files, warnings []string
	}
)

// Perform is the usual work, for the first job of a session.
func (p *SharedPrompts) Perform(ctx context.Context, job *Job) error {
	if err := job.Connect(ctx); err != nil {
		return err
	}
	// These keys change what the prompt may say, and a template may say something new each time.
	own := job.own
	if own.Resume == "" && own.DenyPath == nil && own.AllowRead == nil && own.AllowNetwork == nil && job.models.main.Profile.SystemPromptPath == "" {
		if err := p.share(ctx, job); err != nil {
			return err
		}
	}
	return job.perform(ctx)
}

func (p *SharedPrompts) share(ctx context.Context, job *Job) error {
	s := job.session
	if err := job.Ready(ctx); err != nil {
		return err
	}
	agent, err := s.equip(ctx, job.models.main)
	if err != nil {
		return err
	}
	key := promptKey{s.workspace.Dir(), agent.profile.Ref, s.workspace.Mode()}
	found, _ := p.written.LoadOrStore(key, &sharedPrompt{})
	shared := found.(*sharedPrompt)
	shared.once.Do(func() {
		earlier := len(job.warnings())
		shared.system, err = s.systemPrompt(ctx, agent) // after a failure it is empty, and each job tries for itself
		shared.files, shared.warnings = agent.files, job.warnings()[earlier:]
	})
	s.state.System, s.state.Root, s.state.Mode, agent.files = shared.system, key.dir, key.mode, shared.files
	for _, warning := range shared.warnings {
		s.warn(warning)
	}
	return err
}

func (j *Job) warnings() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.Result.Warnings)
}
