package batch

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/internal/text"
	"github.com/errand/errand/run/workspace/git"
)

// maxTogether is how many patches one git command is given.
const maxTogether = 256

// merger merges patches in an index of its own, which holds only the files that they name.
type merger struct {
	top, gitDir, index string
	// attributes are those that the git folder had.
	attributes string
	// withCRLF has the files that are merged with LF, and have CRLF on disk.
	withCRLF map[string]bool
	// within is the start that every path in a patch must have, since only that folder is taken back.
	within string
	// options come before each git command, and applyOptions after apply.
	env, options, applyOptions []string
	// changedBy has the ids of the patches so far that merged, for each of their paths.
	changedBy map[string][]string
	// deletedBy has the last of those patches for each path that they left deleted.
	deletedBy map[string]*patch
	clashes   map[*patch][]clash
}

// mergePatches applies the patches to dir, which is a copy of original, and notes in each whether it conflicts.
func mergePatches(ctx context.Context, original, dir string, patches []*patch) error {
	scratch, err := files.NewScratch("")
	if err != nil {
		return err
	}
	defer scratch.Remove() //nolint:errcheck // The next run removes what is left.
	m, err := newMerger(ctx, original, dir, scratch.Dir)
	if err != nil {
		return err
	}
	patches = slices.DeleteFunc(slices.Clone(patches), func(p *patch) bool { return p.empty })
	if err := inGroups(ctx, patches, m.list); err != nil {
		return err
	}
	patches = slices.DeleteFunc(patches, func(p *patch) bool { return len(p.paths) == 0 })
	var named []string
	for _, p := range patches {
		named = append(named, p.paths...)
	}
	slices.Sort(named)
	named = slices.Compact(named)
	if err := m.stage(ctx, named, patches); err != nil {
		return err
	}
	patches = slices.DeleteFunc(patches, func(p *patch) bool {
		p.conflict = cmp.Or(m.blocked(p, named), m.changesLineEnds(p))
		return p.conflict != nil
	})
	if err := cmp.Or(m.findClashes(ctx, patches), m.recoverOriginals(ctx, patches)); err != nil {
		return err
	}
	before, err := m.entries(ctx)
	if err == nil {
		err = inGroups(ctx, patches, m.apply)
	}
	if err != nil {
		return err
	}
	return m.write(ctx, named, before)
}

// inGroups hands the patches to work in order and several at a time, because starting git costs more than most patches.
// work returns how many of the first it has dealt with, which may be none only if it was given several.
func inGroups(ctx context.Context, patches []*patch, work func(context.Context, []*patch) (int, error)) error {
	for size := 1; len(patches) > 0; {
		size = min(size, len(patches), maxTogether)
		done, err := work(ctx, patches[:size])
		if err := cmp.Or(ctx.Err(), err); err != nil {
			return err
		}
		patches, size = patches[done:], cmp.Or(2*done, size/2)
	}
	return nil
}

func newMerger(ctx context.Context, original, dir, scratch string) (m *merger, err error) {
	_, within := git.Enclosing(original)
	top, whole := strings.CutSuffix(filepath.ToSlash(dir)+"/", "/"+within)
	m = &merger{
		top: filepath.FromSlash(top), within: within, index: filepath.Join(scratch, "index"),
		changedBy: map[string][]string{}, deletedBy: map[string]*patch{},
		withCRLF: map[string]bool{}, clashes: map[*patch][]clash{},
		options: []string{
			"-c", "core.safecrlf=false", "-c", "core.splitIndex=false",
			"-c", "core.sparseCheckout=false", "-c", "rerere.enabled=false", "-c", "core.fileMode=true",
		},
		applyOptions: []string{"apply", "--whitespace=nowarn", "--no-ignore-whitespace"},
	}
	if repo := git.At(m.top); whole && repo.Dir != "" {
		for _, setting := range repo.Settings(ctx, "[merge") {
			if setting.Own && strings.HasPrefix(setting.Key, "merge.") && strings.HasSuffix(setting.Key, ".driver") {
				// The checkout may not start a program, so a file that needs its merge driver conflicts.
				m.options = append(m.options, "--config-env="+setting.Key+"=ERRAND_FALSE")
			}
		}
		m.gitDir, m.attributes = repo.Common, git.ReadFile(repo.Common, "info", "attributes")
	} else {
		m.top, m.within, m.gitDir = dir, "", filepath.Join(scratch, "git")
		m.env = []string{"GIT_DIR=" + m.gitDir, "GIT_WORK_TREE=" + dir}
		m.options = append(m.options, "-c", "core.autocrlf=false")
		m.applyOptions = append(m.applyOptions, fmt.Sprint("-p", 1+strings.Count(within, "/")))
		_, err = m.git(ctx, nil, "init", "--quiet", "--template=")
	}
	m.env = append(m.env, "GIT_INDEX_FILE="+m.index, "ERRAND_FALSE=false", "LC_ALL=C")
	return m, err
}

// git runs a command with input on stdin, each item ended by a NUL, and returns the items that it printed.
func (m *merger) git(ctx context.Context, input []string, args ...string) ([]string, error) {
	output, err := m.run(ctx, strings.Join(append(slices.Clip(input), ""), "\x00"), args...)
	return git.Items(output), err
}

func (m *merger) run(ctx context.Context, input string, args ...string) (string, error) {
	command := git.Command(ctx, m.top, slices.Concat(m.options, args)...)
	var complaint bytes.Buffer
	command.Env, command.Stdin, command.Stderr = append(command.Env, m.env...), strings.NewReader(input), &complaint
	output, err := command.Output()
	if err != nil {
		err = errors.New(cmp.Or(text.Line(complaint.String(), 500), err.Error()))
	}
	return string(output), err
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

// gitApply has git take the patches one after another.
func (m *merger) gitApply(ctx context.Context, patches []*patch, options ...string) ([]string, error) {
	args := slices.Concat(m.applyOptions, options)
	for _, p := range patches {
		args = append(args, p.file)
	}
	return m.git(ctx, nil, args...)
}

// onlyPath returns the option that limits git apply to one path.
func onlyPath(path string) string {
	return "--include=" + strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`).Replace(path)
}

// list finds the paths that the patches name, as git reads them.
func (m *merger) list(ctx context.Context, patches []*patch) (done int, _ error) {
	paths, err := m.gitApply(ctx, patches, "--numstat", "-z")
	if err != nil {
		err = fmt.Errorf("git cannot read the patch: %w", err)
	}
	for i, line := range paths {
		fields := strings.SplitN(line, "\t", 3)
		paths[i] = fields[len(fields)-1]
		if !filepath.IsLocal(paths[i]) || !strings.HasPrefix(paths[i], m.within) {
			err = fmt.Errorf("%s is outside the workspace", paths[i])
		}
	}
	own := [][]string{paths}
	switch {
	case len(patches) > 1:
		own = m.divide(paths, patches)
		if err != nil {
			return 0, nil //nolint:nilerr // A smaller group shows whose error it is.
		}
	case err != nil:
		patches[0].conflict = m.newConflict(patches[0], paths, err.Error())
		return 1, nil
	}
	for i, paths := range own {
		patches[i].paths = slices.Compact(paths) // A file that becomes a link is listed twice.
	}
	return len(own), nil
}

// divide returns each patch's part of the paths, or nil unless git has read them all as their headers say.
func (m *merger) divide(paths []string, patches []*patch) (own [][]string) {
	for _, p := range patches {
		foreign := func(path string) bool {
			_, named := p.adds[m.inPatch(p, path)]
			return !named
		}
		if len(paths) < p.headers || slices.ContainsFunc(paths[:p.headers], foreign) {
			return nil
		}
		own, paths = append(own, paths[:p.headers]), paths[p.headers:]
	}
	if len(paths) > 0 {
		return nil
	}
	return own
}

// inPatch returns a path of the index as the patch has it.
func (m *merger) inPatch(p *patch, path string) string {
	return p.within + strings.TrimPrefix(path, m.within)
}

// hasFile reports whether the tree has a file or link at path, reached by no link.
func (m *merger) hasFile(path string) bool {
	folder := filepath.Join(m.top, filepath.Dir(path))
	info, err := os.Lstat(filepath.Join(m.top, path))
	return err == nil && !info.IsDir() && files.Real(folder) == folder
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
	patches, err := m.lackingOriginals(ctx, patches)
	if err != nil {
		return err
	}
	slices.Reverse(patches)
	restore := m.saveIndex()
	err = inGroups(ctx, patches, func(ctx context.Context, some []*patch) (int, error) {
		// It fails for a patch that the tree does not have, and then leaves the index alone.
		if _, failure := m.gitApply(ctx, some, "--cached", "--reverse", "-C0"); failure != nil && len(some) > 1 {
			return 0, nil //nolint:nilerr // A smaller group shows which one that is.
		}
		return len(some), nil
	})
	return cmp.Or(err, restore())
}

// lackingOriginals returns the patches that start from a version that git lacks, and the later ones that lie on top of those.
func (m *merger) lackingOriginals(ctx context.Context, patches []*patch) (lacking []*patch, _ error) {
	var ids strings.Builder
	for _, p := range patches {
		for _, id := range p.originals {
			ids.WriteString(id + "\n")
		}
	}
	answers, err := m.run(ctx, ids.String(), "cat-file", "--buffer", "--batch-check=found")
	missing, covered := map[string]bool{}, map[string]bool{}
	for line := range strings.Lines(answers) {
		id, _, _ := strings.Cut(line, " ") // Git repeats only an id that it cannot find.
		missing[id] = true
	}
	for _, p := range patches {
		if slices.ContainsFunc(p.originals, func(id string) bool { return missing[id] }) ||
			slices.ContainsFunc(p.paths, func(path string) bool { return covered[path] }) {
			lacking = append(lacking, p)
			for _, path := range p.paths {
				covered[path] = true
			}
		}
	}
	return lacking, err
}

// try merges the patches, or the part of them that options select, and leaves the index alone if that fails.
func (m *merger) try(ctx context.Context, patches []*patch, options ...string) (merged bool, err error) {
	restore := m.saveIndex()
	if _, failure := m.gitApply(ctx, patches, append(options, "--cached", "--3way")...); failure != nil {
		return false, cmp.Or(ctx.Err(), restore())
	}
	return true, nil
}

// apply merges each of the first few patches whole, or not at all.
func (m *merger) apply(ctx context.Context, patches []*patch) (done int, err error) {
	patches = disjoint(patches) // Otherwise the index would not show which of them changed a file.
	before := git.ReadIndex(filepath.Dir(m.index))
	tree := git.IndexRange{Entries: before.Entries}
	if at := slices.IndexFunc(patches, func(p *patch) bool { return m.doubtfulDeletions(p, tree) != nil || m.clashes[p] != nil }); at >= 0 {
		patches = patches[:max(at, 1)]
	}
	patches[0].conflict = m.clashConflict(patches[0])
	if patches[0].conflict != nil {
		return 1, nil
	}
	patches[0].conflict, err = m.deletionsConflict(ctx, patches[0], tree)
	if patches[0].conflict != nil || err != nil {
		return 1, err
	}
	merged, err := m.try(ctx, patches)
	if err != nil || !merged && len(patches) > 1 {
		return 0, err
	}
	if p := patches[0]; !merged {
		restore := m.saveIndex()
		failed, err := m.applyEachFile(ctx, p)
		if err != nil {
			return 0, err
		}
		if len(failed) > 0 {
			var causes []string
			for _, path := range failed {
				causes = append(causes, m.cause(p, path, tree.File(path) != nil))
			}
			p.conflict = m.newConflict(p, failed, text.List(causes, maxCauses))
			return 1, restore()
		}
	}
	after := git.ReadIndex(filepath.Dir(m.index))
	for _, p := range patches {
		p.merged, p.alreadyApplied = true, true
		for _, path := range p.paths {
			m.changedBy[path] = append(m.changedBy[path], p.id)
			if delete(m.deletedBy, path); p.deletes[m.inPatch(p, path)] {
				m.deletedBy[path] = p
			}
			p.alreadyApplied = p.alreadyApplied && before.SameAt(&after, path)
		}
	}
	return len(patches), nil
}

// disjoint returns the first patches, up to one that names a file of an earlier one.
func disjoint(patches []*patch) []*patch {
	named := map[string]bool{}
	for i, p := range patches {
		if slices.ContainsFunc(p.paths, func(path string) bool { return named[path] }) {
			return patches[:i]
		}
		for _, path := range p.paths {
			named[path] = true
		}
	}
	return patches
}

// applyEachFile returns the paths that neither merge nor have the patch's change already.
// Git gives up on a whole patch for one file that is deleted already, and does not say which others would merge.
func (m *merger) applyEachFile(ctx context.Context, p *patch) (failed []string, err error) {
	isDone := func(path string) (done bool) {
		only := onlyPath(path)
		if err == nil {
			done, err = m.try(ctx, []*patch{p}, only)
		}
		if done || err != nil {
			return done
		}
		if p.deletes[m.inPatch(p, path)] && (git.IndexRange{Entries: git.ReadIndex(filepath.Dir(m.index)).Entries}).File(path) == nil {
			return true // Git cannot check this in reverse once a file has taken the place of its folder.
		}
		_, differs := m.gitApply(ctx, []*patch{p}, only, "--cached", "--reverse", "--check")
		return differs == nil
	}
	failed = slices.DeleteFunc(slices.Clone(p.paths), isDone)
	if len(failed) < len(p.paths) {
		// A file can take a folder's place only after the files in that are deleted.
		failed = slices.DeleteFunc(failed, isDone)
	}
	return failed, cmp.Or(err, ctx.Err())
}
