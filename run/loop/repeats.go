package loop

import (
	"encoding/json"
	"fmt"
	"hash/fnv"
	"slices"

	"github.com/errand/errand/providers"
)

const (
	longestCycle = 4
	// maxRepeats is how many steps in a row may complete a cycle. The first of them brings a nudge.
	maxRepeats = 3
)

// repeats notices a model going round in circles: A-A-A, A-B-A-B and longer, with the same results.
type repeats struct {
	steps  []uint64
	streak int
}

// add returns how many steps in a row, up to this one, have completed a cycle.
func (r *repeats) add(calls, results []providers.Part) int {
	hash := fnv.New64a()
	for i, call := range calls {
		var arguments any = call.Arguments
		_ = json.Unmarshal([]byte(call.Arguments), &arguments) // decoded, the order of keys and the spacing do not count
		fmt.Fprint(hash, call.Name, arguments, results[i].Text)
		for _, media := range results[i].Media {
			hash.Write(media.Data)
		}
	}
	r.steps = append(r.steps[max(0, len(r.steps)-2*longestCycle):], hash.Sum64())
	if r.streak++; !r.cycling() {
		r.streak = 0
	}
	return r.streak
}

func (r *repeats) cycling() bool {
	end := len(r.steps)
	for period := 1; period <= longestCycle; period++ {
		span := max(period, 2) // doing one thing twice is ordinary
		if start := end - span; start >= period && slices.Equal(r.steps[start:], r.steps[start-period:end-period]) {
			return true
		}
	}
	return false
}
