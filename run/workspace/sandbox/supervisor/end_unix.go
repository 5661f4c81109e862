//go:build unix

package supervisor

import (
	"syscall"
	"time"
)

const (
	// everyone stands for all commands where one is named by its pid.
	everyone = 0
	// grace is the time between TERM and KILL.
	grace = 300 * time.Millisecond
)

// end ends a command's processes. It looks again until none is left, because they may be forking.
func (s *server) end(command int) { s.endAfter(command, grace) }

func (s *server) endAfter(command int, grace time.Duration) {
	began, warned := time.Now(), map[int]bool{}
	find := s.finder(command)
	for pause := 200 * time.Microsecond; time.Since(began) < answerTimeout/2; pause = min(2*pause, 20*time.Millisecond) {
		late, reached := time.Since(began) >= grace, false
		for _, pid := range find() {
			var signal syscall.Signal // 0 only asks whether the process could be signalled
			if late {
				signal = syscall.SIGKILL
			} else if !warned[pid] {
				signal, warned[pid] = syscall.SIGTERM, true
			}
			reached = syscall.Kill(pid, signal) != syscall.EPERM || reached
		}
		if !reached && (command != everyone || late || !s.busy()) {
			return
		}
		time.Sleep(pause)
	}
}
