package batch

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/errand/errand/run/config"
	"github.com/errand/errand/schemas"
)

const (
	maxResultBytes = 1 << 30
	// syncEvery bounds what a power cut can cost. A killed process loses nothing that it wrote.
	syncEvery = time.Second
)

var errClaimed = errors.New("another process has the lock")

// resultsFile only ever grows by whole lines. Processes with different shards may share one.
type resultsFile struct {
	name string
	file *os.File
	lock fileLock

	mu     sync.Mutex
	synced time.Time
}

// openResults opens the file, and claims the shard's tasks in it until Close or the end of the process.
func openResults(path string, shard Shard) (*resultsFile, error) {
	r := &resultsFile{name: path, synced: time.Now()}
	err := os.MkdirAll(filepath.Dir(path), 0o777)
	if err == nil {
		r.file, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666)
	}
	if err != nil {
		return nil, r.cannotWrite(err)
	}
	if r.lock, err = claim(r.file, shard); err == nil {
		return r, nil
	}
	r.file.Close()
	if errors.Is(err, errClaimed) {
		return nil, schemas.Setup("out_busy", "another errand batch is writing results for these tasks to %s", path).
			Fix("wait for it to end, or give this one another --out")
	}
	return nil, r.cannotWrite(fmt.Errorf("cannot lock it: %w", err))
}

func (r *resultsFile) cannotWrite(err error) error { return cannotWrite("--out", r.name, err) }

// load reads what earlier runs wrote, and then mends the file's end.
func (r *resultsFile) load(visit func(outcome, place), warn func(string)) error {
	if err := scanResults(r.file, isDamaged, visit, warn); err != nil {
		return err
	}
	_, err := r.write(nil)
	return err
}

func (r *resultsFile) append(result *schemas.Result) (place, error) {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(result); err != nil {
		return place{}, err
	}
	return r.write(line.Bytes())
}

func (r *resultsFile) write(line []byte) (at place, err error) {
	r.mu.Lock()
	err = r.lock.exclusively(func() (err error) {
		if at.offset, err = r.mend(); err != nil {
			return err
		}
		if _, err = r.file.WriteAt(line, at.offset); err != nil {
			_ = r.file.Truncate(at.offset) // or else the next writer mends it
		}
		return err
	})
	due := time.Since(r.synced) > syncEvery
	if due {
		r.synced = time.Now()
	}
	r.mu.Unlock()
	if due && err == nil {
		err = r.file.Sync()
	}
	at.length = int32(len(line))
	return at, r.cannotWrite(err)
}

// mend finishes or cuts off a last line that a killed process left, and returns where the next line goes.
func (r *resultsFile) mend() (int64, error) {
	size, err := r.file.Seek(0, io.SeekEnd)
	if err != nil {
		return 0, err
	}
	var tail []byte
	for length, found := int64(1), false; !found; length *= 16 {
		tail = make([]byte, min(length, size))
		if _, err := r.file.ReadAt(tail, size-int64(len(tail))); err != nil {
			return 0, err
		}
		end := bytes.LastIndexByte(tail, '\n')
		tail, found = tail[end+1:], end >= 0 || length >= size
	}
	switch {
	case len(tail) == 0:
		return size, nil
	case json.Valid(trimLine(tail)):
		_, err = r.file.WriteAt([]byte("\n"), size)
		return size + 1, err
	}
	size -= int64(len(tail))
	return size, r.file.Truncate(size)
}

func (r *resultsFile) close() error {
	defer r.lock.release()
	return r.cannotWrite(cmp.Or(r.file.Sync(), r.file.Close()))
}

// outcome is as much of a result as a batch needs to know.
type outcome struct {
	ID     string         `json:"id"`
	Status schemas.Status `json:"status"`
	Usage  schemas.Usage  `json:"usage"`
	Run    struct {
		TaskHash taskHash `json:"task_hash"`
	} `json:"run"`
}

// scanResults visits each result in a file. It passes over a line that torn accepts, and refuses any other.
func scanResults(file *os.File, torn func(line []byte) bool, visit func(outcome, place), warn func(string)) error {
	var at place
	lines := bufio.NewScanner(io.NewSectionReader(file, 0, 1<<62))
	lines.Buffer(make([]byte, 64<<10), maxResultBytes)
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		length, line, err := bufio.ScanLines(data, atEOF)
		if length > 0 {
			at.offset, at.length = at.offset+int64(at.length), int32(length)
		}
		return length, line, err
	})
	for number := 1; lines.Scan(); number++ {
		var result outcome
		line := trimLine(lines.Bytes())
		switch err := json.Unmarshal(line, &result); {
		case len(line) == 0:
		case err == nil && result.ID != "" && result.Status != "":
			visit(result, at)
		case line[0] == '{' && torn(line):
			warn(file.Name() + " had a half-written line, which does not count")
		default:
			return schemas.Setup("bad_results", "line %d of %s is not the result of a task, so the file was left as it is", number, file.Name()).
				Fix("remove that line, or name a new file or one that errand batch wrote")
		}
	}
	if err := lines.Err(); err != nil {
		return schemas.Setup("bad_results", "cannot read %s: %v", file.Name(), config.Cause(err)).Fix("check the path")
	}
	return nil
}

// isDamaged is for a reader that knows the tasks, and so notices one whose result is lost.
func isDamaged(line []byte) bool { return !json.Valid(line) }

// isCutShort is for a reader that would not, and so passes over only the start of a line that a killed batch left.
func isCutShort(line []byte) bool {
	return errors.Is(json.NewDecoder(bytes.NewReader(line)).Decode(new(json.RawMessage)), io.ErrUnexpectedEOF)
}

// trimLine also drops a byte-order mark, and the zeros that a power cut can leave at the end of a file.
func trimLine(line []byte) []byte { return bytes.Trim(line, " \t\r\n\x00\uFEFF") }

func readLine(files []*os.File, at place) ([]byte, error) {
	line := make([]byte, at.length)
	if _, err := files[at.file].ReadAt(line, at.offset); err != nil {
		return nil, fmt.Errorf("cannot read %s again: %w", files[at.file].Name(), config.Cause(err))
	}
	return trimLine(line), nil
}
