package verify

import (
	"context"
	"fmt"
	"math"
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
	"github.com/errand/errand/run/verify/checkfiles"
	"github.com/errand/errand/run/workspace"
	"github.com/errand/errand/run/workspace/tree"
	"github.com/errand/errand/schemas"
)

// runBefore runs the command on the tree as it was found. What it builds is kept, so that later runs start warm.
func (t *cleanTree) runBefore(ctx context.Context, try trial) (*result, error) {
	isOutput := t.outputFolders(ctx)
	started := time.Now()
	outcome, err := t.runAndRestore(ctx, try, isOutput)
	t.took = time.Since(started)
	if err != nil || t.spoiled || !t.mayMissSetup(outcome) {
		return outcome, err
	}
	if err := t.setUp(ctx); err != nil {
		return nil, err
	}
	return t.runAndRestore(ctx, try, isOutput)
}

// outputFolders returns a function that accepts the folders in which tools build.
// One that was there already, as one that --setup has configured is, must hold none of the project's own files.
func (t *cleanTree) outputFolders(ctx context.Context) func(dir string, isNew bool) bool {
	own := sync.OnceValues(func() (map[string]bool, error) {
		visible, err := t.notIgnored(ctx)
		folders := map[string]bool{}
		for file := range visible {
			for dir := filepath.Dir(file); !folders[dir]; dir = filepath.Dir(dir) {
				folders[dir] = true
			}
		}
		return folders, err
	})
	return func(dir string, isNew bool) bool {
		if name := filepath.Base(dir); name != "target" && name != "build" && name != ".gradle" {
			return false
		}
		if isNew {
			return true
		}
		folders, err := own()
		return err == nil && !folders[dir] && files.Within(t.dir(), dir) && !strings.Contains(filepath.ToSlash(dir), "/.git/")
	}
}

// closeCaches keeps whatever is written to the build caches from now on out of the check's sight.
func (t *cleanTree) closeCaches() {
	t.caches.periods = append(t.caches.periods, persist.Period{From: files.Clock(), To: math.MaxInt64})
}

func (t *cleanTree) run(ctx context.Context, try trial) (*result, error) {
	if t.stopped {
		_, err := t.snapshot.Restore(context.WithoutCancel(ctx), tree.Restoring{})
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
	since := &Earlier{
		Times: append(slices.Clone(t.earlier.Times), persist.Period{From: t.began, To: math.MaxInt64}), Changes: t.earlier.Changes,
	}
	if try.model.Workspace == t.source.Workspace {
		set, err := t.source.Changes(ctx)
		if err != nil {
			return err
		}
		since.Changes = set
		if t.earlier.Changes != nil {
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

func (t *cleanTree) runAndRestore(ctx context.Context, try trial, keep func(path string, isNew bool) bool) (*result, error) {
	if err := t.snapshot.PutAside(ctx); err != nil {
		return nil, err
	}
	outcome, err := t.runOnce(ctx, try)
	t.stopped = ctx.Err() != nil
	if t.stopped {
		return nil, context.Cause(ctx)
	}
	var rewritten sync.Map
	var ownRewritten []string
	if try.overrides == nil {
		ownRewritten = try.changes.Inverse().ApplyConflicts(t.dir())
	}
	touched, failure := t.snapshot.Restore(context.WithoutCancel(ctx),
		tree.Restoring{Keep: keep, OnWritten: func(path string) { rewritten.Store(path, digestOfFile(path)) }})
	t.spoiled = failure != nil
	if err != nil {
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
		if name, inside := files.Below(t.dir(), absolute); inside && !own[filepath.ToSlash(name)] &&
			!slices.Contains(strings.Split(filepath.ToSlash(name), "/"), ".git") {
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
	if checkfiles.AltersDependencies(t.earlier.installed.since(try.changes).Files) {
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
	options.ScratchHome = true
	allowed := &options.Permissions
	allowed.Mode, allowed.AllowRead = t.spec.Permissions, slices.Concat(allowed.AllowRead, t.openFixtures(try), []string{t.hooks.Dir})
	if allowed.Mode == schemas.ReadOnly { // Builds need to write, and here that changes nothing of the user's.
		allowed.Mode, allowed.AllowWrite = schemas.Workspace, nil
	}
	// Neither the model's files nor the user's may be reached by their absolute path.
	// At namespaces the clean tree already covers the user's own.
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
