//go:build unix

package supervisor

import (
	"cmp"
	"io"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// SplitLink replaces a regular file that has other names by a copy, so that a write to it reaches no other file.
func SplitLink(root *os.Root, name string) error {
	old, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer old.Close()
	info, err := old.Stat()
	if err != nil {
		return err
	}
	stat := info.Sys().(*syscall.Stat_t)
	if !info.Mode().IsRegular() || stat.Nlink < 2 {
		return nil
	}
	draft := name[:strings.LastIndexByte(name, '/')+1] + ".errand-" + strconv.FormatInt(time.Now().UnixNano(), 36)
	file, err := root.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, old)
	_ = file.Chown(int(stat.Uid), int(stat.Gid)) // Only root may, and only root needs to.
	if err = cmp.Or(err, file.Chmod(info.Mode().Perm()), file.Close(), root.Chtimes(draft, time.Time{}, info.ModTime())); err == nil {
		err = root.Rename(draft, name)
	}
	if err != nil {
		_ = root.Remove(draft) // The first error says more.
	}
	return err
}
