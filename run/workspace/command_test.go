//go:build unix

package workspace

import (
	"bufio"
	"bytes"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/errand/errand/schemas"
)

// fullSite runs commands without a sandbox, which every system can.
func fullSite(t *testing.T) *site {
	t.Parallel()
	s := newSite(t)
	s.options.Permissions.Mode = schemas.Full
	return s
}

func TestOutputAndInput(t *testing.T) {
	s := fullSite(t)
	w := s.open()
	equal(t, *s.run(`echo a; echo b >&2; printf 'c\377'; exit 3`), Outcome{ExitCode: 3, Output: "a\nb\nc\uFFFD"})
	equal(t, s.run("kill -KILL $$").ExitCode, 137)
	equal(t, s.succeeds("cat; ls /dev/fd/ | wc -l | tr -d ' '"), "4\n") // the standard three, and the listing's own
	equal(t, s.succeeds(": "+strings.Repeat("x", 300_000)+"\necho long"), "long\n")

	var stdout, stderr bytes.Buffer
	check(t, second(w.Run(s.ctx, Command{Argv: []string{"sh", "-c", "cat; echo $A $PWD >&2"}, Dir: ".git", Env: []string{"A=1"},
		Stdin: []byte("in"), Stdout: &stdout, Stderr: &stderr})))
	equal(t, stdout.String()+"|"+stderr.String(), "in|1 "+s.repo+"/.git\n")
	for _, c := range []Command{{}, {Script: "a\x00"}, {Argv: []string{"no-such-program"}}, {Argv: []string{"./README.md"}}, {Script: "true", Dir: "missing"}} {
		if second(w.Run(s.ctx, c)) == nil {
			t.Errorf("%+v ran", c)
		}
	}
}

func TestFloodKeepsHeadAndTail(t *testing.T) {
	s := fullSite(t)
	s.open()
	out := s.succeeds("echo FIRST; yes line | head -c 50000000; echo LAST")
	contains(t, out, "FIRST\nline\n", " of 50000011 bytes cut ...]\nline\n", "line\nLAST\n")
	equal(t, len(out) < 30_100, true)
}

func TestABackgroundWriterOutlivesItsCommand(t *testing.T) {
	s := fullSite(t)
	s.open()
	s.succeeds("(until [ -e go ]; do sleep 0.01; done; head -c 1000000 /dev/zero; echo $? >done) &")
	equal(t, s.succeeds("touch go; until [ -s done ]; do sleep 0.01; done; cat done"), "0\n")
}

func TestNothingWaitsForAPerson(t *testing.T) {
	s := fullSite(t)
	s.setenv("EDITOR=sleep 1000", "GIT_EDITOR=sleep 1000", "GIT_PAGER=sleep 1000")
	s.open()
	s.fails("git -c user.name=A -c user.email=a@example.com commit --allow-empty")
	s.fails("cat /dev/tty")
}

func TestSecretVariables(t *testing.T) {
	s := fullSite(t)
	s.setenv("GITHUB_TOKEN=made-up-token-1", "NPM_TOKEN=made-up-token-2", "ODD=made-up-token-3", "COPY=Bearer "+providerKey,
		"DATABASE_URL=postgres://app:made-up-password@db/app", "SSH_AUTH_SOCK=/tmp/agent.1", "GIT_AUTHOR_NAME=Ann", "KEYBOARD=us",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=http.extraHeader", "GIT_CONFIG_VALUE_0=Authorization: made-up-token-1")
	s.options.SecretNames, s.options.Permissions.PassEnv = []string{"ODD"}, schemas.List{"NPM_TOKEN"}
	s.put("sub/.env", "KEY="+envSecret)
	s.host("git config http.extraheader 'AUTHORIZATION: basic bWFkZS11cC10b2tlbg=='")
	w := s.open()
	out := s.succeeds("git status >/dev/null && env | tr a-z A-Z")
	contains(t, out, "NPM_TOKEN=MADE-UP-TOKEN-2", "GIT_AUTHOR_NAME=ANN", "KEYBOARD=US")
	lacks(t, out, "TOKEN-1", "TOKEN-3", "SK-MADE-UP", "MADE-UP-PASSWORD", "SSH_AUTH_SOCK")
	equal(t, s.succeeds("echo $NPM_TOKEN; head -c 12 sub/.env; sleep 0.05; tail -c +13 sub/.env"), "[masked:NPM_TOKEN]\nKEY=[masked:KEY]")
	lacks(t, s.succeeds("cat .git/config"), "bWFkZS11cC10b2tlbg")

	// The cut falls inside the secret.
	cut, err := w.Run(s.ctx, Command{Script: "cat sub/.env; seq 100", Limit: 36})
	check(t, err)
	lacks(t, cut.Output, envSecret[:6])

	setup, err := w.Run(s.ctx, Command{Script: "echo $GITHUB_TOKEN", Origin: Unconfined})
	check(t, err)
	equal(t, setup.Output, "[masked:GITHUB_TOKEN]\n")
}

func TestServer(t *testing.T) {
	s := fullSite(t)
	s.setenv("UNRELATED=1")
	w := s.open()
	p, err := w.Start(s.ctx, Server{Argv: []string{"sh", "-c", `read line; echo $line $OWN$UNRELATED$ANTHROPIC_API_KEY; echo trouble >&2; sleep 1000 & exit 4`}, Env: []string{"OWN=own"}})
	check(t, err)
	fmt.Fprintln(p.Stdin, "ping")
	lines := bufio.NewScanner(p.Stdout)
	equal(t, lines.Scan() && lines.Text() == "ping own" && !lines.Scan(), true)
	equal(t, fmt.Sprint(p.Wait())+" "+p.Stderr(), "exit status 4 trouble\n")
	check(t, p.Close())

	p, err = w.Start(s.ctx, Server{Argv: []string{"sleep", "1000"}})
	check(t, err)
	check(t, w.Close())
	equal(t, p.Wait() != nil, true)
}

func TestManyWorkspacesAndCommandsAtOnce(t *testing.T) {
	s := fullSite(t)
	s.options.Permissions.Mode = schemas.Workspace
	var all sync.WaitGroup
	for range 8 {
		w := s.open()
		for i := range 8 {
			all.Go(func() {
				if out, err := w.Run(s.ctx, Command{Script: fmt.Sprint("echo ", i), Origin: ByCaller}); err != nil || out.Output != fmt.Sprintln(i) {
					t.Error(out, err)
				}
			})
		}
	}
	all.Wait()
}

func TestWithoutASandboxOnlyAllowedCommandsRun(t *testing.T) {
	s := newSite(t)
	s.setenv("ERRAND_SANDBOX=none")
	s.options.Permissions.AllowCommands = schemas.List{"git log", "echo", "head -n 1"}
	w := s.open()
	for _, script := range []string{"git log", `git "log" --oneline 2>&1 | head -n 1`, "echo 'a; $(b)' && echo c 2>/dev/null\necho # d"} {
		s.succeeds(script)
	}
	for _, script := range []string{
		"git log; touch m", "git log && touch m", "git log || touch m", "git log | touch m", "git log\ntouch m", "git log & touch m", "git log &",
		"echo $(touch m)", "echo `touch m`", `echo "$(touch m)"`, "echo <(touch m)", "echo ${a:=b}", "echo $((a))", "echo $'a'",
		"echo >m", "echo >>m", "echo &>m", "echo >&m", "echo <m", "echo {a}>/dev/null", ">m", "echo <<E\n$(touch m)\nE",
		"A=b git log", "A=b; git log", "export A=b", "echo() { touch m; }; echo", "(touch m)", "{ touch m; }", "if echo; then touch m; fi",
		"git logs", "git", "git -c core.pager=x log", "./echo", "head -n 10", "echo 'a", "echo a\r#;touch m", "echo #\\\ntouch m", " ",
		strings.Repeat("(", 64<<10),
	} {
		s.refused(second(w.Run(s.ctx, Command{Script: script})), "--")
	}
	s.absent("m")
	s.refused(second(w.Run(s.ctx, Command{Script: "go test ./..."})), "--allow-command 'go test'")
	check(t, second(w.Run(s.ctx, Command{Script: "touch m", Origin: ByCaller})))
}

func BenchmarkFlood(b *testing.B) {
	s := newSite(b)
	s.open()
	b.SetBytes(300e6)
	for b.Loop() {
		s.succeeds("yes 'a line of build output' | head -c 300000000")
	}
}
