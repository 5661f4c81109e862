package workspace

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/errand/errand/run/workspace/sandbox"
)

// naps stands for sleep commands that no other test uses.
type naps string

func newNaps() naps { return naps(fmt.Sprintf("200.%d", rand.Uint32())) }

// stubborn starts three sleeps in the background: a plain one, one that ignores TERM, and an orphan in a session of its own.
func (n naps) stubborn() string {
	return fmt.Sprintf("sleep %s & (trap '' TERM; exec sleep %[1]s) & (setsid sleep %[1]s &); ", n)
}

func (n naps) count() (count int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, file := range paths {
		if line, _ := os.ReadFile(file); string(line) == "sleep\x00"+string(n)+"\x00" {
			count++
		}
	}
	return count
}

func (n naps) await(t *testing.T, want int) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); n.count() != want; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Errorf("%d sleeps are running, want %d", n.count(), want)
			return
		}
	}
}

func withAndWithoutSandbox(t *testing.T, test func(*testing.T, *site)) {
	t.Parallel()
	for _, level := range []string{"namespaces", "landlock", "none"} {
		t.Run(level, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.setenv("ERRAND_SANDBOX=" + level)
			test(t, s)
		})
	}
}

func TestBackgroundCommandsLastUntilQuiesceOrClose(t *testing.T) {
	withAndWithoutSandbox(t, func(t *testing.T, s *site) {
		w, n, setup := s.open(), newNaps(), newNaps()
		check(t, second(w.Run(s.ctx, Command{Script: setup.stubborn(), Origin: Unconfined})))
		for _, end := range []func() error{w.Quiesce, w.Close} {
			out, err := w.Run(s.ctx, Command{Script: n.stubborn() + "echo started", Origin: ByCaller})
			check(t, err)
			equal(t, out.Output, "started\n")
			n.await(t, 3)
			setup.await(t, 3)
			check(t, end())
			equal(t, n.count(), 0)
		}
		equal(t, setup.count(), 0)
		equal(t, errors.Is(second(w.Run(s.ctx, Command{Script: "true"})), sandbox.ErrClosed), true)
	})
}

func TestStoppingACommandSparesEarlierServers(t *testing.T) {
	withAndWithoutSandbox(t, func(t *testing.T, s *site) {
		w, server, n := s.open(), newNaps(), newNaps()
		check(t, second(w.Run(s.ctx, Command{Script: server.stubborn(), Origin: ByCaller})))
		server.await(t, 3)
		ctx, cancel := context.WithCancel(s.ctx)
		go func() { n.await(t, 3); cancel() }()
		out, err := w.Run(ctx, Command{Script: "echo before; " + n.stubborn() + "wait", Origin: ByCaller})
		equal(t, errors.Is(err, context.Canceled), true)
		equal(t, *out, Outcome{ExitCode: 143, Background: true, Output: "before\n"})
		equal(t, n.count(), 0)

		out, err = w.Run(s.ctx, Command{Script: "trap 'exit 0' TERM; " + n.stubborn() + "wait", Origin: ByCaller, Timeout: 100 * time.Millisecond})
		check(t, err)
		equal(t, out.TimedOut && out.ExitCode != 0, true)
		equal(t, n.count(), 0)
		equal(t, server.count(), 3)
	})
}

func TestNothingSurvivesASignalToErrand(t *testing.T) {
	for mode, signal := range map[string]syscall.Signal{"workspace": syscall.SIGKILL, "full": syscall.SIGKILL, "read-only": syscall.SIGTERM} {
		t.Run(mode, func(t *testing.T) {
			withAndWithoutSandbox(t, func(t *testing.T, s *site) {
				n := newNaps()
				cmd := exec.Command("/proc/self/exe", "probe", "host", mode, n.stubborn()+"wait")
				s.setenv("TMPDIR=" + s.base)
				cmd.Dir, cmd.Env, cmd.SysProcAttr = s.repo, s.options.Env, &syscall.SysProcAttr{Setpgid: true}
				check(t, cmd.Start())
				n.await(t, 6)
				check(t, syscall.Kill(-cmd.Process.Pid, signal))
				equal(t, cmd.Wait() != nil, true)
				n.await(t, 0)
			})
		})
	}
}
