//go:build !linux

package changes

import "time"

// fileClock returns the time that a file made now would be given.
func fileClock() int64 { return time.Now().UnixNano() }

// soleCopyFrom cannot tell: here a program can set a file's time of birth, and archivers do.
func soleCopyFrom(string, int64) bool { return false }
