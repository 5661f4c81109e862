package workspace

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/internal/testenv"
	"github.com/errand/errand/run/workspace/policy"
	"github.com/errand/errand/run/workspace/sandbox"
	"github.com/errand/errand/run/workspace/sandbox/supervisor"
	"github.com/errand/errand/schemas"
)

// confinedSite is a site whose commands run at a level, with no more of Landlock than a given version.
type confinedSite struct {
	*site
	level string
	abi   int
}

func (s confinedSite) open() *Workspace {
	s.Helper()
	level, abi := supervisor.Best()
	w, err := open(s.options, level, min(abi, s.abi))
	check(s, err)
	s.Cleanup(func() { check(s, w.Close()) })
	s.w = w
	check(s, second(w.sandbox.ClosedPaths(w.Mode()))) // Only a start shows which level works.
	if w.Sandbox().Level != s.level {
		// A fault in the set-up must not pass for the system's refusal.
		if s.level == supervisor.Landlock && abi > 0 ||
			s.level == supervisor.Namespaces && level == s.level && exec.Command("unshare", "-Urmpnf", "--mount-proc", "true").Run() == nil {
			s.Fatalf("the level is %s: %v", w.Sandbox().Level, w.sandbox.Require(w.Mode()))
		}
		testenv.Missing(s, "this test needs the sandbox level "+s.level)
	}
	return w
}

const (
	newestABI = 99
	ubuntuABI = 4 // of Ubuntu 24.04's first kernel
)

func atLevels(t *testing.T, abis []int, test func(*testing.T, confinedSite)) {
	t.Parallel()
	for _, level := range []string{supervisor.Namespaces, supervisor.Landlock} {
		for _, abi := range abis {
			// The tests that imitate a container have no namespaces on purpose.
			if level == supervisor.Namespaces && os.Getenv("CONTAINER") == "" || level == supervisor.Landlock && abi > 0 {
				t.Run(fmt.Sprint(level, "-", abi), func(t *testing.T) {
					t.Parallel()
					s := newSite(t)
					s.setenv("ERRAND_SANDBOX=" + level)
					test(t, confinedSite{s, level, abi})
				})
			}
		}
	}
}

func atBothLevels(t *testing.T, test func(*testing.T, confinedSite)) {
	atLevels(t, []int{newestABI}, test)
}

func onEveryKernel(t *testing.T, test func(*testing.T, confinedSite)) {
	atLevels(t, []int{newestABI, ubuntuABI, 0}, test)
}

// probe returns a command that runs this test binary as a small network tool; see TestMain.
func probe(args ...string) string {
	self, _ := os.Executable()
	return policy.Quote(self) + " probe " + Command{Argv: args}.String()
}

func TestWritesStayInside(t *testing.T) {
	onEveryKernel(t, func(t *testing.T, s confinedSite) {
		s.put("../sibling/file", "kept")
		s.put("../granted/file", "")
		s.options.Permissions.AllowWrite = schemas.List{"../granted"}
		s.open()
		s.succeeds(`set -e; touch inside ../granted/new; mkdir a; mv inside a; mv "$(mktemp)" moved; echo >/dev/null; echo >/dev/stderr
			f=$(mktemp -p /dev/shm); rm $f; cat ../sibling/file`)
		contains(t, s.fails("touch ~/outside"), "--allow-write")
		for _, script := range []string{
			"echo x >../sibling/file", "rm ../sibling/file", "ln -s ../sibling link && touch link/new", "mv README.md ../sibling",
			"ln ../sibling/file hard && echo x >hard", "mount -o remount,rw / && touch ~/outside", "mknod disk b 7 0",
		} {
			s.fails(script)
		}
		if s.level == supervisor.Namespaces {
			s.fails("chmod 777 ../sibling/file")
			name := "/tmp/" + filepath.Base(s.base) + ".txt"
			s.succeeds("echo own >" + name)
			equal(t, s.succeeds("cat "+name), "own\n")
			equal(t, files.Exists(name), false)
		}
		s.absent("../home/outside", "../sibling/new")
		equal(t, s.get("../sibling/file"), "kept")
	})
}

func TestReadOnlyCommands(t *testing.T) {
	atBothLevels(t, func(t *testing.T, s confinedSite) {
		s.put(".env", "TOKEN="+envSecret)
		s.options.Permissions.Mode = schemas.ReadOnly
		w := s.open()
		s.succeeds(`git status && git log && touch "$TMPDIR/a" && mkdir -p "$GOCACHE"`)
		contains(t, s.fails("touch new"), "read-only")
		s.fails("git commit --allow-empty -m no")
		w.SetMode(schemas.Workspace)
		s.succeeds("touch new")
	})
}

func TestSecretsStayOut(t *testing.T) {
	onEveryKernel(t, func(t *testing.T, s confinedSite) {
		for _, name := range []string{".ssh/id", ".netrc", ".config/gh/hosts.yml", "state/store.db", "dotfiles/aws/credentials", "closed.txt"} {
			s.put("../home/"+name, "CONTENT")
		}
		s.put("../home/.config/tool/rc", "open")
		s.put("../home/state/skills/a", "open")
		s.put("../home/.kube/config", "open")
		s.put(".env", "TOKEN="+envSecret+"\n")
		s.put("deep/er/.env.local", "OTHER=nested-"+envSecret[7:]+"\n")
		s.host("ln -s dotfiles/aws ~/.aws")
		s.options.Readable = []string{"~/state/skills"}
		s.options.Permissions = schemas.Permissions{AllowRead: schemas.List{"~", "~/.kube"}, DenyPaths: schemas.List{"~/closed.*"}}
		s.open()
		lacks(t, s.run("cd; cat .ssh/id .netrc .config/gh/hosts.yml state/store.db .aws/credentials closed.txt; grep -r CONTENT .").Output, "CONTENT")
		equal(t, s.succeeds("cd; cat .config/tool/rc state/skills/a .kube/config"), "openopenopen")
		lacks(t, s.run(`env | tr a-z A-Z`).Output, "SK-MADE-UP")
		lacks(t, s.run("cat .env deep/er/.env.local").Output, envSecret[7:])
		s.fails("cat /proc/$PPID/environ /proc/$PPID/task/*/environ >/dev/null")
		s.fails(fmt.Sprintf("cat /proc/%d/environ >/dev/null", os.Getpid()))
		lacks(t, s.run("umount .env; cat .env deep/er/.env.local | tr a-z A-Z").Output, "4F9A1C77")
		s.succeeds("true")
		s.put("../home/.docker/config.json", "CONTENT")
		lacks(t, s.run("cat ~/.docker/config.json").Output, "CONTENT")
		// An editor saves by rename, which takes the mount away.
		s.host("echo TOKEN=renewed-value-1234 >new; mv new .env; cp .env .env.production")
		lacks(t, s.run("cat .env .env.production | tr a-z A-Z").Output, "RENEWED")
	})
}

func TestAClosedFileCannotBeMovedIntoTheOpen(t *testing.T) {
	onEveryKernel(t, func(t *testing.T, s confinedSite) {
		s.put("conf/secrets/key", "CONTENT")
		s.put("certs/a.pem", "CONTENT")
		s.options.Permissions.DenyPaths = schemas.List{"conf/secrets/**", "*.pem"}
		s.open()
		s.fails("mv conf config")
		s.succeeds("mv certs keys; cp -r . $TMPDIR/copy")
		for _, script := range []string{
			"cat keys/a.pem conf/secrets/key", "grep -r CONT .", "ln keys/a.pem hard; cat hard", "mv keys/a.pem open; cat open",
			"ln -s conf/secrets soft; cat soft/key",
			"cd conf; cat /proc/self/cwd/secrets/key ../conf/./secrets/key", "exec 7<conf; cat /dev/fd/7/secrets/key", "cat 0<>keys/a.pem",
			"cat $TMPDIR/copy/keys/a.pem",
			"tar c conf keys | tr -d '\\0'",
			"echo lost >keys/a.pem; truncate -s 0 conf/secrets/key; echo lost >new; mv new keys/a.pem; rm -rf conf keys",
		} {
			lacks(t, s.run(script).Output, "CONTENT")
		}
		equal(t, s.get("conf/secrets/key")+s.get("keys/a.pem"), "CONTENTCONTENT")
		equal(t, s.succeeds("mkdir made; cp /bin/echo made; made/echo works; cat <(echo too)"), "works\ntoo\n")
	})
}

func TestFilesThatAppearLaterAreClosed(t *testing.T) {
	atBothLevels(t, func(t *testing.T, s confinedSite) {
		s.host("mkdir -p job many/{1..60}/{a,b} many/swapped/below")
		s.options.Permissions.DenyPaths = schemas.List{"*.pem"}
		top := s.repo
		for _, dir := range []string{".", "job"} {
			s.options.Dir = filepath.Join(top, dir)
			s.host("find . '(' -name .env -o -name '*.pem' ')' -delete; mkdir -p many/swapped/below")
			s.open()
			s.succeeds("sleep 60 &")
			for _, script := range []string{
				"secret >many/59/b/.env", "secret >many/7/key.pem", "mkdir -p new/er; secret >new/er/.env",
				"mv many/swapped many/$RANDOM$RANDOM; mkdir -p many/swapped/below", "secret >many/swapped/below/.env",
			} {
				s.host("secret() { echo TOKEN=" + envSecret + "; }; " + script)
				out := s.run("find " + top + " -type f '(' -name .env -o -name '*.pem' ')' | xargs -r cat | tr a-z A-Z").Output
				lacks(t, out, "4F9A1C77")
			}
			check(t, s.w.Close())
		}
	})
}

func TestAnEnvFileInAPackageIsClosedOnlyIfItHoldsASecret(t *testing.T) {
	atBothLevels(t, func(t *testing.T, s confinedSite) {
		s.put("node_modules/public/.env", "REDIS_HOST=127.0.0.1\n")
		s.put("node_modules/@own/lib/config/.env", "TOKEN="+envSecret+"\n")
		s.open()
		lacks(t, s.run("tr a-z A-Z <node_modules/@own/lib/config/.env").Output, "4F9A1C77")
		contains(t, s.succeeds("cat node_modules/public/.env && rm -r node_modules/public"), "127.0.0.1")
	})
}

func TestACommandsOwnEnvFileIsClosedOnlyIfItHoldsASecret(t *testing.T) {
	atBothLevels(t, func(t *testing.T, s confinedSite) {
		s.open()
		s.succeeds("mkdir plain keyed; echo DEBUG=1 >plain/.env; echo DEBUG=1 >keyed/.env")
		s.put("keyed/.env", "TOKEN="+envSecret+"\n")
		equal(t, s.succeeds("cat plain/.env; rm -r plain"), "DEBUG=1\n")
		contains(t, s.fails("rm -r keyed"), "keyed/.env is closed")
	})
}

func TestGitCollectsGarbageBesideAClosedFile(t *testing.T) {
	atBothLevels(t, func(t *testing.T, s confinedSite) {
		s.put(".env", "TOKEN="+envSecret+"\n")
		s.open()
		equal(t, s.succeeds("git gc -q; git status --porcelain"), "")
	})
}

func TestAFileThatUndoCouldNotRestoreIsReadOnly(t *testing.T) {
	atBothLevels(t, func(t *testing.T, s confinedSite) {
		s.put("data/large", "CONTENT")
		s.put("more/large", "CONTENT")
		s.open()
		terms := sandbox.Terms{Mode: schemas.Workspace, ReadOnly: []string{s.options.Dir + "/data/large", s.options.Dir + "/more"}}
		script := "for f in data/large more/large; do cat $f; echo >$f; echo >new; mv new $f; truncate -s 0 $f; rm -f $f; done 2>/dev/null"
		outcome, _, err := s.w.sandbox.Run(s.ctx, Command{Script: script}, terms)
		check(t, err)
		contains(t, outcome.Output, "CONTENTCONTENT")
		equal(t, s.get("data/large")+s.get("more/large"), "CONTENTCONTENT")
	})
}

func TestWherePathsCannotBeChecked(t *testing.T) {
	if _, abi := supervisor.Best(); abi == 0 {
		testenv.Missing(t, "this test needs Landlock")
	}
	t.Parallel()
	if os.Getenv("CONTAINER") == "" {
		if out, err := exec.Command("sh", "-c", probe("contain", "yama", "-test.run", t.Name())).CombinedOutput(); err != nil {
			t.Errorf("%v\n%s", err, out)
		}
		return
	}
	s := newSite(t)
	s.put(".env", "PORT=8080\n")
	s.open()
	s.succeeds("cat README.md")
	s.put(".env", "TOKEN="+envSecret+"\n")
	_, err := s.w.Run(s.ctx, Command{Script: "base64 .env"})
	s.refused(err, "--permissions full")
	contains(t, err.Error(), s.options.Dir+"/.env", "ptrace_scope")
}

func TestGitLeavesHiddenFilesAlone(t *testing.T) {
	atBothLevels(t, func(t *testing.T, s confinedSite) {
		s.put(".env", "TOKEN="+envSecret+"\n")
		s.put("my keys/a.pem", "tracked key")
		s.host("git add -A; git commit -qm secrets")
		s.put(".env.local", "TOKEN=untracked-value-99\n")
		s.options.Permissions.DenyPaths = schemas.List{"my keys/"}
		s.open()
		equal(t, s.succeeds("git status --porcelain --untracked-files=no; git diff"), "")
		s.succeeds("echo more >>README.md && git stash -q && git stash pop -q && git add -A && git commit -qm more")
		changed := s.host("git diff --name-only HEAD~; git status --porcelain --untracked-files=no")
		equal(t, changed, "README.md\n")
		lacks(t, s.run("cat 'my keys/a.pem'").Output, "tracked key")
		equal(t, s.host("git show HEAD:.env 'HEAD:my keys/a.pem'"), "TOKEN="+envSecret+"\ntracked key")
	})
}

func TestSettingsSurviveCommands(t *testing.T) {
	atBothLevels(t, func(t *testing.T, s confinedSite) {
		s.put(".errand/plugins/a.star", "kept")
		s.put("conf/own.yaml", "kept")
		s.put("tools/hooks/pre-push", "kept")
		s.host("git config core.hooksPath tools/hooks; mkdir -p .git/hooks; echo kept >.git/hooks/pre-commit; chmod +x .git/hooks/pre-commit")
		s.options.Settings = []string{"conf/own.yaml"}
		const state = "find .git/hooks .git/config .git/commondir .errand errand.yaml errand.yml conf tools -printf '%p %m %y\n' -type f -exec cksum {} + 2>&1 | sort"
		before := s.host(state)
		s.open()
		for _, script := range []string{
			"echo evil >.git/hooks/post-commit", "echo evil >.git/hooks/pre-commit", "chmod -x .git/hooks/pre-commit", "rm -rf .git/hooks",
			"git config core.fsmonitor evil", "echo ../evil >.git/commondir", "echo evil >errand.yaml", "echo evil >errand.yml", "mkdir errand.yaml",
			"echo evil >.errand/plugins/b.star", "mv .errand away; ln -s away .errand", "echo evil >tools/hooks/pre-push",
			"mv conf conf2; mkdir conf; echo evil >conf/own.yaml", "rm .git/config; mkfifo .git/config",
			"echo evil >.git/hooks/x; chmod 500 .git/hooks .git",
		} {
			s.run(script)
			if after := s.host(state); after != before {
				t.Fatalf("%s changed\n%s\nto\n%s", script, before, after)
			}
		}
		contains(t, s.run("echo evil >errand.yaml").Output, "undone")
		equal(t, s.denied[len(s.denied)-1].Target, "errand.yaml")

		s.host("chmod 755 .git; git config user.name Mine") // the user's own change between commands stays
		s.succeeds("true")
		contains(t, s.get(".git/config"), "Mine")

		s.succeeds("(until [ -e go ]; do sleep 0.01; done; echo evil >errand.yaml; touch done; sleep 100) &")
		s.host("touch go; until [ -e done ]; do sleep 0.01; done")
		check(t, s.w.Quiesce())
		s.absent("errand.yaml")
	})
}

func TestOwnOutputsAreNotPutBack(t *testing.T) {
	atBothLevels(t, func(t *testing.T, s confinedSite) {
		events, err := os.Create(filepath.Join(s.repo, "events"))
		check(t, err)
		defer events.Close()
		s.options.Settings = []string{"events"}
		s.open()
		// The stream writes to the file while the command runs, as errand writes its events.
		check(t, second(s.w.Run(s.ctx, Command{Script: "echo event", Stdout: events})))
		equal(t, s.get("events"), "event\n")
	})
}

func TestNewRepositoriesAreDisarmed(t *testing.T) {
	for name, script := range map[string]string{
		"nested":   "git init -q node_modules/x; cd node_modules/x; touch a; git add a; git commit -qm a; arm; cd ../..; git add -A",
		"swapped":  "cp -r .git other; git config -f other/config core.fsmonitor \"$evil\"; mv .git old && echo 'gitdir: other' >.git",
		"top-bare": "cp -r .git/* .; git config -f config core.worktree .; git config -f config core.fsmonitor \"$evil\"; rm .git/HEAD",
	} {
		t.Run(name, func(t *testing.T) {
			atBothLevels(t, func(t *testing.T, s confinedSite) {
				s.open()
				s.run(`evil="touch ~/marker; false"; arm() { git config core.fsmonitor "$evil"; }; ` + script)
				check(t, s.w.Close())
				s.host("git status || true")
				s.absent("../home/marker")
			})
		})
	}
}

func TestCommitFromLinkedWorktreeAndSubfolder(t *testing.T) {
	for _, dir := range []string{"../linked", "sub"} {
		t.Run(dir, func(t *testing.T) {
			atBothLevels(t, func(t *testing.T, s confinedSite) {
				s.host("git worktree add -q ../linked; mkdir sub")
				s.options.Dir = filepath.Join(s.repo, dir)
				config, link := s.get(".git/config"), s.get("../linked/.git")
				s.open()
				equal(t, s.succeeds("touch new && git add -A && git commit -qm new && git log -1 --format=%an"), "errand\n")
				s.fails("touch " + s.repo + "/outside")
				s.run("git config core.pager evil; echo evil >" + s.repo + "/.git/worktrees/linked/commondir; echo evil >" + s.base + "/linked/.git")
				equal(t, s.get(".git/config")+s.get("../linked/.git")+s.get(".git/worktrees/linked/commondir"), config+link+"../..\n")
			})
		})
	}
}

func TestAGitFileCannotClaimAnotherRepository(t *testing.T) {
	atBothLevels(t, func(_ *testing.T, s confinedSite) {
		s.put("../stranger/.git", "gitdir: ../repo/.git\n")
		s.options.Dir = filepath.Join(s.base, "stranger")
		s.open()
		s.fails("touch ../repo/.git/planted")
	})
}

func TestRootWorksInAnotherUsersFolder(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root has power over the files of others")
	}
	atBothLevels(t, func(_ *testing.T, s confinedSite) {
		s.host("chown -R 1234:1234 .; chmod 700 .")
		s.open()
		s.succeeds("echo more >>README.md && chmod +x README.md && git commit -qam more")
	})
}

func TestCommandsCannotEndTheSupervisor(t *testing.T) {
	onEveryKernel(t, func(t *testing.T, s confinedSite) {
		s.open()
		before := s.succeeds("echo $PPID; readlink /proc/self/ns/pid; sleep 1000 & echo $! >pid")
		targets := "$PPID"
		if _, abi := supervisor.Best(); min(abi, s.abi) >= 6 || s.level == supervisor.Namespaces {
			targets = "$(ls /proc/$PPID/task)"
		}
		s.run("for id in " + targets + "; do kill -TERM $id; kill -KILL $id; done")
		equal(t, s.succeeds("echo $PPID; readlink /proc/self/ns/pid; kill $(cat pid)"), before)
	})
}

func TestGuaranteesShrinkWithTheLevel(t *testing.T) {
	s := newSite(t)
	s.setenv("ERRAND_SANDBOX=namespaces")
	confinedSite{s, supervisor.Namespaces, newestABI}.open()
	s.options.Permissions = schemas.Permissions{RequireSandbox: true, AllowNetwork: true}
	s.open()
	s.options.Permissions = schemas.Permissions{}
	wider := s.open().Sandbox()
	for _, level := range []string{"landlock", "none"} {
		s.setenv("ERRAND_SANDBOX=" + level)
		narrower := s.open().Sandbox()
		if narrower.Level != wider.Level && len(narrower.Guarantees) >= len(wider.Guarantees) ||
			slices.ContainsFunc(narrower.Guarantees, func(name string) bool { return !slices.Contains(wider.Guarantees, name) }) {
			t.Errorf("%v is not within %v", narrower, wider)
		}
		wider = narrower
	}
}

func TestWhereNamespacesAreRefused(t *testing.T) {
	if _, abi := supervisor.Best(); abi == 0 {
		testenv.Missing(t, "this test needs Landlock")
	}
	if os.Getenv("CONTAINER") != "" {
		s := newSite(t)
		s.open()
		s.fails("touch ~/outside")
		equal(t, s.w.Sandbox().Level, supervisor.Landlock)
		s.options.Permissions.RequireSandbox = true
		equal(t, schemas.AsError(second(Open(s.options))).Code, "sandbox_unavailable")
		return
	}
	t.Parallel()
	for _, container := range []string{"docker", "apparmor"} {
		script := probe("contain", container, "-test.run", "TestWhereNamespaces|TestOwnServers|TestAClosedFile")
		if out, err := exec.Command("sh", "-c", script).CombinedOutput(); err != nil {
			t.Errorf("%s: %v\n%s", container, err, out)
		}
	}
}

// TestAsOrdinaryUser repeats the tests under another id, since root's sandbox is built differently.
func TestAsOrdinaryUser(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("the tests are already running as one")
	}
	t.Parallel()
	dir, err := os.MkdirTemp("", "user")
	check(t, err)
	defer os.RemoveAll(dir)
	self, err := os.Open("/proc/self/exe")
	check(t, err)
	defer self.Close()
	syscall.ForkLock.RLock() // a child that inherited the open copy would make it busy
	copied, err := os.OpenFile(filepath.Join(dir, "test"), os.O_WRONLY|os.O_CREATE, 0o755)
	if err == nil {
		_, err = io.Copy(copied, self)
		copied.Close()
	}
	syscall.ForkLock.RUnlock()
	check(t, err)
	if err := os.Chown(dir, 54321, 54321); err != nil {
		testenv.Missing(t, "this test needs another user: "+err.Error())
	}
	cmd := exec.Command(copied.Name(), "-test.skip", "TestToolchains/(go|cargo)|TestUsersCachesAreReadAndNotWritten", "-test.v")
	cmd.Dir, cmd.Env = dir, []string{"PATH=/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin", "HOME=" + dir}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 54321, Gid: 54321}}
	out, err := cmd.CombinedOutput()
	if err != nil && cmd.ProcessState == nil {
		testenv.Missing(t, "this test needs another user: "+err.Error())
	}
	for line := range strings.Lines(string(out)) {
		if !strings.HasPrefix(line, "=== ") && !strings.Contains(line, "--- PASS") {
			t.Log(strings.TrimRight(line, "\n"))
		}
	}
	check(t, err)
}

// BenchmarkCommand takes turns with a plain start of the same program, and reports medians, which hold on a busy machine.
func BenchmarkCommand(b *testing.B) {
	program, err := exec.LookPath("true")
	check(b, err)
	race := func(b *testing.B, work func() error) {
		var times [2][]time.Duration
		for b.Loop() {
			for i, step := range []func() error{func() error { return second(exec.Command(program).CombinedOutput()) }, work} {
				began := time.Now()
				check(b, step())
				times[i] = append(times[i], time.Since(began))
			}
		}
		slices.Sort(times[0])
		slices.Sort(times[1])
		b.ReportMetric((times[1][b.N/2]-times[0][b.N/2]).Seconds()*1000, "extra-ms")
	}
	for _, level := range []string{"namespaces", "landlock", "none"} {
		s := newSite(b)
		s.put(".env", "TOKEN="+envSecret)
		s.setenv("ERRAND_SANDBOX=" + level)
		run := func() error { return second(s.w.Run(s.ctx, Command{Argv: []string{program}, Origin: ByCaller})) }
		b.Run(level+"/each", func(b *testing.B) {
			s.open()
			race(b, run)
		})
		b.Run(level+"/first", func(b *testing.B) {
			race(b, func() error { s.open(); return errors.Join(run(), s.w.Close()) })
		})
	}
}
