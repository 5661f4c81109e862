// Package gocache is a build cache for the go command that reads through to a second cache, and never writes to that.
//
// The go command runs it as its GOCACHEPROG. That is a second execution of the running binary, which this package's
// init takes over. Like the supervisor it imports little, so that it starts before errand's libraries do.
package gocache

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Argument makes a binary that links this package the cache. It writes to $GOCACHE, and also reads $ERRAND_GOCACHE.
const Argument = "errand-go-cache"

func init() {
	if len(os.Args) == 2 && os.Args[1] == Argument {
		// On another goroutine, because this one is tied to the main thread, which makes every wake-up slow.
		go func() {
			if err := Serve(os.Stdin, os.Stdout, os.Getenv("GOCACHE"), os.Getenv("ERRAND_GOCACHE")); err != nil {
				fmt.Fprintln(os.Stderr, Argument+":", err)
				syscall.Exit(1)
			}
			syscall.Exit(0)
		}()
		select {}
	}
}

// The messages are those of cmd/go/internal/cacheprog.
type request struct {
	ID                 int64
	Command            string
	ActionID, OutputID []byte
	BodySize           int64
}

type response struct {
	ID            int64
	Err           string     `json:",omitempty"`
	KnownCommands []string   `json:",omitempty"`
	Miss          bool       `json:",omitempty"`
	OutputID      []byte     `json:",omitempty"`
	Size          int64      `json:",omitempty"`
	Time          *time.Time `json:",omitempty"`
	DiskPath      string     `json:",omitempty"`
}

const (
	idBytes = 32
	// maxEntryBytes is more than the fixed size of an action's entry.
	maxEntryBytes = 256
)

// Serve answers the go command until it hangs up. Both folders have the layout of Go's own cache.
func Serve(in io.Reader, out io.Writer, own, users string) error {
	lines, encoder := bufio.NewReaderSize(in, 64<<10), json.NewEncoder(out)
	answer := response{KnownCommands: []string{"get", "put", "close"}}
	for {
		var r request
		var body []byte
		err := encoder.Encode(answer)
		if err == nil {
			r, body, err = readRequest(lines)
		}
		switch answer = (response{}); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case r.Command == "close":
			trim(own, time.Now())
			return encoder.Encode(response{ID: r.ID})
		case len(r.ActionID) != idBytes || r.Command == "put" && len(r.OutputID) != idBytes:
			answer.Err = "the request has no valid id"
		case r.Command == "put":
			if answer.DiskPath, err = put(own, r, body); err != nil {
				answer.Err = err.Error()
			}
		default:
			// Where both have an entry errand's is the newer, and may be a test's result for other inputs.
			answer = get(own, r.ActionID)
			if answer.Miss {
				answer = get(users, r.ActionID)
			} else {
				markUsed(answer.DiskPath, fileOf(own, r.ActionID, "-a"))
			}
		}
		answer.ID = r.ID
	}
}

// readRequest reads a line of JSON, and then any body as a line of quoted base64.
// A JSON decoder would take several times as long over a body as base64 alone does.
func readRequest(lines *bufio.Reader) (r request, body []byte, err error) {
	next := func() (line []byte) {
		for len(line) == 0 && err == nil {
			line, err = lines.ReadBytes('\n')
			line = bytes.TrimSpace(line)
		}
		return line
	}
	if line := next(); err == nil {
		err = json.Unmarshal(line, &r)
	}
	if r.BodySize > 0 {
		if line := next(); err == nil {
			body, err = base64.StdEncoding.AppendDecode(nil, bytes.Trim(line, `"`))
		}
	}
	return r, body, err
}

func fileOf(dir string, id []byte, kind string) string {
	name := hex.EncodeToString(id)
	return dir + "/" + name[:2] + "/" + name + kind
}

// readEntry goes below package os, which would take ten system calls for each of the thousand entries that a build reads.
func readEntry(path string) string {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer syscall.Close(fd)
	var entry [maxEntryBytes]byte
	n, _ := syscall.Read(fd, entry[:]) // A failure is a miss.
	return string(entry[:max(n, 0)])
}

func get(dir string, action []byte) response {
	if words := strings.Fields(readEntry(fileOf(dir, action, "-a"))); len(words) == 5 && words[0] == "v1" {
		output, _ := hex.DecodeString(words[2])
		size, _ := strconv.ParseInt(words[3], 10, 64)
		written, _ := strconv.ParseInt(words[4], 10, 64)
		if len(output) == idBytes {
			path := fileOf(dir, output, "-d")
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() == size {
				return response{OutputID: output, Size: size, Time: new(time.Unix(0, written)), DiskPath: path}
			}
		}
	}
	return response{Miss: true}
}

// markUsed keeps an entry from being trimmed, above all while a build is using it.
func markUsed(paths ...string) {
	if info, err := os.Stat(paths[0]); err == nil && time.Since(info.ModTime()) > 24*time.Hour {
		for _, path := range paths {
			_ = os.Chtimes(path, time.Time{}, time.Now()) // At worst it is built again.
		}
	}
}

func put(dir string, r request, body []byte) (path string, err error) {
	path = fileOf(dir, r.OutputID, "-d")
	if info, err := os.Stat(path); err == nil && info.IsDir() { // The go command keeps a program that it ran in a folder.
		_ = os.RemoveAll(path) // The write reports a failure.
	}
	// An output that is there is left alone, because a check would take a new copy of it for the model's.
	if present, err := os.ReadFile(path); err != nil || !bytes.Equal(present, body) {
		if err := write(path, body); err != nil {
			return "", err
		}
	}
	markUsed(path)
	return path, write(fileOf(dir, r.ActionID, "-a"),
		fmt.Appendf(nil, "v1 %x %x %20d %20d\n", r.ActionID, r.OutputID, len(body), time.Now().UnixNano()))
}

// write replaces a file in one step, because builds run side by side.
func write(path string, data []byte) error {
	dir := path[:strings.LastIndexByte(path, '/')]
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	draft, err := os.CreateTemp(dir, "draft-")
	if err != nil {
		return err
	}
	_, err = draft.Write(data)
	if err = errors.Join(err, draft.Close()); err == nil {
		err = os.Rename(draft.Name(), path)
	}
	if err != nil {
		_ = os.Remove(draft.Name()) // The first error says more.
	}
	return err
}

// trim removes old entries, at most once a day. The go command does not do that for a cache that a program keeps.
func trim(dir string, now time.Time) {
	const day, kept = 24 * time.Hour, 5 * 24 * time.Hour
	olderThan := func(path string, age time.Duration) bool {
		info, err := os.Stat(path)
		return err != nil || now.Sub(info.ModTime()) > age
	}
	if !olderThan(dir+"/trimmed", day) || write(dir+"/trimmed", nil) != nil {
		return
	}
	for i := range 256 {
		folder := dir + "/" + hex.EncodeToString([]byte{byte(i)})
		entries, _ := os.ReadDir(folder)
		for _, entry := range entries {
			if path := folder + "/" + entry.Name(); olderThan(path, kept) {
				_ = os.RemoveAll(path) // It is tried again tomorrow.
			}
		}
	}
}
