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
	// RequestID is the provider's name for the request, which its support asks for.
	RequestID string
	// Param is the field of the request that the provider blames, if it says.
	Param string
	// TooLarge says that the request has too many bytes or images, however few its tokens.
	TooLarge bool
	// Blocked says that a content filter declined the request.
	Blocked bool
	// NoFallback says that a policy forbids the request, so it must not go to another model.
	NoFallback bool
}

func (e *Error) Error() string {
	if e.RequestID == "" {
		return e.Message
	}
	return e.Message + " (request id " + e.RequestID + ")"
}

// Unwrap returns how a run ends on this error.
func (e *Error) Unwrap() error {
	status := schemas.ProviderError
	switch e.Failure {
	case Auth, Quota, UnknownModel, BadRequest:
		status = schemas.SetupError
	case ContextOverflow:
		status = schemas.BudgetExhausted
	}
	return &schemas.Error{Status: status, Code: string(e.Failure), Message: e.Error(), Hint: e.Hint}
}

// Failed reports whether err is a failed request of that kind.
func Failed(err error, kind Failure) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.Failure == kind
}
