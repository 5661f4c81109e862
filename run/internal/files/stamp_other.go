//go:build !unix

package files

import (
	"io"
	"io/fs"
	"os"
)

// List returns a folder's entries in no order.
func List(path string) ([]Entry, error) {
	listed, err := os.ReadDir(path)
	var entries []Entry
	for _, item := range listed {
		if info, err := item.Info(); err == nil {
			entries = append(entries, Entry{Name: item.Name(), Stamp: stampOf(info)})
		}
	}
	return entries, err
}

// Lstat returns the stamp of a path. It does not follow a link at its end.
func Lstat(path string) (Stamp, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return Stamp{}, err
	}
	return stampOf(info), nil
}

func stampOf(info fs.FileInfo) Stamp {
	modified := info.ModTime().UnixNano()
	return Stamp{Size: info.Size(), Modified: modified, Changed: modified, Mode: info.Mode() & ModeBits}
}

// OpenStamped opens a file for reading.
func OpenStamped(path string, _ Stamp) (io.ReadCloser, error) { return os.Open(path) }

// InheritOwner does nothing where files have no numeric owner.
func InheritOwner(*os.Root, string, fs.FileInfo) {}

const onlyFolder = 0

// HardLinked cannot tell here.
func HardLinked(fs.FileInfo) bool { return false }

// CopyOwner does nothing where files have no numeric owner.
func CopyOwner(*os.File, fs.FileInfo) error { return nil }

// sameDevice cannot tell here.
func sameDevice(string, string) bool { return false }
