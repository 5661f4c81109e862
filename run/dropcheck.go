package run

import "github.com/errand/errand/run/verify"

// DropCheck leaves the check and the setup command to the work, which runs them in other folders. Call it in the Validate stage.
func (j *Job) DropCheck() error {
	next := j.Spec.WithoutCheck()
	rules, err := verify.NewRules(next, j.out.Emit)
	if err == nil {
		j.Spec, j.rules, j.checks = next, rules, rules.For(j.Tree.ForChecks())
	}
	return err
}
