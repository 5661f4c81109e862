package supervisor

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// Resources are looked at this often at first, so that a runaway is caught early, and then ever less often.
	firstPause, longestPause = 20 * time.Millisecond, 100 * time.Millisecond
	// mostReserved is the most room on a disk that is kept free for errand's result.
	mostReserved = 1 << 30
)

// watchResources ends all commands when together they pass a limit. It polls, because an
// ordinary user cannot make a control group, and the limits of a single process do not add up.
func (s *server) watchResources(spec Spec) {
	if spec.MaxMemory == 0 && spec.MaxProcesses == 0 {
		return
	}
	disks := slices.Concat(spec.Disks, s.confinement.scratch)
	reserved := reserves(disks)
	running := func() bool { return !s.idle.Load() && s.busy() }
	go func() {
		// An earlier command may have filled a disk between two looks, and the one that cleans up must be able to run.
		lowerReserves := func() {
			for i, now := range reserves(disks) {
				reserved[i] = min(reserved[i], now)
			}
		}
		for range s.active {
			lowerReserves()
			for pause := firstPause; running(); pause = min(2*pause, longestPause) {
				if time.Sleep(pause); !running() {
					break
				}
				select {
				case <-s.active:
					lowerReserves()
				default:
				}
				resource := exceeded(spec)
				if resource == "" && nearlyFull(disks, reserved) {
					resource = Disk
				}
				if resource != "" && running() {
					s.killAll(resource)
				}
			}
		}
	}()
}

func (s *server) killAll(resource string) {
	s.killing.Lock()
	defer s.killing.Unlock()
	s.mu.Lock()
	s.exceeded = resource
	s.mu.Unlock()
	if os.Getpid() == 1 { // In a process namespace one call reaches them all, so that none can fork in between.
		_ = syscall.Kill(-1, syscall.SIGKILL)
	}
	for _, p := range descendants() { // A signal to a whole group is just as safe from forks.
		if p.session != os.Getpid() && p.session > 1 {
			_ = syscall.Kill(-p.session, syscall.SIGKILL)
		}
	}
	s.endAfter(everyone, 0)
}

func descendants() []process {
	children := childrenByParent()
	all := children[os.Getpid()]
	for i := 0; i < len(all); i++ {
		all = append(all, children[all[i].pid]...)
		delete(children, all[i].pid)
	}
	return all
}

// exceeded returns the resource whose limit the commands have passed, or "".
func exceeded(spec Spec) string {
	all := descendants()
	threads, resident := 0, 0
	for _, p := range all {
		threads, resident = threads+p.threads, resident+p.pages*os.Getpagesize()
	}
	switch {
	case spec.MaxProcesses > 0 && threads > spec.MaxProcesses:
		return Processes
	case spec.MaxMemory > 0 && resident > spec.MaxMemory<<20 && ownMemory(all) > spec.MaxMemory<<20:
		return Memory
	}
	return ""
}

// ownMemory counts each shared page once, and leaves out mapped files, which the kernel can drop. It costs far more than the resident size.
func ownMemory(all []process) (total int) {
	for _, p := range all {
		summary, err := os.ReadFile("/proc/" + strconv.Itoa(p.pid) + "/smaps_rollup")
		if os.IsPermission(err) {
			total += p.pages * os.Getpagesize()
		}
		for line := range strings.Lines(string(summary)) {
			if fields := strings.Fields(line); len(fields) == 3 && (fields[0] == "Pss_Anon:" || fields[0] == "Pss_Shmem:") {
				kib, _ := strconv.Atoi(fields[1])
				total += kib << 10
			}
		}
	}
	return total
}

// reserves returns for each disk the room that must stay free.
func reserves(disks []string) []uint64 {
	reserved := make([]uint64, len(disks))
	for i, path := range disks {
		free, total := room(path)
		reserved[i] = min(mostReserved, total/20, free/2)
	}
	return reserved
}

func nearlyFull(disks []string, reserved []uint64) bool {
	for i, path := range disks {
		if free, total := room(path); total > 0 && free < reserved[i] {
			return true
		}
	}
	return false
}

func room(path string) (free, total uint64) {
	var disk unix.Statfs_t
	if unix.Statfs(path, &disk) != nil {
		return 0, 0
	}
	return disk.Bavail * uint64(disk.Bsize), disk.Blocks * uint64(disk.Bsize)
}

// preferForOOM has the kernel end a command, and not errand, if memory runs out between two looks. Commands inherit the setting.
func preferForOOM(pid int) {
	// Without it, the kernel still prefers the largest process.
	_ = os.WriteFile("/proc/"+strconv.Itoa(pid)+"/oom_score_adj", []byte("1000"), 0)
}
