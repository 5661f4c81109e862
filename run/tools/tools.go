// Package tools holds the built-in tools. Each reaches files and processes only through the workspace.
package tools

import (
	"fmt"
	"sync"

	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/run/tools/index"
	"github.com/errand/errand/run/workspace"
	"github.com/errand/errand/run/workspace/secret"
)

const (
	// maxOutputBytes bounds the text of a result from read, grep, glob or project_map.
	maxOutputBytes = 50_000
	// maxFileBytes is the size of the largest file that can be edited or overwritten.
	maxFileBytes = 64 << 20
)

// Set is the tools of one session, and what they remember between calls.
type Set struct {
	w        *workspace.Workspace
	masker   *secret.Masker
	cacheDir string
	index    *index.Index

	jobs     jobs
	seen     seenFiles
	reported sync.Map // changes whose dependants the model has been told of
}

// New returns a Set, and touches neither disk nor network. cacheDir keeps the code index between runs.
// If it is empty, the index lasts as long as the Set.
func New(w *workspace.Workspace, cacheDir string) *Set {
	return &Set{w: w, masker: w.Masker(), cacheDir: cacheDir, index: index.New(w.Dir(), cacheDir, source{w})}
}

// Reverted says that errand itself has put files back, which the model must not take for someone else's edits.
func (s *Set) Reverted() {
	s.seen.mu.Lock()
	defer s.seen.mu.Unlock()
	clear(s.seen.versions)
}

// Tools returns the default tools, always in the same order.
func (s *Set) Tools() []*loop.Tool {
	edit := Define("text_edit", loop.Edit, s.textEdit)
	edit.Reset = s.reported.Clear
	return []*loop.Tool{
		Define("read", loop.Read, s.read),
		Define("write", loop.Edit, s.write),
		edit,
		Define("grep", loop.Search, s.grep),
		Define("glob", loop.Search, s.glob),
		Define("bash", loop.Execute, s.bash),
		Define("git", loop.Execute, s.git),
		Define("project_map", loop.Search, s.projectMap),
	}
}

func say(format string, args ...any) (loop.Output, error) {
	return loop.Output{Text: fmt.Sprintf(format, args...)}, nil
}
