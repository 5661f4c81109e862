package output

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/spec"
	"github.com/errand/errand/run/workspace/git"
)

const (
	// A result that is redirected to a file is written within this time of the last note.
	resultDelay = 2 * time.Second
	noteAge     = 90 * 24 * time.Hour
)

// notePath returns the empty file whose time says when errand last had path as an output.
func notePath(settings *config.Settings, path string) string {
	sum := sha256.Sum256([]byte(path))
	return filepath.Join(settings.InConfigDir(spec.OutputsName), hex.EncodeToString(sum[:16]))
}

// NoteWritten remembers that files or folders in the workspace's repository are errand's outputs, so that errand commit leaves them out.
// A failure goes unreported, because the commit names all that it takes.
func NoteWritten(settings *config.Settings, paths []string) {
	dir := settings.InConfigDir(spec.OutputsName)
	if len(paths) == 0 || dir == "" {
		return
	}
	top := git.Locate(settings.Dir).Top
	for _, path := range paths {
		path = files.Real(path)
		if top != "" && files.Within(top, path) && os.MkdirAll(dir, 0o700) == nil {
			if !files.Exists(notePath(settings, path)) {
				files.RemoveOlder(dir, noteAge)
			}
			_ = os.WriteFile(notePath(settings, path), nil, 0o600)
		}
	}
}

// IsWritten reports whether a file is one of errand's outputs, or lies directly in a folder of them, and nobody has reused its name.
func IsWritten(settings *config.Settings, path string) bool {
	file, err := os.Lstat(path)
	if err != nil || settings.ConfigDir == "" {
		return false
	}
	return slices.ContainsFunc([]string{path, filepath.Dir(path)}, func(noted string) bool {
		note, err := os.Stat(notePath(settings, noted))
		return err == nil && (file.ModTime().Before(note.ModTime().Add(resultDelay)) || IsReplaceable(path))
	})
}

// IsReplaceable reports whether a file is absent, empty, or starts as one of errand's outputs does.
func IsReplaceable(path string) bool {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return true // Opening it to write will say what is wrong.
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 1024))
	text := strings.ToLower(string(start))
	starts := func(prefix string) bool { return strings.HasPrefix(text, prefix) }
	if starts(`[{"check_name":"errand/`) || text == "[]\n" ||
		(starts(`{"$schema":`) && strings.Contains(text, `sarif-schema-2.1.0.json","runs":[{"invocations"`)) {
		return true
	}
	return text == "" || starts(`{"v":1,`) || starts(`{"errand_recording"`) ||
		starts("diff --git ") || (starts("<!doctype html") && strings.Contains(text, "errand"))
}
