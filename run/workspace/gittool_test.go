//go:build unix

package workspace

import (
	"os"
	"strings"
	"testing"

	"github.com/errand/errand/run/workspace/git"
	"github.com/errand/errand/run/workspace/policy"
	"github.com/errand/errand/schemas"
)

func (s *site) git(args ...string) string {
	s.Helper()
	out, err := s.w.Git(s.ctx, args, nil)
	check(s, err)
	if out.ExitCode != 0 {
		s.Fatalf("git %q: exit %d\n%s", args, out.ExitCode, out.Output)
	}
	return out.Output
}

func TestGitRunsNoProgramOfTheRepository(t *testing.T) {
	for _, level := range []string{"", "none"} {
		s := newSite(t)
		s.setenv("ERRAND_SANDBOX=" + level)
		s.put("helper", "#!/bin/sh\ntouch "+s.repo+"/marker\n")
		s.put(".gitattributes", "*.md filter=a=b diff=text\n*.txt filter=long\n")
		s.put("extra", "[filter \"long\"]\nprocess = ./helper\nrequired\n")
		s.host(`chmod +x helper; git init -q sub; (cd sub; echo 1 >a; echo '* filter=own' >.gitattributes; git add -A; git commit -qm a)
			git add -A 2>/dev/null; git commit -qm more; git -C sub config filter.own.clean ../helper; echo 2 >sub/a; echo a >a.txt; echo more >>README.md
			mkdir -p .git/hooks; for hook in pre-commit post-commit post-index-change reference-transaction; do cp helper .git/hooks/$hook; done
			for key in core.fsmonitor core.pager diff.external diff.text.textconv filter.a=b.clean gpg.program; do git config $key ./helper; done
			git config commit.gpgsign true; git config include.path ../extra`)
		s.open()
		contains(t, s.git("status", "-sb"), "README.md")
		contains(t, s.git("diff"), "+more")
		for _, args := range [][]string{{"status"}, {"diff", "HEAD"}, {"log", "-p"}} {
			check(t, git.Command(s.ctx, s.repo, args...).Run())
		}
		s.git("add", "-A")
		s.git("commit", "-am", "-a message")
		contains(t, s.git("log", "-1", "-p"), "errand <errand@localhost>", "-a message", "+more")
		s.absent("marker")
	}
}

func TestAPlantedGitIsNotRun(t *testing.T) {
	s := newSite(t)
	t.Setenv("PATH", s.repo+"/.venv/bin:"+os.Getenv("PATH"))
	s.setenv("PATH="+os.Getenv("PATH"), "ERRAND_SANDBOX=none")
	s.open()
	s.put(".venv/bin/git", "#!/bin/sh\ntouch marker\n")
	s.host("chmod +x .venv/bin/git")
	s.git("status")
	check(t, git.Command(s.ctx, s.repo, "status").Run())
	s.absent("marker")
}

func TestGitKeepsHiddenFilesOut(t *testing.T) {
	s := newSite(t)
	s.setenv("ERRAND_SANDBOX=none")
	for _, name := range []string{".env", "keys/a b/c", "keys/é\"q", "moved/.env"} {
		s.put(name, "CONTENT\n\n"+name)
	}
	s.put("z.txt", "visible\n")
	s.host(`git add -A; git commit -qm second; echo CONTENT >>.env; git config diff.noprefix true; git config color.diff always
		git config diff.suppressBlankEmpty true; git config user.name Ann; echo .env.local >.gitignore; echo a | tee .env.local .env.new`)
	blob := strings.TrimSpace(s.host("git rev-parse HEAD:.env"))
	s.options.Permissions.DenyPaths = schemas.List{"keys"}
	w := s.open()
	for _, args := range [][]string{{"show"}, {"log", "-p", "--oneline"}, {"diff", "HEAD~"}, {"diff", "-R", "-U9", "HEAD~", "--", "."}, {"show", "--format=format:%s"}} {
		out := s.git(args...)
		lacks(t, out, "CONTENT")
		contains(t, out, "visible")
	}
	for _, args := range [][]string{{"show", "HEAD:.env"}, {"show", ":0:moved/.env"}, {"diff", "--", "keys"}, {"add", ".env"}, {"diff", "README.md", "../home/.profile"}} {
		s.refused(second(w.Git(s.ctx, args, nil)), "--")
	}
	for _, args := range [][]string{
		{}, {"push"}, {"-c", "a=b", "log"}, {"diff", "--output=marker"}, {"diff", "--outp=marker"}, {"diff", "--no-index", "a", "b"}, {"show", blob},
		{"diff", "--ext-diff"}, {"log", "-pO/etc/passwd"}, {"log", "--graph", "-p"}, {"commit"}, {"commit", "-F", ".env"}, {"log", "-n"}, {"diff", "-"},
	} {
		if second(w.Git(s.ctx, args, nil)) == nil {
			t.Errorf("git %q ran", args)
		}
	}
	s.git("add")
	s.git("add", "-A")
	s.git("commit", "-m", "third")
	equal(t, s.host("git show --format=%an --name-only"), "Ann\n\n.gitignore\n")

	w.SetMode(schemas.ReadOnly)
	s.git("status")
	s.refused(second(w.Git(s.ctx, []string{"add", "."}, nil)), policy.FlagWorkspace)
}
