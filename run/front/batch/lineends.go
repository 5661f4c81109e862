package batch

import (
	"cmp"
	"context"
	"os"
	"strings"

	"github.com/errand/errand/run/internal/files"
)

// A conversion is what git does to line ends between a file and the index, written as attributes.
// The repository's own would rewrite lines that no task touched, so they apply only to new files.
type conversion string

const (
	asIs       conversion = "-text"
	toCRLF     conversion = "text eol=crlf"
	asCheckout conversion = ""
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

// stage puts the named files in the index, in the form that the patches have them, and notes how to write each back.
func (m *merger) stage(ctx context.Context, named []string, patches []*patch) error {
	for _, p := range patches {
		for _, path := range p.paths {
			if p.exact[m.inPatch(p, path)] {
				m.conversions[path] = asIs
			}
		}
	}
	var present, withCRLF []string
	for _, path := range named {
		if m.hasFile(path) {
			present = append(present, path)
		}
	}
	if err := m.add(ctx, present, asIs); err != nil {
		return err
	}
	states, err := m.git(ctx, nil, "ls-files", "-z", "--eol")
	for _, line := range states {
		state, path, _ := strings.Cut(line, "\t")
		if strings.HasPrefix(state, "i/crlf") && m.conversions[path] != asIs {
			m.conversions[path], withCRLF = toCRLF, append(withCRLF, path)
		} else if !strings.HasPrefix(state, "i/none") { // A file with no line ends is like a new one.
			m.conversions[path] = asIs
		}
	}
	if err != nil || withCRLF == nil {
		return err
	}
	// Git does not read a file again while its entry looks current.
	_, err = m.git(ctx, withCRLF, "update-index", "--force-remove", "-z", "--stdin")
	return cmp.Or(err, m.add(ctx, withCRLF, toCRLF), m.convert(asIs))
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
		how := cmp.Or(m.conversions[path], asCheckout)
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
