package schemas

import (
	"errors"
	"fmt"
)

// Status says how a run ended.
type Status string

// The statuses, in the order of their exit codes.
const (
	Completed       Status = "completed"
	Blocked         Status = "blocked"
	VerifyFailed    Status = "verify_failed"
	InvalidOutput   Status = "invalid_output"
	Refused         Status = "refused"
	Stuck           Status = "stuck"
	SetupError      Status = "setup_error"
	BudgetExhausted Status = "budget_exhausted"
	ProviderError   Status = "provider_error"
	InternalError   Status = "internal_error"
	Interrupted     Status = "interrupted"
)

var exitCodes = map[Status]int{
	Completed: 0,
	Blocked:   1, VerifyFailed: 1, InvalidOutput: 1, Refused: 1, Stuck: 1,
	SetupError:      2,
	BudgetExhausted: 3,
	ProviderError:   4,
	InternalError:   70,
	Interrupted:     130,
}

// TaskNotDone reports whether a run worked as it should, and the model did not do the task. Such a run exits with 1.
func (s Status) TaskNotDone() bool { return exitCodes[s] == 1 }

// CodeTerminated marks a run ended by SIGTERM, which shells expect to exit with 143.
const CodeTerminated = "terminated"

// Error is why a run did not complete.
type Error struct {
	Status Status `json:"-"`
	// Stable, for programs: max_steps, timeout, auth and others.
	Code string `json:"code" jsonschema:"minLength=1"`
	// The cause.
	Message string `json:"message" jsonschema:"minLength=1"`
	// The fix; may be empty.
	Hint string `json:"hint"`
}

// Fail returns an outcome with the given status.
func Fail(status Status, code, format string, args ...any) *Error {
	return &Error{Status: status, Code: code, Message: fmt.Sprintf(format, args...)}
}

// Setup returns an outcome that the caller fixes in flags, input, settings or keys.
func Setup(code, format string, args ...any) *Error {
	return Fail(SetupError, code, format, args...)
}

// Fix returns a copy of e whose hint names the fix.
func (e *Error) Fix(format string, args ...any) *Error {
	fixed := *e
	fixed.Hint = fmt.Sprintf(format, args...)
	return &fixed
}

func (e *Error) Error() string { return e.Message }

// AsError returns the outcome in err's chain. An error that nobody classified is a bug in errand.
func AsError(err error) *Error {
	if err == nil {
		return nil
	}
	if outcome, ok := errors.AsType[*Error](err); ok {
		return outcome
	}
	return Fail(InternalError, "internal", "%v", err).Fix("this is a bug in errand; please report it with this result")
}
