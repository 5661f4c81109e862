package eval

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand/errand/run"
	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/verify"
	"github.com/errand/errand/run/verify/checkfiles"
	"github.com/errand/errand/run/workspace/git"
	"github.com/errand/errand/schemas"
)

// pastCommits is how much history a task's repository has.
const pastCommits = 50

// A link is never held out as a test, because it could lead out of the tests' folder.
const linkMode, submoduleMode = "120000", "160000"

// history is the user's repository, which is only read.
type history struct {
	// within is the way from top down to the workspace. It is empty or ends in a slash.
	top, within, format string
	// future holds the globs of the places on disk that know what came after a task.
	future []string
}

// openHistory loads the settings into options, which hold for every task whatever its commit had. dir is the folder of tasks.
func openHistory(ctx context.Context, options *run.Options, dir string) (_ *history, err error) {
	if options.Settings, err = config.Load(options.Source); err != nil {
		return nil, err
	}
	options.Settings.QuickVerify = false // Grading needs the clean tree.
	repo, within := git.Enclosing(options.Settings.Dir)
	if repo.Top == "" {
		return nil, schemas.Setup("no_repository", "errand eval needs a git repository, and %s is in none", options.Settings.Dir).
			Fix("pass --cwd")
	}
	h := &history{top: repo.Top, within: within}
	ask := func(args ...string) string {
		said, failure := git.Ask(ctx, h.top, args...)
		err = cmp.Or(err, failure)
		return said
	}
	h.format = ask("rev-parse", "--show-object-format")
	places := []string{repo.Top, dir, options.Settings.CacheDir, ask("rev-parse", "--path-format=absolute", "--git-common-dir")}
	// Other worktrees have the future too, and so does a clone on this disk that this one was made from or borrows from.
	remotes, _ := git.Ask(ctx, h.top, "config", "--get-regexp", `^remote\..*\.url$`) // It fails if there are none.
	for line := range strings.SplitSeq(ask("worktree", "list", "--porcelain")+"\n"+ask("count-objects", "-v")+"\n"+remotes, "\n") {
		key, place, _ := strings.Cut(line, " ")
		place = files.Join(h.top, strings.TrimPrefix(place, "file://"))
		if (key == "worktree" || key == "alternate:" || strings.HasPrefix(key, "remote.")) && files.Exists(place) {
			places = append(places, place)
		}
	}
	literal := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`, ",", `\,`)
	for _, place := range slices.DeleteFunc(places, func(place string) bool { return place == "" }) {
		place, _ = filepath.Abs(place)
		place = files.Real(place)
		if files.Within(place, files.Real(files.ScratchParent(""))) {
			return nil, schemas.Setup("bad_input", "%s must be closed to the tasks, but it holds the temp folder that they work in",
				place).
				Fix("give the tasks a folder of their own, and keep TMPDIR outside it and the repository")
		}
		h.future = append(h.future, literal.Replace(filepath.ToSlash(place)))
	}
	h.future = slices.Compact(slices.Sorted(slices.Values(h.future)))
	return h, gitFailed(ctx, err)
}

func gitFailed(ctx context.Context, err error) error {
	if err == nil || ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return schemas.Setup("git", "cannot read the repository's history: %v", err).
		Fix("run this in a full clone of the repository that the tasks are from, as git fetch --unshallow makes")
}

// change is what a commit did to a file of the workspace.
type change struct {
	path    string
	removed bool
}

// changes returns a commit's changes to tests and to other files.
func (h *history) changes(ctx context.Context, commit string) (tests, others []change, err error) {
	listing, err := git.Ask(ctx, h.top, "diff-tree", "-r", "-z", "--raw", "--no-renames", commit+"^", commit)
	for pair := range slices.Chunk(git.Items(listing), 2) {
		name, inside := strings.CutPrefix(pair[len(pair)-1], h.within)
		mode, c := strings.Fields(pair[0])[1], change{name, strings.HasSuffix(pair[0], "D")}
		switch {
		case !inside || mode == submoduleMode:
		case (checkfiles.IsTest(name) || path.Base(name) == "conftest.py") && mode != linkMode:
			tests = append(tests, c)
		default:
			others = append(others, c)
		}
	}
	return tests, others, gitFailed(ctx, err)
}

// export writes a commit's version of the changed files below top, and returns those that it removed.
func (h *history) export(ctx context.Context, commit string, changed []change, top, scratch string) (removed []string, err error) {
	var names strings.Builder
	for _, c := range changed {
		if c.removed {
			removed = append(removed, c.path)
		} else {
			names.WriteString(h.within + c.path + "\x00")
		}
	}
	// Unlike git archive, this has the files as a checkout does, also those marked export-ignore.
	checkOut := []string{"checkout-index", "--force", "-z", "--stdin", "--prefix=" + files.WithSeparator(top)}
	for _, args := range [][]string{{"read-tree", commit}, checkOut} {
		command := git.Command(ctx, h.top, append([]string{"-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false"}, args...)...)
		command.Env = append(command.Env, "GIT_INDEX_FILE="+filepath.Join(scratch, "index"))
		command.Stdin = strings.NewReader(names.String())
		if said, err := command.CombinedOutput(); err != nil {
			return nil, gitFailed(ctx, fmt.Errorf("%w: %s", err, said))
		}
	}
	return removed, nil
}

// site is where one task runs.
type site struct {
	*history
	commit  string
	scratch *files.Scratch
	// options work in a repository that ends at the commit's parent, with build caches that have never seen a later one.
	options run.Options
}

// open makes a site, whose scratch folder the caller removes.
func (h *history) open(ctx context.Context, commit string, options run.Options) (_ *site, err error) {
	s := &site{history: h, commit: commit, options: options}
	if s.scratch, err = files.NewScratch(""); err != nil {
		return nil, schemas.Setup("copy_failed", "cannot make a temp folder: %v", err).Fix("point TMPDIR at a disk with room")
	}
	top := filepath.Join(files.Real(s.scratch.Dir), "tree", filepath.Base(h.top))
	parent, err := git.Ask(ctx, h.top, "rev-parse", "--verify", commit+"^")
	err = cmp.Or(err, os.MkdirAll(filepath.Join(top, h.within), 0o700))
	for _, args := range [][]string{
		{"init", "--quiet", "--template=", "--initial-branch=main", "--object-format=" + h.format},
		{"-c", "protocol.version=2", "-c", "protocol.file.allow=always", "fetch", "--quiet", "--no-tags", "--no-write-fetch-head",
			"--update-shallow", fmt.Sprint("--depth=", pastCommits), h.top, parent},
		{"reset", "--quiet", "--hard", parent},
	} {
		if err == nil {
			_, err = git.Ask(ctx, top, args...)
		}
	}
	if err != nil {
		_ = s.scratch.Remove() // The next run removes what is left.
		return nil, gitFailed(ctx, err)
	}
	settings, flags := *options.Settings, &s.options.Flags
	settings.Dir, settings.CacheDir = filepath.Join(top, h.within), filepath.Join(s.scratch.Dir, "cache")
	s.options.Settings, s.options.Literal = &settings, true
	flags.DryRun, flags.NoSession, flags.DenyPath = true, true, slices.Concat(flags.DenyPath, h.future)
	return s, nil
}

// grade runs the commit's tests on the job's work. They are on disk only from now on.
func (s *site) grade(ctx context.Context, job *run.Job) (verify.Grade, error) {
	top := filepath.Join(s.scratch.Dir, "tests")
	hidden := verify.HiddenTests{Dir: filepath.Join(top, s.within)}
	tests, _, err := s.changes(ctx, s.commit)
	if err = cmp.Or(err, os.MkdirAll(hidden.Dir, 0o700)); err == nil {
		hidden.Removed, err = s.export(ctx, s.commit, tests, top, s.scratch.Dir)
	}
	if err != nil {
		return verify.Grade{}, err
	}
	return job.Grade(ctx, hidden)
}
