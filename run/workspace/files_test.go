//go:build unix

package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/workspace/changes"
	"github.com/errand/errand/run/workspace/policy"
	"github.com/errand/errand/schemas"
)

const anySize = 1 << 20

func (s *site) read(path string) error  { return second(s.w.ReadFile(s.ctx, path, anySize)) }
func (s *site) write(path string) error { return s.w.WriteFile(s.ctx, path, []byte("new")) }

func TestPathPolicy(t *testing.T) {
	s := newSite(t)
	for _, name := range []string{
		".env", ".env.example", "a/.ENV.local", "venv/.env/bin/activate", "secrets/a", "a/b/c.pem", "a/secrets/b", "store.db", "store.db-wal", "events",
		"errand.yaml", "errand.yml", ".mcp.json", ".errand/x", ".env.test", "../sibling/a", "../repo2/a", "../readable/a", "../writable/a", "../home/.ssh/id", "../home/notes",
	} {
		s.put(name, "old")
	}
	s.host(`ln -s ../sibling out; ln -s ../sibling/new dangling; ln -s .env alias; ln -s "$PWD/README.md" absolute; ln -s .git/hooks hooks
		ln -s ../repo/a/new.txt pending; git config core.hooksPath .husky; git config include.path ../included.cfg`)
	s.options.Private, s.options.Settings = []string{"store.db", "store.db-wal"}, []string{"events"}
	s.options.Permissions = schemas.Permissions{
		DenyPaths: schemas.List{"secrets/**", "*.pem"}, AllowRead: schemas.List{"../readable", "~", ".env.test"}, AllowWrite: schemas.List{"../writable"},
	}
	w := s.open()
	const allowed = ""
	for path, flags := range map[string][2]string{
		"README.md": {}, "absolute": {}, ".env.example": {}, "venv/.env/bin/activate": {}, "a/secrets/b": {}, "../writable/a": {}, ".env.test": {},
		".env": {"--allow-read", "--allow-read"}, "a/.ENV.local": {"--allow-read", "--allow-read"}, "alias": {"--allow-read", "--allow-read"},
		"secrets/a": {"--deny-path", "--deny-path"}, "secrets": {"--deny-path", "--deny-path"}, "a/b/c.pem": {"--deny-path", "--deny-path"},
		"store.db": {policy.FlagFull, policy.FlagFull}, "store.db-wal": {policy.FlagFull, policy.FlagFull},
		".git/config": {policy.FlagFull, policy.FlagFull}, "hooks/pre-commit": {policy.FlagFull, policy.FlagFull}, "a/.git/config": {policy.FlagFull, policy.FlagFull},
		"events": {allowed, policy.FlagFull}, "errand.yaml": {allowed, policy.FlagFull}, "errand.yml": {allowed, policy.FlagFull}, ".mcp.json": {allowed, policy.FlagFull}, ".errand/x": {allowed, policy.FlagFull},
		"out/a": {"--allow-read", "--allow-write"}, "dangling": {"--allow-read", "--allow-write"}, "../repo2/a": {"--allow-read", "--allow-write"},
		"../readable/a": {allowed, "--allow-write"}, "~/notes": {allowed, "--allow-write"}, "~/.ssh/id": {"--allow-read", "--allow-read"},
	} {
		for i, act := range []func(string) error{s.read, s.write} {
			if err := act(path); flags[i] != allowed {
				s.refused(err, flags[i])
			} else if err != nil {
				t.Errorf("%s: %v", path, err)
			}
		}
	}
	s.refused(s.write(".husky/pre-commit"), policy.FlagFull)
	s.refused(s.write("included.cfg"), policy.FlagFull)
	check(t, s.write("pending"))
	equal(t, s.get("a/new.txt")+s.get("../sibling/a")+s.get("../sibling/new"), "newold")
	equal(t, w.Hidden(w.Abs("a/b/c.pem"), false) && w.Hidden(w.Abs(".git"), true) && !w.Hidden(w.Abs("venv/.env"), true), true)

	temp, err := w.TempDir()
	check(t, err)
	w.SetMode(schemas.ReadOnly)
	s.refused(s.write("README.md"), policy.FlagWorkspace)
	check(t, s.write(filepath.Join(temp, "note")))
	w.SetMode(schemas.Full)
	check(t, errors.Join(s.write("../sibling/deep/new"), s.read(".env"), s.read("~/.ssh/id")))
	s.refused(s.read("secrets/a"), "--deny-path")
	check(t, w.Close())
	equal(t, files.Exists(temp), false)
}

func TestAnOpenedEnvFileIsStillMasked(t *testing.T) {
	s := newSite(t)
	s.put("app/.env", "TOKEN="+envSecret)
	s.options.Permissions.AllowRead = schemas.List{"app/.env"}
	w := s.open()
	data, err := w.ReadFile(s.ctx, "app/.env", anySize)
	check(t, err)
	equal(t, w.Mask(string(data)), "TOKEN=[masked:TOKEN]")
}

func TestWorkspaceBehindALinkWithGlobCharacters(t *testing.T) {
	s := newSite(t)
	s.put("../real [1]/key.pem", "old")
	s.host("ln -s 'real [1]' ../link")
	s.options.Dir, s.options.Permissions.DenyPaths = filepath.Join(s.base, "link"), schemas.List{"*.pem"}
	w := s.open()
	check(t, s.write(filepath.Join(s.options.Dir, "a")))
	equal(t, w.Rel(filepath.Join(s.options.Dir, "a")), "a")
	s.refused(s.read("key.pem"), "--deny-path")
}

func TestWriteKeepsModeOwnerAndLinks(t *testing.T) {
	s := newSite(t)
	s.host(`for f in script private; do echo longer text >$f; done; chmod 755 script; chmod 600 private; ln -s private link
		if [ $(id -u) = 0 ]; then chown 1234:1234 script; fi`)
	const state = `ls -lnA | awk 'NR > 1 { print $1, $2, $3, $4, $9 }'`
	before := s.host(state)
	s.open()
	check(t, errors.Join(s.write("script"), s.write("link")))
	equal(t, s.host(state), before)
	equal(t, s.get("script")+s.get("private"), "newnew")
}

func TestOddFilesFailAtOnce(t *testing.T) {
	s := newSite(t)
	s.host("mkfifo pipe .env; mkdir folder; ln -s loop loop")
	w := s.open()
	for _, path := range []string{"pipe", "folder", "loop", "README.md/below", "a\x00b"} {
		if s.read(path) == nil || s.write(path) == nil {
			t.Errorf("%q was read or written", path)
		}
	}
	equal(t, errors.Is(s.read("missing"), fs.ErrNotExist), true)
	equal(t, errors.Is(second(w.ReadFile(s.ctx, "README.md", 8)), ErrTooLarge), true)
	check(t, second(w.ReadFile(s.ctx, "README.md", 9)))
	equal(t, len(s.denied), 0)
}

func TestEntryJudgesLinksAndContents(t *testing.T) {
	s := newSite(t)
	s.put("config/.env", "")
	s.host("ln -s ../home out")
	w := s.open()
	s.refused(func() error { _, _, err := w.Entry(s.ctx, "config"); return err }(), "--allow-read")
	root, rel, err := w.Entry(s.ctx, "out")
	check(t, err)
	defer root.Close()
	check(t, root.RemoveAll(rel))
	equal(t, files.Exists(w.Abs("out")) || !files.Exists(w.Abs("~/.profile")), false)
}

func TestAnEditMadeWhileApprovalIsPendingIsKept(t *testing.T) {
	s := newSite(t)
	s.options.Permissions.Mode = schemas.Ask
	s.options.Approver = func(_ context.Context, a Approval) (Decision, error) {
		return AllowOnce, os.WriteFile(a.Edit.Path, []byte("the user's"), 0o644)
	}
	s.open()
	contains(t, fmt.Sprint(s.write("README.md")), "edited while the approval was pending")
}

func TestAskModeAsksBeforeChanging(t *testing.T) {
	s := newSite(t)
	var asked []Approval
	answer := Deny
	s.options.Permissions = schemas.Permissions{Mode: schemas.Ask, AllowCommands: schemas.List{"echo"}}
	s.open()
	s.refused(s.write("a"), policy.FlagWorkspace)
	s.refused(second(s.w.Run(s.ctx, Command{Script: "touch a"})), "--allow-command 'touch a'")

	s.options.Approver = func(_ context.Context, a Approval) (Decision, error) { asked = append(asked, a); return answer, nil }
	tracker := changes.NewTracker(s.repo, changes.Options{})
	defer tracker.Close()
	s.open().Track(tracker)
	s.refused(s.write("README.md"), policy.FlagWorkspace)
	equal(t, asked[0].CallID+asked[0].Target+*asked[0].Edit.Before+asked[0].Edit.After, "callREADME.md# Sample\nnew")
	s.refused(second(s.w.Run(s.ctx, Command{Script: "echo; touch a"})), "--allow-command")
	s.absent("a")

	answer, asked = AllowAlways, nil
	check(t, errors.Join(s.write("a"), s.write("b")))
	s.succeeds("echo allowed")
	s.succeeds("touch c")
	s.succeeds("touch c")
	s.succeeds("touch d")
	equal(t, len(asked), 3)
	set, err := tracker.Changes(s.ctx)
	check(t, err)
	equal(t, len(set.Files), 4)
}

func TestEditorBuffersStandInForTheDisk(t *testing.T) {
	s := newSite(t)
	buffers := map[string]string{filepath.Join(s.repo, "README.md"): "unsaved"}
	s.options.Files = Files{
		Read: func(_ context.Context, path string) (string, error) {
			if text, open := buffers[path]; open {
				return text, nil
			}
			return "", os.ErrInvalid
		},
		Write: func(_ context.Context, path, text string) error { buffers[path] = text; return nil },
	}
	w := s.open()
	data, err := w.ReadFile(s.ctx, "README.md", anySize)
	check(t, errors.Join(err, s.write("README.md")))
	equal(t, string(data)+buffers[w.Abs("README.md")]+s.get("README.md"), "unsavednew# Sample\n")
	equal(t, errors.Is(s.read("missing"), fs.ErrNotExist), true)
	s.refused(s.write("../outside"), "--allow-write")
}
