package files

import "golang.org/x/sys/unix"

// Clock returns the time that a file made now would be given, which lags the wall clock by up to a tick.
func Clock() int64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now) // fails only for an unknown clock
	return now.Nano()
}

// SoleCopyFrom reports whether the file was made before the moment and has no other name.
func SoleCopyFrom(path string, moment int64) bool {
	var st unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BTIME|unix.STATX_NLINK, &st) != nil {
		return false
	}
	born := st.Btime.Sec*1e9 + int64(st.Btime.Nsec)
	if st.Btime.Nsec == 0 {
		born += 2e9 // the file system may round down to whole seconds
	}
	return st.Mask&unix.STATX_BTIME != 0 && st.Btime.Sec > 0 && st.Nlink == 1 && born < moment
}
