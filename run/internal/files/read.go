package files

import (
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"
)

// ReadText returns the content of a regular file of at most limit bytes. For anything else it
// returns "", and it never waits: a command may have put a pipe in the file's place.
func ReadText(path string, limit int64) string {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() > limit {
		return ""
	}
	var text strings.Builder
	text.Grow(int(info.Size()))
	if _, err := io.Copy(&text, io.LimitReader(file, info.Size())); err != nil {
		return ""
	}
	return text.String()
}

// Entries returns what can be read of a folder, unsorted. Unlike os.ReadDir, it never waits on a pipe.
func Entries(dir string) []fs.DirEntry {
	file, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_NONBLOCK|onlyFolder, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	entries, _ := file.ReadDir(-1)
	return entries
}
