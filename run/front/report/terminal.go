package report

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/errand/errand/run/workspace/changes"
)

const bold, red, green, cyan, dim = "1", "31", "32", "36", "2"

// Diff writes the changes for a person at a terminal. Nothing in a file or its name can act on the terminal.
func Diff(w io.Writer, set *changes.Set, colour bool) error {
	out := bufio.NewWriter(w)
	say := func(style, line string) {
		line = oneLine(line)
		if colour && style != "" {
			line = "\x1b[" + style + "m" + line + "\x1b[m"
		}
		fmt.Fprintln(out, line)
	}
	added, removed, files := 0, 0, withRenames(set.Files)
	for _, file := range files {
		say(bold, file.action()+" "+file.name())
		before, after, err := file.Texts()
		for _, note := range notes(file.File, err) {
			say(dim, note)
		}
		diff, crlf := changes.Compare(before, after), allCRLF(before) && allCRLF(after)
		added, removed = added+diff.Added, removed+diff.Removed
		for hunk := range diff.Hunks() {
			say(cyan, hunk.Header())
			for _, line := range hunk.Lines {
				say(map[byte]string{'-': red, '+': green}[line.Op], string(line.Op)+withoutEnding(line.Text, crlf))
				if !strings.HasSuffix(line.Text, "\n") && !isLink(file.File) {
					say(dim, `\ No newline at end of file`)
				}
			}
		}
		say("", "")
	}
	say(bold, fmt.Sprintf("%s changed, +%s -%s", count(len(files), "file"), number(added), number(removed)))
	return out.Flush()
}

// notes says what lines cannot show of a change, given the error from its Texts.
func notes(file changes.File, err error) (notes []string) {
	describe := func(about func(*changes.Image) string) string {
		var sides []string
		for _, image := range []*changes.Image{file.Before, file.After} {
			if image != nil && (sides == nil || sides[0] != about(image)) {
				sides = append(sides, about(image))
			}
		}
		return strings.Join(sides, " → ")
	}
	if mode := describe(kind); strings.Contains(mode, "→") || isLink(file) || file.Before == nil && file.After.Mode&0o100 != 0 {
		notes = append(notes, mode)
	}
	size := describe(func(image *changes.Image) string { return count(int(image.Size), "byte") })
	switch {
	case errors.Is(err, changes.ErrBinary):
		notes = append(notes, "binary, "+size)
	case err != nil:
		notes = append(notes, size+"; "+err.Error())
	case size == "0 bytes":
		notes = append(notes, "empty file")
	}
	return notes
}

func kind(image *changes.Image) string {
	switch {
	case image.IsLink():
		return "symbolic link"
	case image.Mode&^fs.ModePerm != 0:
		return "mode " + image.Mode.String()
	}
	return fmt.Sprintf("mode %o", image.Mode)
}

func isLink(file changes.File) bool {
	return file.Before != nil && file.Before.IsLink() || file.After != nil && file.After.IsLink()
}

func allCRLF(text string) bool { return strings.Count(text, "\r\n") == strings.Count(text, "\n") }

// withoutEnding leaves a carriage return to be seen, unless every line has one.
func withoutEnding(line string, crlf bool) string {
	if crlf {
		return strings.TrimSuffix(line, "\r\n")
	}
	return strings.TrimSuffix(line, "\n")
}
