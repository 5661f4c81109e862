package supervisor

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// mounts keeps PathRules in place.
type mounts struct {
	standIns *os.Root
	dir      *os.File // the same folder
	count    int
	applied  map[string]*appliedRules
}

// appliedRules is what has been done to a path, for as long as the mount with this id is the one on it.
type appliedRules struct {
	mount uint64
	kinds []string
}

// applyRules mounts whatever of r is not mounted yet, or no longer.
func (c *confinement) applyRules(r PathRules) (err error) {
	m := c.mounts
	if m == nil {
		if c.Guarded {
			c.closed.Store(newClosedFiles(r))
		}
		return nil
	}
	each := func(kind string, paths []string, mount func(path string) error) {
		for _, path := range paths {
			err = cmp.Or(err, m.ensure(kind, path, mount))
		}
	}
	each("pinned", r.Pinned, func(path string) error { return bind(unix.AT_FDCWD, path, path, 0) })
	each("protected", r.Protected, func(path string) error { return bind(unix.AT_FDCWD, path, path, unix.MOUNT_ATTR_RDONLY) })
	each("hidden", r.Hidden, m.replaceBy(m.empty))
	each("blanked", r.Blanked, m.replaceBy(m.blank))
	for pairs := r.Replaced; len(pairs) >= 2; pairs = pairs[2:] {
		each("replaced", pairs[:1], m.replaceBy(func(_, name string) error { return m.standIns.WriteFile(name, []byte(pairs[1]), 0o444) }))
	}
	for pairs := r.Untouched; len(pairs) >= 2; pairs = pairs[2:] {
		dir, patterns, additions := pairs[0], pairs[1], gitAdditions(pairs[1])
		each("filter", []string{dir + "/config"}, m.replaceBy(func(path, name string) error {
			return m.amend(path, name, additions["config"])
		}))
		each(patterns, []string{dir + "/info"}, func(path string) error { return m.replaceInfo(path, additions) })
	}
	return err
}

// replaceInfo replaces git's info folder, since the files that gain lines may be missing. Only they are read-only,
// because git gc writes beside them.
func (m *mounts) replaceInfo(path string, additions map[string]string) (err error) {
	settings := []string{"exclude", "attributes", "sparse-checkout"}
	m.count++
	name := strconv.Itoa(m.count)
	err = cmp.Or(m.standIns.Mkdir(name, 0o755),
		unix.Mount("tmpfs", place{handle: int(m.dir.Fd())}.held()+"/"+name, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "size=256m,mode=0755"))
	for _, file := range settings {
		err = cmp.Or(err, m.amend(path+"/"+file, name+"/"+file, additions["info/"+file]))
	}
	if err != nil {
		return err
	}
	err = bind(int(m.dir.Fd()), name, path, 0)
	for _, file := range settings {
		if file = path + "/" + file; !isMissing(file) {
			err = cmp.Or(err, bind(unix.AT_FDCWD, file, file, unix.MOUNT_ATTR_RDONLY))
		}
	}
	return err
}

// gitAdditions returns lines for the files in a git folder. Git would otherwise commit the stand-ins.
// With them it sees each as the index has it, and ignores the untracked ones.
func gitAdditions(patterns string) map[string]string {
	return map[string]string{
		"config":          "[filter \"errand-hidden\"]\nclean = git cat-file blob :%f\nsmudge = cat\nrequired\n",
		"info/exclude":    patterns,
		"info/attributes": strings.ReplaceAll(patterns, "\n", " filter=errand-hidden -text\n"),
	}
}

func (m *mounts) ensure(kind, path string, mount func(path string) error) error {
	var stat unix.Statx_t
	look := func() error {
		return unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_TYPE|unix.STATX_MNT_ID, &stat)
	}
	if look() != nil || stat.Mode&unix.S_IFMT == unix.S_IFLNK { // then there is nothing here that a command could open
		return nil
	}
	state := m.applied[path]
	if state == nil || state.mount != stat.Mnt_id {
		state = &appliedRules{}
		m.applied[path] = state
	}
	if slices.Contains(state.kinds, kind) {
		return nil
	}
	if err := cmp.Or(mount(path), look()); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return failed("mounting over "+path, err)
	}
	state.mount, state.kinds = stat.Mnt_id, append(state.kinds, kind)
	return nil
}

func bind(dir int, source, target string, attributes uint64) error {
	tree, err := cloneTree(dir, source)
	if err != nil {
		return err
	}
	if err := unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: attributes}); err != nil {
		unix.Close(tree)
		return err
	}
	return attach(tree, target)
}

// replaceBy returns a function that mounts over a path the stand-in that build makes under a name.
func (m *mounts) replaceBy(build func(path, name string) error) func(string) error {
	return func(path string) error {
		m.count++
		name := strconv.Itoa(m.count)
		if err := build(path, name); err != nil {
			return err
		}
		return bind(int(m.dir.Fd()), name, path, unix.MOUNT_ATTR_RDONLY)
	}
}

func (m *mounts) empty(path, name string) error {
	if info, err := os.Lstat(path); err == nil && info.IsDir() {
		return m.standIns.Mkdir(name, 0o555)
	}
	return m.standIns.WriteFile(name, nil, 0o444)
}

// blank copies the shape of a file or folder without its content. Git takes a change of size for a change, unseen.
func (m *mounts) blank(path, name string) error {
	info, err := os.Lstat(path)
	switch {
	case err != nil:
		return nil // it has just gone
	case info.IsDir():
		err = m.standIns.Mkdir(name, 0o755)
		for _, child := range names(path) {
			err = cmp.Or(err, m.blank(path+"/"+child, name+"/"+child))
		}
		return err
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := os.Readlink(path)
		return cmp.Or(err, m.standIns.Symlink(target, name))
	}
	file, err := m.standIns.OpenFile(name, os.O_WRONLY|os.O_CREATE, info.Mode().Perm()|0o400)
	if err != nil {
		return err
	}
	return cmp.Or(writeBlank(file, info.Size()), file.Close())
}

// writeBlank writes a comment and blank lines, which are a valid .env file. Past 64 KiB the file is sparse.
func writeBlank(file *os.File, size int64) error {
	text := bytes.Repeat([]byte{'\n'}, int(min(size, 64<<10)))
	copy(text[:max(0, len(text)-1)], "# hidden by errand's sandbox")
	_, err := file.Write(text)
	return cmp.Or(err, file.Truncate(size))
}

// amend makes the stand-in for a text file that gains lines. There is none if both are empty.
func (m *mounts) amend(path, name, lines string) error {
	if info, err := os.Lstat(path); lines == "" && (err != nil || info.Size() == 0) {
		return nil
	}
	file, err := m.standIns.OpenFile(name, os.O_WRONLY|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	return cmp.Or(writeAmended(file, path, lines), file.Close())
}

// writeAmended copies a text file, which may be missing, and adds lines to the copy. A command may put a link or a pipe in its place.
func writeAmended(to *os.File, path, lines string) error {
	if from, err := os.OpenFile(path, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0); err == nil {
		defer from.Close()
		if info, err := from.Stat(); err == nil && info.Mode().IsRegular() {
			if _, err := to.ReadFrom(from); err != nil {
				return err
			}
		}
	}
	_, err := to.WriteString("\n" + lines)
	return err
}
