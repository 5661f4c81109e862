package endtoend

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/errand/errand/providers/scripted"
	"github.com/errand/errand/schemas"
)

// site is a home and a workspace in which to start the real binary, for tests that need timing or signals.
type site struct {
	testing.TB
	home, dir string
}

func newSite(t testing.TB) site { return site{t, t.TempDir(), t.TempDir()} }

type started struct {
	*exec.Cmd
	stdout bytes.Buffer
}

func (s site) command(model *scripted.Server, program string, args ...string) *started {
	c := &started{Cmd: exec.Command(program, args...)}
	c.Dir, c.Stdout = s.dir, &c.stdout
	c.Env = []string{
		"HOME=" + s.home, "PATH=" + os.Getenv("PATH"), "ANTHROPIC_API_KEY=" + testKey,
		"ERRAND_MODEL=anthropic/claude-sonnet-4-5", "ERRAND_BASE_URL=" + model.URL,
	}
	return c
}

func (s site) errand(model *scripted.Server, args ...string) *started {
	return s.command(model, "errand", args...)
}

func (s site) model(script func(*scripted.Request) scripted.Reply) *scripted.Server {
	server := scripted.Start(script)
	s.Cleanup(server.Close)
	return server
}

// result waits for a command, starting it if need be, and returns the valid result that it printed.
func (s site) result(c *started) *schemas.Result {
	s.Helper()
	if c.Process == nil {
		s.must(c.Start())
	}
	_ = c.Wait()
	result := &schemas.Result{}
	if err := resultSchema().CheckJSON(c.stdout.Bytes()); err != nil {
		s.Errorf("%v in %.2000s", err, &c.stdout)
	} else if _ = json.Unmarshal(c.stdout.Bytes(), result); result.ExitCode != c.ProcessState.ExitCode() {
		s.Errorf("the result says exit %d, and the process %v", result.ExitCode, c.ProcessState)
	}
	return result
}

func (s site) completes(c *started) *schemas.Result {
	s.Helper()
	result := s.result(c)
	if result.Status != schemas.Completed || len(result.Warnings) > 0 {
		s.Errorf("%s: %+v %q", result.Status, result.Error, result.Warnings)
	}
	return result
}

func (s site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s site) await(what string, happened func() bool) {
	s.Helper()
	for deadline := time.Now().Add(time.Minute); !happened(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("%s did not happen", what)
		}
	}
}

func (s site) holds(name, text string) func() bool {
	return func() bool {
		content, _ := os.ReadFile(filepath.Join(s.dir, name))
		return bytes.Contains(content, []byte(text))
	}
}

func bash(command string) scripted.Reply {
	return scripted.Calling("bash", map[string]string{"command": command})
}

func TestASignalStillGivesAResultAndASession(t *testing.T) {
	t.Parallel()
	for signal, code := range map[syscall.Signal]int{syscall.SIGTERM: 143, syscall.SIGINT: 130} {
		for during, reply := range map[string]scripted.Reply{
			"a reply": {Text: "So far, so", Stall: true},
			"a tool":  {Text: "So far, so", Calls: bash("echo 'So far, so' > running; sleep 300").Calls},
		} {
			s := newSite(t)
			model := s.model(scripted.Play(bash("echo one > first"), reply))
			c := s.errand(model, "--events", "events", "Work.")
			s.must(c.Start())
			s.await(during, s.holds(map[string]string{"a reply": "events", "a tool": "running"}[during], "So far, so"))
			s.must(c.Process.Signal(signal))
			result := s.result(c)
			if result.Status != schemas.Interrupted || result.ExitCode != code || result.Answer != "So far, so" ||
				result.Usage.InputTokens == 0 || result.SessionID == nil || result.Changes[0].Path != "first" || !s.holds("events", "run_finished")() {
				t.Errorf("%v during %s: %s", signal, during, &c.stdout)
			}
			s.completes(s.errand(model, "--resume", "latest"))
		}
	}
}

func TestASlowReaderGetsTheWholeResultAndAClosedStderrStopsNothing(t *testing.T) {
	t.Parallel()
	s, answer := newSite(t), strings.Repeat("a long answer\n", 80_000)
	c := s.errand(s.model(scripted.Play(bash("true"), scripted.Reply{Text: answer})), "Work.")
	c.Stdout = nil
	stdout, err := c.StdoutPipe()
	s.must(err)
	stderr, err := c.StderrPipe()
	s.must(err)
	s.must(c.Start())
	stderr.Close()
	time.Sleep(300 * time.Millisecond)
	_, err = io.Copy(&c.stdout, stdout)
	s.must(err)
	if s.completes(c).Answer != answer {
		t.Error("the answer is not whole")
	}
}

func TestAStderrThatNobodyReadsStopsNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	c := s.errand(s.model(scripted.Play(scripted.Reply{Text: strings.Repeat("a long answer\n", 80_000)})), "Work.")
	_, err := c.StderrPipe()
	s.must(err)
	s.completes(c)
}

func TestASilentPipeIsWaitedForOnlyInThePipeline(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	model := s.model(scripted.Play())
	silent, keptOpen, err := os.Pipe()
	s.must(err)
	defer keptOpen.Close()
	inherited, timed := s.errand(model, "Explain."), s.errand(model, "--timeout", "1s")
	inherited.Stdin, timed.Stdin = silent, silent
	slow := s.command(model, "sh", "-c", "(sleep 11; echo LATE) | timeout 100 errand Explain.")
	forScript := s.command(model, "bash", "-c", "sleep 12 | sh -c 'errand Explain.; exit $?'")
	for _, c := range []*started{inherited, timed, slow, forScript} {
		s.must(c.Start())
	}
	for c, code := range map[*started]string{inherited: "stdin_silent", forScript: "stdin_silent", timed: "timeout"} {
		if result := s.result(c); result.Error == nil || result.Error.Code != code {
			t.Errorf("%v: want %s, got %+v", c.Args, code, result.Error)
		}
	}
	if result := s.result(slow); runtime.GOOS == "linux" && (result.Error != nil || !strings.Contains(model.Requests()[0].Text(), "LATE")) {
		t.Errorf("the slow producer was dropped: %+v", result.Error)
	}
}

// Each step appends its number to a file, so the file shows what ran, and the requests show what the model had seen.
func TestARunKilledAtAnyMomentResumes(t *testing.T) {
	t.Parallel()
	const kills, steps = 200, 6
	random, s := rand.New(rand.NewPCG(5, 5)), newSite(t)
	for kill := range kills {
		file, killAt := fmt.Sprintf("ran-%d", kill), random.IntN(steps)
		reached := make(chan struct{})
		reach := sync.OnceFunc(func() { close(reached) })
		model := scripted.Start(func(request *scripted.Request) scripted.Reply {
			step := len(request.Results())
			if step == killAt {
				reach()
			}
			if step >= steps {
				return scripted.Reply{Text: "All done."}
			}
			return bash(fmt.Sprintf("echo %d >> %s; echo step %[1]d", step, file))
		})
		victim := s.errand(model, "--session-name", file, "Count.")
		s.must(victim.Start())
		<-reached
		time.Sleep(time.Duration(random.IntN(6000)) * time.Microsecond)
		_ = victim.Process.Kill()
		_ = victim.Wait()

		s.completes(s.errand(model, "--resume", file, "Go on."))
		model.Close()
		var seen, resumed []string
		for _, request := range model.Requests() {
			if !strings.Contains(request.Text(), "Go on.") {
				seen = request.Results()
			} else if resumed == nil {
				resumed = append([]string{}, request.Results()...)
			}
		}
		if len(resumed) < len(seen) || !slices.Equal(seen, resumed[:len(seen)]) {
			t.Fatalf("kill %d: the model had seen %q, and resumed with %q", kill, seen, resumed)
		}
		ran, _ := os.ReadFile(filepath.Join(s.dir, file))
		if numbers := strings.Fields(string(ran)); len(slices.Compact(slices.Sorted(slices.Values(numbers)))) != len(numbers) {
			t.Fatalf("kill %d: a step ran twice: %q", kill, numbers)
		}
		_ = os.Remove(filepath.Join(s.dir, file))
	}
}

func TestManyRunsAtOnceShareAFreshStore(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	model := s.model(func(request *scripted.Request) scripted.Reply {
		if len(request.Results()) == 0 {
			return scripted.Calling("glob", map[string]string{"pattern": "*"})
		}
		return scripted.Reply{Text: "All done."}
	})
	var runs sync.WaitGroup
	for range 64 {
		runs.Go(func() { s.completes(s.errand(model, "Look.")) })
	}
	runs.Wait()
	list := s.errand(model, "session", "list", "--json", "--page-size", "100")
	s.must(list.Run())
	if stored := strings.Count(list.stdout.String(), `"id"`); stored != 64 {
		t.Errorf("%d sessions were stored", stored)
	}
}

func TestTwoRunsOnOneSessionNeverInterleave(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	id := *s.completes(s.errand(s.model(scripted.Play()), "The start.")).SessionID
	var both sync.WaitGroup
	both.Add(2)
	results := map[string]*started{}
	for _, name := range []string{"left", "right"} {
		results[name] = s.errand(s.model(func(request *scripted.Request) scripted.Reply {
			if request.Index == 0 {
				both.Done()
				both.Wait()
				return bash("echo " + name + " step")
			}
			return scripted.Reply{Text: name + " answer"}
		}), "--resume", id, "Go on.")
		s.must(results[name].Start())
	}
	for name, other := range map[string]string{"left": "right", "right": "left"} {
		show := s.errand(s.model(scripted.Play()), "session", "show", *s.result(results[name]).SessionID)
		s.must(show.Run())
		if text := show.stdout.String(); !strings.Contains(text, "The start.") || !strings.Contains(text, name+" answer") || strings.Contains(text, other) {
			t.Errorf("the %s session holds:\n%s", name, text)
		}
	}
}

func TestAKilledRunKeepsTheResultsOfAReplysFinishedCalls(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	model := s.model(func(request *scripted.Request) scripted.Reply {
		if len(request.Results()) > 0 {
			return scripted.Reply{Text: "All done."}
		}
		return scripted.Reply{Calls: slices.Concat(bash("echo first result").Calls, bash("touch begun; sleep 100").Calls)}
	})
	victim := s.errand(model, "Work.")
	s.must(victim.Start())
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		if _, err := os.Stat(filepath.Join(s.dir, "begun")); err == nil {
			break
		}
	}
	s.must(victim.Process.Kill())
	_ = victim.Wait()

	s.completes(s.errand(model, "--resume", "latest"))
	if results := model.Requests()[1].Results(); len(results) != 2 || !strings.Contains(results[0], "first result") || !strings.Contains(results[1], "interrupted") {
		t.Errorf("it resumed with %q", results)
	}
}

func TestResumingWarnsThatAKilledDryRunsWorkIsGone(t *testing.T) {
	t.Parallel()
	s, asked, killed := newSite(t), make(chan struct{}), make(chan struct{})
	hold := sync.OnceFunc(func() { close(asked); <-killed })
	model := s.model(func(request *scripted.Request) scripted.Reply {
		if len(request.Results()) == 0 {
			return bash("touch made")
		}
		hold()
		return scripted.Reply{Text: "All done."}
	})
	victim := s.errand(model, "--dry-run", "Work.")
	s.must(victim.Start())
	<-asked
	s.must(victim.Process.Kill())
	_ = victim.Wait()
	close(killed)

	if result := s.result(s.errand(model, "--dry-run", "--resume", "latest")); len(result.Warnings) != 1 || !strings.Contains(result.Warnings[0], "not in the workspace") {
		t.Errorf("it warned of %q", result.Warnings)
	}
}
