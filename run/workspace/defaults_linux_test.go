package workspace

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/internal/testenv"
	"github.com/errand/errand/schemas"
)

func TestHomeIsClosedButForWhatBuildsNeed(t *testing.T) {
	onEveryKernel(t, func(t *testing.T, s confinedSite) {
		for _, name := range []string{".bashrc", "Documents/taxes", "code/other/.env", ".config/app/token", ".cargo/credentials.toml", "sdk2/notes"} {
			s.put("../home/"+name, "CLOSED")
		}
		for _, name := range []string{".cargo/registry/a", "go/pkg/mod/a", "sdk2/lib/a", "named/a", "jdk/a"} {
			s.put("../home/"+name, "open")
		}
		s.put("../home/sdk2/bin/tool", "#!/bin/sh\ncat ~/sdk2/lib/a")
		s.put("../home/dotfiles/gitconfig", "[include]\npath = ~/.gitconfig.work\n")
		s.put("../home/.gitconfig.work", "[user]\nname = Ann\n")
		s.put("../home/.m2/settings.xml", "<mirror>internal</mirror><password>made-up-4f9a1c77</password>")
		s.put("../home/.npmrc", "registry=https://example.com\n//example.com/:_authToken=made-up-5e8b2d66\n")
		s.host("cd; chmod +x sdk2/bin/tool; ln -s dotfiles/gitconfig .gitconfig; mkdir bin; ln -s ../sdk2/bin/tool bin")
		s.setenv("PATH="+s.home+"/bin:"+os.Getenv("PATH"), "JAVA_HOME="+s.home+"/jdk", "NOTES="+s.home+"/Documents")
		s.options.Permissions.AllowRead = schemas.List{"~/named"}
		s.open()
		lacks(t, s.run("grep -rs CLOSED ~; cat ~/.bashrc ~/.cargo/credentials.toml").Output, "CLOSED")
		equal(t, s.succeeds("cd; cat .cargo/registry/a go/pkg/mod/a named/a jdk/a; tool; git config user.name"), strings.Repeat("open", 5)+"Ann\n")
		contains(t, s.fails("cat ~/Documents/taxes"), "--allow-read "+s.home+"/Documents/taxes")
		lacks(t, s.fails("cat ~/missing"), "--allow-read")
		out := s.run(`cat ~/.m2/settings.xml ~/.npmrc; base64 -w0 "$npm_config_userconfig" | base64 -d | tr a-z A-Z`).Output
		contains(t, out, "internal", "REGISTRY=")
		lacks(t, out, "4f9a1c77", "5e8b2d66", "5E8B2D66")
		lacks(t, s.succeeds("tr a-z A-Z <~/.m2/settings.xml"), "4F9A1C77")
	})
}

func TestAWorkspaceInTheHomeFolder(t *testing.T) {
	atBothLevels(t, func(t *testing.T, s confinedSite) {
		s.put("../home/code/other/a", "CLOSED")
		s.host("git clone -q . ~/code/main; git -C ~/code/main worktree add -q ../linked; mkdir ~/code/main/sub")
		for _, dir := range []string{"code/linked", "code/main/sub"} {
			s.options.Dir = filepath.Join(s.home, dir)
			s.open()
			s.succeeds("touch new && git add -A && git commit -qm new && git diff --exit-code")
			lacks(t, s.fails("cat ~/code/other/a"), "CLOSED")
		}
	})
}

func TestOtherRunsTempFoldersAreClosed(t *testing.T) {
	onEveryKernel(t, func(t *testing.T, s confinedSite) {
		s.host("mkdir ../tmp")
		s.setenv("TMPDIR=" + s.base + "/tmp")
		other, err := files.NewScratch(s.base + "/tmp")
		check(t, errors.Join(err, os.WriteFile(other.Dir+"/copy", []byte("CLOSED"), 0o600)))
		s.open()
		lacks(t, s.fails("cat "+other.Dir+"/copy"), "CLOSED")
		check(t, other.Remove())
	})
}

func TestNoWritePassesThroughAHardLink(t *testing.T) {
	for _, dir := range []string{".venv/lib", "node_modules/.pnpm/a/node_modules/a"} {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			onEveryKernel(t, func(t *testing.T, s confinedSite) {
				s.host("mkdir -p ../store " + dir + "; for f in a b c d e f; do echo safe >../store/$f; done; chmod 444 ../store/d; ln ../store/* " + dir)
				w := s.open()
				root, rel, err := w.Root(s.ctx, dir+"/e", true)
				check(t, err)
				check(t, errors.Join(root.WriteFile(rel, []byte("5\n"), 0o600), root.Close(), w.WriteFile(s.ctx, dir+"/f", []byte("6\n"))))
				s.succeeds("set -e; cd " + dir + `; echo 1 >>a; echo 2 >"$PWD/b"; truncate -s 2 c; chmod u+w d; printf X 1<>d`)
				equal(t, s.host("cat ../store/*"), strings.Repeat("safe\n", 6))
				equal(t, s.host("cat "+dir+"/*"), "safe\n1\n2\nsaXafe\n5\n6\n")
			})
		})
	}
}

func TestCommandsThatEatResourcesAreEnded(t *testing.T) {
	for variable, script := range map[string]string{
		"ERRAND_MAX_MEMORY=40M":   `hold() { x=$(head -c 30000000 /dev/zero | tr '\0' x); sleep 100; :; }; hold & hold & wait`,
		"ERRAND_MAX_PROCESSES=20": "for i in $(seq 40); do setsid sleep 100 & done; sleep 100",
	} {
		name, _, _ := strings.Cut(variable, "=")
		t.Run(name, func(t *testing.T) {
			withAndWithoutSandbox(t, func(t *testing.T, s *site) {
				s.setenv(variable)
				w := s.open()
				out, err := w.Run(s.ctx, Command{Script: script, Origin: ByCaller})
				check(t, err)
				equal(t, out.ExitCode, 137)
				contains(t, out.Output, name)
				out, err = w.Run(s.ctx, Command{Script: "echo next", Origin: ByCaller})
				check(t, err)
				equal(t, out.Output, "next\n")
			})
		})
	}
}

// TestACommandThatFillsTheDiskIsEnded runs in a mount namespace of its own, on a small tmpfs.
func TestACommandThatFillsTheDiskIsEnded(t *testing.T) {
	if os.Getenv("SMALL_DISK") == "" {
		t.Parallel()
		if out, err := exec.Command("unshare", "-Urm", "true").CombinedOutput(); err != nil {
			testenv.Missing(t, "this test needs a mount namespace: "+string(out))
		}
		self, _ := os.Executable()
		cmd := exec.Command("unshare", "-Urm", "sh", "-ec", `mount -t tmpfs -o size=40m tmpfs "$SMALL_DISK"; exec "$0" -test.run '^`+t.Name()+`$'`, self)
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "SMALL_DISK=" + t.TempDir()}
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	s := newSite(t)
	s.options.Dir = os.Getenv("SMALL_DISK")
	s.open()
	contains(t, s.fails("while :; do echo a line of a log that has no end; done >log 2>/dev/null"), "about to be full")
	s.succeeds("sleep 0.1; rm log")
}

func TestAPersonsSettingsAreKeptWhenTheyArePutBack(t *testing.T) {
	atBothLevels(t, func(t *testing.T, s confinedSite) {
		s.options.Discarded = filepath.Join(s.home, "state", "discarded")
		s.open()
		s.succeeds("sleep 100 &")
		s.put(".errand/commands/mine.md", "mine")
		contains(t, s.succeeds("true"), s.options.Discarded)
		equal(t, s.host("cat ~/state/discarded/*/.errand/commands/mine.md"), "mine")
	})
}

func TestAServerInACopyIsGivenTheCopy(t *testing.T) {
	s := fullSite(t)
	s.host("cp -a . ../repo-copy; ln -s repo ../alias")
	s.options.Dir, s.options.Original = s.repo+"-copy", s.repo
	p, err := s.open().Start(s.ctx, Server{
		Argv: []string{"sh", "-c", `touch "$0/a" "${1#--root=}/b" "$ROOT/c" "$2/d"`, s.repo, "--root=" + s.repo, s.base + "/alias"}, Env: []string{"ROOT=" + s.repo},
	})
	check(t, err)
	check(t, p.Wait())
	equal(t, s.host("ls . ../repo-copy | xargs"), ".: README.md ../repo-copy: README.md a b c d\n")
}

func TestAPasswordThatNamesAFolderGarblesNoPath(t *testing.T) {
	s := fullSite(t)
	s.put("src/shopfront/db.py", "")
	s.put(".env", "POSTGRES_PASSWORD=shopfront\n")
	s.open()
	equal(t, s.succeeds("ls src; cat .env"), "shopfront\nPOSTGRES_PASSWORD=[masked:POSTGRES_PASSWORD]\n")
	equal(t, s.write("src/[masked:POSTGRES_PASSWORD]/new.py") != nil, true)
}

func TestSecretsInGitHistoryAreMasked(t *testing.T) {
	s := fullSite(t)
	s.host("echo DB_PASSWORD=madeup7Kq2x >.env; git add .env; git commit -qm oops; git rm -q .env; git commit -qm removed")
	s.open()
	lacks(t, s.succeeds("git log -p; git show HEAD~:.env"), "madeup")
}

func TestAServersWriteToTheOriginalIsNoticed(t *testing.T) {
	s := fullSite(t)
	s.put("sub/a", "")
	s.host("git add -A; cp -a . ../copy")
	s.options.Dir, s.options.Original = s.base+"/copy/sub", s.repo+"/sub"
	w := s.open()
	equal(t, string(w.ArgumentsInCopy([]byte(`["`+s.repo+`/sub/a","see `+s.repo+`/sub"]`))), `["`+s.base+`/copy/sub/a","see `+s.repo+`/sub"]`)
	check(t, w.Check(s.ctx, ActionTool, "files__write"))
	s.put("README.md", "changed")
	paths, err := w.ChangedInOriginal(s.ctx)
	check(t, err)
	equal(t, strings.Join(paths, " "), s.repo+"/README.md")
}
