package batch

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/internal/text"
	"github.com/errand/errand/run/workspace/git"
)

// maxCauses is how many files a conflict's reason explains, and how many tasks it names for each.
const maxCauses = 5

// merger merges patches in an index of its own, which holds only the files that they name.
type merger struct {
	top, index string
	// within is the start that every path in a patch must have, since only that folder is taken back.
	within string
	// options come before each git command, and applyOptions after apply.
	env, options, applyOptions []string
	// changedBy has the ids of the patches so far that merged, for each of their paths.
	changedBy map[string][]string
}

// mergePatches applies the patches to dir, which is a copy of original, and notes in each whether it conflicts.
func mergePatches(ctx context.Context, original, dir string, patches []*patch) error {
	scratch, err := files.NewScratch("")
	if err != nil {
		return err
	}
	defer scratch.Remove() //nolint:errcheck // The next run removes what is left.
	m, tracked, err := newMerger(ctx, original, dir, scratch.Dir)
	if err != nil {
		return err
	}
	named := map[string]bool{}
	for _, p := range patches {
		m.list(ctx, p)
		for _, path := range p.paths {
			named[path] = true
		}
	}
	if err := m.stage(ctx, named, tracked); err != nil {
		return err
	}
	if err := m.recoverOriginals(ctx, patches); err != nil {
		return err
	}
	before, err := m.entries(ctx)
	for _, p := range patches {
		if p.conflict == nil && p.paths != nil && err == nil {
			err = m.apply(ctx, p)
		}
	}
	if err != nil {
		return err
	}
	return m.write(ctx, before)
}

// newMerger also returns the entries of the repository's own index.
func newMerger(ctx context.Context, original, dir, scratch string) (m *merger, tracked map[string]string, err error) {
	_, within := git.Enclosing(original)
	top, whole := strings.CutSuffix(filepath.ToSlash(dir)+"/", "/"+within)
	m = &merger{
		top: filepath.FromSlash(top), within: within, index: filepath.Join(scratch, "index"), changedBy: map[string][]string{},
		options:      []string{"-c", "core.safecrlf=false", "-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false", "-c", "rerere.enabled=false"},
		applyOptions: []string{"apply", "--whitespace=nowarn", "--no-ignore-whitespace"},
	}
	if repo := git.At(m.top); whole && repo.Dir != "" {
		for _, setting := range repo.Settings(ctx, "[merge") {
			if setting.Own && strings.HasPrefix(setting.Key, "merge.") && strings.HasSuffix(setting.Key, ".driver") {
				// The checkout may not start a program, so a file that needs its merge driver conflicts.
				m.options = append(m.options, "--config-env="+setting.Key+"=ERRAND_FALSE")
			}
		}
		tracked, err = m.entries(ctx)
	} else {
		m.top, m.within, m.env = dir, "", []string{"GIT_DIR=" + filepath.Join(scratch, "git"), "GIT_WORK_TREE=" + dir}
		m.options = append(m.options, "-c", "core.autocrlf=false")
		m.applyOptions = append(m.applyOptions, fmt.Sprint("-p", 1+strings.Count(within, "/")))
		_, err = m.git(ctx, nil, "init", "--quiet", "--template=")
	}
	m.env = append(m.env, "GIT_INDEX_FILE="+m.index, "ERRAND_FALSE=false", "LC_ALL=C")
	return m, tracked, err
}

// git runs a command with input on stdin, each item ended by a NUL, and returns the items that it printed.
func (m *merger) git(ctx context.Context, input []string, args ...string) ([]string, error) {
	command := git.Command(ctx, m.top, slices.Concat(m.options, args)...)
	var complaint bytes.Buffer
	command.Env, command.Stderr = append(command.Env, m.env...), &complaint
	command.Stdin = strings.NewReader(strings.Join(append(slices.Clip(input), ""), "\x00"))
	output, err := command.Output()
	if err != nil {
		err = errors.New(cmp.Or(text.Line(complaint.String(), 500), err.Error()))
	}
	return strings.FieldsFunc(string(output), func(r rune) bool { return r == 0 }), err
}

// entries returns the mode, id and stage of each path in the index.
func (m *merger) entries(ctx context.Context) (map[string]string, error) {
	lines, err := m.git(ctx, nil, "ls-files", "-z", "--stage")
	entries := map[string]string{}
	for _, line := range lines {
		entry, path, _ := strings.Cut(line, "\t")
		entries[path] = entry
	}
	return entries, err
}

func (m *merger) gitApply(ctx context.Context, p *patch, options ...string) ([]string, error) {
	return m.git(ctx, nil, slices.Concat(m.applyOptions, options, []string{p.file})...)
}

// list finds the paths that a patch names. An empty patch has none, as when a task changed only line ends that git converts.
func (m *merger) list(ctx context.Context, p *patch) {
	if info, err := os.Stat(p.file); err == nil && info.Size() == 0 {
		return
	}
	lines, err := m.gitApply(ctx, p, "--numstat", "-z")
	if err != nil {
		err = fmt.Errorf("git cannot read the patch: %w", err)
	}
	for _, line := range lines {
		fields := strings.SplitN(line, "\t", 3)
		path := fields[len(fields)-1]
		if p.paths = append(p.paths, path); !filepath.IsLocal(path) || !strings.HasPrefix(path, m.within) {
			err = fmt.Errorf("%s is outside the workspace", path)
		}
	}
	if err != nil {
		p.conflict, p.paths = m.newConflict(p, p.paths, err.Error()), nil
	}
	p.paths = slices.Compact(p.paths) // A file that becomes a link is listed twice.
}

// stage puts the named files in the index as they stand. They start from their tracked entries,
// by which git decides how to convert line ends.
func (m *merger) stage(ctx context.Context, named map[string]bool, tracked map[string]string) error {
	var seeds, present []string
	for _, path := range slices.Sorted(maps.Keys(named)) {
		folder := filepath.Join(m.top, filepath.Dir(path))
		if info, err := os.Lstat(filepath.Join(m.top, path)); err != nil || info.IsDir() || files.Real(folder) != folder {
			continue
		}
		if present = append(present, path); strings.HasSuffix(tracked[path], " 0") {
			seeds = append(seeds, tracked[path]+"\t"+path)
		}
	}
	_, err := m.git(ctx, seeds, "update-index", "-z", "--index-info")
	if err == nil {
		_, err = m.git(ctx, present, "update-index", "--add", "-z", "--stdin")
	}
	return err
}

// saveIndex returns a function that puts the index back as it is now.
func (m *merger) saveIndex() (restore func() error) {
	saved, err := os.ReadFile(m.index)
	return func() error {
		if errors.Is(err, os.ErrNotExist) {
			return os.RemoveAll(m.index)
		} else if err != nil {
			return err
		}
		return os.WriteFile(m.index, saved, 0o600)
	}
}

// recoverOriginals gives git the versions that the tasks started from, if those were never committed and the tree has
// the patches already. It takes the patches back loosely, which is safe because a merge finds a version only by its hash.
func (m *merger) recoverOriginals(ctx context.Context, patches []*patch) error {
	restore := m.saveIndex()
	for _, p := range slices.Backward(patches) {
		if p.paths != nil {
			_, _ = m.gitApply(ctx, p, "--cached", "--reverse", "-C0") // It fails for a patch that the tree does not have.
		}
	}
	return restore()
}

// try merges a patch, or the part of it that options select, and leaves the index alone if that fails.
func (m *merger) try(ctx context.Context, p *patch, options ...string) (merged bool, err error) {
	restore := m.saveIndex()
	if _, failure := m.gitApply(ctx, p, append(options, "--cached", "--3way")...); failure != nil {
		return false, cmp.Or(ctx.Err(), restore())
	}
	return true, nil
}

// apply merges one patch whole, or not at all.
func (m *merger) apply(ctx context.Context, p *patch) error {
	restore := m.saveIndex()
	before, err := m.entries(ctx)
	if err != nil {
		return err
	}
	merged, err := m.try(ctx, p)
	var failed []string
	if !merged && err == nil {
		failed, err = m.applyEachFile(ctx, p)
	}
	if err != nil {
		return err
	}
	if len(failed) > 0 {
		var causes []string
		for _, path := range failed {
			causes = append(causes, m.cause(p, path, before[path] != ""))
		}
		p.conflict = m.newConflict(p, failed, text.List(causes, maxCauses))
		return restore()
	}
	for _, path := range p.paths {
		m.changedBy[path] = append(m.changedBy[path], p.id)
	}
	after, err := m.entries(ctx)
	p.alreadyApplied = maps.Equal(before, after)
	return err
}

// applyEachFile returns the paths that neither merge nor have the patch's change already.
// Git gives up on a whole patch for one file that is deleted already, and does not say which others would merge.
func (m *merger) applyEachFile(ctx context.Context, p *patch) (failed []string, err error) {
	escape := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`)
	isDone := func(path string) (done bool) {
		only := "--include=" + escape.Replace(path)
		if err == nil {
			done, err = m.try(ctx, p, only)
		}
		if done || err != nil {
			return done
		}
		_, differs := m.gitApply(ctx, p, only, "--cached", "--reverse", "--check")
		return differs == nil
	}
	failed = slices.DeleteFunc(slices.Clone(p.paths), isDone)
	if len(failed) < len(p.paths) {
		// A file can take a folder's place only after the files in that are deleted.
		failed = slices.DeleteFunc(failed, isDone)
	}
	return failed, cmp.Or(err, ctx.Err())
}

// cause says why a file of a patch does not merge. exists says that the tree has the file, with the patches so far.
func (m *merger) cause(p *patch, path string, exists bool) string {
	name, adds := p.fromWorkspace(path, m.within), p.adds[p.within+strings.TrimPrefix(path, m.within)]
	earlier := "the earlier task "
	if len(m.changedBy[path]) > 1 {
		earlier = "the earlier tasks "
	}
	earlier += text.List(m.changedBy[path], maxCauses)
	switch byTask := m.changedBy[path] != nil; {
	case adds && !exists:
		return "another file or folder is in the way of " + name
	case adds && byTask:
		return earlier + " added " + name + " with other content"
	case adds:
		return "the tree already has " + name + " with other content"
	case !exists && byTask:
		return earlier + " deleted or moved " + name
	case !exists:
		return "the tree no longer has " + name
	case byTask:
		return earlier + " also changed " + name
	}
	return name + " has changed in the tree since the task ran"
}

func (m *merger) newConflict(p *patch, paths []string, reason string) *conflict {
	c := &conflict{ID: p.id, Paths: []string{}, Reason: reason}
	for _, path := range paths {
		c.Paths = append(c.Paths, p.fromWorkspace(path, m.within))
	}
	return c
}

// write brings the files in line with the index, where that differs from before.
func (m *merger) write(ctx context.Context, before map[string]string) error {
	after, err := m.entries(ctx)
	var changed []string
	for path := range before {
		if after[path] == "" && err == nil {
			err = os.Remove(filepath.Join(m.top, path))
			// As git does, remove the folders that this leaves empty.
			for folder := filepath.Dir(path); len(folder) > max(1, len(m.within)) && os.Remove(filepath.Join(m.top, folder)) == nil; {
				folder = filepath.Dir(folder)
			}
		}
	}
	for path, entry := range after {
		if entry == before[path] {
			continue
		}
		// Forced, git would remove a folder or a file that is in the way, and that no patch named.
		if changed = append(changed, path); before[path] != "" && err == nil {
			err = os.Remove(filepath.Join(m.top, path))
		}
	}
	if err == nil {
		_, err = m.git(ctx, changed, "checkout-index", "-z", "--stdin")
	}
	return err
}
