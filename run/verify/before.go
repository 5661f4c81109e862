package verify

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/internal/lazy"
	"github.com/errand/errand/run/internal/parallel"
	"github.com/errand/errand/run/internal/shell"
	"github.com/errand/errand/run/verify/runners"
	"github.com/errand/errand/run/workspace/changes"
	"github.com/errand/errand/schemas"
)

// moment is how long a model waits for the run before the work. A failure that it starts with saves it a step.
const moment = 1500 * time.Millisecond

// firstRun is the run before the work, which may go on while the model takes its first steps.
type firstRun struct {
	stop context.CancelFunc
	// done is closed once err and the Rules' before are set.
	done chan struct{}
	err  error
}

// startBefore starts the run before the work. Only one on a clean tree, for a model, outlasts the call.
func (r *Rules) startBefore(ctx context.Context, tree Tree) (err error) {
	switch r.clean, err = openCleanTree(ctx, tree, r.spec, &r.Earlier); {
	case err == nil:
		r.place, r.suite = r.clean, r.clean.suite
	case !errors.Is(err, errTooLarge):
		return err
	case r.spec.ExpectFix || r.spec.Holdout != "":
		return schemas.Setup("copy_failed", "--expect-fix and --holdout need a clean tree, and %v", err).
			Fix("remove build outputs from the workspace")
	default:
		r.warn(fmt.Sprintf("the check runs in place and not on a clean tree, because %v", err))
	}
	if r.clean != nil && r.suite.ListsChanges() && r.suite.WantsNoChanges() {
		r.warn("the check sees the changes as a commit, " +
			"so the part of it that lists uncommitted changes sees none; have that part compare with a branch")
	}
	running, stop := context.WithCancel(ctx)
	r.first = &firstRun{stop: stop, done: make(chan struct{})}
	go func() {
		defer close(r.first.done)
		defer parallel.Recover(&r.first.err)
		r.first.err = r.runBefore(running, tree)
	}()
	if r.Overlap && r.clean != nil {
		select {
		case <-r.first.done:
		case <-time.After(moment):
			return nil
		}
	}
	return r.awaitBefore(ctx)
}

// awaitBefore returns when the run before the work has ended, if there is one.
func (r *Rules) awaitBefore(ctx context.Context) error {
	if r.first == nil {
		return nil
	}
	select {
	case <-r.first.done:
		return r.first.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// beforeIsPending reports whether the Rules' before may not be read yet.
func (r *Rules) beforeIsPending() bool {
	if r.first == nil {
		return false
	}
	select {
	case <-r.first.done:
		return false
	default:
		return true
	}
}

// Settle ends the run before the work, if the work has ended first.
func (r *Rules) Settle() {
	if r.first != nil {
		r.first.stop()
		<-r.first.done
	}
}

func (r *Rules) runBefore(ctx context.Context, tree Tree) (err error) {
	try := trial{changes: &changes.Set{}, model: tree, timeout: timeoutBefore(r.spec), Manner: runners.Manner{Forgive: r.spec.AllowFailing}}
	if r.clean == nil {
		r.before, err = r.place.run(ctx, try)
	} else {
		r.before, err = r.Shared.once(ctx, r, func() (*result, error) { return r.clean.runBefore(ctx, try) })
		r.clean.closeCaches()
	}
	if err != nil {
		return err
	}
	if !r.passedBefore() && !r.before.TimedOut {
		r.failedOn.Store(DigestOf(try.changes), true)
	}
	if r.spec.InCopies() {
		r.before.saved = "" // An attempt in a copy has another temp folder.
	}
	if !r.before.TimedOut {
		r.ran.Store(DigestOf(try.changes), r.before)
	}
	r.emit(schemas.Event{Type: schemas.Verified, Verification: r.verification(tree)})
	// No model could get past the sandbox, so none is paid to try.
	if cause := r.before.hindrance(); cause != "" && len(r.before.failures) == 0 {
		return schemas.Setup("verify_not_run", "the sandbox stops the check, outside any test: %s", r.before.script).
			Fix("%s; verification.before has the output", cause)
	}
	if !r.passedBefore() && !r.before.TimedOut && !r.before.named() {
		for _, name := range closedEnvFiles(ctx, tree.Workspace) {
			if r.suite.Sources(name) {
				return schemas.Setup("verify_not_run", "the check fails outside any test, and reads %s, which is closed to it", name).
					Fix("pass --allow-read %s, which also lets the model read it", shell.Quote(name))
			}
		}
	}
	return nil
}

var (
	sandboxNote = lazy.Regexp(`(?m)^\[(?:sandbox|denied): (.*?)\.?\]$`)
	onlyTheUser = strings.NewReplacer("Only the user can", "You can", "only the user can", "you can")
)

// hindrance returns what the sandbox said of a run that it seems to have made fail, with the flag that would allow it, or "".
func (r *result) hindrance() string {
	if notes := sandboxNote().FindAllStringSubmatch(r.Output, -1); r.Hindered && !r.TimedOut && notes != nil {
		return onlyTheUser.Replace(notes[len(notes)-1][1])
	}
	return ""
}

// passedBefore says how the check as it was written ended before the work.
func (r *Rules) passedBefore() bool {
	return r.before.passed() || (r.before.ExitCode == 0 && !r.spec.AllowFailing)
}

// Shared lets runs that start from the same files, with the same check, share the run before the work. Its zero value is ready.
type Shared struct {
	mu   sync.Mutex
	runs map[Digest]*sharedRun
}

type sharedRun struct {
	// turn is held by whoever is running the check.
	turn   chan struct{}
	result *result
	dir    string
}

// once returns the outcome that another run has had, or else calls run. s may be nil.
func (s *Shared) once(ctx context.Context, r *Rules, run func() (*result, error)) (*result, error) {
	if s == nil {
		return run()
	}
	key, err := r.startingPoint(ctx)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	if s.runs == nil {
		s.runs = map[Digest]*sharedRun{}
	}
	if s.runs[key] == nil {
		s.runs[key] = &sharedRun{turn: make(chan struct{}, 1)}
	}
	shared := s.runs[key]
	s.mu.Unlock()
	select {
	case shared.turn <- struct{}{}:
		defer func() { <-shared.turn }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	dir := r.clean.source.Workspace.Dir()
	if shared.result != nil {
		own := *shared.result
		own.Output, own.saved = strings.ReplaceAll(own.Output, shared.dir, dir), ""
		return &own, nil
	}
	outcome, err := run()
	// A tree that had to be set up again for its path is of no use to another.
	if err == nil && !r.clean.setUpAgain {
		shared.result, shared.dir = new(*outcome), dir
	}
	return outcome, err
}

// startingPoint identifies all that the run before the work depends on. Copies keep their files' times.
func (r *Rules) startingPoint(ctx context.Context) (Digest, error) {
	hash, s := sha256.New(), r.spec
	fmt.Fprintf(hash, "%q %q %#v %#v %v %q %v\n",
		s.Dir, s.Setup, s.Checks, r.clean.options.Permissions, s.AllowFailing, s.TestReport, s.Timeout)
	visible, err := r.clean.notIgnored(ctx)
	for _, path := range slices.Sorted(maps.Keys(visible)) {
		stamp, _ := files.Lstat(path) // A tracked file may be missing.
		fmt.Fprintf(hash, "%q %v %d %d\n", strings.TrimPrefix(path, r.clean.dir()), stamp.Mode, stamp.Size, stamp.Modified)
	}
	return Digest(hash.Sum(nil)), err
}
