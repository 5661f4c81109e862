package acp

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/errand/errand/run"
	"github.com/errand/errand/schemas"
)

// JSON-RPC's error codes, and one of ACP's.
const (
	codeParseError     = -32700
	codeInvalidRequest = -32600
	codeInvalidParams  = -32602
	codeFailed         = -32603
	codeNotFound       = -32002
)

func badRequest(format string, args ...any) error {
	return &sdk.RequestError{Code: codeInvalidParams, Message: fmt.Sprintf(format, args...)}
}

// toClientError is deferred by each method. It makes the method's error, or its panic, one that the client can show.
func toClientError(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("panic: %v", cause)
	}
	if refused, ok := errors.AsType[*sdk.RequestError](*err); ok {
		*err = refused
	} else if *err != nil {
		if strings.Contains((*err).Error(), "peer connection closed") { // The SDK's cause has no type.
			*err = schemas.Fail(schemas.Interrupted, "cancelled", "the client closed its end before the request was done")
		}
		failure := run.Failed(run.Options{}, run.Task{}, *err).Error // This masks the environment's secrets.
		code := codeFailed
		switch failure.Code {
		case "session_not_found":
			code = codeNotFound
		case "unknown_model":
			code = codeInvalidParams
		}
		*err = sdk.NewRequestError(code, explain(failure),
			map[string]any{"status": failure.Status, "code": failure.Code, "message": failure.Message, "hint": hint(failure)})
	}
}

func explain(failure *schemas.Error) string {
	if failure.Hint == "" {
		return failure.Message
	}
	return failure.Message + " (" + hint(failure) + ")"
}

// hint rewords the advice that only suits a command line.
func hint(failure *schemas.Error) string {
	return strings.NewReplacer(
		"read the answer, and any flags under denied", "reply to go on",
		"errand commands lists them", "/help lists them",
	).Replace(failure.Hint)
}

// stopReason returns the protocol's word for how a run ended, or "" if it has none and the prompt must fail.
func stopReason(result *schemas.Result) sdk.StopReason {
	switch result.Status {
	case schemas.Completed, schemas.Blocked: // Either way, it is the user's turn.
		return sdk.StopReasonEndTurn
	case schemas.Refused:
		return sdk.StopReasonRefusal
	case schemas.Interrupted:
		return sdk.StopReasonCancelled
	case schemas.BudgetExhausted:
		if code := result.Error.Code; code == "max_tokens" || code == "max_output" || code == "max_cost" {
			return sdk.StopReasonMaxTokens
		}
		return sdk.StopReasonMaxTurnRequests
	}
	return ""
}

// reply ends a prompt with its run's result. Programs find errand's own status in the metadata.
func reply(result *schemas.Result, reason sdk.StopReason) sdk.PromptResponse {
	spent := result.Usage
	details, _ := json.Marshal(map[string]any{
		"status": result.Status, "error": result.Error, "changes": result.Changes, "denied": result.Denied, "usage": spent,
	})
	return sdk.PromptResponse{StopReason: reason, Meta: sdk.Meta{"errand": details}, Usage: &sdk.Usage{
		// The protocol's classes add up to the total.
		InputTokens:       int64(spent.InputTokens - spent.CacheReadTokens - spent.CacheWriteTokens),
		CachedReadTokens:  new(int64(spent.CacheReadTokens)),
		CachedWriteTokens: new(int64(spent.CacheWriteTokens)),
		OutputTokens:      int64(spent.OutputTokens),
		TotalTokens:       int64(spent.InputTokens + spent.OutputTokens),
	}}
}
