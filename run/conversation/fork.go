package conversation

import (
	"slices"

	"github.com/errand/errand/run/loop"
)

// Fork returns a copy that goes its own way and is not stored. It has the same ID, so that the provider keeps one cache for both.
func (c *Conversation) Fork() *Conversation {
	fork := &Conversation{
		History: loop.History{Messages: slices.Clone(c.Messages())}, State: c.State, Inputs: slices.Clone(c.Inputs),
		SystemFiles: c.SystemFiles, spec: c.spec, masker: c.masker, warn: c.warn, run: c.run, forkOf: c.ID(),
	}
	fork.State.Unfinished, fork.run.prompts = slices.Clone(c.State.Unfinished), slices.Clone(c.run.prompts)
	return fork
}

// Adopt takes over, and stores, all that has happened in a fork which worked in a copy of the tree.
func (c *Conversation) Adopt(fork *Conversation) {
	if fork.run.prompt == "" { // It never got as far as the model.
		return
	}
	earlier, now := c.History.Messages, fork.History.Messages
	c.State, c.Inputs, c.SystemFiles, c.run = fork.State, fork.Inputs, fork.SystemFiles, fork.run
	if c.storeTurn(true); len(c.Inputs) > 0 {
		c.storeInputs()
	}
	if len(now) >= len(earlier) && slices.Equal(now[:len(earlier)], earlier) {
		c.History.Append(now[len(earlier):]...)
	} else {
		c.History.Restart(nil, now) // It was compacted.
	}
}
