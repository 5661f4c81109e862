package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/errand/errand/persist"
	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/internal/shell"
	"github.com/errand/errand/run/spec"
	"github.com/errand/errand/run/verify/checkfiles"
	"github.com/errand/errand/run/verify/runners"
	"github.com/errand/errand/run/workspace"
	"github.com/errand/errand/run/workspace/changes"
	"github.com/errand/errand/run/workspace/copies"
	"github.com/errand/errand/run/workspace/git"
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
	snapshot *copies.Snapshot
	options  workspace.Options
	level    string
	suite    *checkfiles.Suite
	// caches leaves out what has been written to the build caches since the work began.
	caches cacheFilter
	// closed lists the files that --deny-path closes and a clone would have, and closedIgnored the others.
	closed, closedIgnored []string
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
	t := &cleanTree{spec: s, source: tree, earlier: earlier, options: tree.Options(fresh), level: tree.Workspace.Sandbox().Level, began: files.Clock()}
	if t.top = fresh.Dir; files.InScratch(git.Locate(fresh.Dir).Top) {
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
	if t.snapshot, err = fresh.Snapshot(ctx); err != nil {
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
	_, err = t.snapshot.Restore(ctx, copies.Restoring{})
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

// runBefore runs the command on the tree as it was found. What it builds is kept, so that later runs start warm.
func (t *cleanTree) runBefore(ctx context.Context, try trial) (*result, error) {
	isOutput := func(name string) bool { return name == "target" || name == "build" || name == ".gradle" }
	started := time.Now()
	outcome, err := t.runAndRestore(ctx, try, isOutput)
	if t.took = time.Since(started); err != nil || t.spoiled || !t.mayMissSetup(outcome) {
		return outcome, err
	}
	if err := t.setUp(ctx); err != nil {
		return nil, err
	}
	return t.runAndRestore(ctx, try, isOutput)
}

// closeCaches keeps whatever is written to the build caches from now on out of the check's sight.
func (t *cleanTree) closeCaches() {
	t.caches.periods = append(t.caches.periods, persist.Period{From: files.Clock(), To: math.MaxInt64})
}

func (t *cleanTree) run(ctx context.Context, try trial) (*result, error) {
	if t.stopped {
		_, err := t.snapshot.Restore(context.WithoutCancel(ctx), copies.Restoring{})
		t.stopped, t.spoiled = false, err != nil
	}
	if t.spoiled {
		if err := t.remake(ctx, try); err != nil {
			return nil, err
		}
	}
	return t.runAndRestore(ctx, try, nil)
}

// remake takes a new copy of the source, and takes the work out of it as for a run that is resumed.
func (t *cleanTree) remake(ctx context.Context, try trial) error {
	since := &Earlier{Times: append(slices.Clone(t.earlier.Times), persist.Period{From: t.began, To: math.MaxInt64}), Changes: t.earlier.Changes}
	if try.model.Workspace == t.source.Workspace {
		set, err := t.source.Changes(ctx)
		if err != nil {
			return err
		}
		if since.Changes = set; t.earlier.Changes != nil {
			since.Changes = set.Following(t.earlier.Changes)
		}
	}
	fresh, err := openCleanTree(ctx, t.source, t.spec, since)
	if err == nil {
		t.close()
		fresh.began, fresh.earlier, fresh.caches = t.began, t.earlier, t.caches
		*t = *fresh
	}
	return err
}

func (t *cleanTree) runAndRestore(ctx context.Context, try trial, keep func(string) bool) (*result, error) {
	if err := t.snapshot.PutAside(ctx); err != nil {
		return nil, err
	}
	outcome, err := t.runOnce(ctx, try)
	if t.stopped = ctx.Err() != nil; t.stopped {
		return nil, context.Cause(ctx)
	}
	var rewritten sync.Map
	var ownRewritten []string
	if try.overrides == nil {
		ownRewritten = try.changes.Inverse().ApplyConflicts(t.dir())
	}
	touched, failure := t.snapshot.Restore(context.WithoutCancel(ctx), copies.Restoring{Keep: keep, OnWritten: func(path string) { rewritten.Store(path, digestOfFile(path)) }})
	if t.spoiled = failure != nil; err != nil {
		return nil, err
	}
	outcome.rewritten = map[string]Digest{}
	for _, name := range ownRewritten {
		outcome.rewritten[name] = DigestOf(try.changes)
	}
	own := map[string]bool{}
	for _, file := range try.changes.Files {
		for name := file.Path; name != "." && !own[name]; name = path.Dir(name) {
			own[name] = true
		}
	}
	for _, absolute := range touched {
		if name, inside := files.Below(t.dir(), absolute); inside && !own[filepath.ToSlash(name)] && !slices.Contains(strings.Split(filepath.ToSlash(name), "/"), ".git") {
			outcome.touched = append(outcome.touched, filepath.ToSlash(name))
			if digest, written := rewritten.Load(absolute); written && digest != digestOfFile(absolute) {
				outcome.rewritten[filepath.ToSlash(name)] = digest.(Digest)
			}
		}
	}
	slices.Sort(outcome.touched)
	return outcome, nil
}

func (t *cleanTree) runOnce(ctx context.Context, try trial) (_ *result, err error) {
	if err := t.lay(ctx, try); err != nil {
		return nil, schemas.Setup("copy_failed", "cannot make the changes on a clean tree: %v", err).Fix("check in place with --quick-verify")
	}
	options := t.optionsFor(try)
	if len(t.caches.periods) > 0 && t.level != "none" {
		scratch, err := files.NewScratch("")
		if err == nil {
			defer scratch.Remove() //nolint:errcheck // The next run removes what is left.
			err = t.caches.apply(&options, scratch.Dir, try.unseen())
		}
		if err != nil {
			return nil, schemas.Setup("copy_failed", "cannot set up the build caches for the check: %v", err).Fix("point TMPDIR at a disk with room")
		}
	}
	w, err := workspace.Open(options)
	if err != nil {
		return nil, err
	}
	defer w.Close()
	setup := ""
	if checkfiles.AltersDependencies(try.changes.Files) {
		setup = EveryLine(t.spec.Setup)
	}
	commands := &execution{trial: try, spec: t.spec, suite: t.suite, w: w, reader: try.model.Workspace, hooks: t.hooks.Dir, locate: t.locate}
	if try.unseen() {
		commands.reader = w
	}
	outcome, err := commands.run(ctx, setup)
	if err == nil {
		shown := try.model.Workspace.Dir()
		outcome.Output = strings.NewReplacer(t.dir(), shown, t.spec.Dir, shown).Replace(outcome.Output)
	}
	return outcome, err
}

// isAtOwnPath reports whether commands see the copy at the workspace's path. That keeps build caches warm, which go by the path.
func (t *cleanTree) isAtOwnPath() bool { return t.level == "namespaces" && !t.snapshot.Repointed() }

// locate makes the workspace's own path mean the clean tree in a script.
func (t *cleanTree) locate(script string) string {
	if t.isAtOwnPath() {
		return fmt.Sprintf("[ %[1]s -ef . ] && cd %[1]s; %s", shell.Quote(t.spec.Dir), script)
	}
	whole := regexp.MustCompile(`(^|[\s'"=:])` + regexp.QuoteMeta(t.spec.Dir) + `([/'"\s:;]|$)`)
	return whole.ReplaceAllString(script, "${1}"+strings.ReplaceAll(t.dir(), "$", "$$")+"${2}")
}

func (t *cleanTree) optionsFor(try trial) workspace.Options {
	options := t.options
	allowed := &options.Permissions
	allowed.Mode, allowed.AllowRead = t.spec.Permissions, append(slices.Clone(allowed.AllowRead), t.hooks.Dir)
	if allowed.Mode == schemas.ReadOnly { // Builds need to write, and here that changes nothing of the user's.
		allowed.Mode, allowed.AllowWrite = schemas.Workspace, nil
	}
	// Neither the model's files nor the user's may be reached by their absolute path. At namespaces the clean tree already covers the user's own.
	options.Private = slices.Clone(options.Private)
	for _, dir := range []string{try.model.Workspace.Dir(), t.spec.Dir} {
		if (t.level != "namespaces" || dir != t.spec.Dir) && !files.Within(dir, t.spec.Settings.Home()) {
			options.Private = append(options.Private, dir)
		}
	}
	if temp, err := try.model.Workspace.TempDir(); err == nil {
		options.Private = append(options.Private, temp)
	}
	if try.openClosed {
		// The command runs the model's code, so it gets no way to pass on what it reads.
		allowed.DenyPaths = slices.DeleteFunc(slices.Clone(allowed.DenyPaths), func(glob string) bool {
			return !strings.HasPrefix(glob, "~") && !strings.HasPrefix(glob, "..") && (!filepath.IsAbs(glob) || files.Within(t.spec.Dir, glob))
		})
		allowed.AllowNetwork, allowed.AllowHosts, allowed.AllowWrite = false, nil, nil
	}
	return options
}

// lay turns the clean tree into the one that a trial asks for.
func (t *cleanTree) lay(ctx context.Context, try trial) error {
	applied := try.changes.Only(func(file changes.File) bool {
		content, overridden := try.overrides[file.Path]
		return !overridden || content != nil
	})
	stamps := make([]files.Stamp, len(applied.Files))
	for i, file := range applied.Files {
		stamps[i], _ = files.Lstat(filepath.Join(t.dir(), file.Path))
	}
	if err := applied.Apply(t.dir()); err != nil {
		return err
	}
	root, err := os.OpenRoot(t.dir())
	if err != nil {
		return err
	}
	defer root.Close()
	for i, file := range applied.Files {
		if content := try.overrides[file.Path]; content != nil {
			err = errors.Join(err, root.WriteFile(file.Path, content, 0o644))
		}
		if file.After != nil && !file.After.IsLink() {
			// Build tools must see the file as new, and Python compares only its size and the second of its time.
			fresh := time.Now()
			if old := time.Unix(0, stamps[i].Modified); old.Unix() == fresh.Unix() && stamps[i].Size == file.After.Size {
				fresh = old.Truncate(time.Second).Add(time.Second)
			}
			err = errors.Join(err, root.Chtimes(file.Path, time.Time{}, fresh))
		}
	}
	if try.openClosed {
		for _, path := range t.closedIgnored {
			if name, _ := files.Below(t.dir(), path); files.Exists(path) {
				err = errors.Join(err, root.Remove(name))
			}
		}
	}
	laid := pathsOf(applied.Files)
	if try.holdout != "" {
		err = errors.Join(err, layOver(root, try.holdout, func(name string) { laid = append(laid, name) }))
	}
	return cmp.Or(err, t.commit(ctx, laid))
}

// layOver writes a folder's files into root, in place of whatever has their names there.
func layOver(root *os.Root, dir string, onFile func(name string)) error {
	return fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		if entry.Name() == ".git" && entry.IsDir() {
			return fs.SkipDir
		}
		if present, err := root.Lstat(name); err == nil && entry.IsDir() && present.IsDir() {
			return nil
		}
		if err := root.RemoveAll(name); err != nil {
			return err
		}
		if entry.IsDir() {
			return root.Mkdir(name, 0o755)
		}
		info, statErr := os.Stat(filepath.Join(dir, name))
		content, err := os.ReadFile(filepath.Join(dir, name))
		if err := cmp.Or(statErr, err); err != nil {
			return err
		}
		onFile(name)
		return root.WriteFile(name, content, info.Mode().Perm())
	})
}
