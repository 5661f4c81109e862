package changes

import (
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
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

// Each line of an activity's file starts with one of these.
const (
	signWorkspace, signStart, signEnd, signWords       = "@", "+", "-", "w"
	signClaimed, signRemoved, signMoved, signUntouched = "=", "x", "~", "u"
	signBrought, signMade                              = ">", "<"
)

// activity writes a run's periods to a file of its record, one line at each start and each end. The file is locked while the run lives.
type activity struct {
	file  *os.File
	skew  int64
	watch *watch // It is nil for a run that was killed.

	mu     sync.Mutex
	acting int
	begun  bool
	// started is when the latest period began, in file time.
	started int64
	beat    *time.Timer
}

// start begins a period, or joins one. The function that it returns ends it, and may be called again.
func (a *activity) start(about []string) (done func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.acting++; a.acting == 1 {
		if a.begun {
			a.watch.look(a.file)
			a.watch.copyOthersFiles()
		}
		_, after := a.now()
		fmt.Fprintln(a.file, signStart, after-a.skew)
		a.started = after - a.skew
		a.begun, a.beat = true, time.AfterFunc(heartbeat, a.pulse)
	}
	if words := wordsOf(about...); words != nil {
		fmt.Fprintln(a.file, signWords, strings.Join(slices.Compact(slices.Sorted(slices.Values(words))), " "))
	}
	return sync.OnceFunc(func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		for _, name := range a.watch.untouched(about, a.started) {
			fmt.Fprintf(a.file, "%s %q\n", signUntouched, name)
		}
		if a.acting--; a.acting == 0 {
			a.beat.Stop()
			before, _ := a.now()
			fmt.Fprintln(a.file, signEnd, before+a.skew)
			a.watch.look(io.Discard)
		}
	})
}

// catchUp notes what others have done since the run last acted, and returns all that has been kept of their work.
func (a *activity) catchUp() othersWork {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.acting == 0 && a.begun {
		a.watch.look(a.file)
	}
	return othersWork{maps.Clone(a.watch.theirs), maps.Clone(a.watch.indexes)}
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

// Claim makes every later change to the file at an absolute path the run's. It is for a write that an editor saves when it likes.
func (t *Tracker) Claim(path string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.base != nil && t.base.record != nil {
		name, _ := relative(t.base.root, path)
		fmt.Fprintf(t.base.record.activity.file, "%s %q\n", signClaimed, name)
	}
}
