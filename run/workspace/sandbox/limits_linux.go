package sandbox

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// mostProcesses stands in where the system allows more. No build needs that many.
const mostProcesses = 16384

// systemLimits returns the bytes of memory and the number of processes that errand and its commands have between them.
func systemLimits() (memory, processes uint64) {
	var system unix.Sysinfo_t
	var user unix.Rlimit
	if unix.Sysinfo(&system) != nil || unix.Getrlimit(unix.RLIMIT_NPROC, &user) != nil {
		return 0, 0
	}
	memory = uint64(system.Totalram) * uint64(system.Unit) //nolint:unconvert // The field is narrower on some machines.
	processes = min(mostProcesses, user.Cur)
	groups, _ := os.ReadFile("/proc/self/cgroup")
	for line := range strings.Lines(string(groups)) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		switch controller, group, _ := strings.Cut(rest, ":"); controller {
		case "":
			memory, processes = lowest(memory, "", group, "memory.max"), lowest(processes, "", group, "pids.max")
		case "memory":
			memory = lowest(memory, controller, group, "memory.limit_in_bytes")
		case "pids":
			processes = lowest(processes, controller, group, "pids.max")
		}
	}
	return memory, processes
}

// lowest lowers a limit to what a control group, or any above it, sets in a file.
func lowest(limit uint64, controller, group, file string) uint64 {
	text, _ := os.ReadFile(filepath.Join("/sys/fs/cgroup", controller, group, file))
	if value, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64); err == nil {
		limit = min(limit, value)
	}
	if parent := filepath.Dir(group); parent != group {
		return lowest(limit, controller, parent, file)
	}
	return limit
}
