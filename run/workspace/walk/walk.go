// Package walk lists the files of a tree that git's ignore rules leave in, with or without git.
package walk

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/internal/parallel"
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
func Files(
	ctx context.Context, root string, skip func(abs string, isDir bool) bool, visit func(abs string, entry fs.DirEntry) error,
) error {
	return Within(ctx, root, root, skip, visit)
}

// Within is Files for a root inside the project top, whose .gitignore files count even outside git.
func Within(
	ctx context.Context, top, root string, skip func(abs string, isDir bool) bool, visit func(abs string, entry fs.DirEntry) error,
) error {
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
	var entries []fs.DirEntry
	if info.IsDir() {
		if entries, err = os.ReadDir(root); err != nil {
			return err
		}
	}
	err = parallel.Run(ctx, func(group *parallel.Group) {
		if w := (&walker{group, skip, visit}); info.IsDir() {
			w.list(root, entries, inherited(top, root))
		} else {
			w.file(root, fs.FileInfoToDirEntry(info))
		}
	})
	if errors.Is(err, fs.SkipAll) {
		return nil
	}
	return err
}

type walker struct {
	group *parallel.Group
	skip  func(string, bool) bool
	visit func(string, fs.DirEntry) error
}

func (w *walker) list(dir string, entries []fs.DirEntry, rules *ruleSet) {
	if holds(entries, ".git") {
		rules = repositoryRules(dir)
	}
	if holds(entries, ignoreFile) {
		rules = rules.withFolder(dir)
	}
	prefix := files.WithSeparator(dir)
	for _, entry := range entries {
		if w.group.Stopped() {
			return
		}
		abs := prefix + entry.Name()
		switch {
		case entry.Name() == ".git" || rules.ignores(abs, entry.Name(), entry.IsDir()):
		case !entry.IsDir():
			w.file(abs, entry)
		case !w.skip(abs, true):
			w.group.Go(func() {
				inside, _ := os.ReadDir(abs)
				w.list(abs, inside, rules)
			})
		}
	}
}

func (w *walker) file(abs string, entry fs.DirEntry) {
	if entry.Type()&^fs.ModeSymlink != 0 || w.skip(abs, false) {
		return
	}
	w.group.Fail(w.visit(abs, entry))
}

func holds(entries []fs.DirEntry, name string) bool {
	for _, entry := range entries {
		if entry.Name() == name {
			return true
		}
	}
	return false
}
