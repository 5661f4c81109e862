package batch

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/errand/errand/schemas"
)

func TestEachIDIsInExactlyOneShard(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		id, count, owners := keyOf(rapid.String().Draw(t, "id")), rapid.IntRange(1, 300).Draw(t, "count"), 0
		for index := range count {
			if (Shard{index, count}).has(id) {
				owners++
			}
		}
		if owners != 1 || !(Shard{}).has(id) {
			t.Fatalf("%d shards have it", owners)
		}
	})
}

// Shards that run different versions of errand must still agree. The SHA-256 of "abc" starts with ba7816bf.
func TestShardsAreStableAndEven(t *testing.T) {
	if !(Shard{0xba, 256}).has(keyOf("abc")) {
		t.Error("the rule has changed")
	}
	mine := 0
	for i := range 10_000 {
		if (Shard{1, 4}).has(keyOf(fmt.Sprint("task-", i))) {
			mine++
		}
	}
	if mine < 2350 || mine > 2650 {
		t.Errorf("a quarter of 10,000 tasks is %d", mine)
	}
}

func TestAFileCutAnywhereLosesOnlyItsLastLine(t *testing.T) {
	path := filepath.Join(t.TempDir(), "results.jsonl")
	rapid.Check(t, func(t *rapid.T) {
		var whole []byte
		var ends []int
		for i, size := range rapid.SliceOfN(rapid.IntRange(0, 5000), 1, 5).Draw(t, "sizes") {
			whole = fmt.Appendf(whole, `{"id":"%d","status":"completed","answer":"%s"}`, i, strings.Repeat("é", size))
			ends, whole = append(ends, len(whole)), append(whole, '\n')
		}
		cut := rapid.OneOf(rapid.IntRange(0, len(whole)), rapid.SampledFrom(ends)).Draw(t, "cut")
		kept, want := 0, 0
		for _, end := range ends {
			if end <= cut {
				kept, want = end+1, want+1
			}
		}
		if err := os.WriteFile(path, whole[:cut], 0o600); err != nil {
			t.Fatal(err)
		}
		results, err := openResults(path, Shard{})
		if err != nil {
			t.Fatal(err)
		}
		defer results.close()
		found := 0
		if err := results.load(func(outcome, place) { found++ }, func(string) {}); err != nil || found != want {
			t.Fatalf("found %d of %d results: %v", found, want, err)
		}
		at, err := results.write([]byte("{}\n"))
		if text, _ := os.ReadFile(path); err != nil || at.offset != int64(kept) || string(text) != string(whole[:kept])+"{}\n" {
			t.Fatalf("the file is now %q: %v", text, err)
		}
	})
}

func FuzzScanResults(f *testing.F) {
	f.Add([]byte("\uFEFF{\"id\":\"a\",\"status\":\"stuck\"}\r\n\n{\"id\":\"b\",\"sta\n{\"id\":\"b\",\"status\":\"completed\"}\x00\x00"))
	f.Fuzz(func(t *testing.T, text []byte) {
		file, err := os.Create(filepath.Join(t.TempDir(), "results.jsonl"))
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
		if _, err := file.Write(text); err != nil {
			t.Fatal(err)
		}
		_ = scanResults(file, isDamaged, func(_ outcome, at place) {
			if line, err := readLine([]*os.File{file}, at); err != nil || line[0] != '{' || bytes.ContainsRune(line, '\n') {
				t.Errorf("a result is said to be at %v, where there is %q: %v", at, line, err)
			}
		}, func(string) {})
	})
}

func TestALongLineIsRefusedBeforeItEnds(t *testing.T) {
	lines := &limitedLines{Writer: io.Discard}
	_, err := lines.Write([]byte("{}\n\n"))
	for piece := bytes.Repeat([]byte("x"), 1<<20); err == nil; {
		_, err = lines.Write(piece)
	}
	if want := "line 3 is longer than the limit of 32 MiB"; err.Error() != want {
		t.Errorf("got %q", err)
	}
}

func TestThePurseIsPassedByAtMostOneReply(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := newCostLimit(rapid.Float64Range(0.1, 30).Draw(t, "limit"))
		p.highestPossible = 1
		tasks := rapid.SliceOfN(rapid.SliceOfN(rapid.Float64Range(0, p.highestPossible), 1, 4), 1, 40).Draw(t, "costs")
		var running sync.WaitGroup
		for _, costs := range tasks {
			running.Go(func() {
				tab, err := p.open(context.Background())
				if err != nil {
					return
				}
				defer tab.close()
				for _, cost := range costs {
					if tab.ask(context.Background()) == nil {
						time.Sleep(10 * time.Microsecond)
						tab.pay(cost)
					}
				}
			})
		}
		running.Wait()
		if p.spent > p.limit+p.highestSeen || p.tasks != 0 || p.requests != 0 {
			t.Fatalf("spent %v of %v, with %d tasks and %d requests left", p.spent, p.limit, p.tasks, p.requests)
		}
	})
}

func TestATaskNeverWaitsForItsOwnRequest(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	limit := newCostLimit(1)
	limit.highestPossible = 1
	other, task := &taskCost{total: limit}, &taskCost{total: limit}
	if err := other.ask(ctx); err != nil {
		t.Fatal(err)
	}
	// These wait together behind the other task, and none of them is paid for, as when a request fails.
	var asking sync.WaitGroup
	for range 4 {
		asking.Go(func() {
			if err := task.ask(ctx); err != nil {
				t.Error(err)
			}
		})
	}
	time.Sleep(50 * time.Millisecond)
	other.pay(0.1)
	asking.Wait()
	if task.close(); limit.requests != 0 {
		t.Errorf("%d requests are left", limit.requests)
	}
}

func TestACompletedResultCountsWhateverFollowsIt(t *testing.T) {
	l, id := newTally(), keyOf("a")
	l.expect(id, entry{})
	for i, status := range []schemas.Status{schemas.Stuck, schemas.Completed, schemas.Interrupted} {
		l.record(id, status, taskHash{}, place{offset: int64(i)})
	}
	entry, _ := l.find(id)
	if summary := l.end(nil); entry.offset != 1 || summary.ExitCode != 0 || len(summary.ByStatus) != 1 {
		t.Errorf("line %d counts: %+v", entry.offset, summary)
	}
}

func TestTheBarFitsItsTerminal(t *testing.T) {
	started := time.Now()
	progress := Progress{Started: started, Total: 400, Done: 100, Failed: 2, CostUSD: new(1.5)}
	now := started.Add(50 * time.Second)
	if got, want := progress.Bar(now, 69), "[#####---------------] 100/400, 2 failed, $1.5000, 2.0/s, 2m30s left"; got != want {
		t.Errorf("got %q", got)
	}
	for columns := 1; columns < 120; columns++ {
		if bar := progress.Bar(now, columns); len(bar) >= columns {
			t.Errorf("%q is too wide for %d columns", bar, columns)
		}
	}
}
