// Package eval turns a repository's commits into tasks, and measures how well each model, with its instructions and flags, solves them.
//
// A folder of tasks holds only prompts and the ids of commits. The tests and the answers stay in the repository, which no run can read.
package eval

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"

	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/internal/lazy"
	"github.com/errand/errand/schemas"
)

const (
	suiteName     = "eval.json"
	version       = 1
	maxSuiteBytes = 64 << 20
)

// suite is the file that lists a folder's tasks.
type suite struct {
	Version int `json:"errand_eval"`
	// Folder is the way from the top of the repository down to the workspace.
	Folder string `json:"folder"`
	check
	Tasks []task `json:"tasks"`
}

// check is how the tasks were shown to fail and to pass, and so how they are graded.
type check struct {
	Verify       string   `json:"verify"`
	Setup        string   `json:"setup,omitempty"`
	AllowFailing bool     `json:"allow_failing,omitempty"`
	TestReport   []string `json:"test_report,omitempty"`
}

type task struct {
	Commit string `json:"commit"`
	// MustPass names the tests that the commit made pass, and MayFail those that it left failing.
	MustPass []string `json:"must_pass,omitempty"`
	MayFail  []string `json:"may_fail,omitempty"`

	prompt string
}

func (t task) id() string { return t.Commit[:12] }

func (t task) promptFile(dir string) string { return filepath.Join(dir, "prompts", t.id()+".txt") }

func hashOf(values ...any) string {
	text, _ := json.Marshal(values)
	return fmt.Sprintf("%.8x", sha256.Sum256(text))
}

var commitID = lazy.Regexp(`^([0-9a-f]{40}|[0-9a-f]{64})$`)

// readSuite returns nil if the folder has none.
func readSuite(dir string) (*suite, error) {
	path := filepath.Join(dir, suiteName)
	text, err := config.ReadText(path, maxSuiteBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var s *suite
	if err == nil {
		s, err = parseSuite(text)
	}
	if err != nil {
		return nil, schemas.Setup("bad_input", "cannot use %s: %v", path, err).Fix("correct it, or run errand eval make with a new folder")
	}
	return s, nil
}

func parseSuite(text []byte) (*suite, error) {
	s, decoder := &suite{}, json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	switch err := decoder.Decode(s); {
	case s.Version > version:
		return nil, fmt.Errorf("it has version %d, and this errand reads version %d", s.Version, version)
	case err != nil:
		return nil, err
	case s.Version != version || s.Verify == "" || !filepath.IsLocal(s.Folder+"x"):
		return nil, errors.New("it needs errand_eval, verify, and a folder inside the repository")
	}
	seen := map[string]bool{}
	for _, t := range s.Tasks {
		if !commitID().MatchString(t.Commit) || seen[t.id()] {
			return nil, fmt.Errorf("%q is not the full id of a commit, or is there twice", t.Commit)
		}
		seen[t.id()] = true
	}
	return s, nil
}

func (s *suite) write(dir string) error {
	return cannotWrite(files.Replace(filepath.Join(dir, suiteName), 0o666, func(w io.Writer) error {
		encoder := json.NewEncoder(w)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "  ")
		return encoder.Encode(s)
	}))
}

func cannotWrite(err error) error {
	if err == nil {
		return nil
	}
	return schemas.Setup("output", "cannot write the evaluation's files: %v", err).Fix("name a place that can be written")
}
