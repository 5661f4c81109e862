package endtoend

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/errand/errand/providers/scripted"
)

const waitForGo = "echo yes >started; until [ -e go ]; do sleep .02; done"

var givesUp = scripted.Calling("finish", map[string]string{"status": "blocked", "answer": "No."})

func TestWhatAPersonDoesBetweenCommandsIsNotTheRunsChange(t *testing.T) {
	t.Parallel()
	for _, flag := range []string{"--rollback-on-failure", "--no-session"} {
		s := checkout(t)
		s.sh("mkdir dir; echo one | tee b dir/c; git add -A; git commit -qm more; git branch old")
		model := s.meanwhile("true", "echo mine | tee notes a; rm -r b dir; git branch -D old", "touch made")
		result := s.result(s.errand(model, flag, "--diff", "../patch", "Try."))
		if got := s.sh("grep ^diff ../patch; git status --porcelain | grep -v made; git branch"); got !=
			"diff --git a/made b/made\n M a\n D b\n D dir/c\n?? notes\n* main\n" {
			t.Errorf("%s: got %q", flag, got)
		}
		if said := strings.Join(result.Warnings, "\n"); !strings.Contains(said, "someone else changed them during the run: a, b, dir/c, notes") {
			t.Errorf("%s: errand said %q", flag, said)
		}
	}
}

func TestARollbackBringsBackWhatAPersonSavedAndTheRunOverwrote(t *testing.T) {
	t.Parallel()
	const person = "mkdir new; echo mine | tee notes new/file >>a; git add new; git commit -qm mine; echo mine >new/more"
	for _, command := range []string{"git clean -qfdx; git checkout -q .", "sed -i s/mine/theirs/ * new/*", "git add -A; git commit -qm run; rm -r *"} {
		s := checkout(t)
		result := s.result(s.errand(s.meanwhile("touch made", person, command), "--rollback-on-failure", "Try."))
		got := s.sh("git status --porcelain; git log --format=%s; grep -h mine a notes new/*")
		if got != " M a\n?? new/more\n?? notes\nmine\nstart\nmine\nmine\nmine\nmine\n" {
			t.Errorf("%s: got %q, and errand said %q", command, got, result.Warnings)
		}
		if !strings.Contains(strings.Join(result.Warnings, "\n"), "someone else") {
			t.Errorf("%s: errand said %q", command, result.Warnings)
		}
	}
}

func TestAFileThatTheRunOnlyReadIsNotItsChange(t *testing.T) {
	t.Parallel()
	s := checkout(t)
	s.sh("sleep .03")
	if result := s.result(s.errand(s.meanwhile("cat a", "echo mine >>a", "true"), "Try.")); len(result.Changes) > 0 {
		t.Errorf("the changes are %v", result.Changes)
	}
}

func TestUndoDoesNotPassARunThatStoredNothing(t *testing.T) {
	t.Parallel()
	for command, want := range map[string]string{"touch new.db": "a\ngood\n", "git branch new": "a\ngood\n", "git status": "a\n"} {
		s := checkout(t)
		s.sh("echo '*.db' >.git/info/exclude")
		s.completes(s.errand(s.model(scripted.Play(bash("touch good"))), "Write."))
		s.completes(s.errand(s.model(scripted.Play(bash(command))), "--no-session", "Go."))
		if got := s.sh("errand undo >/dev/null 2>&1 || true; ls -I '*.db'"); got != want {
			t.Errorf("%s: got %q", command, got)
		}
	}
}

func TestARollbackLeavesAnotherRunsWork(t *testing.T) {
	t.Parallel()
	for _, flag := range []string{"--session-name=second", "--no-session"} {
		s := checkout(t)
		first := s.errand(s.model(scripted.Play(bash(waitForGo), givesUp)), "--rollback-on-failure", "Wait.")
		s.must(first.Start())
		s.await("the command", s.holds("started", "yes"))
		second := s.model(scripted.Play(bash("echo B >named; echo B >unnamed$((1+1)); git add named; git commit -qm second; git tag v1")))
		if result := s.result(s.errand(second, flag, "Write.")); len(result.Changes) != 2 {
			t.Errorf("%s: the second run changed %v", flag, result.Changes)
		}
		s.sh("sleep .03; touch go")
		s.result(first)
		got := s.sh("ls; git log --format=%s; git tag; git status --porcelain")
		if got != "a\nnamed\nunnamed2\nsecond\nstart\nv1\n?? unnamed2\n" {
			t.Errorf("%s: got %q", flag, got)
		}
	}
}

func TestARollbackSaysWhatItLeftInASharedRepository(t *testing.T) {
	t.Parallel()
	for _, level := range []string{"namespaces", "landlock"} {
		s := checkout(t)
		s.sh("git branch spare; git worktree add -q ../job -b job; git worktree add -q ../done -b done")
		s.dir = filepath.Join(s.dir, "../job")
		model := s.model(scripted.Play(bash("git tag own; git commit -q --allow-empty -m own; git config user.name Model; "+waitForGo), givesUp))
		run := s.errand(model, "--rollback-on-failure", "Wait.")
		run.Env = append(run.Env, "ERRAND_SANDBOX="+level)
		s.must(run.Start())
		s.await("the command", s.holds("started", "yes"))
		s.sh(`cd ../main; git tag v1; git remote add up ../up; git config pull.rebase true
			git worktree remove ../done; git branch -qD spare done; touch ../job/go`)
		said := strings.Join(s.result(run).Warnings, "\n")
		got := s.sh("git for-each-ref --format='%(refname:short)'; git remote; git config user.name; git worktree list | wc -l")
		if got != "job\nmain\nv1\nup\nT\n2\n" || !strings.Contains(said, "refs/heads/spare (deleted, was ") ||
			!strings.Contains(said, "refs/tags/v1") {
			t.Errorf("%s: got %q, and errand said %q", level, got, said)
		}
	}
}

func TestARunThatEndsBeforeTheModelIsStillTheLatest(t *testing.T) {
	t.Parallel()
	for signal, flag := range map[syscall.Signal]string{syscall.SIGTERM: "--verify", syscall.SIGKILL: "--setup"} {
		s, signals := checkout(t), t.TempDir()
		model := s.model(scripted.Play())
		s.completes(s.errand(model, "FIRST-JOB"))
		run := s.errand(model, "--allow-write", signals, flag, "touch "+signals+"/started; sleep 100", "SECOND-JOB")
		s.must(run.Start())
		s.await("the command", func() bool { _, err := os.Stat(signals + "/started"); return err == nil })
		s.must(run.Process.Signal(signal))
		_ = run.Wait()
		s.result(s.errand(model, "--resume", "latest"))
		requests := model.Requests()
		if sent := string(requests[len(requests)-1].Body); !strings.Contains(sent, "SECOND-JOB") || strings.Contains(sent, "FIRST-JOB") {
			t.Errorf("after %v in %s, the model was sent %.3000s", signal, flag, sent)
		}
	}
}

func TestResumingTakesBackAHalfAppliedAttempt(t *testing.T) {
	t.Parallel()
	s := checkout(t)
	model := s.model(scripted.Play(bash("mkdir many; cd many; for n in $(seq 1000 3999); do echo new >$n; done")))
	run := s.errand(model, "--attempts", "2", "Write.")
	run.Env = append(run.Env, "TMPDIR="+t.TempDir())
	s.must(run.Start())
	s.await("the first file", s.holds("many/1000", "new"))
	s.must(run.Process.Kill())
	_ = run.Wait()
	said := strings.Join(s.result(s.errand(model, "--resume", "latest")).Warnings, "\n")
	if got := s.sh("git status --porcelain | head"); got != "" || !strings.Contains(said, "are not in the workspace") {
		t.Errorf("the tree has %q, and errand said %q", got, said)
	}
}

func TestUndoDataDoesNotPileUp(t *testing.T) {
	t.Parallel()
	s := checkout(t)
	s.sh("head -c 4000000 /dev/urandom >blob; git add blob; git commit -qm blob; git rm -q blob; git commit -qm gone; git gc -q")
	megabytes := func() int {
		size, _ := strconv.Atoi(strings.Fields(s.sh("du -sk ~/.config/errand"))[0])
		return size >> 10
	}
	job := s
	for n := range 4 {
		job.dir = filepath.Join(s.dir, fmt.Sprint("../job", n))
		s.sh("git clone -q --no-hardlinks . " + job.dir + "; sleep .05")
		job.completes(job.errand(s.model(scripted.Play(bash("ls"))), "Look."))
	}
	if size := megabytes(); size > 5 {
		t.Errorf("four equal clones take %d MiB", size)
	}
	job.sh("head -c 9000000 /dev/urandom >large.db; head -c 3000000 /dev/urandom >small.db")
	job.completes(job.errand(s.model(scripted.Play(bash("rm *.db"))), "--session-name", "removes", "Clean."))
	if s.sh("rm -rf ../job*; errand session delete removes"); megabytes() > 1 {
		t.Errorf("after the workspaces and the session have gone:\n%s", s.sh("du -ak ~/.config/errand"))
	}
}
