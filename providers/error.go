package providers

import (
	"errors"
	"time"

	"github.com/errand/errand/schemas"
)

// Failure is a kind of failed request. Its value is the error code in a run's result.
type Failure string

// The failures that the caller has to fix.
const (
	Auth            Failure = "auth"
	Quota           Failure = "quota"
	UnknownModel    Failure = "unknown_model"
	BadRequest      Failure = "bad_request"
	ContextOverflow Failure = "context_overflow"
)

// The failures that may pass.
const (
	RateLimit   Failure = "rate_limit"
	Unavailable Failure = "unavailable"
	Network     Failure = "network"
	Stalled     Failure = "stalled"
	BadReply    Failure = "bad_reply"
)

// Error is a failed request.
type Error struct {
	Failure Failure
	Message string
	Hint    string
	// HTTPStatus is 0 when there was no response.
	HTTPStatus int
	Retryable  bool
	// Unreached says that no connection could be made at all.
	Unreached bool
	// RetryAfter is how long the provider asked us to wait, or 0.
	RetryAfter time.Duration
}

func (e *Error) Error() string { return e.Message }

// Unwrap returns how a run ends on this error.
func (e *Error) Unwrap() error {
	status := schemas.ProviderError
	switch e.Failure {
	case Auth, Quota, UnknownModel, BadRequest:
		status = schemas.SetupError
	case ContextOverflow:
		status = schemas.BudgetExhausted
	}
	return &schemas.Error{Status: status, Code: string(e.Failure), Message: e.Message, Hint: e.Hint}
}

// Failed reports whether err is a failed request of that kind.
func Failed(err error, kind Failure) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.Failure == kind
}
