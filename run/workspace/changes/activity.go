package changes

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/errand/errand/run/internal/files"
)

const (
	// While the run is acting, its record is touched this often, so that the time of a kill can be told.
	heartbeat = 100 * time.Millisecond
	// A killed run's processes end within this time of its last heartbeat.
	lastWrites = 400 * time.Millisecond
	// clockSkew allows for a workspace whose file times do not come from the same clock as the record's.
	clockSkew = time.Second
)

// period is a time in which the run could write, in the nanoseconds of file times.
type period struct{ start, end int64 }

// periods tell the run's changes from other people's: a file that last changed outside them all was not changed by the run.
type periods struct {
	all     []period
	claimed map[string]bool // files that are the run's whenever they change
}

func (ps periods) byOthers(file place, begun int64) bool {
	slack := int64(0)
	if file.Changed%int64(time.Millisecond) == 0 { // The file system rounds times down.
		slack = int64(2 * time.Second)
	}
	// A file from before the run has been moved with its folder, and its own time says nothing.
	return ps.all != nil && file.Changed > begun && !ps.claimed[file.path()] &&
		!slices.ContainsFunc(ps.all, func(p period) bool { return p.start-slack <= file.Changed && file.Changed <= p.end })
}

// activity writes a run's periods to a file of its record, one line at each start and each end. The file is locked while the run lives.
type activity struct {
	file *os.File
	skew int64

	mu     sync.Mutex
	acting int
	beat   *time.Timer
}

// start begins a period, or joins one. The function that it returns ends it, and may be called again.
func (a *activity) start() (done func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.acting++; a.acting == 1 {
		_, after := a.now()
		fmt.Fprintln(a.file, "+", after-a.skew)
		a.beat = time.AfterFunc(heartbeat, a.pulse)
	}
	return sync.OnceFunc(func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		if a.acting--; a.acting == 0 {
			a.beat.Stop()
			before, _ := a.now()
			fmt.Fprintln(a.file, "-", before+a.skew)
		}
	})
}

func (a *activity) pulse() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.acting > 0 && a.file.Chmod(0o600) == nil {
		a.beat.Reset(heartbeat)
	}
}

// now returns a time that no earlier write has passed, and one that every later write reaches. It asks the file
// system, whose clock lags the wall's. From Linux 6.13 the second is later than the first, so no write is in doubt.
func (a *activity) now() (before, after int64) {
	if a.skew > 0 {
		return time.Now().UnixNano(), files.Clock()
	}
	touch := func() int64 {
		_ = a.file.Chmod(0o600) // This fails only once the record is closed.
		stamp, _ := files.Lstat(a.file.Name())
		return stamp.Changed
	}
	return touch(), touch()
}

// readPeriods reads what an activity wrote. A period that has no end lasts until openUntil.
func readPeriods(path string, openUntil int64) periods {
	ps := periods{claimed: map[string]bool{}}
	for line := range strings.Lines(files.ReadText(path, maxStoreBytes)) {
		sign, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		name, notName := strconv.Unquote(value)
		switch moment, notTime := strconv.ParseInt(value, 10, 64); {
		case notTime != nil && notName != nil || !strings.HasSuffix(line, "\n"):
			return periods{} // A full disk cut a line short, so every change counts as the run's.
		case sign == "=":
			ps.claimed[name] = true
		case sign == "+":
			ps.all = append(ps.all, period{moment, openUntil})
		case ps.all != nil:
			ps.all[len(ps.all)-1].end = moment
		}
	}
	return ps
}

// Claim makes every later change to the file at an absolute path the run's. It is for a write that an editor saves when it likes.
func (t *Tracker) Claim(path string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.base != nil && t.base.record != nil {
		name, _ := relative(t.base.root, path)
		fmt.Fprintf(t.base.record.activity.file, "= %q\n", name)
	}
}
