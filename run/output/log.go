package output

import (
	"log/slog"
	"os"
	"path/filepath"

	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/spec"
	"github.com/errand/errand/schemas"
)

// maxLogBytes is the size at which the log becomes errand.log.1, in place of the one before.
const maxLogBytes = 4 << 20

// Log is the JSON log in the user's config folder, which all of errand's processes append to.
// It holds how runs went, and no prompt or file content.
type Log struct{ *slog.Logger }

// OpenLog returns the log. One that cannot be written drops its records.
func OpenLog(settings *config.Settings) *Log {
	return &Log{slog.New(slog.NewJSONHandler(logFile(settings.InConfigDir(spec.LogName)), nil)).With("pid", os.Getpid())}
}

// logFile opens its file for each record, so that a long-lived process follows when another rotates it.
type logFile string

func (f logFile) Write(record []byte) (int, error) {
	path := string(f)
	if info, err := os.Stat(path); err == nil && info.Size() > maxLogBytes {
		_ = os.Rename(path, path+".1") // Another process may have just done so.
	} else if err != nil && path != "" {
		_ = os.MkdirAll(filepath.Dir(path), 0o700) // The open below reports a failure.
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	return file.Write(record)
}

func (l *Log) event(event schemas.Event, sessionID func() string, dir string) {
	var details []any
	switch event.Type {
	case schemas.RunStarted, schemas.Fallback, schemas.AttemptStarted:
		details = []any{"model", event.Model}
	case schemas.Retry, schemas.Warning, schemas.Compacted:
		details = []any{"text", event.Text}
	case schemas.Denied:
		details = []any{"tool", event.Denial.Tool, "action", event.Denial.Action, "reason", event.Denial.Reason}
	case schemas.RunFinished:
		result := event.Result
		details = []any{"status", string(result.Status), "steps", result.Usage.Steps, "duration_ms", result.Run.DurationMS}
		if result.Error != nil {
			details = append(details, "code", result.Error.Code)
		}
	default:
		return
	}
	if session := sessionID(); session != "" {
		details = append(details, "session_id", session)
	}
	l.Info(string(event.Type), append(details, "cwd", dir)...)
}
