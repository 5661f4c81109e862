// Package walk lists the files of a tree that git's ignore rules leave in, with or without git.
package walk

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
)

// Files calls visit for each regular file and symbolic link below root, or for root if it is a file.
//
// It honours .gitignore files (also those above root, up to the top of the repository),
// .git/info/exclude and the user's global excludes file. It does not read git's index, so a tracked
// file that matches a rule is left out too. If root is itself ignored, the rules above it do not
// apply. Links below root are not followed; .git and unreadable folders are passed over.
//
// skip, which may be nil, leaves out a file or a whole folder. Both functions are called from
// several goroutines at once, in no order. An error from visit ends the walk; fs.SkipAll does so quietly.
func Files(ctx context.Context, root string, skip func(abs string, isDir bool) bool, visit func(abs string, entry fs.DirEntry) error) error {
	return Within(ctx, root, root, skip, visit)
}

// Within is Files for a root inside the project top, whose .gitignore files count even outside git.
func Within(ctx context.Context, top, root string, skip func(abs string, isDir bool) bool, visit func(abs string, entry fs.DirEntry) error) error {
	root, err := filepath.Abs(root)
	if err != nil {
		return err
	}
	info, err := os.Stat(root)
	if err != nil {
		return err
	}
	if skip == nil {
		skip = func(string, bool) bool { return false }
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	w := &walker{ctx: ctx, stop: stop, skip: skip, visit: visit, spare: make(chan struct{}, 2*runtime.GOMAXPROCS(0))}
	if info.IsDir() {
		entries, err := os.ReadDir(root)
		if err != nil {
			return err
		}
		w.guarded(func() { w.list(root, entries, inherited(top, root)) })
		w.running.Wait()
	} else {
		w.file(root, fs.FileInfoToDirEntry(info))
	}
	if err := context.Cause(ctx); !errors.Is(err, fs.SkipAll) {
		return err
	}
	return nil
}

type walker struct {
	ctx     context.Context
	stop    context.CancelCauseFunc
	skip    func(string, bool) bool
	visit   func(string, fs.DirEntry) error
	spare   chan struct{} // a slot for each extra goroutine
	running sync.WaitGroup
}

func (w *walker) list(dir string, entries []fs.DirEntry, rules *ruleSet) {
	if holds(entries, ".git") {
		rules = repositoryRules(dir)
	}
	if holds(entries, ignoreFile) {
		rules = rules.withFolder(dir)
	}
	prefix := withSeparator(dir)
	for _, entry := range entries {
		if w.ctx.Err() != nil {
			return
		}
		abs := prefix + entry.Name()
		switch {
		case entry.Name() == ".git" || rules.ignores(abs, entry.Name(), entry.IsDir()):
		case !entry.IsDir():
			w.file(abs, entry)
		case !w.skip(abs, true):
			w.descend(abs, rules)
		}
	}
}

func (w *walker) file(abs string, entry fs.DirEntry) {
	if entry.Type()&^fs.ModeSymlink != 0 || w.skip(abs, false) {
		return
	}
	if err := w.visit(abs, entry); err != nil {
		w.stop(err)
	}
}

func (w *walker) descend(dir string, rules *ruleSet) {
	read := func() {
		entries, _ := os.ReadDir(dir)
		w.list(dir, entries, rules)
	}
	select {
	case w.spare <- struct{}{}:
		w.running.Go(func() {
			w.guarded(read)
			<-w.spare
		})
	default:
		read()
	}
}

// guarded turns a panic in a callback into the walk's error, since no caller could recover it.
func (w *walker) guarded(work func()) {
	defer func() {
		if cause := recover(); cause != nil {
			w.stop(fmt.Errorf("panic while walking files: %v", cause))
		}
	}()
	work()
}

func holds(entries []fs.DirEntry, name string) bool {
	for _, entry := range entries {
		if entry.Name() == name {
			return true
		}
	}
	return false
}

func withSeparator(dir string) string {
	return strings.TrimSuffix(dir, string(filepath.Separator)) + string(filepath.Separator)
}
