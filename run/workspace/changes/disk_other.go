//go:build !unix

package changes

import (
	"io"
	"io/fs"
	"os"
)

// listFolder returns a folder's entries in no order.
func listFolder(path string) ([]entry, error) {
	listed, err := os.ReadDir(path)
	var entries []entry
	for _, item := range listed {
		if info, err := item.Info(); err == nil {
			entries = append(entries, entry{name: item.Name(), stamp: stampOf(info)})
		}
	}
	return entries, err
}

func lstat(path string) (stamp, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return stamp{}, err
	}
	return stampOf(info), nil
}

func stampOf(info fs.FileInfo) stamp {
	modified := info.ModTime().UnixNano()
	return stamp{size: info.Size(), modified: modified, changed: modified, mode: info.Mode() & keptMode}
}

func openSeen(path string, _ stamp) (io.ReadCloser, error) { return os.Open(path) }

func inheritOwner(*os.Root, string, fs.FileInfo) {}
