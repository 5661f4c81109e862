package persist

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/errand/errand/providers"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func texts(messages []*providers.Message) (all []string) {
	for _, message := range messages {
		all = append(all, message.Text())
	}
	return all
}

// Whatever is appended, restarted, forked, moved and deleted, each session reads back as its own history.
func TestSessionsKeepTheirOwnHistories(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		ctx := t.Context()
		store := must(Open(ctx, InMemory))
		defer store.Close()
		want, said := map[string][]string{}, 0
		say := func() *providers.Message {
			said++
			return providers.UserText(fmt.Sprint(said))
		}
		pick := func(r *rapid.T) (*Journal, Session) {
			if len(want) == 0 {
				r.Skip()
			}
			journal := NewJournal(store, "", "/w")
			if _, _, err := journal.Resume(ctx, slices.Sorted(maps.Keys(want))[rapid.IntRange(0, 99).Draw(r, "which")%len(want)], false); err != nil {
				r.Fatal(err)
			}
			return journal, journal.session
		}
		r.Repeat(map[string]func(*rapid.T){
			"begin": func(*rapid.T) {
				journal, message := NewJournal(store, "", "/w"), say()
				journal.Append(message)
				want[journal.session.ID] = []string{message.Text()}
			},
			"append": func(r *rapid.T) {
				journal, session := pick(r)
				message := say()
				journal.Append(message)
				want[session.ID] = append(slices.Clone(want[session.ID]), message.Text())
			},
			"restart": func(r *rapid.T) {
				journal, session := pick(r)
				fresh := []*providers.Message{say(), say()}[:rapid.IntRange(0, 2).Draw(r, "kept")]
				journal.Restart([]*providers.Message{say()}, fresh)
				want[session.ID] = texts(fresh)
			},
			"fork": func(r *rapid.T) {
				_, session := pick(r)
				want[must(store.Fork(ctx, session)).ID] = want[session.ID]
			},
			"export and import": func(r *rapid.T) {
				_, session := pick(r)
				export := must(ReadExport(bytes.NewReader(must(json.Marshal(must(store.Export(ctx, session)))))))
				want[must(store.Import(ctx, export, "/w")).ID] = want[session.ID]
			},
			"delete": func(r *rapid.T) {
				_, session := pick(r)
				must(0, store.Delete(ctx, session.ID))
				delete(want, session.ID)
			},
			"delete under a run": func(r *rapid.T) {
				journal, session := pick(r)
				must(0, store.Delete(ctx, session.ID))
				message := say()
				journal.Append(message)
				want[session.ID] = append(slices.Clone(want[session.ID]), message.Text())
			},
			"": func(r *rapid.T) {
				for id, history := range want {
					if got := texts(must(store.History(ctx, must(store.Find(ctx, id, ""))))); !slices.Equal(got, history) {
						r.Fatalf("session %s holds %q, not %q", id, got, history)
					}
				}
			},
		})
		for _, session := range must(store.Surplus(ctx, "/w", 0)) {
			must(0, store.Delete(ctx, session.ID))
		}
		var left int
		if must(0, store.db.QueryRow("SELECT count(*) FROM messages").Scan(&left)); left != 0 {
			r.Fatalf("%d messages outlived every session", left)
		}
	})
}

func TestANewerStoreAndAForeignDatabaseAreLeftUntouched(t *testing.T) {
	for setUp, want := range map[string]string{
		fmt.Sprintf("PRAGMA application_id = %d; PRAGMA user_version = 99; CREATE TABLE t (x)", applicationID): "newer errand",
		"CREATE TABLE accounts (x)": "another program's database",
	} {
		path := filepath.Join(t.TempDir(), "db")
		db := must(sql.Open("sqlite3", path))
		must(db.Exec(setUp))
		db.Close()
		before := must(os.ReadFile(path))
		if _, err := Open(t.Context(), path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
		if !bytes.Equal(before, must(os.ReadFile(path))) {
			t.Errorf("the file of %s was changed", want)
		}
	}
}

func TestAFullDiskIsReportedAndCaughtUpWithLater(t *testing.T) {
	store := must(Open(t.Context(), filepath.Join(t.TempDir(), "db")))
	defer store.Close()
	must(store.db.Exec("PRAGMA max_page_count = 20"))
	journal := NewJournal(store, "", "/w")
	journal.Append(providers.UserText("small"))
	journal.Append(providers.UserText(strings.Repeat("large", 100_000)))
	if err := journal.Flush(t.Context()); err == nil || !strings.Contains(err.Error(), "full") {
		t.Fatalf("got %v", err)
	}
	must(store.db.Exec("PRAGMA max_page_count = 100000"))
	must(0, journal.Flush(t.Context()))
	if history := must(store.History(t.Context(), journal.session)); len(history) != 2 {
		t.Errorf("%d messages were saved", len(history))
	}
}

// The first format of an export must open for good.
func TestExportVersion1Opens(t *testing.T) {
	const export = `{"format":"errand-session","version":1,
		"session":{"id":"0a1b2c3d-0000-4000-8000-000000000000","name":"n","title":"t","cwd":"/old","created":"2027-01-02T00:00:00Z","updated":"2027-01-02T00:00:00Z"},
		"state":{"model":"m","system":"s","root":"/old","mode":"workspace","status":"completed","usage":{"steps":1}},
		"entries":[{"message":{"role":"user","parts":[{"kind":"text","text":"old"}]}},
			{"restart":true,"message":{"role":"user","parts":[{"kind":"file","media":[{"mime":"image/png","data":"AAE="}]}]}},
			{"message":{"role":"assistant","origin":"anthropic/m","parts":[{"kind":"reasoning","text":"r","native":{"signature":"s"}},{"kind":"call","call_id":"c","name":"bash","arguments":"{}"}]}},
			{"message":{"role":"user","parts":[{"kind":"result","call_id":"c","name":"bash","text":"` + "```" + `","failed":true}]}}]}`
	store := must(Open(t.Context(), InMemory))
	defer store.Close()
	must(store.Import(t.Context(), must(ReadExport(strings.NewReader(export))), "/new"))
	session := must(store.Find(t.Context(), "0a1b2c3d", ""))
	var markdown strings.Builder
	must(0, must(store.Export(t.Context(), session)).Markdown(&markdown))
	for _, want := range []string{"workspace: /new", "\nold\n", "*[image/png, 2 bytes]*", "### Error: bash\n\n````\n```\n````"} {
		if !strings.Contains(markdown.String(), want) {
			t.Errorf("no %q in:\n%s", want, &markdown)
		}
	}
	if history := must(store.History(t.Context(), session)); len(history) != 3 || string(history[1].Parts[0].Native) != `{"signature":"s"}` {
		t.Errorf("the history is %+v", history)
	}
	for _, damaged := range []string{strings.Replace(export, `"version":1`, `"version":2`, 1), strings.Replace(export, `"call_id":"c"`, `"call_id":"x"`, 1), export[:300]} {
		if _, err := ReadExport(strings.NewReader(damaged)); err == nil {
			t.Errorf("read %s", damaged)
		}
	}
}

func BenchmarkListOf100000Sessions(b *testing.B) {
	path := filepath.Join(b.TempDir(), "db")
	store := must(Open(b.Context(), path))
	must(store.db.Exec(`WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100000)
		INSERT INTO sessions SELECT hex(randomblob(18)), 'name-' || i, 'a title of some length', '/w/' || (i % 50), i, abs(random()) % 1e15, NULL FROM n`))
	store.Close()
	for name, offset := range map[string]int{"first page": 0, "last page": 99_980} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				store := must(Open(b.Context(), path))
				must(store.List(b.Context(), Query{Offset: offset, Limit: 20}))
				store.Close()
			}
		})
	}
}
