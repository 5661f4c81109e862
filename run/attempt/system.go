package attempt

import (
	"context"
	"slices"
	"sync"

	"github.com/errand/errand/run/spec"
	"github.com/errand/errand/schemas"
)

// Prompts lets sessions that have the same options and start from the same tree write their system prompt once.
// Writing it takes a run of git, which in a large repository costs more than the rest of a short task.
// The zero value is ready to use.
type Prompts struct{ written sync.Map }

type promptKey struct {
	dir, model string
	mode       schemas.Mode
}

type systemPrompt struct {
	text, digest    string
	files, warnings []string
	err             error
}

// writeSystemPrompt gives the conversation a system prompt, unless it has one for this model and folder.
// The prompt is stored with it, so that a resumed session sends the same bytes.
func (a Attempt) writeSystemPrompt(ctx context.Context, serverInstructions string) error {
	c, dir := a.Conversation, a.Tree.Workspace.Dir()
	if c.State.System != "" && c.State.Root == dir {
		return nil
	}
	system, mode := systemPrompt{text: a.System}, a.mode()
	if a.System == "" {
		system, mode = a.usualSystemPrompt(ctx), a.Tree.Workspace.Mode()
	}
	for _, warning := range system.warnings {
		a.Output.Warn(warning)
	}
	if system.err == nil {
		c.State.System = a.Output.Masker.Mask(system.text + a.callersInstructions() + serverInstructions)
		c.State.Root, c.State.Mode, c.SystemFiles = dir, mode, system.files
		c.State.Instructions = system.digest
	}
	return system.err
}

func (a Attempt) usualSystemPrompt(ctx context.Context) systemPrompt {
	write := func() (system systemPrompt) {
		library := *a.Tree.Library
		library.Warn = func(text string) { system.warnings = append(system.warnings, text) }
		system.text, system.files, system.err = library.System(ctx, &a.Model.Profile)
		system.digest = digestOf(library.Standing(ctx))
		return system
	}
	// These keys change what the prompt may say, and a template may say something new each time.
	differs := func(key string) bool { return a.Spec.SetBy(key) == spec.Task }
	shared := a.Tree.env.Prompts
	if shared == nil || a.Parent != "" || a.Model.Profile.SystemPromptPath != "" ||
		slices.ContainsFunc([]string{"resume", "deny_path", "allow_read", "allow_network", "allow_host", "allow_port"}, differs) {
		return write()
	}
	once, _ := shared.written.LoadOrStore(promptKey{a.Tree.Workspace.Dir(), a.Model.Profile.Ref, a.mode()}, sync.OnceValue(write))
	return once.(func() systemPrompt)()
}
