package verify

import (
	"cmp"
	"context"

	"github.com/errand/errand/schemas"
)

// Attempt calls try up to count times, until it succeeds or fails in a way that trying again would
// not mend. Each later try starts from the original tree, with a note of what went wrong.
func (c *Checks) Attempt(ctx context.Context, count int, try func(number int, note string) error) error {
	note := ""
	for number := 1; ; number++ {
		err := try(number, note)
		if number >= count || !worthAnotherTry(err) {
			return err
		}
		if note, err = c.startOver(ctx, err); err != nil {
			return err
		}
	}
}

func worthAnotherTry(err error) bool {
	if err == nil {
		return false
	}
	switch outcome := schemas.AsError(err); outcome.Status {
	case schemas.VerifyFailed, schemas.InvalidOutput, schemas.Refused, schemas.Stuck:
		return true
	case schemas.Blocked:
		return outcome.Code != "denied" // --fail-on-denied holds for the whole run
	default:
		return false
	}
}

func (c *Checks) startOver(ctx context.Context, failure error) (note string, err error) {
	if err := c.Workspace.Quiesce(); err != nil {
		return "", err
	}
	set, err := c.Changes(ctx)
	if err != nil {
		return "", err
	}
	var paths []string
	for _, file := range set.Files {
		paths = append(paths, file.Path)
	}
	if err := c.Revert(set); err != nil {
		return "", schemas.Setup("rollback_failed", "cannot restore the tree for another attempt: %v", err).Fix("changes lists what differs")
	}
	output := ""
	if c.Verification != nil && !c.Verification.Passed {
		output = c.Verification.Output
	}
	c.leftByCommand = nil
	return prompt("attempt", failure, cmp.Or(listOf(paths), "none"), output), nil
}
