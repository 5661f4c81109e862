package changes

import "slices"

const (
	// One round of the search finds the best way through this many differing lines.
	roundEdits = 1024
	// After this many steps, about a fifth of a second, what remains of a file counts as replaced.
	maxSearchSteps = 50_000_000
)

// commonLines calls keep for each pair of lines in a long common subsequence.
//
// It is Myers's algorithm in rounds, each going on from the furthest point of the last. The diff libraries
// for Go either take quadratic time or stop after a hundred differences, which miscounts ordinary edits.
func commonLines(old, now []string, keep func(i, j int)) {
	if len(old) == 0 || len(now) == 0 {
		return
	}
	a, b := sharedLines(old, now)
	for steps := 0; len(a) > 0 && len(b) > 0 && steps < maxSearchSteps; {
		trace, k := search(a, b, &steps)
		x := int(trace[len(trace)-1][(k+len(trace)-1)/2])
		retrace(trace, k, func(i, j int) { keep(int(a[i].at), int(b[j].at)) })
		a, b = a[min(x, len(a)):], b[min(x-k, len(b)):]
	}
}

// numbered is a line: equal lines have equal ids.
type numbered struct{ id, at int32 }

// sharedLines leaves out lines that only one text has, which settles most rewrites without a search.
func sharedLines(old, now []string) (a, b []numbered) {
	ids := make(map[string]int32, len(old))
	for i, line := range old {
		ids[line] = int32(i)
	}
	shared := make([]bool, len(old))
	for j, line := range now {
		if id, ok := ids[line]; ok {
			shared[id] = true
			b = append(b, numbered{id, int32(j)})
		}
	}
	for i, line := range old {
		if id := ids[line]; shared[id] {
			a = append(a, numbered{id, int32(i)})
		}
	}
	return a, b
}

// search returns, for each number of edits d and each diagonal k = x-y, the furthest x at trace[d][(k+d)/2],
// and the diagonal to follow back.
func search(a, b []numbered, steps *int) (trace [][]int32, best int) {
	for d := 0; d <= roundEdits && *steps < maxSearchSteps; d++ {
		row, furthest := make([]int32, d+1), -1
		trace = append(trace, row)
		for i := range row {
			k := 2*i - d
			start, _ := stepInto(trace, d, k)
			x := start
			for x < len(a) && x-k < len(b) && a[x].id == b[x-k].id {
				x++
			}
			row[i] = int32(x)
			*steps += 1 + x - start
			if x >= len(a) && x-k >= len(b) {
				return trace, k
			}
			if reach := min(x, len(a)) + min(x-k, len(b)); reach > furthest {
				furthest, best = reach, k
			}
		}
	}
	return trace, best
}

// stepInto returns the x at which the d-th edit enters diagonal k, and the diagonal that it comes from.
func stepInto(trace [][]int32, d, k int) (x, from int) {
	if d == 0 {
		return 0, 0
	}
	row, i := trace[d-1], (k+d)/2
	if i == 0 || i < d && row[i-1] < row[i] {
		return int(row[i]), k + 1
	}
	return int(row[i-1]) + 1, k - 1
}

func retrace(trace [][]int32, k int, keep func(i, j int)) {
	for d, row := range slices.Backward(trace) {
		x, from := stepInto(trace, d, k)
		for ; x < int(row[(k+d)/2]); x++ {
			keep(x, x-k)
		}
		k = from
	}
}
