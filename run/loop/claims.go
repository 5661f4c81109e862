package loop

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/errand/errand/run/internal/lazy"
	"github.com/errand/errand/run/internal/text"
)

var (
	// nextStep matches a sentence in which the model says what it is about to do.
	nextStep = lazy.Regexp(`(?i)(^|[,;:—-] *)((ok(ay)?|now|next|first|then|so|alright|finally)\b,? *)*` +
		`(let me|let's|let us|i'll|i will|i'm going to|i am going to|i'm about to|i need to|` +
		`i should|time to|we'll|i'm now \w+ing|proceeding to)\b|^(now|next),? \w+ing\b`)
	// offer matches what makes such a sentence an offer or a sign-off.
	offer = lazy.Regexp(`(?i)\b(if|once|when|unless|whether you|know|happy|` +
		`glad|leave|stop|wait|not|never|note|mention|add that|be)\b|n't\b|\?`)
	// workDone matches a claim that something was changed or now works.
	workDone = sync.OnceValue(func() *regexp.Regexp {
		const did = `(set|fixed|changed|updated|created|added|removed|deleted|renamed|` +
			`replaced|wrote|written|rewrote|edited|modified|moved|applied|implemented|` +
			`installed|committed|pushed|bumped|upgraded|generated|refactored|migrated|patched|` +
			`saved|resolved|corrected|built|formatted|converted|merged|deployed|made|done)`
		return regexp.MustCompile(`(?im)\b(i|i've|i have|we|we've|has been|have been|` +
			`is|are|was|were|successfully)( (now|also|just|successfully))? ` + did + `\b|` +
			`\b(is|are) now\b|(^|[.!] +)(- )?` + did + `\b|\b(tests?|build|checks?|suite|everything|it) (now |all |` +
			`should now )?(pass|passes|passed|succeeds|succeeded|works|(is|are) (now )?(passing|green|fixed))\b`)
	})
	sentenceEnd = lazy.Regexp(`[.!?]\s+|\n`)
)

// announcesStep reports whether a reply ends by saying what the model will do next. Some models then stop, as if they had done it.
func announcesStep(reply string) bool {
	reply = strings.ReplaceAll(strings.TrimSpace(text.Tail(reply, 400)), "’", "'")
	if lower := strings.ToLower(reply); !slices.ContainsFunc([]string{"let", "i'", "i ", "we'", "time to", "proceeding", "now ", "next"},
		func(word string) bool { return strings.Contains(lower, word) }) {
		return false // Most answers end here, and the patterns need not be compiled.
	}
	sentences := sentenceEnd().Split(reply, -1)
	last := sentences[len(sentences)-1]
	return nextStep().MatchString(last) && (strings.HasSuffix(last, ":") || !offer().MatchString(last))
}

// claimsWork reports whether a reply says that something was changed, or now works.
func claimsWork(reply string) bool {
	return workDone().MatchString(strings.ReplaceAll(reply, "’", "'"))
}
