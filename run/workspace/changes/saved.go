package changes

import (
	"bufio"
	"errors"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/workspace/git"
)

// A saved baseline is this header, and then varints and counted strings in the order that codec.baseline gives.
const baselineHeader = "errand baseline 2\n"

// save writes the baseline to its record. It does not wait for the disk, since it has to outlive the process and not the machine.
func (b *baseline) save(owner string) error {
	root, err := os.OpenRoot(b.record.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return files.ReplaceIn(root, baselineName, "draft", 0o600, func(file *os.File) error {
		c := &codec{out: bufio.NewWriterSize(file, bufferBytes), dir: b.record.dir, version: 2}
		_, c.err = c.out.WriteString(baselineHeader)
		c.text(&owner)
		c.baseline(b, b.store.spill)
		return errors.Join(c.err, c.out.Flush())
	})
}

// load reads what save wrote.
func (b *baseline) load() (owner string, err error) {
	file, err := os.Open(filepath.Join(b.record.dir, baselineName))
	if err != nil {
		return "", err
	}
	defer file.Close()
	c := &codec{in: bufio.NewReaderSize(file, bufferBytes), dir: b.record.dir}
	line, _ := c.in.ReadString('\n')
	c.version = versionIn(line, baselineHeader)
	if c.version == 0 {
		return "", errors.New("it is not a baseline, or is from a newer version of errand")
	}
	var content *spill
	if file, err := os.Open(filepath.Join(b.record.dir, contentName)); err == nil {
		content = &spill{file}
	}
	b.top, b.store, b.keepIgnored = &folder{}, &store{}, true
	c.text(&owner)
	c.baseline(b, content)
	for _, g := range b.gits {
		if g.noteOwn(b.repos); c.version == 1 && c.err == nil { // It has the stashes as a ref and a file.
			git.ListStashes(g.refs, g.textBefore(stashLog))
			if log := g.top.at(stashLog); log != nil {
				log.ignored = true
			}
		}
	}
	return owner, c.err
}

func (c *codec) baseline(b *baseline, content *spill) {
	c.scanner(b.scanner)
	c.text(&b.within)
	number(c, &b.begun, 0, math.MaxInt64)
	list(c, &b.warnings, c.text)
	list(c, &b.gits, func(slot **gitFolder) {
		if c.in != nil {
			*slot = &gitFolder{scanner: &scanner{}, top: &folder{}, refs: map[string]string{}}
		}
		g := *slot
		c.scanner(g.scanner)
		list(c, &g.otherWorktrees, c.text)
		names := slices.Collect(maps.Keys(g.refs))
		list(c, &names, func(name *string) {
			c.text(name)
			value := g.refs[*name]
			c.text(&value)
			g.refs[*name] = value
		})
		c.tree(g.top, nil, content)
	})
	list(c, &b.repos, func(slot **repository) {
		if c.in != nil {
			*slot = &repository{}
		}
		r := *slot
		for _, text := range []*string{&r.Top, &r.Dir, &r.Common, &r.excludes} {
			c.text(text)
		}
		number(c, &r.index.HashBytes, 0, 64)
		oneOf(c, &r.kept, b.gits)
	})
	c.tree(b.top, b.repos, content)
}

func (c *codec) scanner(s *scanner) {
	c.text(&s.root)
	list(c, (*[]string)(&s.watch), c.text)
	excluded := slices.Collect(maps.Keys(s.excluded))
	list(c, &excluded, c.text)
	s.excluded = map[string]bool{}
	for _, name := range excluded {
		s.excluded[name] = true
	}
}

func (c *codec) tree(f *folder, repos []*repository, content *spill) {
	oneOf(c, &f.repo, repos)
	unreadable := f.err != nil
	if c.flag(&unreadable); unreadable && c.in != nil {
		f.err = fs.ErrPermission
	}
	list(c, &f.entries, func(e *entry) {
		c.text(&e.Name)
		number(c, &e.Size, 0, math.MaxInt64)
		number(c, &e.Modified, math.MinInt64, math.MaxInt64)
		number(c, &e.Changed, math.MinInt64, math.MaxInt64)
		c.inode(&e.Inode)
		c.mode(&e.Mode)
		c.flag(&e.ignored)
		c.flag(&e.kept)
		c.text(&e.object)
		c.image(&e.image, true, content)
		read := e.folder != nil
		if c.flag(&read); read {
			if c.in != nil {
				e.folder = &folder{path: f.path + e.Name + "/"}
			}
			c.tree(e.folder, repos, content)
		}
	})
}

// oneOf transfers a pointer that is nil or among the choices.
func oneOf[T any](c *codec, slot **T, choices []*T) {
	position := slices.Index(choices, *slot) + 1
	if number(c, &position, 0, len(choices)); position > 0 {
		*slot = choices[position-1]
	}
}
