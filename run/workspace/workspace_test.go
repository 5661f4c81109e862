package workspace

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/workspace/policy"
	"github.com/errand/errand/schemas"
)

// Made up for these tests.
const (
	providerKey = "sk-made-up-0123456789abcdefghij"
	envSecret   = "dotenv-value-4f9a1c77"
)

// site is a home folder and a repository with one commit, side by side in a temp folder.
type site struct {
	testing.TB
	base, home, repo string
	options          Options
	w                *Workspace
	ctx              context.Context

	mu     sync.Mutex
	denied []schemas.Denial
}

func newSite(t testing.TB) *site {
	t.Helper()
	// Not t.TempDir: its names are too long for the path of a socket.
	base, err := os.MkdirTemp("", "site")
	check(t, err)
	t.Cleanup(func() { check(t, files.RemoveAll(base)) })
	s := &site{TB: t, base: files.Real(base)}
	s.home, s.repo = filepath.Join(s.base, "home"), filepath.Join(s.base, "repo")
	s.options = Options{
		Dir: s.repo, CacheDir: filepath.Join(s.home, ".cache", "errand"), Private: []string{filepath.Join(s.home, "state")},
		Env: []string{"HOME=" + s.home, "PATH=" + os.Getenv("PATH"), "LC_ALL=C", "ANTHROPIC_API_KEY=" + providerKey},
	}
	s.ctx = WithCaller(t.Context(), Caller{Tool: "tool", CallID: "call", OnDenied: func(d schemas.Denial) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.denied = append(s.denied, d)
	}})
	s.put("../home/.profile", "")
	s.put("README.md", "# Sample\n")
	s.host("git init -q && git add -A && git commit -qm start")
	return s
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s *site) put(name, text string) {
	s.Helper()
	path := filepath.Join(s.repo, name)
	check(s, errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(text), 0o666)))
}

// get returns a file's text, or "" if there is none.
func (s *site) get(name string) string {
	data, _ := os.ReadFile(filepath.Join(s.repo, name))
	return string(data)
}

func (s *site) absent(names ...string) {
	s.Helper()
	for _, name := range names {
		if files.Exists(filepath.Join(s.repo, name)) {
			s.Errorf("%s exists", name)
		}
	}
}

// host runs a script in the repository as its user would.
func (s *site) host(script string) string {
	s.Helper()
	cmd := exec.Command("bash", "-ec", script)
	cmd.Dir = s.repo
	cmd.Env = append([]string{"GIT_AUTHOR_NAME=A", "GIT_AUTHOR_EMAIL=a@example.com", "GIT_COMMITTER_NAME=A", "GIT_COMMITTER_EMAIL=a@example.com"}, s.options.Env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func (s *site) setenv(variables ...string) { s.options.Env = append(s.options.Env, variables...) }

func (s *site) open() *Workspace {
	s.Helper()
	w, err := Open(s.options)
	check(s, err)
	s.Cleanup(func() { check(s, w.Close()) })
	s.w = w
	return w
}

func (s *site) run(script string) *Outcome {
	s.Helper()
	out, err := s.w.Run(s.ctx, Command{Script: script, Timeout: 3 * time.Minute})
	check(s, err)
	return out
}

func (s *site) succeeds(script string) string {
	s.Helper()
	out := s.run(script)
	if out.ExitCode != 0 {
		s.Fatalf("%s: exit %d\n%s", script, out.ExitCode, out.Output)
	}
	return out.Output
}

func (s *site) fails(script string) string {
	s.Helper()
	out := s.run(script)
	if out.ExitCode == 0 || out.ExitCode == 127 || out.TimedOut {
		s.Errorf("%s: exit %d, want it refused\n%s", script, out.ExitCode, out.Output)
	}
	return out.Output
}

// refused checks that err is a denial that names flag, and that the caller heard of it.
func (s *site) refused(err error, flag string) {
	s.Helper()
	denied, ok := errors.AsType[*DeniedError](err)
	if !ok || !strings.Contains(denied.Flag, flag) {
		s.Errorf("got %v, want a denial that names %q", err, flag)
	} else if len(s.denied) == 0 || s.denied[len(s.denied)-1] != denied.Denial || denied.Tool != "tool" {
		s.Errorf("%v was not reported: %v", denied, s.denied)
	}
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func lacks(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q is in:\n%s", part, text)
		}
	}
}

func second[T any](_ T, err error) error { return err }

func TestBadOptionsAreSetupErrors(t *testing.T) {
	dir := t.TempDir()
	for name, options := range map[string]Options{
		"missing folder": {Dir: filepath.Join(dir, "missing")},
		"mode":           {Dir: dir, Permissions: schemas.Permissions{Mode: "most"}},
		"glob":           {Dir: dir, Permissions: schemas.Permissions{DenyPaths: schemas.List{"[a"}}},
		"empty command":  {Dir: dir, Permissions: schemas.Permissions{AllowCommands: schemas.List{" "}}},
		"two commands":   {Dir: dir, Permissions: schemas.Permissions{AllowCommands: schemas.List{"a; b"}}},
		"level":          {Dir: dir, Env: []string{"ERRAND_SANDBOX=landlok"}},
		"memory":         {Dir: dir, Env: []string{"ERRAND_MAX_MEMORY=lots"}},
		"processes":      {Dir: dir, Env: []string{"ERRAND_MAX_PROCESSES=0"}},
		"required none":  {Dir: dir, Env: []string{"ERRAND_SANDBOX=none"}, Permissions: schemas.Permissions{RequireSandbox: true}},
		"required lower": {Dir: dir, Env: []string{"ERRAND_SANDBOX=landlock"}, Permissions: schemas.Permissions{RequireSandbox: true}},
		"required full":  {Dir: dir, Permissions: schemas.Permissions{RequireSandbox: true, Mode: schemas.Full}},
	} {
		if outcome := schemas.AsError(second(Open(options))); outcome == nil || outcome.Status != schemas.SetupError || outcome.Hint == "" {
			t.Errorf("%s: got %+v", name, outcome)
		}
	}
}

func TestCheckFollowsTheMode(t *testing.T) {
	s := newSite(t)
	s.options.Permissions.Tools = schemas.List{"db__named"}
	w := s.open()
	s.refused(w.Check(s.ctx, ActionNetwork, "http://example.invalid"), "--allow-network")
	check(t, w.Check(s.ctx, ActionTool, "db__drop"))
	w.SetMode(schemas.ReadOnly)
	s.refused(w.Check(s.ctx, ActionTool, "db__drop"), "--tools db__drop")
	check(t, w.Check(s.ctx, ActionTool, "db__named"))
	w.SetMode(schemas.Ask)
	s.refused(w.Check(s.ctx, ActionTool, "db__drop"), policy.FlagWorkspace)
	w.SetMode(schemas.Full)
	check(t, w.Check(s.ctx, ActionNetwork, "http://example.invalid"))
}

func BenchmarkOpenAndClose(b *testing.B) {
	s := newSite(b)
	for b.Loop() {
		w, err := Open(s.options)
		check(b, err)
		w.Sandbox()
		check(b, w.Close())
	}
}
