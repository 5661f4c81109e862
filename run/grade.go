package run

import (
	"context"

	"github.com/errand/errand/run/verify"
)

// Grade runs the check on the work as it stands, with tests that the model never sees. It takes the place of the job's last check.
func (j *Job) Grade(ctx context.Context, tests verify.HiddenTests) (verify.Grade, error) {
	j.checked = true
	return j.checks.RunHidden(j.As(ctx, "verify"), tests)
}
