package tools

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/errand/errand/schemas"
)

// serve starts a server on loopback that writes each request to the returned channel.
func serve(t *testing.T, answer http.HandlerFunc) (url string, requests chan string) {
	requests = make(chan string, 20)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests <- fmt.Sprint(r.Method, " ", r.URL, " ", r.Header.Get("Authorization"), r.Header.Get("X-Api-Key"), " ", string(body))
		answer(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL, requests
}

func searchBench(t *testing.T, provider, url string) *bench {
	b := newBench(t, nil)
	tool, err := b.WebSearch(schemas.WebSearch{Provider: provider, APIKey: "made-up-search-key-1", BaseURL: url, MaxResults: 1})
	if err != nil {
		t.Fatal(err)
	}
	b.tools = append(b.tools, tool)
	return b
}

func TestWebSearch(t *testing.T) {
	const results = `{"results": [{"title": "T", "url": "U", "content": "a\nb"}, {"title": "extra"}]}`
	for provider, c := range map[string]struct{ request, reply string }{
		"tavily":  {`POST /search Bearer made-up-search-key-1 {"max_results":1,"query":"a=b [masked:KEY]"}`, results},
		"serper":  {`POST /search made-up-search-key-1 {"num":1,"q":"a=b [masked:KEY]"}`, `{"organic": [{"title": "T", "link": "U", "snippet": "a b"}]}`},
		"searxng": {`GET /search?format=json&q=a%3Db+%5Bmasked%3AKEY%5D  `, results},
	} {
		url, requests := serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, c.reply) })
		searchBench(t, provider, url+"/").givesExactly("web_search", args{"query": "a=b " + madeUpKey}, "1. T\nU\na b")
		if got := <-requests; got != c.request {
			t.Errorf("%s: sent %q", provider, got)
		}
		if _, err := newBench(t, nil).WebSearch(schemas.WebSearch{Provider: provider}); schemas.AsError(err).Status != schemas.SetupError {
			t.Errorf("%s without settings: %v", provider, err)
		}
	}
}

func TestWebSearchFailures(t *testing.T) {
	refuser, _ := serve(t, func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "bad "+r.Header.Get("X-Api-Key"), http.StatusForbidden)
	})
	searchBench(t, "searxng", refuser).fails("web_search", args{"query": "a"}, "search.formats")
	searchBench(t, "serper", refuser).fails("web_search", args{"query": "a"}, "HTTP 403: bad [masked:")
	elsewhere, requests := serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") })
	mover, _ := serve(t, http.RedirectHandler(elsewhere, http.StatusTemporaryRedirect).ServeHTTP)
	if searchBench(t, "serper", mover).fails("web_search", args{"query": "a"}, "HTTP 307"); len(requests) > 0 {
		t.Error("the key followed a redirect")
	}
	searchBench(t, "tavily", elsewhere).fails("web_search", args{"query": "a"}, "not the JSON")
}

func TestFastEdit(t *testing.T) {
	original := "package a\r\n\r\nvar key = \"" + madeUpKey + "\"\r\n"
	const merged = "package a\n\nvar key = \"[masked:KEY]\"\nvar n = 1"
	for _, c := range []struct{ content, finish, meanwhile, refusal string }{
		{merged, "stop", "", ""},
		{merged, "length", "", "cut off"},
		{"", "stop", "", "empty"},
		{"// ... existing code ...\nvar n = 1", "stop", "", "in place of code"},
		{merged, "stop", "package theirs", "someone else"},
	} {
		b := newBench(t, map[string]string{"a.go": original})
		url, requests := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			if c.meanwhile != "" {
				b.put("a.go", c.meanwhile)
			}
			_ = json.NewEncoder(w).Encode(args{"choices": []args{{"message": args{"content": c.content}, "finish_reason": c.finish}}})
		})
		b.tools = append(b.tools, b.FastEdit(schemas.FastEdit{APIKey: "k", BaseURL: url + "/v1"}))
		call := args{"path": "a.go", "instructions": "add n", "code_edit": "// ... existing code ...\nvar n = 1"}
		if c.refusal == "" {
			b.gives("fast_edit", call, "+var n = 1")
			b.holds("a.go", original+"var n = 1\r\n")
		} else {
			b.fails("fast_edit", call, c.refusal)
			b.holds("a.go", cmp.Or(c.meanwhile, original))
		}
		b.contains(<-requests, "POST /v1/chat/completions Bearer k", "add n", "[masked:KEY]")
		b.w.SetMode(schemas.ReadOnly)
		if b.fails("fast_edit", call, "denied"); len(requests) > 0 {
			t.Error("a file that cannot be written was sent out")
		}
	}
}

func TestUpdateKnowledge(t *testing.T) {
	b := newBench(t, nil)
	b.tools = append(b.tools, b.UpdateKnowledge(0))
	for _, entry := range []string{"one", "two\n## " + madeUpKey, "one"} {
		b.gives("update_knowledge", args{"entry": entry})
	}
	text, _ := os.ReadFile(b.w.Abs(KnowledgeFile))
	b.contains(string(text), "# Project knowledge\n\n## 20", "- two ## [masked:KEY]\n", "- one\n")
	if strings.Count(string(text), "one") != 1 {
		t.Errorf("got %s", text)
	}
	b.fails("update_knowledge", args{"entry": " "}, "empty")

	const old = "# Mine\nKeep.\n\n## 2020-01-02\n- b\n  more\n\n## 2020-01-01\n- a\n\n## Notes\n- kept\n"
	const want = "# Mine\nKeep.\n\n## 2020-01-03\n\n- c\n\n## 2020-01-02\n- b\n  more\n\n## Notes\n- kept\n"
	if got, dropped := addKnowledge(old, "c", "2020-01-03", len(want)); got != want || dropped != 1 {
		t.Errorf("dropped %d, and got %q", dropped, got)
	}
}

func TestKnowledgeKeepsTheNewest(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limit, text, day := rapid.IntRange(1, 300).Draw(t, "limit"), "", time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
		var bullets []string
		for i := range rapid.IntRange(1, 15).Draw(t, "entries") {
			entry := fmt.Sprint(i, strings.Repeat("x", rapid.IntRange(1, 60).Draw(t, "size")))
			day = day.AddDate(0, 0, rapid.IntRange(0, 1).Draw(t, "days"))
			text, _ = addKnowledge(text, entry, day.Format(time.DateOnly), limit)
			bullets = append(bullets, "\n- "+entry+"\n")
			kept := strings.Count(text, "\n- ")
			if kept == 0 || kept > 1 && len(text) > limit {
				t.Fatalf("kept %d in %q", kept, text)
			}
			for _, bullet := range bullets[len(bullets)-kept:] {
				if !strings.Contains(text, bullet) {
					t.Fatalf("lost %q in %q", bullet, text)
				}
			}
		}
	})
}
