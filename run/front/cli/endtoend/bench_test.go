//go:build unix

package endtoend

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/errand/errand/persist"
	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/scripted"
	"github.com/errand/errand/run"
	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/schemas"
)

// bench is a site with a committed repository of 2 KB files, and the binary as users build it.
type bench struct {
	site
	binary string
}

func newBench(b *testing.B, files int) bench {
	s := bench{newSite(b), filepath.Join(b.TempDir(), "errand")}
	s.must(exec.Command("go", "build", "-o", s.binary, ".").Run())
	for i := range files {
		path := filepath.Join(s.dir, fmt.Sprintf("src/%d/%d.txt", i/200, i%200))
		s.must(os.MkdirAll(filepath.Dir(path), 0o755))
		s.must(os.WriteFile(path, []byte(strings.Repeat(fmt.Sprintf("%d: some ordinary text in a line\n", i), 60)), 0o644))
	}
	commit := exec.Command("sh", "-c", "git init -q && git add -A && git -c gc.auto=0 -c user.name=Test -c user.email=test@example.com commit -qm start")
	commit.Dir = s.dir
	s.must(commit.Run())
	return s
}

// stepping serves runs one after another, each of that many calls. It never parses a request, so its own time stays small.
func stepping(b *testing.B, steps int, tls bool, call func(step int) scripted.Reply) *scripted.Server {
	var taken atomic.Int64
	server := scripted.StartWith(func(request *scripted.Request) scripted.Reply {
		if bytes.Contains(request.Body[max(0, len(request.Body)-1000):], []byte("hand-over note")) {
			return scripted.Reply{Text: "A summary."}
		}
		if step := int(taken.Add(1)-1) % (steps + 1); step < steps {
			return call(step)
		}
		return scripted.Reply{Text: "All done."}
	}, scripted.Options{Forget: true, TLS: tls})
	b.Cleanup(server.Close)
	return server
}

func cat(step int) scripted.Reply { return bash(fmt.Sprintf("cat src/0/%d.txt", step%200)) }

// measure times the binary. Its peak memory comes from GNU time, since a child of this process would start with this one's.
func (s bench) measure(b *testing.B, model *scripted.Server, env []string, args ...string) {
	once := func(argv ...string) {
		c := s.command(model, argv[0], slices.Concat(argv[1:], args, []string{"--max-steps", "2000"})...)
		if c.Env = append(c.Env, env...); c.Run() != nil {
			b.Fatal(&c.stdout)
		}
	}
	for b.Loop() {
		once(s.binary)
	}
	if _, err := os.Stat("/usr/bin/time"); err == nil && runtime.GOOS == "linux" {
		path := filepath.Join(s.home, "peak")
		once("/usr/bin/time", "-f", "%M", "-o", path, s.binary)
		text, _ := os.ReadFile(path)
		kilobytes, _ := strconv.ParseFloat(strings.TrimSpace(string(text)), 64)
		b.ReportMetric(kilobytes/1024, "peak-MB")
	}
}

func BenchmarkRun(b *testing.B) {
	s := newBench(b, 200)
	for _, wire := range []string{"anthropic", "openai", "responses", "gemini", "anthropic-tls"} {
		for _, steps := range []int{0, 20, 150} {
			b.Run(fmt.Sprintf("%s/%d-steps", wire, steps), func(b *testing.B) {
				kind, tls := strings.CutSuffix(wire, "-tls")
				model := stepping(b, steps, tls, cat)
				var env []string
				if tls { // the system's roots as well, since reading them is the cost
					roots, _ := os.ReadFile("/etc/ssl/certs/ca-certificates.crt")
					env = []string{"SSL_CERT_FILE=" + filepath.Join(s.home, "roots.pem")}
					s.must(os.WriteFile(filepath.Join(s.home, "roots.pem"), append(roots, model.CertificatePEM()...), 0o644))
				}
				s.measure(b, model, env, "--model", kind+"/m", "Read the parts.")
			})
		}
	}
	b.Run("anthropic/1500-steps", func(b *testing.B) { // with a known window, so that it compacts
		s.measure(b, stepping(b, 1500, false, cat), nil, "Read the parts.")
	})
}

func BenchmarkLargeInput(b *testing.B) {
	s := newBench(b, 200)
	for _, megabytes := range []int{1, 10} {
		b.Run(fmt.Sprintf("prompt/%d-MB", megabytes), func(b *testing.B) {
			path := filepath.Join(s.home, "prompt")
			s.must(os.WriteFile(path, []byte(strings.Repeat("a line of a long log, é\n", megabytes*40_000)), 0o644))
			s.measure(b, stepping(b, 0, false, nil), nil, "--model", "anthropic/m", "--prompt-file", path)
		})
	}
	for _, messages := range []int{500, 5000} {
		b.Run(fmt.Sprintf("resume/%d-messages", messages), func(b *testing.B) {
			path := filepath.Join(b.TempDir(), "sessions.db")
			dir, _ := filepath.EvalSymlinks(s.dir)
			journal := persist.NewJournal(nil, path, dir)
			for i := range messages / 2 {
				call := providers.Part{Kind: providers.Call, CallID: fmt.Sprint("call", i), Name: "bash", Arguments: `{"command":"cat part"}`}
				result := providers.Part{Kind: providers.Result, CallID: call.CallID, Name: "bash", Text: strings.Repeat("some ordinary text\n", 100)}
				journal.Append(&providers.Message{Role: providers.Assistant, Parts: []providers.Part{call}, Origin: "anthropic/m"},
					&providers.Message{Role: providers.User, Parts: []providers.Part{result}})
			}
			s.must(journal.Close(false))
			s.measure(b, stepping(b, 0, false, nil), nil, "--model", "anthropic/m", "--db-path", path, "--resume", "latest")
		})
	}
	b.Run("log/500-MB", func(b *testing.B) {
		log, err := os.Create(filepath.Join(s.dir, "big.log"))
		s.must(err)
		defer os.Remove(log.Name())
		megabyte := strings.Repeat("2027-01-02 INFO request served in 12 ms, all well\n", 20_000)
		for range 500 {
			_, err = log.WriteString(megabyte)
			s.must(err)
		}
		s.must(log.Close())
		s.measure(b, stepping(b, 1, false, func(int) scripted.Reply {
			return scripted.Reply{Calls: []scripted.Call{
				{Name: "grep", Arguments: map[string]string{"pattern": "ERROR", "path": "big.log"}},
				{Name: "read", Arguments: map[string]any{"path": "big.log", "offset": 9_999_000}},
			}}
		}), nil, "Look.")
	})
}

func BenchmarkLargeRepository(b *testing.B) {
	s := newBench(b, 100_000)
	b.Run("no-calls", func(b *testing.B) { s.measure(b, stepping(b, 0, false, nil), nil, "Hello there.") })
	b.Run("one-command", func(b *testing.B) { s.measure(b, stepping(b, 1, false, cat), nil, "Read a part.") })
}

func (s bench) options(model *scripted.Server) run.Options {
	return run.Options{Source: config.Source{Dir: s.dir, Env: s.command(model, "errand").Env}}
}

func (s bench) once(b *testing.B, options run.Options) {
	for b.Loop() {
		if result := run.Once(b.Context(), options, run.Task{Prompt: "Go."}); result.Error != nil {
			b.Fatal(result.Error)
		}
	}
}

func BenchmarkGoAPI(b *testing.B) {
	s := newBench(b, 200)
	for _, steps := range []int{0, 20} {
		b.Run(fmt.Sprintf("%d-steps", steps), func(b *testing.B) { s.once(b, s.options(stepping(b, steps, false, cat))) })
	}
}

// A reply of four searches of 100 ms each streams at 20 ms an event. Only a tool of the kind Search starts early.
func BenchmarkCallsStartingEarly(b *testing.B) {
	s := newBench(b, 1)
	for name, kind := range map[string]loop.Kind{"early": loop.Search, "after-the-reply": loop.Other} {
		b.Run(name, func(b *testing.B) {
			options := s.options(stepping(b, 1, false, func(int) scripted.Reply {
				call := scripted.Call{Name: "search", Arguments: map[string]string{"pattern": "text"}}
				return scripted.Reply{Calls: []scripted.Call{call, call, call, call}, Pace: schemas.Duration(20 * time.Millisecond)}
			}))
			busy := make(chan struct{}, 1) // a search of a large tree takes every core
			options.Tools = []*loop.Tool{{
				Tool: providers.Tool{Name: "search", Schema: json.RawMessage(`{"type":"object"}`)}, Kind: kind, ReadOnly: true,
				Run: func(context.Context, json.RawMessage) (loop.Output, error) {
					busy <- struct{}{}
					time.Sleep(100 * time.Millisecond)
					<-busy
					return loop.Output{Text: "found"}, nil
				},
			}}
			s.once(b, options)
		})
	}
}

func BenchmarkStarlark(b *testing.B) {
	s := newBench(b, 200)
	path := filepath.Join(s.home, "errand.yaml")
	s.must(os.WriteFile(path, []byte("codeMode: {enabled: true}"), 0o644))
	for _, calls := range []int{1, 100} {
		b.Run(fmt.Sprintf("%d-calls", calls), func(b *testing.B) {
			s.measure(b, stepping(b, calls, false, func(step int) scripted.Reply {
				code := fmt.Sprintf(`print(%d, len(open("src/0/%[1]d.txt").read()))`, step)
				return scripted.Calling("starlark_repl", map[string]any{"code": code, "executionTimeout": 10})
			}), nil, "--config", path, "Count.")
		})
	}
}
