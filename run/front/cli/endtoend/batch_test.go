//go:build unix

package endtoend

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/errand/errand/providers/scripted"
	"github.com/errand/errand/schemas"
)

var summarySchema = schemas.Committed("batch")

// batchRig is a folder with a repository, a file of tasks, and a model for the real binary to run them on.
type batchRig struct {
	testing.TB
	dir string
	env []string
}

func newBatchRig(t testing.TB, tasks int, script func(*scripted.Request) scripted.Reply) *batchRig {
	server := scripted.StartWith(script, scripted.Options{Forget: true})
	t.Cleanup(server.Close)
	r := &batchRig{TB: t, dir: t.TempDir()}
	r.env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + r.path("home"), "TMPDIR=" + r.path("tmp"), "ERRAND_RETRY_DELAY=1ms",
		"ERRAND_BASE_URL=" + server.URL, "ERRAND_MODEL=anthropic/claude-sonnet-4-5", "ANTHROPIC_API_KEY=" + testKey,
	}
	var lines strings.Builder
	for i := range tasks {
		fmt.Fprintf(&lines, `{"id": "task-%d", "prompt": "Do task-%[1]d."}`+"\n", i)
	}
	r.check(os.WriteFile(r.path("tasks.jsonl"), []byte(lines.String()), 0o644))
	r.check(os.Mkdir(r.path("repo"), 0o755))
	r.check(r.command("sh", "-c", "mkdir ../home ../tmp && echo hello >greeting.txt && git init -q && git add -A && "+
		"git -c user.name=Test -c user.email=test@example.com commit -qm start").Run())
	return r
}

func (r *batchRig) check(err error) {
	if r.Helper(); err != nil {
		r.Fatal(err)
	}
}

func (r *batchRig) path(name string) string { return filepath.Join(r.dir, name) }

func (r *batchRig) command(name string, args ...string) *exec.Cmd {
	command := exec.CommandContext(r.Context(), name, args...)
	command.Dir, command.Env, command.Stdout = r.path("repo"), r.env, &bytes.Buffer{}
	return command
}

func (r *batchRig) start(args ...string) *exec.Cmd {
	command := r.command("errand", append([]string{"batch", "../tasks.jsonl"}, args...)...)
	r.check(command.Start())
	return command
}

// wait returns the summary of a batch, which must be valid and agree with the exit code.
func (r *batchRig) wait(command *exec.Cmd, code int) (summary schemas.BatchSummary) {
	r.Helper()
	_ = command.Wait()
	text := command.Stdout.(*bytes.Buffer).Bytes()
	r.check(summarySchema().CheckJSON(text))
	r.check(json.Unmarshal(text, &summary))
	if got := command.ProcessState.ExitCode(); got != code || summary.ExitCode != code {
		r.Fatalf("exit code %d, want %d: %s", got, code, text)
	}
	return summary
}

// completed counts each task's completed results in some files, of which every line must be a valid result.
func (r *batchRig) completed(names ...string) map[string]int {
	counts := map[string]int{}
	for _, name := range names {
		text, err := os.ReadFile(r.path(name))
		r.check(err)
		for line := range bytes.Lines(text) {
			var result schemas.Result
			r.check(resultSchema().CheckJSON(line))
			if r.check(json.Unmarshal(line, &result)); result.Status == schemas.Completed {
				counts[*result.ID]++
			}
		}
	}
	return counts
}

func (r *batchRig) checkEachOnce(tasks int, names ...string) {
	r.Helper()
	counts := r.completed(names...)
	for i := range tasks {
		if id := fmt.Sprint("task-", i); counts[id] != 1 {
			r.Errorf("%s has %d completed results in %v", id, counts[id], names)
		}
	}
}

var taskInPrompt = regexp.MustCompile(`task-\d+`)

func TestFourShardsWithOneKilledCompleteEachTaskOnce(t *testing.T) {
	t.Parallel()
	layouts := map[string][]string{"a file each": {"0.jsonl", "1.jsonl", "2.jsonl", "3.jsonl"}}
	if runtime.GOOS == "linux" {
		layouts["one file"] = []string{"all.jsonl"}
	}
	for name, files := range layouts {
		t.Run(name, func(t *testing.T) { killOneShard(t, files) })
	}
}

func killOneShard(t *testing.T, files []string) {
	const tasks, beforeKill = 60, 5
	var doomedAsked, asked atomic.Int32
	stalled := make(chan struct{})
	r := newBatchRig(t, tasks, func(request *scripted.Request) scripted.Reply {
		if len(request.Results()) > 0 {
			return scripted.Reply{Text: "Written."}
		}
		if asked.Add(1); strings.HasSuffix(request.Header.Get("X-Api-Key"), "doomed") && doomedAsked.Add(1) > beforeKill {
			close(stalled)
			return scripted.Reply{Stall: true}
		}
		return scripted.Calling("write", map[string]string{"path": taskInPrompt.FindString(request.Text()), "content": "done\n"})
	})
	flags := func(shard int) []string {
		return []string{"--shard", fmt.Sprint(shard, "/4"), "--out", "../" + files[shard%len(files)], "--patch-dir", "../patches"}
	}
	others := []*exec.Cmd{r.start(flags(1)...), r.start(flags(2)...), r.start(flags(3)...)}
	r.env = append(r.env, "ANTHROPIC_API_KEY="+testKey+"doomed")
	doomed := r.start(append(flags(0), "--jobs", "1")...)
	r.env = r.env[: len(r.env)-1 : len(r.env)-1]
	<-stalled

	if twin := r.wait(r.start(flags(0)...), 2); twin.Error.Code != "out_busy" {
		t.Errorf("a second process for the same shard ended with %v", twin.Error)
	}
	r.check(doomed.Process.Kill())
	_ = doomed.Wait()
	for _, other := range others {
		r.wait(other, 0)
	}
	out, err := os.OpenFile(r.path(files[0]), os.O_APPEND|os.O_WRONLY, 0)
	r.check(err)
	fmt.Fprint(out, `{"schema_version":1,"id":"task-0","status":"comple`)
	r.check(out.Close())

	if rerun := r.wait(r.start(flags(0)...), 0); rerun.Skipped != beforeKill || asked.Load() != tasks+1 {
		t.Errorf("the rerun skipped %d tasks, and %d were begun in all", rerun.Skipped, asked.Load())
	}
	r.checkEachOnce(tasks, files...)
	merge := r.command("errand", append([]string{"batch", "merge", "tasks.jsonl", "--out", "merged.jsonl"}, files...)...)
	merge.Dir = r.dir
	r.check(merge.Start())
	r.wait(merge, 0)
	r.checkEachOnce(tasks, "merged.jsonl")
	for i := range tasks {
		patch, _ := os.ReadFile(r.path(fmt.Sprintf("patches/task-%d.patch", i)))
		if bytes.Count(patch, []byte("diff --git")) != 1 || !bytes.Contains(patch, fmt.Appendf(nil, "+++ b/task-%d\n", i)) {
			t.Errorf("the patch of task-%d is %q", i, patch)
		}
	}
	if left, _ := filepath.Glob(r.path("tmp/errand-*")); left != nil {
		t.Errorf("copies were left behind: %v", left)
	}
}

func TestSignalEndsABatchWithItsSummary(t *testing.T) {
	t.Parallel()
	for signal, code := range map[syscall.Signal]int{syscall.SIGTERM: 143, syscall.SIGINT: 130} {
		stalled := make(chan struct{}, 2)
		r := newBatchRig(t, 10, func(request *scripted.Request) scripted.Reply {
			if len(request.Results()) == 0 {
				return scripted.Calling("write", map[string]string{"path": "half.txt", "content": "half\n"})
			}
			stalled <- struct{}{}
			return scripted.Reply{Stall: true}
		})
		batch := r.start("--out", "../results.jsonl", "--jobs", "2")
		<-stalled
		<-stalled
		r.check(batch.Process.Signal(signal))
		summary := r.wait(batch, code)
		if summary.ByStatus[schemas.Interrupted] != 2 || summary.NotRun != 8 || summary.Usage.Steps != 2 {
			t.Errorf("after %v: %+v", signal, summary)
		}
		_, err := os.Stat(r.path("results.patches/task-0.patch"))
		r.check(err)
	}
}

func TestTotalCostHoldsWithTasksInFlight(t *testing.T) {
	t.Parallel()
	// The first replies are cheap, so the cost of the later ones cannot be foreseen from them.
	const limit, dearest = 6.0, 0.3003
	var asked atomic.Int32
	r := newBatchRig(t, 200, func(request *scripted.Request) scripted.Reply {
		reply := scripted.Reply{Text: "Done.", InputTokens: 100_000, Delay: schemas.Duration(5 * time.Millisecond)}
		if asked.Add(1) <= 10 {
			reply.InputTokens = 10
		}
		if len(request.Results()) == 0 {
			reply.Calls = scripted.Calling("read", map[string]string{"path": "greeting.txt"}).Calls
		}
		return reply
	})
	flags := []string{"--out", "../results.jsonl", "--jobs", "64", "--permissions", "read-only", "--max-total-cost", fmt.Sprint(limit)}
	summary := r.wait(r.start(flags...), 3)
	if cost := *summary.Usage.CostUSD; cost > limit || cost < limit-dearest || summary.Error.Code != "max_total_cost" || summary.Usage.Steps != int(asked.Load()) {
		t.Errorf("spent %v in %d requests: %+v", cost, asked.Load(), summary)
	}
	if again := r.wait(r.start(flags...), 3); again.Usage.Steps > 0 {
		t.Errorf("a rerun had the budget anew: %+v", again)
	}
}

func TestARateLimitHoldsBackEveryWorker(t *testing.T) {
	t.Parallel()
	// All four workers are in flight when one is limited. The others are answered once errand has said that it waits.
	const jobs = 4
	var arrived sync.WaitGroup
	arrived.Add(jobs)
	var asked, early atomic.Int32
	var limited atomic.Int64
	waiting := make(chan struct{})
	r := newBatchRig(t, 12, func(*scripted.Request) scripted.Reply {
		switch n := asked.Add(1); {
		case n == 1:
			arrived.Done()
			arrived.Wait()
			limited.Store(time.Now().UnixNano())
			return scripted.Reply{Status: 429, Text: "slow down", Headers: map[string]string{"Retry-After": "1"}}
		case n <= jobs:
			arrived.Done()
			<-waiting
		case time.Since(time.Unix(0, limited.Load())) < time.Second:
			early.Add(1)
		}
		return scripted.Reply{Text: "Done."}
	})
	batch := r.command("errand", "batch", "../tasks.jsonl", "--out", "../results.jsonl", "--permissions", "read-only")
	batch.Stderr = firstWrite(sync.OnceFunc(func() { close(waiting) }))
	r.check(batch.Start())
	if r.wait(batch, 0); early.Load() > 0 {
		t.Errorf("%d requests came before the provider's wait was over", early.Load())
	}
}

type firstWrite func()

func (heard firstWrite) Write(data []byte) (int, error) {
	heard()
	return len(data), nil
}

// BenchmarkBatch gives the figures in docs/speed.md. Run it with -benchtime 1x.
func BenchmarkBatch(b *testing.B) {
	for _, load := range []struct {
		name  string
		tasks int
		delay time.Duration
		flags string
	}{
		{"10000", 10_000, 0, "--permissions read-only"},
		{"100000", 100_000, 0, "--permissions read-only"},
		{"256-in-flight", 256 * 20, time.Second, "--permissions read-only --jobs 256"},
		{"256-in-flight-with-copies", 256 * 20, time.Second, "--jobs 256"},
		{"writing", 2000, 0, "--patch-dir ../patches"},
	} {
		b.Run(load.name, func(b *testing.B) {
			for b.Loop() {
				r := newBatchRig(b, load.tasks, func(request *scripted.Request) scripted.Reply {
					if load.name == "writing" && len(request.Results()) == 0 {
						return scripted.Calling("write", map[string]string{"path": "new.txt", "content": "new\n"})
					}
					return scripted.Reply{Text: "Done.", Delay: schemas.Duration(load.delay)}
				})
				started := time.Now()
				batch := r.start(append(strings.Fields(load.flags), "--out", "../results.jsonl")...)
				r.wait(batch, 0)
				used, tasks := batch.ProcessState, float64(load.tasks)
				b.ReportMetric(tasks/time.Since(started).Seconds(), "tasks/s")
				b.ReportMetric((used.UserTime()+used.SystemTime()).Seconds()*1000/tasks, "cpu-ms/task")
				if runtime.GOOS == "linux" {
					b.ReportMetric(float64(used.SysUsage().(*syscall.Rusage).Maxrss)/1000, "peak-MB")
				}
			}
		})
	}
}
