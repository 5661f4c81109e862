package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/errand/errand/persist"
	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/spec"
	"github.com/errand/errand/run/verify/checkfiles"
	"github.com/errand/errand/run/verify/runners"
	"github.com/errand/errand/run/workspace"
	"github.com/errand/errand/run/workspace/changes"
	"github.com/errand/errand/run/workspace/copies"
	"github.com/errand/errand/run/workspace/git"
	"github.com/errand/errand/run/workspace/tree"
	"github.com/errand/errand/run/workspace/walk"
	"github.com/errand/errand/schemas"
)

// Past either of these no clean tree is made, because copying would take longer than most checks.
const (
	maxCleanFiles = 500_000
	maxCleanBytes = 8 << 30
)

var errTooLarge = fmt.Errorf("the workspace has more than %d files or %d GiB", maxCleanFiles, maxCleanBytes>>30)

// cleanTree is the tree as the run found it, kept where the model cannot write.
type cleanTree struct {
	spec spec.Spec
	// source is the tree that it is a copy of, and top the top of that copy.
	source   Tree
	top      string
	snapshot *copies.Copy
	options  workspace.Options
	level    string
	suite    *checkfiles.Suite
	// caches leaves out what has been written to the build caches since the work began.
	caches cacheFilter
	// closed lists the files that --deny-path closes and a clone would have, and closedIgnored the others.
	closed, closedIgnored []string
	// envFiles lists the .env files that git tracks below the top.
	envFiles []string
	// hooks holds what the runners load. It is the same folder in every run, because build tools remember the PATH.
	hooks *files.Scratch
	// stopped is true if a run was cut short, and its files are still there.
	stopped bool
	// took is how long the run before the work took.
	took time.Duration
	// began is when the copy was made. spoiled is true if a file could not be brought back, because its original was being edited.
	began               int64
	earlier             *Earlier
	spoiled, setUpAgain bool
}

func openCleanTree(ctx context.Context, tree Tree, s spec.Spec, earlier *Earlier) (_ *cleanTree, err error) {
	pool := tree.Copies()
	if pool.Exceeds(ctx, maxCleanFiles, maxCleanBytes) {
		return nil, errTooLarge
	}
	fresh, err := pool.Get(ctx)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			fresh.Release()
		}
	}()
	t := &cleanTree{
		spec: s, source: tree, earlier: earlier, options: tree.Options(fresh), level: tree.Workspace.Sandbox().Level, began: files.Clock(),
	}
	t.top = fresh.Dir
	if files.InScratch(git.Locate(fresh.Dir).Top) {
		t.top = git.Locate(fresh.Dir).Top
	}
	if earlier.Changes != nil {
		if err := earlier.Changes.Inverse().Apply(t.dir()); err != nil {
			return nil, schemas.Setup("copy_failed", "cannot rebuild the tree as the unfinished run found it: %v", err).Fix("start a new run")
		}
	}
	if earlier.Uncommitted {
		if earlier.Changes, err = takeBackUncommitted(ctx, tree, fresh, t.dir()); err != nil {
			return nil, err
		}
	}
	t.snapshot = fresh
	if err := fresh.Snapshot(ctx); err != nil {
		return nil, err
	}
	t.caches = cacheFilter{dir: filepath.Join(s.Settings.CacheDir, "build"), periods: slices.Clone(earlier.Times)}
	if len(earlier.Times) > 0 {
		if err := t.forgetLeftovers(ctx, earlier.Times); err != nil {
			return nil, err
		}
	}
	if len(t.options.Permissions.DenyPaths) > 0 {
		if err := t.findClosed(ctx); err != nil {
			return nil, err
		}
	}
	tracked, _ := git.Ask(ctx, t.dir(), "ls-files", "-z", "--", "*/.env", "*/.env.*") // Outside a repository there are none.
	t.envFiles = git.Items(tracked)
	t.suite = checkfiles.Read(s.Verify, readerOf(t.dir()))
	if programs := t.findByPath(); t.level != "namespaces" || tree.Workspace.Dir() != s.Dir {
		t.options.Env = withEditableInstalls(ctx, tree.Workspace, t.options, append(t.suite.ProgramDirs(), programs))
	}
	if t.hooks, err = files.NewScratch(""); err == nil {
		err = runners.Install(t.hooks.Dir)
	}
	if err != nil {
		return nil, notRun(ctx, err)
	}
	return t, nil
}

// openFixtures returns the .env files among the tests that git tracks or a trial adds. They are data, and CI has them too.
func (t *cleanTree) openFixtures(try trial) []string {
	return without(slices.Concat(t.envFiles, pathsOf(try.changes.Files)), func(name string) bool {
		// Opening a link would open what it leads to.
		path := filepath.Join(t.dir(), name)
		return !isEnvFixture(name) || !files.Exists(path) || files.Real(path) != path
	})
}

func isEnvFixture(name string) bool {
	return strings.HasPrefix(path.Base(name), ".env") && checkfiles.IsTest(path.Dir(name)+"/data")
}

// takeBackUncommitted makes the folder dir of a copy as it is in HEAD, and returns the work that it had.
func takeBackUncommitted(ctx context.Context, tree Tree, in *copies.Copy, dir string) (*changes.Set, error) {
	repo, within := git.Enclosing(dir)
	_, err := git.WorkingContent(ctx, repo.Top, func(name string) bool {
		path := filepath.Join(git.Locate(tree.Workspace.Dir()).Top, name)
		return tree.Workspace.Hidden(path, false) || tree.IsOutput(path)
	})
	if errors.Is(err, git.ErrNoCopy) {
		return nil, nil // Git ignores the workspace, and so will commit nothing from it.
	}
	tracker := in.NewTracker(dir, changes.Options{})
	defer tracker.Close()
	if err = cmp.Or(err, tracker.Begin(ctx)); err == nil {
		err = git.TakeBack(ctx, repo.Top, within)
	}
	if err != nil {
		return nil, schemas.Setup("git", "cannot make a tree without the uncommitted work: %v", err).Fix("check in place with --quick-verify")
	}
	back, err := tracker.ChangesToFiles(ctx)
	if err != nil {
		return nil, err
	}
	return back.Inverse(), nil
}

func (t *cleanTree) dir() string { return t.options.Dir }

func (t *cleanTree) close() {
	t.snapshot.Release()
	_ = t.hooks.Remove() // The next run removes what is left.
}

// notIgnored returns the absolute paths of the files in the tree that no ignore rule covers, or that git tracks all the same.
func (t *cleanTree) notIgnored(ctx context.Context) (map[string]bool, error) {
	var mu sync.Mutex
	found, repository := map[string]bool{}, git.Locate(t.dir())
	for _, entry := range git.ReadIndex(repository.Dir).Entries {
		found[filepath.Join(repository.Top, entry.Path)] = true
	}
	return found, walk.Files(ctx, t.dir(), nil, func(path string, _ fs.DirEntry) error {
		mu.Lock()
		defer mu.Unlock()
		found[path] = true
		return nil
	})
}

// forgetLeftovers removes the ignored files that unfinished runs wrote.
func (t *cleanTree) forgetLeftovers(ctx context.Context, times []persist.Period) error {
	visible, err := t.notIgnored(ctx)
	if err != nil {
		return err
	}
	t.snapshot.Forget(func(path string, original files.Stamp) bool {
		return !visible[path] && files.Within(t.dir(), path) && inAny(times, original.Changed)
	})
	_, err = t.snapshot.Restore(ctx, tree.Restoring{})
	return err
}

// findClosed lists the files that only --deny-path closes.
func (t *cleanTree) findClosed(ctx context.Context) error {
	open := t.options
	open.Permissions.DenyPaths = nil
	with, err := workspace.Open(t.options)
	if err != nil {
		return err
	}
	defer with.Close()
	without, err := workspace.Open(open)
	if err != nil {
		return err
	}
	defer without.Close()
	visible, err := t.notIgnored(ctx)
	if err != nil {
		return err
	}
	return filepath.WalkDir(t.dir(), func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || ctx.Err() != nil:
			return context.Cause(ctx)
		case entry.Name() == ".git" && entry.IsDir():
			return fs.SkipDir
		case entry.IsDir() || !with.Hidden(path, false) || without.Hidden(path, false):
		case visible[path]:
			t.closed = append(t.closed, path)
		default:
			t.closedIgnored = append(t.closedIgnored, path)
		}
		return nil
	})
}
