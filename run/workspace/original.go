package workspace

import (
	"bytes"
	"context"
	"encoding/json"
	"regexp"
	"slices"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/workspace/changes"
)

// An MCP server is not sandboxed, so in a copy it can still reach the original, by a path in its own settings for example.

// watchOriginal takes a baseline of the original before the first call of an outside tool that may write.
func (w *Workspace) watchOriginal(ctx context.Context) error {
	if w.options.Original == "" {
		return nil
	}
	original, _ := w.policy.Copied()
	exclude := slices.Concat(w.policy.Private, w.policy.Settings, []string{w.options.CacheDir, files.ScratchParent("")})
	w.original.CompareAndSwap(nil, changes.NewTracker(original, changes.Options{Exclude: exclude, ForUndo: true}))
	done, err := w.original.Load().Act(ctx)
	if err == nil {
		context.AfterFunc(ctx, done)
	}
	return err
}

// ChangedInOriginal returns the absolute paths of the files in a copy's original that changed
// while outside tools were being called, since it was last asked.
func (w *Workspace) ChangedInOriginal(ctx context.Context) (paths []string, err error) {
	tracker := w.original.Swap(nil)
	if tracker == nil {
		return nil, nil
	}
	defer tracker.Close()
	set, err := tracker.Changes(ctx)
	if err != nil {
		return nil, err
	}
	original, _ := w.policy.Copied()
	for _, change := range set.Reverts() {
		paths = append(paths, files.Join(original, change.Path))
	}
	return paths, nil
}

// ArgumentsInCopy points the strings among JSON arguments that start with the original's path into the copy.
func (w *Workspace) ArgumentsInCopy(arguments []byte) []byte {
	if w.options.Original == "" || files.Within(w.options.Original, w.dir) {
		return arguments
	}
	from, _ := json.Marshal(w.options.Original) // A string always encodes.
	to, _ := json.Marshal(w.dir)
	start := regexp.MustCompile(`(^|[^\\])` + regexp.QuoteMeta(string(from[:len(from)-1])) + `(["/])`)
	return start.ReplaceAll(arguments,
		slices.Concat([]byte("${1}"), bytes.ReplaceAll(to[:len(to)-1], []byte("$"), []byte("$$")), []byte("${2}")))
}
