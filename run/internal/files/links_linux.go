package files

import (
	"errors"

	"golang.org/x/sys/unix"
)

// hasNoLinks reports that no link lies on as much of a path as exists. It may fail to tell, as on a kernel before 5.6.
// It takes one walk of the path, where filepath.EvalSymlinks takes one for each folder.
func hasNoLinks(path string) bool {
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err == nil {
		unix.Close(fd)
	}
	return err == nil || errors.Is(err, unix.ENOENT)
}
