package loop

import (
	"strings"

	"github.com/errand/errand/run/internal/lazy"
)

const (
	// Text of leastReportBytes is more than a remark on a call.
	leastReportBytes = 300
	// A report outlasts this many steps in which the model only tidies up.
	reportSteps = 2
)

// refersBack matches an answer that points at an earlier message, which the caller never sees.
var refersBack = lazy.Regexp(`(?i)\b(above|earlier|previous(ly)?|preceding|as (stated|described|reported|written))\b`)

var (
	// signOff matches an answer that says nothing. In capitals, it is a word that the caller asked for.
	signOff = lazy.Regexp(`^(All d|D)one[.!]?$|^(Finished|Completed?|Task (is )?(done|completed?)|That('s| is) (all|it))[.!]?$`)
	// narrates matches a remark on the call beside it.
	narrates = lazy.Regexp(`^\w+ing\b|(:|\.\.\.|…)$`)
)

// report is text that the model wrote shortly before its last words, and that may be its real answer.
type report struct {
	text string
	// age counts the replies since.
	age int
	// stale says that the work has changed or failed since, so the report counts only if the answer points at it.
	stale bool
}

// saw takes the text of each reply.
func (r *report) saw(text string) {
	text = strings.TrimSpace(text)
	replaces := len(r.text) < leastReportBytes || 2*len(text) > len(r.text) || r.age > reportSteps
	if text != "" && replaces && (r.text == "" || !signOff().MatchString(text)) {
		*r = report{text: text}
	} else {
		r.age++
	}
}

// with returns the answer, after the report if the answer only signs it off.
func (r *report) with(answer string) string {
	if r.text == "" || r.age > reportSteps+1 || len(answer) >= len(r.text) || strings.Contains(answer, r.text) {
		return answer
	}
	pointed := (r.age == 0 || len(r.text) >= leastReportBytes) && refersBack().MatchString(answer)
	outweighs := len(r.text) >= max(leastReportBytes, 2*len(answer)) ||
		r.age <= 1 && signOff().MatchString(strings.TrimSpace(answer)) && !narrates().MatchString(r.text)
	if pointed || !r.stale && outweighs && !announcesStep(r.text) {
		return strings.TrimSpace(r.text + "\n\n" + answer)
	}
	return answer
}
