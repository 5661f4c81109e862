package conversation

import (
	"context"
	"slices"

	"github.com/errand/errand/persist"
)

// Input is a large input of the conversation.
type Input struct {
	persist.Input
	// Dir is the temp folder in which this process last gave it to the model, or said that it is gone.
	Dir string
}

// KeepInput stores a large input with the session, since piped input cannot be had again.
func (c *Conversation) KeepInput(input Input) {
	// Each attempt at a task is given the same text in a file of its own.
	c.Inputs = append(slices.DeleteFunc(c.Inputs, func(old Input) bool { return old.Text == input.Text }), input)
	c.storeInputs()
}

func (c *Conversation) storeInputs() {
	if c.opening.Wait(); c.journal == nil {
		return
	}
	var inputs []persist.Input
	for _, input := range c.Inputs {
		inputs = append(inputs, input.Input)
	}
	c.journal.SetInputs(inputs)
}

func (c *Conversation) loadInputs(ctx context.Context, journal *persist.Journal) error {
	store, err := journal.Store(ctx)
	if err != nil {
		return err
	}
	session, _ := journal.Session()
	inputs, err := store.Inputs(ctx, session.ID)
	for _, input := range inputs {
		c.Inputs = append(c.Inputs, Input{Input: input})
	}
	return err
}
