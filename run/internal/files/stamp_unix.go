//go:build unix

package files

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// These go below package os, whose calls for each file cost about twice as much.

var direntBuffers = sync.Pool{New: func() any { return new([8192]byte) }}

// List returns a folder's entries in no order.
func List(path string) ([]Entry, error) {
	fd, err := open(path, unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	buffer := direntBuffers.Get().(*[8192]byte)
	defer direntBuffers.Put(buffer)
	var names []string
	for {
		n, err := retry(func() (int, error) { return unix.ReadDirent(fd, buffer[:]) })
		if err != nil {
			return nil, err
		}
		if n == 0 {
			break
		}
		_, _, names = unix.ParseDirent(buffer[:n], -1, names)
	}
	entries := make([]Entry, 0, len(names))
	var st unix.Stat_t
	for _, name := range names {
		_, err := retry(func() (int, error) { return 0, unix.Fstatat(fd, name, &st, unix.AT_SYMLINK_NOFOLLOW) })
		if err == nil {
			entries = append(entries, Entry{Name: name, Stamp: stampOf(&st)})
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return entries, nil
}

// Lstat returns the stamp of a path. It does not follow a link at its end.
func Lstat(path string) (Stamp, error) {
	var st unix.Stat_t
	if _, err := retry(func() (int, error) { return 0, unix.Lstat(path, &st) }); err != nil {
		return Stamp{}, &fs.PathError{Op: "lstat", Path: path, Err: err}
	}
	return stampOf(&st), nil
}

func stampOf(st *unix.Stat_t) Stamp {
	mode := fs.FileMode(st.Mode&0o777) | fs.FileMode(st.Mode&0o6000)<<12 | fs.FileMode(st.Mode&0o1000)<<11
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFREG:
	case unix.S_IFDIR:
		mode |= fs.ModeDir
	case unix.S_IFLNK:
		mode = fs.ModeSymlink | fs.ModePerm
	default:
		mode |= fs.ModeIrregular
	}
	return Stamp{Size: st.Size, Modified: st.Mtim.Nano(), Changed: st.Ctim.Nano(), Inode: st.Ino, Mode: mode}
}

// OpenStamped opens the file that was seen at path, and not one that a link has put there since.
func OpenStamped(path string, seen Stamp) (io.ReadCloser, error) {
	fd, err := open(path, unix.O_NOFOLLOW|unix.O_NONBLOCK)
	if err != nil {
		return nil, err
	}
	var st unix.Stat_t
	if unix.Fstat(fd, &st) != nil || st.Ino != seen.Inode {
		unix.Close(fd)
		return nil, errors.New("replaced while being read")
	}
	return descriptor(fd), nil
}

type descriptor int

func (d descriptor) Read(p []byte) (int, error) {
	n, err := retry(func() (int, error) { return unix.Read(int(d), p) })
	if n == 0 && len(p) > 0 {
		err = io.EOF
	}
	return max(n, 0), err
}

func (d descriptor) Close() error { return unix.Close(int(d)) }

func open(path string, flags int) (int, error) {
	return retry(func() (int, error) { return unix.Open(path, flags|unix.O_RDONLY|unix.O_CLOEXEC, 0) })
}

func retry(call func() (int, error)) (int, error) {
	for {
		if n, err := call(); !errors.Is(err, unix.EINTR) {
			return n, err
		}
	}
}

// InheritOwner gives name the owner of like, so that a revert by root leaves a user's files to the user.
func InheritOwner(root *os.Root, name string, like fs.FileInfo) {
	if st, ok := like.Sys().(*syscall.Stat_t); ok {
		_ = root.Lchown(name, int(st.Uid), int(st.Gid)) // only root may, and only root needs to
	}
}

const onlyFolder = syscall.O_DIRECTORY

// HardLinked reports whether a regular file has another name.
func HardLinked(info fs.FileInfo) bool {
	st, ok := info.Sys().(*syscall.Stat_t)
	return ok && info.Mode().IsRegular() && st.Nlink > 1
}

// CopyOwner gives a file the owner of like.
func CopyOwner(file *os.File, like fs.FileInfo) error {
	st := like.Sys().(*syscall.Stat_t)
	return file.Chown(int(st.Uid), int(st.Gid))
}

func sameDevice(a, b string) bool {
	var first, second unix.Stat_t
	return unix.Stat(a, &first) == nil && unix.Stat(b, &second) == nil && first.Dev == second.Dev
}
