// Package patch reads the format in which OpenAI's models were trained to edit files.
package patch

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Start is the first line of a patch.
const Start = "*** Begin Patch"

const end = "*** End Patch"

// Action is what a patch does to a file. Its value is the word in the file's header.
type Action string

// The actions.
const (
	Add    Action = "Add"
	Update Action = "Update"
	Delete Action = "Delete"
)

// File is the change to one file.
type File struct {
	Action Action
	Path   string
	// MoveTo, if set, is the new path of an updated file.
	MoveTo string
	// Content is the text of an added file.
	Content string
	Hunks   []Hunk
}

// Hunk replaces whole lines. The hunks of a file are in the order of their lines.
type Hunk struct {
	// After are lines that come before it, such as the start of its class and of its method.
	After []string
	// Old and New include the lines of context.
	Old, New string
	// AtEnd says that Old ends the file.
	AtEnd bool
}

// Parse reads a patch. It ignores any text around it.
func Parse(text string) (files []File, err error) {
	lines := strings.Split(strings.ReplaceAll(text, "\r\n", "\n"), "\n")
	first := slices.IndexFunc(lines, func(line string) bool { return strings.TrimSpace(line) == Start })
	last := len(lines) - 1
	for last > first && strings.TrimSpace(lines[last]) != end {
		last--
	}
	if first < 0 || last == first {
		return nil, errors.New("a patch starts with the line " + Start + " and ends with the line " + end)
	}
	var p parser
	for i, line := range lines[first+1 : last] {
		if err := p.read(line); err != nil {
			return nil, fmt.Errorf("line %d of the patch, %.80q: %w", i+2, line, err)
		}
	}
	for i := range p.files {
		file := &p.files[i]
		file.Hunks = slices.DeleteFunc(file.Hunks, func(hunk Hunk) bool { return hunk.Old+hunk.New == "" })
		if file.Action == Update && len(file.Hunks) == 0 && file.MoveTo == "" {
			return nil, fmt.Errorf("the patch has no lines for %s", file.Path)
		}
	}
	if len(p.files) == 0 {
		return nil, errors.New("the patch names no file")
	}
	return p.files, nil
}

type parser struct {
	files []File
	// blanks counts the empty lines since the last other one. They belong to a file only if more of its lines follow.
	blanks int
}

func (p *parser) read(line string) error {
	if line == "" {
		p.blanks++
		return nil
	}
	blanks := strings.Repeat("\n", p.blanks)
	p.blanks = 0
	for _, action := range []Action{Add, Update, Delete} {
		if path, ok := strings.CutPrefix(line, "*** "+string(action)+" File:"); ok {
			p.files = append(p.files, File{Action: action, Path: strings.TrimSpace(path)})
			return nil
		}
	}
	if len(p.files) == 0 || p.files[len(p.files)-1].Action == Delete {
		return errors.New("expected *** Add File:, *** Update File: or *** Delete File:, and a path")
	}
	file := &p.files[len(p.files)-1]
	if file.Action == Update {
		return file.readUpdate(line, blanks)
	}
	added, ok := strings.CutPrefix(line, "+")
	if !ok {
		return errors.New("each line of an added file starts with +")
	}
	file.Content += blanks + added + "\n"
	return nil
}

func (f *File) readUpdate(line, blanks string) error {
	if path, ok := strings.CutPrefix(line, "*** Move to:"); ok {
		f.MoveTo = strings.TrimSpace(path)
		return nil
	}
	heading, isHeading := strings.CutPrefix(line, "@@")
	if n := len(f.Hunks); n == 0 || f.Hunks[n-1].AtEnd || isHeading && f.Hunks[n-1].Old+f.Hunks[n-1].New != "" {
		f.Hunks = append(f.Hunks, Hunk{})
	}
	hunk := &f.Hunks[len(f.Hunks)-1]
	if hunk.Old+hunk.New == "" {
		blanks = ""
	}
	switch {
	case isHeading:
		if numbers, rest, unified := strings.Cut(heading, "@@"); unified && strings.Trim(numbers, " -+,0123456789") == "" {
			heading = rest // A unified diff's line numbers say nothing that its context does not.
		}
		heading = strings.TrimSpace(heading)
		if heading != "" {
			hunk.After = append(hunk.After, heading)
		}
	case strings.TrimSpace(line) == "*** End of File":
		hunk.AtEnd = true
	case !strings.ContainsAny(line[:1], " +-"):
		return errors.New("each line of a change starts with @@, +, - or a space")
	default:
		hunk.Old, hunk.New = hunk.Old+blanks, hunk.New+blanks
		if line[0] != '+' {
			hunk.Old += line[1:] + "\n"
		}
		if line[0] != '-' {
			hunk.New += line[1:] + "\n"
		}
	}
	return nil
}
