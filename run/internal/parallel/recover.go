package parallel

import (
	"runtime/debug"

	"github.com/errand/errand/schemas"
)

// Recover turns a panic into an internal error, so that the run still has a result. It must be deferred.
func Recover(err *error) {
	if cause := recover(); cause != nil {
		*err = schemas.Fail(schemas.InternalError, "panic", "errand panicked: %v", cause).
			Fix("this is a bug in errand; please report it with this trace:\n%s", debug.Stack())
	}
}
