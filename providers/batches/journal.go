package batches

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"time"
)

const (
	journalVersion = 1
	// The provider keeps a batch's results for 29 days, after which a journal is of no use.
	journalLife = 29 * 24 * time.Hour
)

// Journal notes which batch holds each request of one task, so that a run that takes over from a killed one
// fetches the replies and does not pay for them again. It holds hashes and ids, and none of the conversation.
type Journal struct {
	path string // If it is empty, nothing is stored.

	mu      sync.Mutex
	loaded  bool
	earlier []entry // These have not been taken.
	failure error
}

// entry is one line of the file. A later line replaces one with the same CustomID.
type entry struct {
	Version  int    `json:"version"`
	Key      string `json:"key"`
	CustomID string `json:"custom_id"`
	// Batch is empty until the provider has answered. At and Count then tell which batch it may be.
	Batch   string    `json:"batch,omitempty"`
	At      time.Time `json:"at"`
	Count   int       `json:"count"`
	Refused bool      `json:"refused,omitempty"`
}

// NewJournal returns the journal in dir of the task that the strings identify. It touches no file.
func NewJournal(dir string, task ...string) *Journal {
	if dir == "" {
		return &Journal{}
	}
	return &Journal{path: filepath.Join(dir, fmt.Sprintf("%.16x.jsonl", sha256.Sum256(fmt.Appendf(nil, "%q", task))))}
}

// Remove deletes the journal of a task that has come to an end, so that running it again asks the model again.
func (j *Journal) Remove() {
	if j.path == "" {
		return
	}
	_ = os.Remove(j.path) // A run that sent nothing has none.
}

// varying matches what differs between two runs of the same steps: errand's temp paths, dates, times, durations and addresses.
var varying = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`errand-u\d+[^\s"\\]*|\d{4}-\d\d-\d\d|` +
		`\d\d:\d\d:\d\d(\.\d+)?|\d+(\.\d+)? ?(ms|µs|s|secs?|seconds)\b|0x[0-9a-f]{6,}`)
})

// keyOf is the same for two requests that ask the same. Any other difference in a tool's result makes a new request.
func keyOf(account string, params []byte) string {
	return fmt.Sprintf("%x", sha256.Sum256(append(varying().ReplaceAll(params, nil), account...)))
}

// take returns the oldest entry for a key, once.
func (j *Journal) take(key string) (entry, bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if !j.loaded && j.path != "" {
		j.load()
	}
	at := slices.IndexFunc(j.earlier, func(e entry) bool { return e.Key == key })
	if at < 0 {
		return entry{}, false
	}
	taken := j.earlier[at]
	j.earlier = slices.Delete(j.earlier, at, at+1)
	return taken, true
}

// load passes over a line that a kill cut short. It also deletes the journals that are too old to be of use.
func (j *Journal) load() {
	j.loaded = true
	data, _ := os.ReadFile(j.path)
	for line := range bytes.Lines(data) {
		var e entry
		if json.Unmarshal(line, &e) != nil || e.Version != journalVersion {
			continue
		}
		j.earlier = slices.DeleteFunc(j.earlier, func(old entry) bool { return old.CustomID == e.CustomID })
		if !e.Refused {
			j.earlier = append(j.earlier, e)
		}
	}
	others, _ := os.ReadDir(filepath.Dir(j.path))
	for _, other := range others {
		if info, err := other.Info(); err == nil && time.Since(info.ModTime()) > journalLife {
			_ = os.Remove(filepath.Join(filepath.Dir(j.path), other.Name()))
		}
	}
}

// note stores an entry. With retake, this run's own next try of the request finds it too.
func (j *Journal) note(e entry, retake bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	e.Version = journalVersion
	if retake {
		j.earlier = append(j.earlier, e)
	}
	if j.path == "" {
		return
	}
	line, _ := json.Marshal(e) // It holds only strings, numbers and a time.
	_ = os.MkdirAll(filepath.Dir(j.path), 0o700)
	file, err := os.OpenFile(j.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err == nil {
		// The line feed comes first, so that a line that was cut short cannot spoil the next.
		_, err = file.Write(append([]byte{'\n'}, line...))
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		j.failure = err
	}
}

func (j *Journal) takeFailure() (err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	err, j.failure = j.failure, nil
	return err
}
