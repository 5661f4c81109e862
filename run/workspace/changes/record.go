package changes

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/errand/errand/run/internal/files"
)

const (
	// The folders in Options.Record: one for each run that is alive or was killed, and the copies of large files that runs share.
	runsName, sharedName = "runs", "shared"
	// The files in a run's folder. The baseline gets its name only once it is whole.
	activityName, baselineName, contentName = "activity", "baseline", "content"
	peersName                               = "peers"

	recordAge = 30 * 24 * time.Hour
	// From this size on, a copy is a file of its own, which later runs use for as long as the original stays the same.
	ownFileBytes = 1 << 20
	// copyBudget bounds the copying that a run waits for. Files past it are kept as hard links.
	copyBudget = 512 << 20
)

// record is the folder that holds a baseline on disk.
type record struct {
	dir      string
	listed   string // its place among the runs, where peers find it
	copies   copyStore
	scratch  *files.Scratch // if the record is in a temp folder
	activity *activity
	// killedAt is when the last process of a killed run ended. It is 0 for a live run.
	killedAt int64

	names, copied atomic.Int64
	linked        atomic.Bool
}

func digest(parts ...any) string {
	sum := sha256.Sum256(fmt.Appendln(nil, parts...))
	return hex.EncodeToString(sum[:12])
}

// newRecord makes a record for the workspace dir: in options.Record if it is to last and that can be written, or else in a temp folder.
func newRecord(options Options, dir string) (r *record, err error) {
	r = &record{copies: copyStore{dir: filepath.Join(options.Record, sharedName)}}
	runs, name := filepath.Join(options.Record, runsName), fmt.Sprintf("%s-%d-", digest(dir), time.Now().UnixNano())
	usable := options.Record != "" && os.MkdirAll(runs, 0o700) == nil
	if usable {
		files.RemoveOlder(runs, recordAge)
	}
	if usable && options.Owner != "" {
		r.dir, _ = os.MkdirTemp(runs, name)
		r.listed = r.dir
	}
	if r.dir == "" {
		if r.scratch, err = files.NewScratch(""); err != nil {
			return nil, err
		}
		r.dir, r.copies.dir = r.scratch.Dir, filepath.Join(r.scratch.Dir, sharedName)
		if link := filepath.Join(runs, "unstored-"+name); usable && os.Symlink(r.dir, link) == nil {
			r.listed = link
		}
	}
	file, err := os.OpenFile(filepath.Join(r.dir, activityName), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	r.activity = &activity{file: file}
	if err != nil {
		return nil, errors.Join(err, r.close(false))
	}
	files.Lock(file, true) // Where nothing can be locked, no record is ever taken for abandoned.
	fmt.Fprintf(file, "%s %q\n", signWorkspace, dir)
	if !files.SameClock(r.dir, dir) {
		r.activity.skew = int64(clockSkew)
	}
	return r, nil
}

func (r *record) close(leave bool) error {
	if !leave || r.scratch != nil {
		r.tellPeers()
	}
	switch {
	case r.scratch != nil:
		_ = os.Remove(r.listed) // There may be none.
		r.activity.file.Close()
		return r.scratch.Remove()
	case leave:
		return r.activity.file.Close()
	}
	_ = os.Remove(filepath.Join(r.dir, baselineName)) // It goes first and under the lock, so that nobody recovers half a record.
	r.activity.file.Close()
	defer r.copies.sweepIfGrown()
	return files.RemoveAll(r.dir)
}

// keep returns an image of the file seen at path, and may update seen. Files come smallest first.
func (r *record) keep(path string, seen *files.Stamp, small *store) *Image {
	if seen.IsLink() {
		return small.capture(path, *seen)
	}
	image := imageOf(*seen)
	large := seen.Size >= ownFileBytes
	if large {
		if own := r.nextName(); r.copies.reuse(path, *seen, own) {
			image.file = own
			return image
		}
	}
	if r.copied.Add(seen.Size) > copyBudget && r.link(path, seen, image) {
		return image
	}
	if !large {
		return small.capture(path, *seen)
	}
	if r.copied.Load() > maxStoreBytes {
		image.Missing = fmt.Sprintf("past the %d GiB kept in all", maxStoreBytes>>30)
	} else if err := r.copy(path, *seen, image); err != nil && !r.link(path, seen, image) {
		image.Missing = err.Error()
	}
	return image
}

func (r *record) nextName() string {
	return filepath.Join(r.dir, strconv.FormatInt(r.names.Add(1), 10))
}

func (r *record) copy(path string, seen files.Stamp, image *Image) error {
	own := r.nextName()
	size, err := r.copies.add(path, seen, own)
	if err == nil {
		image.file, image.Size = own, size
	}
	return err
}

// link keeps a file against being removed or replaced. The sandbox keeps commands from writing through the link.
func (r *record) link(path string, seen *files.Stamp, image *Image) bool {
	own := r.nextName()
	if os.Link(path, own) != nil {
		return false
	}
	if now, err := files.Lstat(own); err == nil {
		seen.Changed = now.Changed
	}
	image.file, image.linked = own, true
	r.linked.Store(true)
	return true
}

// Abandoned returns a Tracker for each run in the workspace dir whose record is in parent, and that was killed or left
// its record, the oldest first. Each gives that run's Changes and its Owner. Close removes the record, unless Leave was called.
func Abandoned(parent, dir string) (found []*Tracker) {
	runs, prefix := filepath.Join(parent, runsName), digest(files.Real(dir))
	entries, _ := os.ReadDir(runs)
	for _, entry := range entries {
		r := &record{dir: filepath.Join(runs, entry.Name()), listed: filepath.Join(runs, entry.Name())}
		if !strings.HasPrefix(entry.Name(), prefix) {
			continue
		}
		file, err := os.OpenFile(filepath.Join(r.dir, activityName), os.O_RDWR, 0)
		if err != nil {
			continue
		}
		// A run that has no baseline yet may not have taken its lock.
		whole := func() bool { return files.Exists(filepath.Join(r.dir, baselineName)) }
		if !whole() || !files.Lock(file, false) || !whole() {
			file.Close()
			continue
		}
		lastBeat, _ := files.Lstat(file.Name())
		r.activity, r.killedAt = &activity{file: file}, lastBeat.Changed+int64(lastWrites)
		t := &Tracker{dir: dir, base: &baseline{scanner: &scanner{keepIgnored: true}, record: r}}
		if t.options.Owner, t.err = t.base.load(); t.err != nil {
			t.err = fmt.Errorf("the record in %s is damaged: %w", r.dir, t.err)
		}
		found = append(found, t)
	}
	return found
}
