package index

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/errand/errand/run/workspace/walk"
)

// disk is a Source that counts its reads.
type disk struct{ reads atomic.Int64 }

func (*disk) Walk(ctx context.Context, dir string, visit func(string, fs.DirEntry) error) error {
	return walk.Files(ctx, dir, nil, visit)
}

func (d *disk) Text(_ context.Context, abs string) ([]byte, error) {
	d.reads.Add(1)
	return os.ReadFile(abs)
}

func plant(t *testing.T, root string, files map[string]string) string {
	t.Helper()
	for name, text := range files {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func mapOf(t testing.TB, ix *Index, place, query string) string {
	t.Helper()
	text, err := ix.Map(t.Context(), place, query)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

var project = map[string]string{
	"go.mod":                         "module example.com/m\nrequire github.com/gin-gonic/gin v1.0.0\n",
	"store/db.go":                    "package store\nfunc Open() {}",
	"store/x.go":                     "package store\nvar x = Open",
	"cmd/main.go":                    "package main\nimport \"example.com/m/store\"\nfunc main() { store.Open() }",
	"other/o.go":                     "package other\nfunc Open() {}",
	"src/shop/__init__.py":           "from .cart import total",
	"src/shop/cart.py":               "def total(): pass",
	"src/shop/api/v1.py":             "from .. import cart\nimport fastapi, json",
	"src/shop/json.py":               "",
	"tests/test_cart.py":             "from shop import total",
	"tool.py":                        "def total(): pass",
	"web/package.json":               `{"name": "web", "dependencies": {"react": "1"}}`,
	"web/tsconfig.json":              `{"compilerOptions": {"paths": {"@/*": ["./src/*"]}}, /* c */}`,
	"web/src/retry.ts":               "export function retryRequest() {}",
	"web/src/a.tsx":                  "import {retryRequest} from '@/retry'",
	"web/src/b.ts":                   "import './retry.js' // retries",
	"web/c.cjs":                      "require('./src/retry')",
	"j/src/main/java/a/b/C.java":     "package a.b; public class C { static void m() {} }",
	"j/src/main/java/a/D.java":       "package a; import static a.b.C.m; class D {}",
	"j/src/main/java/a/E.java":       "package a; import a.b.*; class E {}",
	"j/src/main/java/a/F.java":       "package a; import x.b.C; class F {}",
	"j/src/test/java/a/b/CTest.java": "package a.b; class CTest { C c; }",
	"r/Cargo.toml":                   "[package]\nname = \"my-lib\"\n[dependencies]\ntokio = \"1\"",
	"r/src/lib.rs":                   "mod net; mod io; fn f() { net::tcp::dial() }",
	"r/src/io.rs":                    "use crate::net::tcp::{dial, Conn};",
	"r/src/net/mod.rs":               "pub mod tcp;",
	"r/src/net/udp.rs":               "use super::tcp;",
	"r/src/net/tcp.rs":               "pub fn dial() {}",
	"r/tests/t.rs":                   "use my_lib::net::tcp::dial;",
}

func TestImporters(t *testing.T) {
	ix := New(plant(t, t.TempDir(), project), "", &disk{})
	for path, want := range map[string]string{
		"store/db.go":                "cmd/main.go",
		"src/shop/cart.py":           "src/shop/__init__.py, src/shop/api/v1.py",
		"src/shop/__init__.py":       "tests/test_cart.py",
		"src/shop/json.py":           "",
		"web/src/retry.ts":           "web/c.cjs, web/src/a.tsx, web/src/b.ts",
		"j/src/main/java/a/b/C.java": "j/src/main/java/a/D.java, j/src/main/java/a/E.java",
		"r/src/net/tcp.rs":           "r/src/io.rs, r/src/net/mod.rs, r/src/net/udp.rs, r/tests/t.rs",
	} {
		if _, got, _ := strings.Cut(mapOf(t, ix, path, ""), "Imported by: "); got != want {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
}

func TestUsers(t *testing.T) {
	root := plant(t, t.TempDir(), project)
	for _, c := range []struct{ path, symbol, want string }{
		{"store/db.go", "Open", "cmd/main.go store/x.go"},
		{"src/shop/cart.py", "total", "src/shop/__init__.py tests/test_cart.py"},
		{"web/src/retry.ts", "retryRequest", "web/src/a.tsx"},
		{"j/src/main/java/a/b/C.java", "C", "j/src/main/java/a/D.java j/src/test/java/a/b/CTest.java"},
		{"r/src/net/tcp.rs", "dial", "r/src/io.rs r/src/lib.rs r/tests/t.rs"},
	} {
		users, err := New(root, "", &disk{}).Users(t.Context(), c.path, []string{c.symbol})
		if got := strings.Join(users[c.symbol], " "); err != nil || got != c.want {
			t.Errorf("%s: got %q, %v; want %q", c.symbol, got, err, c.want)
		}
	}
}

func TestOverviewAndRanking(t *testing.T) {
	ix := New(plant(t, t.TempDir(), project), "", &disk{})
	overview := mapOf(t, ix, ".", "")
	for _, want := range []string{"Frameworks: FastAPI, Gin, React, Tokio", "store/ (2): db.go, x.go", "r/src/net/tcp.rs (4): dial:1"} {
		if !strings.Contains(overview, want) {
			t.Errorf("no %q in\n%s", want, overview)
		}
	}
	for query, want := range map[string]string{"where are requests retried": "web/src/retry.ts", "cart total": "src/shop/cart.py", "dial": "r/src/net/tcp.rs"} {
		if got := mapOf(t, ix, ".", query); strings.Split(got, "\n")[1] != want {
			t.Errorf("%q: want %s first in\n%s", query, want, got)
		}
	}
	if got := mapOf(t, ix, "web", "dial"); !strings.HasPrefix(got, "No file") {
		t.Errorf("got %s", got)
	}
}

func TestCacheRereadsOnlyWhatChanged(t *testing.T) {
	root, cache := plant(t, t.TempDir(), map[string]string{"a.py": "def one(): 'hunter2'", "b.py": "def two(): pass", "c.py": "def three(): pass"}), t.TempDir()
	for _, name := range []string{"a.py", "b.py", "c.py"} {
		for !strings.Contains(stampOf(filepath.Join(root, name)), "+") {
			time.Sleep(10 * time.Millisecond)
		}
	}
	run := func() (string, int64) {
		source := &disk{}
		return mapOf(t, New(root, cache, source), ".", ""), source.reads.Load()
	}
	first, _ := run()
	if again, reads := run(); again != first || reads != 0 {
		t.Errorf("read %d files, and got %s", reads, again)
	}
	path := New(root, cache, nil).cachePath()
	data, _ := os.ReadFile(path)
	if strings.Contains(string(data), "hunter2") {
		t.Error("the cache holds a value")
	}
	for _, damaged := range [][]byte{data[:len(data)/2], slices.Concat([]byte{9}, data[1:]), nil} {
		plant(t, cache, map[string]string{path[len(cache):]: string(damaged)})
		if again, reads := run(); again != first || reads != 3 {
			t.Errorf("after damage, read %d files, and got %s", reads, again)
		}
	}
	plant(t, root, map[string]string{"b.py": "def TWO(): pass"})
	os.Remove(filepath.Join(root, "c.py"))
	if got, reads := run(); reads != 1 || !strings.Contains(got, "TWO:1") || strings.Contains(got, "three") {
		t.Errorf("read %d files, and got %s", reads, got)
	}
}

func TestOldCachesArePruned(t *testing.T) {
	cache := t.TempDir()
	for range keptCaches + 2 {
		mapOf(t, New(plant(t, t.TempDir(), map[string]string{"a.go": "package a"}), cache, &disk{}), ".", "")
	}
	if entries, _ := os.ReadDir(filepath.Join(cache, "index")); len(entries) != keptCaches {
		t.Errorf("%d caches are left", len(entries))
	}
}
