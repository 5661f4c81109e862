package batches

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/scripted"
	"github.com/errand/errand/providers/wire"
)

func serve(t *testing.T, script func(*scripted.Request) scripted.Reply) *scripted.Server {
	t.Parallel()
	server := scripted.Start(script)
	t.Cleanup(server.Close)
	return server
}

func clientOf(address string, pool *Pool, journal *Journal) *Client {
	parsed, _ := url.Parse(address)
	return &Client{Pool: pool, Journal: journal, Endpoint: &wire.Endpoint{URL: parsed}, PollDelay: time.Millisecond}
}

func ask(ctx context.Context, c *Client, prompt string) (string, error) {
	params := fmt.Appendf(nil, `{"model":"m","max_tokens":9,"messages":[{"role":"user","content":[{"type":"text","text":%q}]}]}`, prompt)
	message, err := c.Send(ctx, nil, params, func(string) {})
	return string(message), err
}

func TestRequestsArePooled(t *testing.T) {
	const count = 200
	server := serve(t, func(request *scripted.Request) scripted.Reply { return scripted.Reply{Text: string(request.Body)} })
	pool := &Pool{}
	var asking sync.WaitGroup
	for i := range count {
		asking.Go(func() {
			prompt := fmt.Sprintf("task %d.", i)
			if got, err := ask(t.Context(), clientOf(server.URL, pool, NewJournal("")), prompt); !strings.Contains(got, prompt) {
				t.Errorf("%s got %s, %v", prompt, got, err)
			}
		})
	}
	asking.Wait()
	if sizes := server.BatchSizes(); len(sizes) > count/10 {
		t.Errorf("the batches held %v", sizes)
	}
}

func TestALostAnswerIsNotPaidForAgain(t *testing.T) {
	server := serve(t, scripted.Play(scripted.Reply{Text: "first", Cut: true}))
	client := clientOf(server.URL, &Pool{}, NewJournal(""))
	if _, err := ask(t.Context(), client, "x"); !providers.Failed(err, providers.Network) {
		t.Fatalf("got %v", err)
	}
	if got, err := ask(t.Context(), client, "x"); !strings.Contains(got, "first") || len(server.Requests()) != 1 {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestALaterRunTakesOnlyWhatItCanUse(t *testing.T) {
	server := serve(t, scripted.Play(scripted.Reply{Text: "kept"}, scripted.Reply{Status: 400, Text: "no"}))
	dir := t.TempDir()
	first := clientOf(server.URL, &Pool{}, NewJournal(dir, "task"))
	_, _ = ask(t.Context(), first, "3 passed in 0.12s")
	if _, err := ask(t.Context(), first, "refused"); !providers.Failed(err, providers.BadRequest) {
		t.Errorf("got %v", err)
	}
	file, err := os.OpenFile(first.Journal.path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		t.Fatal(err)
	}
	fmt.Fprint(file, "\n{\"version\":1,\"key\":\"cut sho")
	file.Close()

	later := clientOf(server.URL, &Pool{}, NewJournal(dir, "task"))
	var kept []bool
	for _, prompt := range []string{"2 passed in 0.12s", "3 passed in 0.31s", "3 passed in 0.31s", "refused"} {
		got, err := ask(t.Context(), later, prompt)
		if kept = append(kept, strings.Contains(got, "kept")); err != nil {
			t.Errorf("%s: %v", prompt, err)
		}
	}
	if !slices.Equal(kept, []bool{false, true, false, false}) {
		t.Errorf("reused: %v", kept)
	}
}

func TestAServerWithoutBatches(t *testing.T) {
	server := serve(t, scripted.Play())
	if _, err := ask(t.Context(), clientOf(server.URL+"/gateway", &Pool{}, NewJournal("")), "x"); !strings.Contains(fmt.Sprint(err), "no Message Batches API") {
		t.Errorf("got %v", err)
	}
}

func TestABatchThatIsNotFoundIsNotSubmittedAgain(t *testing.T) {
	server := serve(t, scripted.Play(scripted.Reply{Text: "first"}))
	target, _ := url.Parse(server.URL)
	var polls, lostUntil atomic.Int64
	flaky := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet &&
			(polls.Add(1)%3 != 0 && !strings.HasSuffix(r.URL.Path, "/results") || polls.Load() < lostUntil.Load()) {
			http.NotFound(w, r)
			return
		}
		httputil.NewSingleHostReverseProxy(target).ServeHTTP(w, r)
	}))
	defer flaky.Close()
	client := clientOf(flaky.URL, &Pool{}, NewJournal(""))
	if got, err := ask(t.Context(), client, "x"); !strings.Contains(got, "first") {
		t.Errorf("got %s, %v", got, err)
	}
	lostUntil.Store(1000)
	_, err := ask(t.Context(), client, "y")
	if failure, ok := errors.AsType[*providers.Error](err); !ok || failure.Retryable || len(server.BatchSizes()) != 2 {
		t.Errorf("got %v after %d batches", err, len(server.BatchSizes()))
	}
}
