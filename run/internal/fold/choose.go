package fold

import (
	"cmp"
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/text"
)

// rank orders entries by how much the model needs them. A lower one is needed more.
type rank uint8

const (
	atEdge      rank = iota // among the very first or last lines
	newFailure              // a failure unlike those before it, or the name of a file in a diff
	nearFailure             // within a few lines of one
	moreFailure             // a failure like earlier ones
	inReport                // within the usual length of a traceback or a diff of values
	mentioned
	nearEdge
	filler
)

const (
	nearBefore, nearAfter     = 3, 6
	reportBefore, reportAfter = 12, 60
)

// shrink cuts the entries down to limit bytes, if they are past it. Until the output has ended,
// it fills the limit, because a failure that comes later may need the latest lines.
func (f *folder) shrink(limit int, ended bool) {
	// Lines that are not a log's are noise only beside a failure. Rare ones go last.
	noise := func(e entry) bool { return !f.data && f.failed && f.hasFailure || isLogLine(e.text) }
	for _, only := range []func(entry) bool{func(e entry) bool { return !e.rare && noise(e) }, noise} {
		if f.size > limit && (!f.data || f.given) {
			f.foldAlike(only)
		}
	}
	if f.size <= limit {
		return
	}
	for i := range f.entries {
		f.entries[i].text = cutLine(f.entries[i].text, limit)
	}
	chosen := f.choose(limit, ended && f.failed && f.hasFailure && !f.data)
	kept := f.entries[:0]
	for i, e := range f.entries {
		// A count of repeats means nothing without the line above it.
		if chosen[i] && (e.gap == nil || e.gap.repeats > 0 && i > 0 && chosen[i-1]) {
			kept = append(kept, e)
		} else {
			kept = appendGap(kept, f.entries[i:i+1], false)
		}
	}
	f.entries, f.size = kept, sizeOf(kept)
}

// choose marks the entries to keep. With onlyRelevant, room that the failures and the ends leave stays empty.
func (f *folder) choose(limit int, onlyRelevant bool) []bool {
	ranks, distances := f.rankAll(limit)
	order := make([]int, len(f.entries))
	for i := range order {
		order[i] = i
	}
	// Earlier failures come first, since they tend to cause the later ones. Other lines are taken from both ends inwards.
	slices.SortFunc(order, func(a, b int) int {
		if ranks[a] == ranks[b] && ranks[a] >= nearEdge {
			return cmp.Or(distances[a]-distances[b], a-b)
		}
		return cmp.Or(int(ranks[a])-int(ranks[b]), a-b)
	})
	chosen := make([]bool, len(f.entries))
	room, full := limit, false
	for n, i := range order {
		full = full && ranks[order[n-1]] == ranks[i]
		if full || ranks[i] == filler && onlyRelevant && !f.isFinding(f.entries[i].text) {
			continue
		}
		cost := f.entries[i].size()
		if (i == 0 || !chosen[i-1]) && (i+1 == len(chosen) || !chosen[i+1]) {
			cost += gapBytes
		}
		// Data is mostly its two ends, since words such as "error" mean little in it.
		full = cost > room || f.data && ranks[i] < nearEdge && room-cost < limit/2
		if !full {
			chosen[i], room = true, room-cost
		}
	}
	return chosen
}

// rankAll also returns each entry's distance in bytes from the nearer end.
func (f *folder) rankAll(limit int) (ranks []rank, distances []int) {
	ranks, distances = make([]rank, len(f.entries)), make([]int, len(f.entries))
	total, before := sizeOf(f.entries), 0
	// Where nearly all lines are alike, one that differs matters, whatever its words.
	monotonous := f.unusual*10 < f.judged
	for i, e := range f.entries {
		distances[i] = min(before, total-before-e.size())
		before += e.size()
		switch {
		case distances[i]+e.size() < limit/30:
			ranks[i] = atEdge
		case e.heading || e.kind == failure && !e.common:
			ranks[i] = newFailure
		case e.odd && monotonous:
			ranks[i] = nearFailure
		case e.kind == failure:
			ranks[i] = moreFailure
		case e.kind == mention && !e.common && (!f.data || monotonous), e.unusual && monotonous, e.rare && !f.data && monotonous,
			e.odd, e.terse && (f.unusual+f.terse)*10 < f.judged:
			ranks[i] = mentioned
		case distances[i] < limit/10:
			ranks[i] = nearEdge
		default:
			ranks[i] = filler
		}
	}
	f.rankAroundFailures(ranks)
	return ranks, distances
}

// rankAroundFailures raises the lines before and after each failure, which are its report.
func (f *folder) rankAroundFailures(ranks []rank) {
	for i, e := range f.entries {
		if e.kind != failure {
			continue
		}
		near, report := nearFailure, inReport
		if e.common {
			near, report = inReport, mentioned
		}
		for _, side := range []struct{ step, near, far int }{{-1, nearBefore, reportBefore}, {1, nearAfter, reportAfter}} {
			for n, j := 1, i+side.step; n <= side.far && j >= 0 && j < len(ranks) && f.entries[j].kind != failure; n, j = n+1, j+side.step {
				if n <= side.near {
					ranks[j] = min(ranks[j], near)
				} else {
					ranks[j] = min(ranks[j], report)
				}
				if f.entries[j].gap != nil && f.entries[j].gap.repeats == 0 {
					break
				}
			}
		}
	}
}

// cutLine keeps one line from taking the room of all others. The clone lets go of the long line's memory.
func cutLine(line string, limit int) string {
	if len(line) <= limit/3+2*gapBytes {
		return line
	}
	return strings.Clone(text.Ends(line, limit/3))
}
