//go:build !linux

package sandbox

// systemLimits finds none, because only the supervisor on Linux enforces limits.
func systemLimits() (memory, processes uint64) { return 0, 0 }
