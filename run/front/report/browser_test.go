package report

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

var pagesDir = flag.String("pages", "", "a folder to save the browser test's pages in")

// harness loads each page in frames of two widths and both colour schemes, unfolds everything and measures it.
const harness = `<!doctype html><body><script>
const seen = [];
for (const page of %s) for (const [width, scheme] of [[1200, "light"], [360, "dark"]]) {
  const frame = document.createElement("iframe");
  frame.style.cssText = "border:0; height:800px; width:" + width + "px; color-scheme:" + scheme;
  frame.src = page;
  frame.onload = () => {
    const doc = frame.contentDocument, all = selector => [...doc.querySelectorAll(selector)];
    const folded = all("details:not([open])");
    folded.forEach(details => details.querySelector("summary").click());
    const [old, now] = [".changed .old", ".changed .new"].map(selector => doc.querySelector(selector)?.getBoundingClientRect());
    seen.push({
      page, width, folded: folded.length, stuck: all("details:not([open])").length, files: all(".file").length,
      active: all("img, script").length, overflow: doc.documentElement.scrollWidth - doc.documentElement.clientWidth,
      sideBySide: Boolean(old) && old.top == now.top && old.right <= now.left + 1,
      dark: frame.contentWindow.getComputedStyle(doc.body).backgroundColor.match(/\d+/)[0] < 128,
    });
  };
  document.body.append(frame);
}
onload = () => { document.body.textContent = JSON.stringify(seen) };
</script>`

func TestPagesInChromium(t *testing.T) {
	chromium, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip("chromium is not on PATH")
	}
	check(t, err)
	var batch strings.Builder
	check(t, Batch(&batch, results(300)))
	pages := files{
		"run": written(t, sample(t)), "many": written(t, manyFiles(t, 500)), "batch": batch.String(),
		"foreign": written(t, everywhere(t, markupText+strings.Repeat("w", 150))),
	}
	if *pagesDir != "" {
		for name, page := range pages {
			check(t, os.WriteFile(filepath.Join(*pagesDir, name+".html"), []byte(page), 0o644))
		}
	}
	pages[""], pages["favicon.ico"] = fmt.Sprintf(harness, `["run", "many", "batch", "foreign"]`), ""
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		page, ok := pages[r.URL.Path[1:]]
		if !ok {
			t.Errorf("a page asked for %s", r.URL)
		}
		_, _ = io.WriteString(w, page)
	}))
	defer server.Close()

	var views []struct {
		Page                                          string
		Width, Folded, Stuck, Files, Active, Overflow int
		SideBySide, Dark                              bool
	}
	check(t, json.Unmarshal([]byte(words(browse(t, chromium, server.URL))), &views))
	if len(views) != 8 {
		t.Fatalf("got %+v", views)
	}
	for _, v := range views {
		phone := v.Width < 760
		if v.Overflow > 0 || v.Active > 0 || v.Folded == 0 || v.Stuck > 0 || v.Dark != phone ||
			v.SideBySide != (!phone && v.Page != "batch") || v.Page == "many" && (v.Files != 500 || v.Folded < 400) {
			t.Errorf("%+v", v)
		}
	}
}

// browse returns the document at url once it has loaded. No host name resolves.
func browse(t *testing.T, chromium, url string) string {
	profile, err := os.MkdirTemp("", "chromium")
	check(t, err)
	defer os.RemoveAll(profile) // not t.TempDir, which fails the test if a late child process is still writing
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--user-data-dir=" + profile, "--dump-dom",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	var complaints strings.Builder
	command := exec.CommandContext(ctx, chromium, append(args, url)...)
	command.Stderr, command.WaitDelay = &complaints, 5*time.Second
	document, err := command.Output()
	if err != nil {
		t.Fatalf("chromium: %v\n%s", err, &complaints)
	}
	return string(document)
}
