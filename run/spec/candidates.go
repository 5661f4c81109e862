package spec

import (
	"slices"

	"github.com/errand/errand/schemas"
)

// InCopies reports whether the attempts work in copies of the tree, from which only one's changes are kept.
func (s Spec) InCopies() bool { return s.Attempts > 1 || s.Candidates > 0 }

// checkCandidates refuses what candidates cannot obey.
func (r *resolver) checkCandidates() {
	refuse := func(message, hint string) { r.fail(schemas.Setup("bad_flag", "%s", message).Fix("%s", hint)) }
	switch {
	case r.Candidates == 0:
	case r.Candidates < 0 || r.Candidates > schemas.MaxCandidates:
		r.fail(schemas.Setup("bad_flag", "--candidates %d is out of range", r.Candidates).Fix("use 1 to %d", schemas.MaxCandidates))
	case len(r.CandidateModel) > r.Candidates:
		refuse("there are more of --candidate-model than --candidates, so one would not be used", "raise --candidates, or leave it out")
	case r.SetBy("candidate_model") == Task && r.SetBy("model") == Flag:
		refuse("the task's candidate_model would replace the caller's --model", "leave one of them out")
	case r.Attempts > 1 || r.Escalate != "":
		refuse("--candidates run at once, and --attempts and --escalate one after another", "use one or the other")
	case r.Plan || r.Findings:
		refuse("a plan or findings are no work for --candidates to compare", "leave out --candidates")
	case r.QuickVerify && r.Candidates > 1:
		refuse("--candidates need a clean tree to run each other's tests", "leave out --quick-verify")
	case r.Attended:
		refuse("nobody can follow or approve the steps of several --candidates at once", "run them unattended")
	case r.Model != "" && len(r.CandidateModel) > 0 && !slices.Contains(r.CandidateModel, r.Model):
		r.Warnings = append(r.Warnings, "no candidate uses --model "+r.Model+", because --candidate-model names their models")
	}
}
