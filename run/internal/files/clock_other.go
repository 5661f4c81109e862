//go:build !linux

package files

import "time"

// Clock returns the time that a file made now would be given.
func Clock() int64 { return time.Now().UnixNano() }

// SoleCopyFrom cannot tell: here a program can set a file's time of birth, and archivers do.
func SoleCopyFrom(string, int64) bool { return false }
