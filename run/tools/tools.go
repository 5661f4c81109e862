// Package tools holds the built-in tools. Each reaches files and processes only through the workspace.
package tools

import (
	"cmp"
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

// Options are what the tools of one session work with.
type Options struct {
	Workspace *workspace.Workspace
	// Masker hides secrets before output is cut. If nil, it is the workspace's.
	Masker *secret.Masker
	// CacheDir keeps the code index between runs. If empty, the index lasts as long as the Set.
	CacheDir string
}

// Set is the tools of one session, and what they remember between calls.
type Set struct {
	w        *workspace.Workspace
	masker   *secret.Masker
	cacheDir string
	index    *index.Index

	jobs         jobs
	seen         seenFiles
	placeholders sync.Map // those that stood for a secret in a file that the model was shown
	reported     sync.Map // changes whose dependants the model has been told of
}

// New returns a Set. It touches neither disk nor network.
func New(options Options) *Set {
	s := &Set{w: options.Workspace, masker: cmp.Or(options.Masker, options.Workspace.Masker()), cacheDir: options.CacheDir}
	s.index = index.New(s.w.Dir(), s.cacheDir, source{s.w})
	return s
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
