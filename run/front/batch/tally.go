package batch

import (
	"maps"
	"slices"
	"sync"

	"github.com/errand/errand/schemas"
)

// tally knows how each task stands and where its result is, in a few bytes a task. It is safe for concurrent use.
type tally struct {
	mu       sync.Mutex
	summary  *schemas.BatchSummary
	entries  map[key]entry
	statuses []schemas.Status // each once, the first being none
	progress Progress
}

type entry struct {
	place
	// hash is the task's as it stands, and recorded is that of its latest result.
	hash, recorded taskHash
	status         uint8
	mayWrite       bool
}

// place is where a result's line is, in one of the files of results.
type place struct {
	offset int64
	length int32
	file   int32
}

func newTally() *tally {
	return &tally{summary: schemas.NewBatchSummary(), entries: map[key]entry{}, statuses: []schemas.Status{"", schemas.Completed}}
}

const (
	noResult = iota
	completed
)

func (l *tally) update(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
}

func (l *tally) warn(text string) {
	l.update(func() {
		if !slices.Contains(l.summary.Warnings, text) {
			l.summary.Warnings = append(l.summary.Warnings, text)
		}
	})
}

func (l *tally) expect(id key, expected entry) {
	l.update(func() {
		l.entries[id] = expected
		l.summary.Total++
	})
}

func (l *tally) find(id key) (found entry, expected bool) {
	l.update(func() { found, expected = l.entries[id] })
	return found, expected
}

// record notes a result, and reports whether its task is one of those expected.
// The result that counts is the completed one, or else the last. One for another version of the task
// does not count, and neither does any before it, since it has replaced their patch.
func (l *tally) record(id key, status schemas.Status, hash taskHash, at place) (expected bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	e, expected := l.entries[id]
	if !expected || (e.status == completed && hash == e.recorded) {
		return expected
	}
	s := l.summary
	if earlier := l.statuses[e.status]; e.status != noResult {
		if e.status == completed {
			s.Completed--
		} else {
			s.Failed--
		}
		if s.ByStatus[earlier]--; s.ByStatus[earlier] == 0 {
			delete(s.ByStatus, earlier)
		}
	}
	e.recorded = hash
	if !e.hash.accepts(hash) {
		e.status, e.place = noResult, place{}
		l.entries[id] = e
		return true
	}
	if !slices.Contains(l.statuses, status) {
		l.statuses = append(l.statuses, status)
	}
	e.status, e.place = uint8(slices.Index(l.statuses, status)), at
	l.entries[id] = e
	if s.ByStatus[status]++; e.status == completed {
		s.Completed++
	} else {
		s.Failed++
	}
	return true
}

// end returns the summary as it stands, for a batch that stop ended.
func (l *tally) end(stop error) *schemas.BatchSummary {
	l.mu.Lock()
	defer l.mu.Unlock()
	summary := *l.summary
	summary.ByStatus, summary.Usage.ByModel = maps.Clone(summary.ByStatus), maps.Clone(summary.Usage.ByModel)
	return summary.End(stop)
}
