package verify

import (
	"context"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/internal/fold"
	"github.com/errand/errand/run/internal/lazy"
	"github.com/errand/errand/run/internal/shell"
	"github.com/errand/errand/run/verify/runners"
	"github.com/errand/errand/run/workspace"
)

// This file has what the checks do while the model works.

// Follow has the checks see the model's commands until stop is called, so that its own run of the check is the proof's.
func (c *Checks) Follow() (stop func()) {
	if c.clean == nil {
		return func() {}
	}
	following, cancel := context.WithCancel(context.Background())
	c.Workspace.Intercept(func(ctx context.Context, command *workspace.Command) (*workspace.Outcome, error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(following, cancel)()
		return c.intercept(ctx, command)
	})
	return func() {
		c.Workspace.Intercept(nil)
		cancel()
		c.turn <- struct{}{} // A run that the model left as a job has now ended.
		<-c.turn
	}
}

// intercept returns no Outcome for a command that is to run as it is.
func (c *Checks) intercept(ctx context.Context, command *workspace.Command) (*workspace.Outcome, error) {
	isCheck := c.isCheck(*command)
	if !isCheck && onlyHandlesFiles(command.String(), c.spec.Settings.CacheDir) {
		return nil, nil
	}
	if command.OnTimeout != nil {
		command.OnTimeout = sync.OnceFunc(command.OnTimeout)
		defer time.AfterFunc(command.Timeout, command.OnTimeout).Stop()
	}
	// A build would compete with the check and repeat its work. What it wrote to the caches would also pass for the check's.
	if err := c.awaitBefore(ctx); err != nil && ctx.Err() != nil {
		return nil, err
	}
	if !isCheck && c.skipsTurn(command.String()) {
		return nil, nil
	}
	release, err := c.takeTurn(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	if !isCheck || c.first.err != nil {
		c.shareBuild(ctx, command.String())
		return nil, nil
	}
	set, err := c.allChanges(ctx, c.Tree)
	if err != nil {
		return nil, err
	}
	outcome, err := c.runOnce(ctx, trial{changes: set, model: c.Tree, Manner: runners.Manner{Forgive: c.spec.AllowFailing}})
	if err != nil {
		return nil, err
	}
	c.seen.add(outcome.Output)
	shown := workspace.Outcome{ExitCode: outcome.ExitCode, Hindered: outcome.Hindered}
	_, _ = io.WriteString(command.Keep, outcome.Output)
	shown.Output = fold.Join(command.Keep.Show(!outcome.passed()), outcome.saved, prompt("ran_check"))
	if len(outcome.failures) > 0 && c.allPassedBefore(outcome.failures) {
		shown.Output = fold.Join(shown.Output, prompt("may_be_flaky"))
	}
	return &shown, nil
}

// takeTurn waits until nothing else is using the clean tree.
func (c *Checks) takeTurn(ctx context.Context) (release func(), err error) {
	select {
	case c.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	select {
	case c.inUse <- struct{}{}:
		return func() { <-c.inUse; <-c.turn }, nil
	case <-ctx.Done():
		<-c.turn
		return nil, context.Cause(ctx)
	}
}

// shortening matches what a model adds to a command to get less output, which errand folds anyway.
var shortening = lazy.Regexp(`(\s+2>&1)?(\s*\|\s*(tail|head)(\s+-n)?(\s+-?\d+)?)?\s*$`)

func (c *Checks) isCheck(command workspace.Command) bool {
	if command.Keep == nil || command.Stdout != nil || command.Stdin != nil || command.Env != nil || command.Dir != c.Workspace.Dir() {
		return false
	}
	bare := func(script string) string {
		for _, dir := range []string{c.Workspace.Dir(), c.spec.Dir} {
			script = strings.TrimPrefix(strings.TrimSpace(script), "cd "+shell.Quote(dir)+" && ")
		}
		return shortening().ReplaceAllString(script, "")
	}
	return bare(command.Script) == bare(c.spec.Verify)
}

var (
	fileProgram = lazy.Regexp(`^(cat|head|tail|ls|tree|wc|nl|[ef]?grep|rg|find|` +
		`sed|sort|uniq|cut|tr|diff|cmp|stat|file|pwd|cd|echo|printf|test|\[|true|` +
		`sleep|date|touch|mkdir|cp|mv|rm|tee|git (status|diff|log|show|blame|grep|ls-files|mv|rm))( |$)`)
	// runsMore matches the ways in which those programs run others, or write where their arguments do not say.
	runsMore = lazy.Regexp(`^(cd( -)?$|find .* -(exec|ok|fprint|fls)|` +
		`sed .*(\b[ew]\b|[\d/][gip]*[ew]\b| -f| --file)|rg .*--pre|sort .*--compress|git .* (-O|--open|--ext))`)
)

// onlyHandlesFiles reports whether a script only reads and edits files, none of which can be in the folder cache.
func onlyHandlesFiles(script, cache string) bool {
	file, err := shell.Parse(script)
	if err != nil || strings.Contains(script, cache) {
		return false
	}
	paths, known := shell.Literals(file)
	return known && !slices.ContainsFunc(shell.Commands(file), func(words []string) bool {
		command := strings.Join(words, " ")
		return !fileProgram().MatchString(command) || runsMore().MatchString(strings.ReplaceAll(command, " -e ", " "))
	}) && !slices.ContainsFunc(paths, func(path string) bool {
		if at := strings.IndexAny(path, "*?[{"); at >= 0 {
			path = filepath.Dir(path[:at] + "x")
		}
		return strings.HasPrefix(path, "~") || slices.Contains(strings.Split(path, "/"), "..") ||
			(filepath.IsAbs(path) && files.Within(path, cache))
	})
}

// News returns what the model has not been told of the run before the work. Its error ends the run.
func (c *Checks) News() ([]string, error) {
	if c.first == nil || c.toldOfBefore || c.beforeIsPending() {
		return nil, nil
	}
	c.toldOfBefore = true
	if c.first.err != nil || c.passedBefore() || c.seen.has(c.before.Output) {
		return nil, c.first.err
	}
	return []string{prompt("note_ended") + "\n" + strings.Join(c.notesOnBefore(), "\n")}, nil
}

// Notes tell the model beforehand what will be checked and how the check stands, which saves it steps.
func (c *Checks) Notes() (notes []string) {
	if s := c.spec; s.Verify != "" {
		lines := []string{prompt("note_command", s.Verify)}
		if c.clean != nil {
			lines = append(lines, prompt("note_clean"))
		}
		if len(s.EditTests) > 0 {
			lines = append(lines, prompt("note_edit_tests", strings.Join(s.EditTests, ", ")))
		}
		pending := c.beforeIsPending()
		if s.ExpectFix && (pending || c.before == nil || !c.before.failedForBug()) {
			lines = append(lines, prompt("note_expect_fix"))
		}
		c.toldOfBefore = !pending
		if pending {
			lines = append(lines, prompt("note_running"))
		} else if c.before != nil {
			lines = append(lines, c.notesOnBefore()...)
		}
		notes = append(notes, strings.Join(lines, "\n"))
	}
	if len(c.Protect.Globs) > 0 {
		notes = append(notes, prompt("note_protect", strings.Join(c.Protect.Globs, ", ")))
	}
	return notes
}

func (c *Checks) notesOnBefore() (lines []string) {
	if c.prepared != nil {
		return c.notesOnPrepared()
	}
	if c.passedBefore() {
		return []string{prompt("note_passes")}
	}
	if c.before.failedForBug() && !c.spec.AllowTestChanges && !c.suite.OnlyLints && len(c.spec.EditTests) == 0 {
		lines = append(lines, prompt("note_same_tests"))
	}
	if c.spec.AllowFailing {
		lines = append(lines, prompt("note_allow_failing"))
	}
	c.seen.add(c.before.Output)
	return append(lines, prompt("note_fails", c.before.forModel()))
}
