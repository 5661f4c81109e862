package batch

import (
	"cmp"
	"context"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/files"
)

// A conversion is what git does to line ends between a file and the index, written as attributes.
// The repository's own would rewrite lines that no task touched.
type conversion string

const (
	asIs   conversion = "-text"
	toCRLF conversion = "text eol=crlf"
)

// convert sets the conversion of later git commands. Filters and encodings stay off, since a patch holds a file's real content.
func (m *merger) convert(how conversion) error {
	root, err := os.OpenRoot(m.gitDir)
	if err != nil {
		return err
	}
	defer root.Close()
	attributes := m.attributes + "\n* -ident -filter !working-tree-encoding " + string(how) + "\n"
	return cmp.Or(root.MkdirAll("info", 0o700), files.WriteIn(root, "info/attributes", []byte(attributes)))
}

// stage puts the named files in the index, each in the form that the first patch to it has, and notes how to write it back.
func (m *merger) stage(ctx context.Context, named []string, patches []*patch) error {
	exact := map[string]bool{}
	for _, p := range slices.Backward(patches) {
		for _, path := range p.paths {
			if is, hasContent := p.exact[m.inPatch(p, path)]; hasContent {
				exact[path] = is
			}
		}
	}
	if err := m.add(ctx, slices.DeleteFunc(slices.Clone(named), func(path string) bool { return !m.hasFile(path) }), asIs); err != nil {
		return err
	}
	states, err := m.git(ctx, nil, "ls-files", "-z", "--eol")
	for _, line := range states {
		state, path, _ := strings.Cut(line, "\t")
		if is, hasContent := exact[path]; hasContent && !is && strings.HasPrefix(state, "i/crlf") {
			m.withCRLF[path] = true
		}
	}
	withCRLF := slices.Collect(maps.Keys(m.withCRLF))
	if err != nil || withCRLF == nil {
		return err
	}
	// Git does not read a file again while its entry looks current.
	_, err = m.git(ctx, withCRLF, "update-index", "--force-remove", "-z", "--stdin")
	return cmp.Or(err, m.add(ctx, withCRLF, toCRLF), m.convert(asIs))
}

// changesLineEnds returns a conflict if p gives a file other line ends than an earlier patch has kept for it.
func (m *merger) changesLineEnds(p *patch) *conflict {
	for _, path := range p.paths {
		if m.withCRLF[path] && p.exact[m.inPatch(p, path)] {
			return m.newConflict(p, []string{path},
				"it changes the line ends of "+p.fromWorkspace(path, m.within)+", which an earlier task also changed")
		}
	}
	return nil
}

func (m *merger) add(ctx context.Context, paths []string, how conversion) error {
	if err := m.convert(how); err != nil {
		return err
	}
	_, err := m.git(ctx, paths, "update-index", "--add", "-z", "--stdin")
	return err
}

// checkOut writes files from the index, each with the line ends that it had.
func (m *merger) checkOut(ctx context.Context, paths []string) error {
	groups := map[conversion][]string{}
	for _, path := range paths {
		how := asIs
		if m.withCRLF[path] {
			how = toCRLF
		}
		groups[how] = append(groups[how], path)
	}
	for how, some := range groups {
		if err := m.convert(how); err != nil {
			return err
		}
		if _, err := m.git(ctx, some, "checkout-index", "-z", "--stdin"); err != nil {
			return err
		}
	}
	return nil
}
