package workspace

import (
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/errand/errand/run/internal/files"
)

// waitingShell returns the id of the shell that waits in the site's repository for the next command, or 0.
func (s *site) waitingShell() int {
	for _, entry := range files.Entries("/proc") {
		arguments, _ := os.ReadFile("/proc/" + entry.Name() + "/cmdline")
		if dir, _ := os.Readlink("/proc/" + entry.Name() + "/cwd"); dir == s.repo && strings.Contains(string(arguments), "read -rd") {
			pid, _ := strconv.Atoi(entry.Name())
			return pid
		}
	}
	return 0
}

func (s *site) awaitWaitingShell() int {
	s.Helper()
	for began := time.Now(); time.Since(began) < 20*time.Second; time.Sleep(time.Millisecond) {
		if pid := s.waitingShell(); pid != 0 {
			return pid
		}
	}
	s.Fatalf("no shell waits for the next command")
	return 0
}

func TestAShellThatStartedEarlyIsLikeAnyOther(t *testing.T) {
	atBothLevels(t, func(t *testing.T, s confinedSite) {
		s.open()
		const script = "echo \"$? $0 $- $# $SECONDS ${IFS@Q} ${left-} $PWD\" 'é\x01\\n'; cat; ls /proc/$$/fd; env | sort; missing\n" +
			"left=1; cd /; exit 7"
		first := s.run(script)
		s.succeeds("true")
		s.awaitWaitingShell()
		time.Sleep(time.Second) // The shell's own clock must not show it.
		for range 2 {
			equal(t, *s.run(script), *first)
		}
		equal(t, first.Background, false)

		check(t, syscall.Kill(s.awaitWaitingShell(), syscall.SIGKILL))
		for s.waitingShell() != 0 {
			time.Sleep(time.Millisecond)
		}
		equal(t, *s.run(script), *first)

		s.awaitWaitingShell()
		other, err := s.w.Run(s.ctx, Command{Script: "echo $NAME", Env: []string{"NAME=value"}})
		check(t, err)
		equal(t, *other, Outcome{Output: "value\n"})

		s.succeeds("true")
		s.awaitWaitingShell()
		late, err := s.w.Run(s.ctx, Command{Script: "sleep 60", Timeout: 50 * time.Millisecond})
		check(t, err)
		equal(t, late.TimedOut, true)

		s.awaitWaitingShell()
		equal(t, s.run("sleep 60 &").Background, true)
		equal(t, s.w.Leftovers()[0].Label, "sleep 60 &")
		check(t, s.w.Quiesce())
		s.succeeds("true")
		s.awaitWaitingShell()
		check(t, s.w.Quiesce())
		equal(t, s.waitingShell(), 0)
	})
}
