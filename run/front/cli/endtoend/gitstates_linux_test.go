package endtoend

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/errand/errand/providers/scripted"
)

var gitCases = flag.Int("git.cases", 6, "how many seeds TestGitStates tries in each format of refs")

// Each script starts in the folder that the one before it ended in. The workspace ends up as work, and the second party has other.
var (
	gitStart = `git init -qb main origin; cd origin; mkdir in out; echo base | tee a b in/c out/d; commit; echo more >>b; commit
		git checkout -qb side; echo side >a; commit; echo side >in/e; commit; git checkout -q main; echo main >a; commit; cd ..`
	gitLayouts = []string{
		`git clone -q origin work; cd work`,
		`git clone -q origin first; git -C first checkout -qb first; git -C first worktree add -q ../work main; cd work`,
		`git clone -q --depth 3 --no-single-branch file://$PWD/origin work; cd work`,
		`git clone -q origin work; cd work; git sparse-checkout set in`,
		`git clone -q --separate-git-dir store origin work; cd work`,
		`git clone -q origin work; cd work; git -c protocol.file.allow=always submodule -q add ../origin sub
			git config -f .gitmodules submodule.sub.url x; commit`,
	}
	gitShared     = `git branch -q --no-track side origin/side; git branch old; git branch spare; git worktree add -q ../other -b job`
	gitOperations = []string{
		`true`, `echo mine >>b`, `echo mine >>b; git stash -q; echo mine >>in/c; git stash -q`, `echo mine >new; git add new`,
		`! git merge side`, `git checkout -q side; ! git rebase main`, `! git cherry-pick side~ side`, `git bisect start main main~2`,
	}
	modelSteps = []string{
		`echo $n >>b`, `echo $n >in/f$n; git add -N in/f$n`, `echo $n >a; git add -A`, `echo $n >>b; commit`, `git mv b in/b$n`,
		`git commit -q --amend -m $n`,
		`git merge side`, `git rebase side`, `git cherry-pick side~ side`, `git revert --no-commit HEAD`,
		`git bisect reset`, `git reset -q --hard HEAD~`,
		`echo both >a; git add -A; git merge --continue || git rebase --continue || git cherry-pick --continue`,
		`git merge --abort || git rebase --abort || git cherry-pick --abort`,
		`echo $n >>b; git stash -q`, `echo $n >>b; git stash -q; echo $n >>in/c; git stash -q`, `git stash pop`,
		`git stash drop stash@{1}`, `git stash clear`,
		`git checkout -qb topic`, `git checkout -q --detach`, `git branch -D old`, `git branch -f old side`,
		`git tag -am note v1`, `git notes add -fm $n`,
		`git gc -q`, `test -d sub && cd sub && echo $n >>b && commit`,
	}
	// No step of the model's depends on these.
	secondSteps = []string{
		`echo $n >>b; commit`, `git checkout -qb theirs$n; git commit -q --allow-empty -m $n; git checkout -q -`, `git tag theirs-$n`,
		`echo $n >>b; git stash -q`, `git fetch -q ../origin side:refs/remotes/up/$n`, `git config branch.job.description $n`,
		`git worktree add -q ../third$n -b third$n`, `git branch -f spare origin/side`, `git merge origin/side`,
	}
)

const (
	gitPrelude = `commit() { git add -A; git commit -qm "step $n"; }` + "\n"
	// gitState is all that git says of the workspace and of the second party's working tree.
	gitState = `for dir in . sub ../other; do [ -e $dir/.git ] && (cd $dir; echo "== $dir"; git for-each-ref; git stash list --format='%H %gs'
		git status | sed -E 's/^(HEAD detached|Not currently on any branch).*/detached/'
		git ls-files --stage -t; git diff; git ls-files -oz | xargs -0r cksum; git config --get-regexp description; git worktree list | wc -l
		for ref in HEAD MERGE_HEAD CHERRY_PICK_HEAD REVERT_HEAD; do echo $ref $(git rev-parse -q --verify $ref); done
		git fsck --no-dangling --no-progress 2>&1 | grep -v '^notice'); done; true`
)

// gitCase is one draw: a state of git, the model's commands, and a second party's.
type gitCase struct {
	*testing.T
	env                  []string
	setUp, model, second string
	level                string
	// during is true if the second party works while a command is running, and false if it does while the model is thinking.
	during bool
}

func TestGitStates(t *testing.T) {
	t.Parallel()
	const date = "2020-01-01T00:00:00Z" // Equal work then gives equal commits.
	for _, format := range []string{"files", "reftable"} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			env := []string{"GIT_AUTHOR_DATE=" + date, "GIT_COMMITTER_DATE=" + date, "GIT_EDITOR=true", "GIT_DEFAULT_REF_FORMAT=" + format}
			if format == "reftable" {
				env = append(env, "PATH="+pathWithReftable(t))
			}
			for seed := range *gitCases {
				t.Run(fmt.Sprint(seed), func(t *testing.T) {
					t.Parallel()
					drawGitCase(t, env, seed, uint64(len(format))).check()
				})
			}
		})
	}
}

// pathWithReftable prefers the git that .ci/run installs.
func pathWithReftable(t *testing.T) string {
	cache, _ := os.UserCacheDir()
	path := filepath.Join(cache, "errand-ci", "git", "bin") + ":" + os.Getenv("PATH")
	probe := exec.Command("sh", "-c", "git init -q --ref-format=reftable")
	probe.Dir, probe.Env = t.TempDir(), []string{"PATH=" + path}
	if probe.Run() != nil {
		t.Skip("this test needs git 2.45")
	}
	return path
}

func drawGitCase(t *testing.T, env []string, seed int, stream uint64) gitCase {
	random := rand.New(rand.NewPCG(uint64(seed), stream))
	steps := func(from []string, count int) (script string) {
		for range count {
			script += fmt.Sprintf("n=%d; (%s) >/dev/null 2>&1\n", random.Uint32(), from[random.IntN(len(from))])
		}
		return script + "true\n"
	}
	return gitCase{
		T: t, env: env, level: []string{"namespaces", "landlock"}[random.IntN(2)], during: random.IntN(3) > 0,
		setUp: strings.Join([]string{
			"set -e", gitStart, gitLayouts[seed%len(gitLayouts)], gitShared, gitOperations[random.IntN(len(gitOperations))], "true",
		}, "\n"),
		model:  steps(modelSteps, 1+random.IntN(4)) + "echo done >in/done\n",
		second: "cd ../other\n" + steps(secondSteps, 1+random.IntN(4)),
	}
}

func (c gitCase) sh(s site, script string) string {
	c.Helper()
	return s.sh("export '" + strings.Join(c.env, "' '") + "'\n" + gitPrelude + script)
}

func (c gitCase) build() site {
	s := newSite(c.T)
	c.sh(s, `printf '[user]\nname = T\nemail = t@example.com\n[maintenance]\nauto = false\n' >~/.gitconfig; `+c.setUp)
	s.dir = filepath.Join(s.dir, "work")
	return s
}

// run returns the site after a run, and what the result says.
func (c gitCase) run(flags ...string) (site, string) {
	s, signals := c.build(), c.TempDir()
	command := gitPrelude + c.model
	if c.during {
		command += fmt.Sprintf("touch %[1]s/started; until [ -e %[1]s/go ]; do sleep .02; done", signals)
	}
	model := s.model(func(request *scripted.Request) scripted.Reply {
		if len(request.Results()) == 0 {
			return bash(command)
		}
		if !c.during {
			c.sh(s, "sleep .03\n"+c.second)
		}
		return scripted.Calling("finish", map[string]string{"status": "done", "answer": "Done."})
	})
	run := s.errand(model, append(flags, "--allow-write", signals, "Work.")...)
	run.Env = append(append(run.Env, c.env...), "ERRAND_SANDBOX="+c.level)
	s.must(run.Start())
	if c.during {
		s.await("the command", func() bool { _, err := os.Stat(signals + "/started"); return err == nil })
		c.sh(s, c.second+"touch "+signals+"/go")
	}
	result := s.result(run)
	if result.Error != nil && result.Error.Code != "conflict" { // The model's commands may leave a merge unfinished.
		c.Errorf("with %q: %v", flags, result.Error)
	}
	return s, fmt.Sprintf("%s %+v %+v", result.Status, result.Error, result.Changes)
}

func (c gitCase) same(what string, s site, want string) {
	c.Helper()
	if got := c.sh(s, gitState); got != want {
		s.must(os.WriteFile(filepath.Join(s.home, "want"), []byte(want), 0o600))
		c.Errorf("%s differs:\n%.2500s", what, c.sh(s, "("+gitState+") 2>&1 | diff ~/want - || true"))
	}
}

func (c gitCase) check() {
	byHand, alone := c.build(), c.build()
	c.sh(byHand, c.model+c.second)
	c.sh(alone, c.second)
	both, onlySecond := c.sh(byHand, gitState), c.sh(alone, gitState)

	dry, want := c.run("--dry-run")
	c.same("after a dry run, the state", dry, onlySecond)
	for _, flags := range [][]string{nil, {"--attempts", "2"}} {
		s, said := c.run(flags...)
		if said != want {
			c.Errorf("with %q the result is\n%s\nand that of a dry run\n%s", flags, said, want)
		}
		c.same(fmt.Sprintf("with %q, the state", flags), s, both)
		said = c.sh(s, "errand undo || true")
		c.same(fmt.Sprintf("with %q and an undo that said\n%.700s\nthe state", flags, said), s, onlySecond)
	}
	if c.Failed() {
		c.Logf("at %s, after\n%s\nthe model ran\n%s\nand the second party (during a command: %t)\n%s",
			c.level, strings.TrimPrefix(c.setUp, "set -e\n"+gitStart), c.model, c.during, c.second)
	}
}
