package workspace

import (
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/errand/errand/run/internal/testenv"
)

// Each project's test starts a server on loopback and calls it.
var projects = map[string]struct {
	command string
	files   map[string]string
}{
	"go": {"go test -vet=off ./...", map[string]string{"go.mod": "module sample\n", "a_test.go": `package sample
import ("net/http"; "net/http/httptest"; "testing")
func TestServer(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	if response, err := http.Get(server.URL); err != nil || response.StatusCode != 404 { t.Fatal(err) }
}`}},
	"npm": {"npm test", map[string]string{"package.json": `{"scripts": {"test": "node test.js"}}`, "test.js": `
const http = require("http"), server = http.createServer((_, response) => response.end());
process.exitCode = 1;
server.listen(0, () => http.get("http://localhost:" + server.address().port, () => process.exit(0)));`}},
	"python3": {"python3 -m unittest", map[string]string{"test_a.py": `
import multiprocessing, os, socket, unittest
class Test(unittest.TestCase):
    def test_server(self):
        with socket.create_server(("localhost", 0)) as server:
            socket.create_connection(server.getsockname(), timeout=60).close()
    def test_pool(self):
        with multiprocessing.get_context("fork").Pool(1) as pool:
            self.assertEqual(pool.map(abs, [-1]), [1])
    def test_terminal(self):
        self.assertTrue(os.isatty(os.openpty()[1]))
`}},
	"cargo": {"cargo test --lib", map[string]string{"Cargo.toml": "[package]\nname = \"sample\"\nversion = \"0.1.0\"\n", "src/lib.rs": `
#[test] fn server() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
}`}},
}

// TestToolchains uses the real home folder, where toolchains live.
func TestToolchains(t *testing.T) {
	t.Parallel()
	for program, project := range projects {
		t.Run(program, func(t *testing.T) {
			if err := exec.Command(program, map[bool]string{true: "version", false: "--version"}[program == "go"]).Run(); err != nil {
				testenv.Missing(t, "this test needs "+program)
			}
			var turn sync.Mutex // so that the second level finds the first one's build
			atBothLevels(t, func(_ *testing.T, s confinedSite) {
				for name, text := range project.files {
					s.put(name, text)
				}
				s.put(".env", "") // At the landlock level, the broker then makes every call that names a file.
				for _, name := range []string{"HOME", "GOROOT", "CARGO_HOME", "RUSTUP_HOME"} {
					if value := os.Getenv(name); value != "" {
						s.setenv(name + "=" + value)
					}
				}
				// Compiling Go's own library takes most of a minute, so the cache lasts from one run of the tests to the next.
				if cache, err := os.UserCacheDir(); err == nil {
					s.options.CacheDir = filepath.Join(cache, "errand-tests")
				}
				turn.Lock()
				defer turn.Unlock()
				s.open()
				s.succeeds(project.command + " && git add -A && git commit -qm tested")
			})
		})
	}
}
