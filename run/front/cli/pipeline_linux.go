package cli

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

// wrappers run one command and hand it their stdin, so the pipeline that they are in is its pipeline too.
var wrappers = []string{"time", "timeout", "sudo", "doas", "nice", "nohup", "env", "strace", "go"}

// writerIsInPipeline reports whether stdin is written by another command of errand's own pipeline:
// by a process started from the same shell, which does not itself read this pipe.
func writerIsInPipeline() bool {
	pipe := descriptor(os.Getpid(), 0)
	if !strings.HasPrefix(pipe, "pipe:") {
		return false
	}
	shell := os.Getppid()
	for descriptor(shell, 0) == pipe {
		name, parent := process(shell)
		if !slices.Contains(wrappers, name) {
			return false
		}
		shell = parent
	}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err == nil && (descriptor(pid, 1) == pipe || descriptor(pid, 2) == pipe) && descends(pid, shell) {
			return true
		}
	}
	return false
}

func descriptor(pid, fd int) string {
	target, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", pid, fd))
	return target
}

func descends(pid, ancestor int) bool {
	for pid > 1 {
		_, pid = process(pid)
		if pid == ancestor {
			return true
		}
	}
	return false
}

func process(pid int) (name string, parent int) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	start, end := bytes.IndexByte(stat, '('), bytes.LastIndexByte(stat, ')')
	if fields := bytes.Fields(stat[end+1:]); start >= 0 && len(fields) > 1 {
		parent, _ = strconv.Atoi(string(fields[1]))
		name = string(stat[start+1 : end])
	}
	return name, parent
}

func pathOf(file *os.File) string { return descriptor(os.Getpid(), int(file.Fd())) }
