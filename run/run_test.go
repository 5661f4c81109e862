package run_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/scripted"
	"github.com/errand/errand/run"
	"github.com/errand/errand/run/attempt"
	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/schemas"
)

// withModel returns options for a fresh home and workspace, whose model has a window of that many tokens.
func withModel(t testing.TB, window int, server *scripted.Server) run.Options {
	t.Cleanup(server.Close)
	settings, err := config.Load(config.Source{Dir: t.TempDir(), Env: []string{"HOME=" + t.TempDir(), "PATH=/usr/bin:/bin"}})
	if err != nil {
		t.Fatal(err)
	}
	settings.Models = []schemas.Profile{{Ref: "m", Type: "anthropic", ID: "m", BaseURL: server.URL, ContextWindow: window}}
	return run.Options{Shared: run.Shared{Settings: settings}}
}

func tool(name string, readOnly bool, do func(context.Context) string) *loop.Tool {
	return &loop.Tool{
		Tool: providers.Tool{Name: name, Description: name, Schema: json.RawMessage(`{"type":"object"}`)}, Kind: loop.Read, ReadOnly: readOnly,
		Run: func(ctx context.Context, _ json.RawMessage) (loop.Output, error) {
			return loop.Output{Text: do(ctx)}, nil
		},
	}
}

func calling(names ...string) (reply scripted.Reply) {
	for _, name := range names {
		reply.Calls = append(reply.Calls, scripted.Call{Name: name, Arguments: map[string]any{}})
	}
	return reply
}

var resultSchema = schemas.Committed("result")

func expect(t testing.TB, result *schemas.Result, status schemas.Status) {
	t.Helper()
	text, _ := json.Marshal(result)
	if err := resultSchema().CheckJSON(text); err != nil || result.Status != status {
		t.Fatalf("want %s, got %s (%v)", status, text, err)
	}
}

func TestAPanicIsAResult(t *testing.T) {
	options := withModel(t, 0, scripted.Start(scripted.Play(calling("boom"))))
	options.Tools = []*loop.Tool{tool("boom", false, func(context.Context) string { panic("in a tool") })}
	result := run.Once(t.Context(), options, run.Task{Prompt: "Go."})
	if expect(t, result, schemas.InternalError); result.ExitCode != 70 || result.Usage.Steps != 1 || result.SessionID == nil {
		t.Errorf("%+v", result)
	}
	expect(t, run.Do(t.Context(), options, run.Task{}, func(context.Context, *run.Job) error { panic("in the work") }), schemas.InternalError)
}

func TestReadsRunTogetherAndChangesInOrder(t *testing.T) {
	var order []string
	var mu sync.Mutex
	note := func(name string) string {
		mu.Lock()
		defer mu.Unlock()
		order = append(order, name)
		return name
	}
	meeting := make(chan struct{})
	server := scripted.Start(scripted.Play(calling("meet", "meet", "change", "look")))
	options := withModel(t, 0, server)
	options.Tools = []*loop.Tool{
		tool("meet", true, func(context.Context) string { // returns only if the other call is running too
			select {
			case meeting <- struct{}{}:
			case <-meeting:
			}
			return note("meet")
		}),
		tool("change", false, func(context.Context) string { return note("change") }),
		tool("look", true, func(context.Context) string { return note("look") }),
	}
	expect(t, run.Once(t.Context(), options, run.Task{Prompt: "Go."}), schemas.Completed)
	if want := []string{"meet", "meet", "change", "look"}; !slices.Equal(order, want) || !slices.Equal(server.Requests()[1].Results(), want) {
		t.Errorf("ran %q, and the model got %q", order, server.Requests()[1].Results())
	}
}

func TestAReadStartsWhileTheReplyStreams(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	reply := calling("look", "look", "look")
	reply.Stall = true // so only a call that starts early can end this run
	options := withModel(t, 0, scripted.Start(scripted.Play(reply)))
	options.Tools = []*loop.Tool{tool("look", true, func(context.Context) string { cancel(); return "seen" })}
	result := run.Once(ctx, options, run.Task{Prompt: "Go."})
	if expect(t, result, schemas.Interrupted); result.Usage.ToolCalls != 0 {
		t.Error("a call of a reply that never ended was counted")
	}
}

func TestAToolThatIgnoresCancellationIsLeftBehind(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	options := withModel(t, 0, scripted.Start(scripted.Play(calling("deaf"))))
	options.Tools = []*loop.Tool{tool("deaf", false, func(context.Context) string { cancel(); <-t.Context().Done(); return "" })}
	expect(t, run.Once(ctx, options, run.Task{Prompt: "Go."}), schemas.Interrupted)
}

func TestALongRunInASmallWindowKeepsItsTaskAndFlatMemory(t *testing.T) {
	const steps, window = 1000, 8000
	var heap []uint64
	taken, compactions := 0, 0
	options := withModel(t, window, scripted.StartWith(func(request *scripted.Request) scripted.Reply {
		if len(request.Tools()) == 0 {
			return scripted.Reply{Text: strings.Repeat("A summary that is far too long. ", 2000)}
		}
		if len(request.Body)/4 > window || !strings.HasPrefix(request.Text(), "THE TASK") {
			return scripted.Reply{Status: 422, Text: fmt.Sprintf("%d bytes, starting %.50s", len(request.Body), request.Text())}
		}
		if taken++; taken%(steps/4) == 0 {
			var stats runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&stats)
			heap = append(heap, stats.HeapAlloc)
		}
		if taken == steps {
			return scripted.Reply{Text: "All done."}
		}
		return calling("look", "look")
	}, scripted.Options{Forget: true}))
	options.Tools = []*loop.Tool{tool("look", false, func(context.Context) string { return fmt.Sprint(taken, strings.Repeat(" output", 300)) })}
	options.OnEvent = func(event schemas.Event) {
		if event.Type == schemas.Compacted {
			compactions++
		}
	}
	expect(t, run.Once(t.Context(), options, run.Task{Prompt: "THE TASK", Limits: schemas.Limits{MaxSteps: 2 * steps}}), schemas.Completed)
	if compactions == 0 || heap[3] > heap[0]+1<<20 {
		t.Errorf("%d compactions; the heap went %d", compactions, heap)
	}
}

func TestEndlessOverflowEndsWithItsOwnCode(t *testing.T) {
	server := scripted.Start(func(request *scripted.Request) scripted.Reply {
		if request.Index < 4 {
			return scripted.Calling("look", map[string]int{"n": request.Index})
		}
		return scripted.Reply{Status: 400, Text: "prompt is too long"}
	})
	options := withModel(t, 0, server)
	options.Tools = []*loop.Tool{tool("look", false, func(context.Context) string { return strings.Repeat("output ", 3000) })}
	result := run.Once(t.Context(), options, run.Task{Prompt: "Go."})
	if expect(t, result, schemas.BudgetExhausted); result.Error.Code != "context_overflow" || len(server.Requests()) > 12 || len(server.Rejected()) > 0 {
		t.Errorf("%+v after %d requests; refused %q", result.Error, len(server.Requests()), server.Rejected())
	}
}

func TestALockedStoreDelaysTheSavingAndLosesNothing(t *testing.T) {
	t.Parallel()
	var lock *sql.Tx
	path := filepath.Join(t.TempDir(), "sessions.db")
	server := scripted.Start(func(request *scripted.Request) scripted.Reply {
		switch request.Index {
		case 0:
			db, _ := sql.Open("sqlite3", "file:"+path+"?_txlock=immediate")
			t.Cleanup(func() { db.Close() })
			lock, _ = db.Begin()
			return scripted.Calling("glob", map[string]string{"pattern": "while locked"})
		case 1:
			_ = lock.Rollback()
		}
		return scripted.Reply{Text: "All done."}
	})
	options := withModel(t, 0, server)
	options.DBPath = path
	expect(t, run.Once(t.Context(), options, run.Task{Prompt: "Go."}), schemas.Completed)
	expect(t, run.Once(t.Context(), options, run.Task{Resume: "latest"}), schemas.Completed)
	if results := server.Requests()[2].Results(); len(results) != 1 {
		t.Errorf("resumed with %q", results)
	}
}

func TestACheckDoesNotPassOnTextThatAnEditorHasNotSaved(t *testing.T) {
	options := withModel(t, 0, scripted.Start(scripted.Play(scripted.Calling("write", map[string]string{"path": "a", "content": "new"}))))
	options.Files.Write = func(context.Context, string, string) error { return nil }
	result := run.Once(t.Context(), options, run.Task{Prompt: "Go.", Verify: "test ! -e a"})
	if expect(t, result, schemas.VerifyFailed); result.Error.Code != "unsaved" {
		t.Errorf("%+v", result.Error)
	}
}

func TestASessionRunsTasksInTurnEachWithItsOwnBudgetAndChanges(t *testing.T) {
	write := func(path string) scripted.Reply {
		return scripted.Calling("write", map[string]string{"path": path, "content": "text\n"})
	}
	server := scripted.Start(scripted.Play(write("a"), scripted.Reply{Text: "One."}, write("b")))
	session, err := run.Open(t.Context(), withModel(t, 0, server))
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	for _, path := range []string{"a", "b"} {
		result := session.Run(t.Context(), run.Task{Prompt: "Write " + path})
		if expect(t, result, schemas.Completed); result.Usage.Steps != 2 || len(result.Changes) != 1 || result.Changes[0].Path != path {
			t.Errorf("%+v", result)
		}
	}
	expect(t, session.Run(t.Context(), run.Task{Prompt: "Again.", DryRun: true}), schemas.SetupError)
	requests := server.Requests()
	if undone, err := session.Undo(t.Context()); err != nil || undone.Changes[0].Path != "b" || session.Info().Usage.Steps != 4 || requests[0].System() != requests[3].System() {
		t.Errorf("undid %v, %v; %+v", undone, err, session.Info())
	}
}

func TestASessionReportsDuringARun(t *testing.T) {
	options := withModel(t, 0, scripted.Start(scripted.Play()))
	var session *run.Session
	tokens := 0
	options.OnEvent = func(schemas.Event) {
		tokens = session.ContextTokens() + session.Info().Messages
		_, _ = session.Profile("")
	}
	session, err := run.Open(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	if expect(t, session.Run(t.Context(), run.Task{Prompt: "Go."}), schemas.Completed); tokens == 0 {
		t.Error("the session counted no tokens")
	}
}

func TestTheChecksApplyToAProgramsOwnWork(t *testing.T) {
	options := withModel(t, 0, scripted.Start(scripted.Play()))
	result := run.Do(t.Context(), options, run.Task{Protect: schemas.List{"a"}}, func(_ context.Context, job *run.Job) error {
		return os.WriteFile(filepath.Join(job.Spec.Dir, "a"), nil, 0o644)
	})
	if expect(t, result, schemas.VerifyFailed); result.Error.Code != "protected_path" {
		t.Errorf("%+v", result.Error)
	}
}

func TestChildrenOnlyLookAndShareOneBudget(t *testing.T) {
	const steps = 9
	server := scripted.Start(func(request *scripted.Request) scripted.Reply {
		return scripted.Calling("write", map[string]string{"path": fmt.Sprint(request.Index), "content": ""})
	})
	options, children := withModel(t, 0, server), map[string]string{}
	options.OnEvent = func(event schemas.Event) {
		if event.Type == schemas.StepStarted {
			children[event.AttemptID] = event.Parent
		}
	}
	result := run.Do(t.Context(), options, run.Task{Limits: schemas.Limits{MaxSteps: steps}}, func(ctx context.Context, job *run.Job) error {
		parent, err := job.Attempt()
		var running errgroup.Group
		for i := range 4 {
			child := parent.Child(fmt.Sprint(i), parent.Model)
			running.Go(func() error {
				_, err := child.Run(ctx, attempt.Turn{Message: providers.UserText("Look.")})
				return err
			})
		}
		return errors.Join(err, running.Wait())
	})
	if expect(t, result, schemas.BudgetExhausted); len(server.Requests()) != steps || result.Usage.Steps != steps || len(result.Changes) > 0 || len(children) == 0 {
		t.Errorf("%d requests: %+v", len(server.Requests()), result)
	}
	for id, parent := range children {
		if parent != "1" || !strings.HasPrefix(id, "1/") {
			t.Errorf("%q has the parent %q", id, parent)
		}
	}
}
