// Package wait bounds blocking reads by a context, and says what the end of a context means for a run.
package wait

import (
	"context"
	"errors"

	"github.com/errand/errand/schemas"
)

// For returns what a read gives. If ctx ends first, the read is left behind.
func For(ctx context.Context, read func() ([]byte, error)) ([]byte, error) {
	var data []byte
	done := make(chan error, 1)
	go func() {
		var err error
		data, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return data, err
	case <-ctx.Done():
		return nil, Cause(ctx)
	}
}

// Cause returns the outcome of a run whose context has ended.
func Cause(ctx context.Context) error {
	cause := context.Cause(ctx)
	if _, classified := errors.AsType[*schemas.Error](cause); classified {
		return cause
	}
	if errors.Is(cause, context.DeadlineExceeded) {
		return schemas.Fail(schemas.BudgetExhausted, "timeout", "the caller's deadline passed").Fix("allow more time")
	}
	return schemas.Fail(schemas.Interrupted, "cancelled", "the run was cancelled")
}
