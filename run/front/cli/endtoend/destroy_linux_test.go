package endtoend

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/errand/errand/providers/scripted"
	"github.com/errand/errand/run/internal/testenv"
)

var destroyCases = flag.Int("destroy.cases", 12, "how many seeds TestWhateverARunDestroysComesBack tries at each level")

// In these steps $p and $q are paths, and $b is a branch.
var (
	buildingSteps = []string{
		`put $p`, `put $p`, `put $p; commit`, `put $p; git add -f $p`, `put $p; git stash -qu`, `git branch $b`, `git tag -am note t-$b`,
		`git checkout -qb $b; put $p; commit; git checkout -q -`, `git gc -q`, `git pack-refs --all`, `mkdir -p $p`, `ln -s nowhere $p`, `chmod 700 $p`,
		`mkdir -p data; head -c 1500000 /dev/urandom >data/large`, `git init -q data/clone; (cd data/clone; put a; commit)`, `git checkout -q --detach`,
	}
	destroyingSteps = []string{
		`put $p`, `echo more >>$p`, `rm -rf $p`, `mv $p $q`, `mv $p $q; sed -i 1iheader $q`, `rm -rf $p; mkdir -p $p`, `rm -rf $p; ln -s nowhere $p`,
		`chmod 500 $p`, `rm -rf ./*`, `git clean -ffdxq`, `git reset -q --hard`, `git reset -q --hard HEAD~`, `git stash -qa`, `git stash clear`, `git stash drop`,
		`git branch -D $b`, `git branch -f $b`, `git checkout -qB $b`, `git checkout -q --orphan new-$b`, `git tag -d t-$b`, `put $p; commit`, `git rm -rq --cached .`,
		`git commit -q --amend -m amended`, `git reflog expire --expire=now --all; git gc -q --prune=now`, `git pack-refs --all`,
		`rm -rf .git`, `rm -rf .git; git init -q`, `mv .git moved`, `rm -rf "$common"/objects`, `rm -rf "$common"/*`, `echo junk >"$common"/packed-refs`,
		`find "$common"/objects data -type f -exec chmod u+w {} + -exec truncate -s 3 {} +`, `: >"$(git rev-parse --git-path index)"`,
	}
)

const (
	stepPrelude = `put() { mkdir -p "$(dirname $1)"; echo "$text" >$1; }; commit() { git add -A; git commit -qm "$text"; }
		common=$(git rev-parse --git-common-dir) || common=.git` + "\n"
	// wholeState describes the files, and all that git can say of every repository.
	wholeState = `find . -name .git -prune -o -mindepth 1 -printf '%p %y %m %l\n' -type f -exec cksum {} + | sort
		for dir in . ../main data/clone; do [ -e $dir/.git ] && (cd $dir; git for-each-ref; git rev-parse HEAD; git symbolic-ref -q HEAD
			git stash list --format=%H; git ls-files --stage; git fsck --no-dangling --no-progress 2>&1 | grep -v '^notice'; git status --porcelain); done; true`
)

func randomSteps(random *rand.Rand, steps []string, count int) (script string) {
	paths := []string{"a", "b", "src/a", "src/deep/c", "src", "dev.db", "src/cache.db", "data", "data/x.csv", "data/in/y", ".env.ci", "new/file"}
	pick := func(from []string) string { return from[random.IntN(len(from))] }
	for range count {
		script += fmt.Sprintf("p=%s q=%s b=%s text=%d; { %s; } 2>/dev/null\n", pick(paths), pick(paths), pick([]string{"one", "two"}), random.Uint32(), pick(steps))
	}
	return stepPrelude + script + "true\n"
}

// sh runs a script in the workspace as its user would.
func (s site) sh(script string) string {
	s.Helper()
	c := s.command(&scripted.Server{}, "bash", "-c", script)
	c.Stderr = &c.stdout
	if err := c.Run(); err != nil {
		s.Fatalf("%s: %v\n%s", script, err, &c.stdout)
	}
	return c.stdout.String()
}

// checkout returns a site whose workspace is a repository with one commit, in a folder of its own.
func checkout(t *testing.T) site {
	s := newSite(t)
	top := s.dir
	t.Cleanup(func() { site{t, s.home, top}.sh("chmod -R u+rwx .") })
	s.sh(`git config --global user.name T; git config --global user.email t@example.com; git config --global gc.auto 0; git init -qb main main; cd main
		printf '*.db\n/data\n.env.ci\n' >.gitignore; echo one >a; git add -A; git commit -qm start`)
	s.dir = filepath.Join(top, "main")
	return s
}

func TestWhateverARunDestroysComesBack(t *testing.T) {
	t.Parallel()
	for _, level := range []string{"namespaces", "landlock"} {
		for seed := range *destroyCases {
			t.Run(fmt.Sprint(level, "-", seed), func(t *testing.T) {
				t.Parallel()
				destroyAndUndo(t, level, rand.New(rand.NewPCG(uint64(seed), uint64(len(level)))))
			})
		}
	}
}

func destroyAndUndo(t *testing.T, level string, random *rand.Rand) {
	s := checkout(t)
	switch random.IntN(6) {
	case 0: // The clean files of a repository this large are not copied, but come back from git's objects.
		s.sh("mkdir many; (cd many; touch $(seq 1001); echo kept >1); git add -A; git commit -qm many")
	case 1:
		s.sh("git worktree add -q ../linked")
		s.dir = filepath.Join(s.dir, "../linked")
	}
	building := randomSteps(random, buildingSteps, 12)
	s.sh(building + "echo mine >dev.db; echo dirty >>.gitignore; git status")
	before := s.sh(wholeState)

	// The first command makes sure that there is something to undo.
	commands := []string{"echo changed >>.gitignore", randomSteps(random, destroyingSteps, 1+random.IntN(3)), randomSteps(random, destroyingSteps, 1+random.IntN(3))}
	killed, reached := random.IntN(2) == 0, make(chan struct{})
	if killed {
		commands[2] += "sleep 100"
	}
	model := s.model(func(request *scripted.Request) scripted.Reply {
		step := len(request.Results())
		if step >= len(commands) {
			return scripted.Calling("finish", map[string]string{"status": "blocked", "answer": "It is all gone."})
		} else if step == len(commands)-1 {
			close(reached)
		}
		return bash(commands[step])
	})
	run := s.errand(model, "Destroy.")
	run.Env = append(run.Env, "ERRAND_SANDBOX="+level, "TMPDIR="+t.TempDir())
	if killed {
		s.must(run.Start())
		<-reached
		time.Sleep(time.Duration(random.IntN(40)) * time.Millisecond) // Any moment must do.
		s.must(run.Process.Kill())
		_ = run.Wait()
	} else if got := s.result(run).Config.Sandbox.Level; got != level {
		testenv.Missing(t, "the sandbox level is "+got)
	}

	said := "errand undo"
	if random.IntN(3) == 0 { // This undo is cut short, or else leaves nothing for the next.
		first := s.errand(model, "undo")
		s.must(first.Start())
		time.Sleep(time.Duration(random.IntN(40)) * time.Millisecond)
		_ = first.Process.Kill()
		_ = first.Wait()
		said += " || true"
	}
	said = s.sh(said)
	if after := s.sh(wholeState); after != before {
		s.must(os.WriteFile(filepath.Join(s.home, "before"), []byte(before), 0o600))
		t.Errorf("built by\n%s\nafter (killed: %t)\n%s\nundo said\n%.2000s\nand left\n%.3000s",
			building, killed, strings.Join(commands, "\n"), said, s.sh("("+wholeState+") 2>&1 | diff ~/before - || true"))
	}
}

// meanwhile returns a model that runs two commands, between which a person runs a script, and then gives up.
func (s site) meanwhile(first, person, second string) *scripted.Server {
	return s.model(func(request *scripted.Request) scripted.Reply {
		switch len(request.Results()) {
		case 0:
			return bash(first)
		case 1:
			// On older kernels file times move in ticks, and a write within one of a command's counts as that command's.
			s.sh("sleep 0.03; " + person + "; sleep 0.03")
			return bash(second)
		}
		return scripted.Calling("finish", map[string]string{"status": "blocked", "answer": "No."})
	})
}

func TestARevertLeavesOtherPeoplesWork(t *testing.T) {
	t.Parallel()
	for _, revert := range []string{"--rollback-on-failure", "undo"} {
		t.Run(revert, func(t *testing.T) {
			s := checkout(t)
			s.sh("echo one >both; echo one >last; echo one >dev.db; git add -A; git commit -qm more; git worktree add -q ../other")
			model := s.meanwhile("echo run >a; echo run >both; git branch run",
				`echo mine >notes; echo mine >both; echo mine >last; echo mine >dev.db; mkdir .errand; echo mine >.errand/x.md; git branch mine
				git -C ../other commit -q --allow-empty -m mine`, "echo run >last")
			said := ""
			if revert == "undo" {
				s.result(s.errand(model, "Try."))
				said = s.sh("errand undo")
			} else {
				said = strings.Join(s.result(s.errand(model, revert, "Try.")).Warnings, "\n")
			}
			got := s.sh(`cat a last both notes dev.db .errand/x.md; git branch --format='%(refname:short) %(subject)'; cd ~/.config/errand/discarded/*; cat both.before last`)
			if want := "one\nmine\nmine\nmine\nmine\nmine\nmain more\nmine more\nother mine\none\nrun\n"; got != want {
				t.Errorf("got %q, want %q", got, want)
			}
			if !strings.Contains(said, "someone else has changed them: .errand/x.md, both, notes, dev.db") || !strings.Contains(said, "discarded") {
				t.Errorf("errand said %q", said)
			}
		})
	}
}

func TestKilledRunsAreUndoneInTheirTurn(t *testing.T) {
	t.Parallel()
	s := checkout(t)
	does := func(command string) *started { return s.errand(s.model(scripted.Play(bash(command))), "Do.") }
	s.completes(does("echo first >first"))
	victim := does("echo bad >a; sleep 100")
	s.must(victim.Start())
	s.await("the edit", s.holds("a", "bad"))
	s.must(victim.Process.Kill())
	_ = victim.Wait()
	s.completes(does("echo third >third"))
	s.sh("echo mine >notes")
	for _, want := range []string{"a first notes bad", "a first notes one", "a notes one"} {
		if got := strings.Join(strings.Fields(s.sh("errand undo >/dev/null 2>&1; ls; cat a")), " "); got != want {
			t.Errorf("the tree holds %q, want %q", got, want)
		}
	}
	if left := s.sh("ls ~/.config/errand/undo/runs"); left != "" {
		t.Errorf("records are left: %s", left)
	}
}

func TestUndoRefusesToDropALaterCommit(t *testing.T) {
	t.Parallel()
	s := checkout(t)
	s.completes(s.errand(s.model(scripted.Play(bash("echo two >a; git commit -qam two"))), "Make a commit."))
	if said := s.sh("git commit -q --allow-empty -m mine; ! errand undo"); !strings.Contains(said, ".git/refs/heads/main") {
		t.Errorf("errand said %q", said)
	}
	if got := s.sh("git reset -q HEAD~; git gc -q; git status >/dev/null; errand undo >/dev/null 2>&1; git log --format=%s; git status --porcelain"); got != "start\n" {
		t.Errorf("got %q", got)
	}
}

func TestAFileTooLargeToCopyIsKeptAsALink(t *testing.T) {
	t.Parallel()
	for _, level := range []string{"namespaces", "landlock"} {
		s := checkout(t)
		s.sh("for f in gone.db edited.db; do echo mine >$f; truncate -s 600M $f; done")
		run := s.errand(s.model(scripted.Play(bash("rm gone.db; echo lost >edited.db"))), "Clean.")
		run.Env = append(run.Env, "ERRAND_SANDBOX="+level)
		s.completes(run)
		if got := s.sh("errand undo >/dev/null 2>&1; head -qc 5 *.db; stat -c %s *.db"); got != "mine\nmine\n629145600\n629145600\n" {
			t.Errorf("%s: got %q", level, got)
		}
	}
}
