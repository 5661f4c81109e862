//go:build unix

package files

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func sh(t *testing.T, dir, script string) string {
	t.Helper()
	command := exec.Command("sh", "-ec", script)
	command.Dir = dir
	out, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v: %s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

func TestResolve(t *testing.T) {
	dir := Real(t.TempDir())
	sh(t, dir, "mkdir -p real/deep; ln -s real/deep link; ln -s ../missing/x real/deep/dangling; ln -s loop loop")
	for path, want := range map[string]string{"link/a/b": "real/deep/a/b", "link/dangling/y": "real/missing/x/y", "absent": "absent"} {
		if got, err := Resolve(filepath.Join(dir, path)); err != nil || got != filepath.Join(dir, want) {
			t.Errorf("%s resolves to %s, %v", path, got, err)
		}
	}
	if _, err := Resolve(filepath.Join(dir, "loop/a")); !errors.Is(err, syscall.ELOOP) {
		t.Errorf("a loop gives %v", err)
	}
}

func TestReplaceKeepsTheOldFileOnFailure(t *testing.T) {
	dir := t.TempDir()
	for _, failure := range []error{nil, io.ErrShortWrite} {
		err := Replace(filepath.Join(dir, "f"), 0o600, func(w io.Writer) error {
			text := "good"
			if failure != nil {
				text = "bad"
			}
			_, err := io.WriteString(w, text)
			return errors.Join(err, failure)
		})
		if got := sh(t, dir, "ls -A; cat f"); !errors.Is(err, failure) || got != "f\ngood" {
			t.Errorf("%v, and the folder holds %q", err, got)
		}
	}
}

func TestOnlyTheScratchFoldersOfDeadRunsAreSwept(t *testing.T) {
	temp := t.TempDir()
	scratch := func() *Scratch {
		s, err := NewScratch(temp)
		if err != nil {
			t.Fatal(err)
		}
		s.sweeping.Wait()
		return s
	}
	live, dead := scratch(), scratch()
	sh(t, dead.Dir, "mkdir locked; touch locked/f; chmod 500 locked; cp -a .. ../../backup; chmod 700 ../../backup/d/locked; mkdir ../../123")
	dead.owner.Close()
	if err := errors.Join(scratch().Remove(), os.Remove(live.Dir), live.Remove()); err != nil {
		t.Fatal(err)
	}
	if got := sh(t, ScratchParent(temp), "ls"); got != "123\nbackup" {
		t.Errorf("left %q", got)
	}
}

func TestScratchAvoidsAParentThatOthersCanEnter(t *testing.T) {
	temp := t.TempDir()
	sh(t, temp, "mkdir -m 777 "+ScratchParent(temp))
	s, err := NewScratch(temp)
	if err != nil || Within(ScratchParent(temp), s.Dir) || s.Remove() != nil {
		t.Errorf("got %v, %v", s, err)
	}
}

func TestReplaceTakesTheLongestName(t *testing.T) {
	path := filepath.Join(t.TempDir(), strings.Repeat("n", 255))
	err := Replace(path, 0o600, func(file io.Writer) error {
		_, err := io.WriteString(file, "whole")
		return err
	})
	if got := ReadText(path, 100); err != nil || got != "whole" {
		t.Errorf("got %q, %v", got, err)
	}
}
