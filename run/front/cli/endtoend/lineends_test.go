//go:build unix

package endtoend

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/errand/errand/providers/scripted"
)

// Each rule comes once before the files are committed, and once after.
func TestBatchApplyLeavesTheBytesThatATaskLeft(t *testing.T) {
	contents := []string{`$Id$\n2\n3\n`, `1\r\n2\r\n3\r\n`, `1\r\n2\n3\r\n`, `1\0\r\0\n\0002\0\r\0\n\0`}
	edits := []string{`s/2/4/`, `s/3/3\n4/`, `s/\r//`, `s/\r//; s/2/4/`, `s/\r?\n/\r\n/`}
	var create, edit strings.Builder
	for i, content := range contents {
		for j, script := range edits {
			fmt.Fprintf(&create, "printf '%s' >f%d%d; ", content, i, j)
			if j == 0 {
				fmt.Fprintf(&create, "cp f%d0 f%dm; ", i, i)
				fmt.Fprintf(&edit, "mv f%dm f%dM; printf '%s5' >f%dn; ", i, i, content, i)
			}
			if i < 3 || j == 0 {
				fmt.Fprintf(&edit, "perl -pi -e '%s' f%d%d; ", script, i, j)
			}
		}
	}
	for _, rule := range []string{
		"true", "git config core.autocrlf true", "git config core.autocrlf input", "echo 'f* text=auto' >.gitattributes",
		"echo 'f* text eol=lf' >.gitattributes", "echo 'f* text eol=crlf ident' >.gitattributes",
		"echo 'f3* text working-tree-encoding=UTF-16LE eol=crlf' >.gitattributes",
	} {
		const commit = "git add -A 2>/dev/null; git -c user.name=a -c user.email=a@example.com commit -qm files; "
		for _, setup := range []string{rule + "; " + create.String() + commit, create.String() + commit + rule} {
			t.Run(rule, func(t *testing.T) {
				t.Parallel()
				s := newSite(t)
				model, out := s.model(scripted.Play(bash(edit.String()))), filepath.Join(s.home, "out.jsonl")
				sh := func(script string) string {
					c := s.command(model, "sh", "-ec", script)
					s.must(c.Run())
					return c.stdout.String()
				}
				sh("git init -q; " + setup)
				want := sh(`mkdir "$HOME/want"; cp f?? "$HOME/want"; cd "$HOME/want"; ` + edit.String() + "od -c f??")
				s.must(os.WriteFile(filepath.Join(s.home, "tasks"), []byte(`{"id": "one", "prompt": "Go."}`), 0o644))
				s.must(s.errand(model, "batch", filepath.Join(s.home, "tasks"), "--out", out).Run())
				for range 2 {
					s.completes(s.errand(model, "batch", "apply", out))
					if got := sh("od -c f??"); got != want {
						t.Fatalf("got\n%swant\n%s", got, want)
					}
				}
			})
		}
	}
}
