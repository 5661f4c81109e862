package batch

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/errand/errand/run"
	"github.com/errand/errand/run/attempt"
	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/spec"
)

// taskHash tells whether a result is for a task as it now stands. The line and the checks are hashed
// apart, because a merge has the lines but not the flags.
type taskHash struct{ line, checks uint64 }

func (h taskHash) String() string { return fmt.Sprintf("%016x-%016x", h.line, h.checks) }

// UnmarshalText reads what String wrote.
func (h *taskHash) UnmarshalText(text []byte) error {
	_, err := fmt.Sscanf(string(text), "%x-%x", &h.line, &h.checks)
	return err
}

// accepts reports whether a result with the hash was counts. One from before there were hashes has none, and does.
func (h taskHash) accepts(was taskHash) bool {
	return was == taskHash{} || (was.line == h.line && (h.checks == 0 || was.checks == h.checks))
}

func hashOf(values ...any) uint64 {
	text, _ := json.Marshal(values)
	sum := sha256.Sum256(text)
	return binary.BigEndian.Uint64(sum[:])
}

// hashFolder covers the name and content of each file below dir, which may be "".
func hashFolder(dir string) uint64 {
	var found []string
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			found = append(found, strings.TrimPrefix(path, dir), files.ReadText(path, attempt.MaxPromptBytes))
		}
		return nil // A run reports what cannot be read.
	})
	return hashOf(found)
}

// hashTask covers a task's keys, whatever their order and spacing. With the Spec that it resolves to, it also covers
// the checks and the content of the files that say what to do.
func hashTask(task run.Task, s *spec.Spec, holdout uint64) taskHash {
	h := taskHash{line: hashOf(task)}
	if s == nil {
		return h
	}
	var schemaFile string
	_ = json.Unmarshal(s.OutputSchema, &schemaFile) // The schema may be given in place.
	read := func(key, path string) string {
		if path == "" {
			return ""
		}
		if s.SetBy(key) == spec.Task {
			path = files.Join(s.Dir, path)
		}
		return files.ReadText(path, attempt.MaxPromptBytes)
	}
	h.checks = hashOf(s.Verify, s.Protect, s.ExpectChanges, s.FailOnDenied, s.AllowTestChanges, s.QuickVerify, s.ExpectFix, holdout, s.Judge,
		s.OutputSchema, read("output_schema", schemaFile), read("prompt_file", s.PromptFile))
	if s.AllowFailing || len(s.EditTests)+len(s.TestReport)+len(s.FailOn) > 0 {
		h.checks = hashOf(h.checks, s.AllowFailing, s.EditTests, s.TestReport, s.FailOn)
	}
	if s.Prepare != "" {
		h.checks = hashOf(h.checks, "prepare", s.Prepare)
	}
	if s.Mutants > 0 {
		h.checks = hashOf(h.checks, "mutants", s.Mutants)
	}
	if s.Findings {
		h.checks = hashOf(h.checks, "findings")
	}
	return h
}
