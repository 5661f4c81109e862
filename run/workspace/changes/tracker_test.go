//go:build unix

package changes

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/internal/testenv"
	"github.com/errand/errand/run/workspace/git"
	"github.com/errand/errand/run/workspace/internal/treetest"
)

// Each case runs in a small repository, which is copied whole, and in a large one, which leans on git.
func TestRunsInARepository(t *testing.T) {
	const hide = `echo '*.log' >.gitignore; echo old >old.log; mkdir build; echo o >build/o; echo build/ >>.gitignore; commit`
	cases := []struct {
		name, setup, run, want string
		noPatch                bool
	}{
		{name: "dirty and untracked", setup: "echo dirty >>a; echo u >u; echo s >s; git add s", run: "git checkout -q a; rm u; echo t >s", want: "m:a+0-1 m:s+1-1 d:u+0-1"},
		{name: "same size and time", run: "cp -p a ../was; echo ONE >a; touch -r ../was a", want: "m:a+1-1"},
		{name: "touched and rewritten alike", run: "touch a; cp sub/b b; mv b sub/b"},
		{name: "backup of an edit that did nothing", run: "sed -i.bak s/x/y/ a", want: "a:a.bak+1-0"},
		{name: "read-only folders", setup: "chmod 555 sub", run: "chmod 755 sub; rm sub/b; mkdir sub/n; touch sub/n/f; chmod 555 sub/n sub", want: "d:sub/b+0-1 a:sub/n/f+0-0", noPatch: true},
		{name: "folder that cannot be listed", run: "echo x >>sub/b; chmod 100 sub", want: "m:sub/b+1-0"},
		{name: "modes", run: "chmod +x a; chmod 600 sub/b; chmod 700 sub", want: "m:a+0-0 m:sub/b+0-0"},
		{name: "type changes", run: "rm -r a sub; mkdir a; echo x >a/b; ln -s a sub", want: "d:a+0-1 a:a/b+1-0 a:sub+1-0 d:sub/b+0-1"},
		{name: "pipe for a file", run: "rm a; mkfifo a", want: "d:a+0-1"},
		{name: "commit and branch", run: "git checkout -qb other; echo x >>a; commit", want: "m:a+1-0"},
		{name: "stash", setup: "echo dirty >>a; echo u >u", run: "git stash -qu", want: "m:a+0-1 d:u+0-1"},
		{name: "history pruned", run: "echo x >a; git commit -qa --amend -m y; git reflog expire --expire=now --all; git gc -q --prune=now", want: "m:a+1-1"},
		{name: "staged then pruned", setup: "echo staged >a; git add a", run: "git reset -q --hard; git gc -q --prune=now", want: "m:a+1-1"},
		{name: "repository replaced", run: "rm -rf .git a; git init -q", want: "d:a+0-1"},
		{name: "assume unchanged", setup: "git update-index --assume-unchanged a; git update-index --skip-worktree sub/b; echo ONE >a; echo TWO >sub/b", run: "echo x >>a; rm sub/b", want: "m:a+1-0 d:sub/b+0-1"},
		{name: "intent to add", setup: "echo n >n; git add -N n", run: "rm n", want: "d:n+0-1"},
		{name: "index version 4", setup: "git update-index --index-version 4", run: "rm sub/b", want: "d:sub/b+0-1"},
		{name: "split index", setup: "echo a >.gitignore; git update-index --split-index", run: "rm a", want: "d:a+0-1"},
		{name: "autocrlf", setup: `git config core.autocrlf true; printf 'x\r\ny\n' >mixed; commit`, run: "rm mixed", want: "d:mixed+0-2"},
		{name: "autocrlf since unset", setup: "rm a; git -c core.autocrlf=true checkout -q a", run: `printf 'x\r\n' >>a`, want: "m:a+1-0"},
		{name: "text attribute", setup: `echo '* text=auto' >sub/.gitattributes; printf 'x\r\ny\n' >sub/mixed; commit`, run: "rm sub/mixed a", want: "d:a+0-1 d:sub/mixed+0-2"},
		{name: "filter of equal size", setup: "git config filter.f.clean 'tr a-z A-Z'; echo '*.dat filter=f' >.gitattributes; echo low >x.dat; commit", run: "rm x.dat", want: "d:x.dat+0-1", noPatch: true},
		{name: "submodule", setup: "git init -q ../lib; (cd ../lib; echo l >l; commit); git submodule -q add ../lib lib; commit", run: "echo x >>lib/l; echo n >lib/n", want: "m:lib/l+1-0 a:lib/n+1-0"},
		{name: "nested repository", setup: "git init -q in; (cd in; echo l >l; commit)", run: "cd in; echo x >>l; commit; git reset -q --hard HEAD~; rm l", want: "d:in/l+0-1", noPatch: true},
		{name: "new nested repository", run: "git init -q in; cd in; echo l >l; commit", want: "a:in/l+1-0"},
		{name: "tracked though ignored", setup: hide + "; echo k >build/k; git add -f build/k old.log; commit", run: "rm build/k old.log", want: "d:build/k+0-1 d:old.log+0-1"},
		{name: "old files un-ignored", setup: hide, run: "rm .gitignore", want: "d:.gitignore+0-2"},
		{name: "files hidden", setup: "echo u >u", run: `printf 'u\nn\n' >.gitignore; echo x >>u; echo n >sub/n`, want: "a:.gitignore+2-0 a:sub/n+1-0 m:u+1-0"},
		{name: "hidden by its own ignore file", run: "echo '*' >sub/.gitignore; echo n >sub/n", want: "a:sub/.gitignore+1-0 a:sub/n+1-0"},
		{name: "hidden by info/exclude", run: "echo n >>.git/info/exclude; echo n >n", want: "a:n+1-0"},
		{name: "installed and ignored", run: "echo deps/ >.gitignore; mkdir -p deps/x; echo d >deps/x/d; chmod 555 deps/x", want: "a:.gitignore+1-0"},
		{name: "cache that ignores itself", run: "mkdir .cache; echo '*' >.cache/.gitignore; echo c >.cache/c"},
		{name: "ignored in a new folder", setup: hide, run: "mkdir -p new/build; echo n >new/n; echo l >new/x.log; echo o >new/build/o", want: "a:new/n+1-0"},
		{name: "ignored things moved", setup: hide, run: "mv old.log a; mv build out", want: "m:a+1-1 a:out/o+1-0", noPatch: true},
	}
	for _, size := range []string{"small", "large"} {
		template := t.TempDir()
		treetest.Sh(t, template, map[string]string{"large": treetest.Ballast}[size]+"git init -q; echo one >a; mkdir sub; echo two >sub/b; commit; git repack -qad")
		for _, c := range cases {
			t.Run(size+"/"+c.name, func(t *testing.T) {
				t.Parallel()
				dir := filepath.Join(t.TempDir(), "work")
				treetest.Sh(t, template, "cp -a . '"+dir+"'; cd '"+dir+"'\n"+c.setup+"\ngit repack -qad")
				defer treetest.Sh(t, dir, "chmod -R u+w .")
				treetest.Settle(t, dir)
				before := treetest.Picture(dir)
				set := track(t, dir, Options{}, c.run)
				if got := summary(set); got != c.want {
					t.Fatalf("changes are %q, want %q; warnings %q", got, c.want, set.Warnings)
				}
				revert(t, set, dir)
				after := treetest.Picture(dir)
				for name := range after {
					if strings.HasPrefix(name, "in/.git/") && before["in/.git"] != "" {
						after[name] = before[name]
					}
				}
				treetest.SameTree(t, "reverted", after, before)
				if !c.noPatch {
					treetest.GitApply(t, set.Patch, dir)
				}
			})
		}
	}
}

func TestALargeRepositoryIsNeitherCopiedNorTouched(t *testing.T) {
	for _, format := range []string{"sha1", "sha256"} {
		dir := t.TempDir()
		treetest.Sh(t, dir, treetest.Ballast+`git init -q --object-format=`+format+`; printf 'a\0' >a; commit; git repack -qad`)
		treetest.Settle(t, dir)
		const listing = "find .git -printf '%p %s %C@\n'"
		before := treetest.Sh(t, dir, listing)
		tracker := NewTracker(dir, Options{})
		treetest.Check(t, tracker.Begin(t.Context()))
		if tracker.base.top.find("a").image != nil {
			t.Errorf("%s: a clean file was copied", format)
		}
		treetest.Sh(t, dir, "echo b >>a")
		set := treetest.Must(tracker.Changes(t.Context()))
		revert(t, set, dir)
		if again := treetest.Must(tracker.Changes(t.Context())); !again.Empty() || treetest.Sh(t, dir, listing) != before {
			t.Errorf("%s: after a revert, changes are %q, or .git changed", format, summary(again))
		}
		treetest.GitApply(t, set.Patch, dir)
		treetest.Check(t, tracker.Close())
	}
}

func TestWithoutGitInstalled(t *testing.T) {
	dir := t.TempDir()
	treetest.Sh(t, dir, treetest.Ballast+"git init -q; echo one >a; commit; git repack -qad")
	treetest.Settle(t, dir)
	t.Setenv("PATH", "")
	tracker := NewTracker(dir, Options{})
	defer tracker.Close()
	treetest.Check(t, tracker.Begin(t.Context()))
	treetest.Check(t, os.Remove(filepath.Join(dir, "a")))
	revert(t, treetest.Must(tracker.Changes(t.Context())), dir)
	if got := git.ReadFile(filepath.Join(dir, "a")); got != "one\n" {
		t.Errorf("a holds %q", got)
	}
}

func TestSubfolderOfARepository(t *testing.T) {
	top := t.TempDir()
	treetest.Sh(t, top, "git init -q; mkdir -p x/y; echo '*.log' >.gitignore; echo one >x/y/a; echo o >outside; commit")
	dir := filepath.Join(top, "x/y")
	set := track(t, dir, Options{}, "echo two >>a; echo l >x.log; echo n >.gitignore; echo n >n; echo x >>../../outside")
	if got := summary(set); got != "a:.gitignore+1-0 m:a+1-0 a:n+1-0" {
		t.Fatalf("changes are %q", got)
	}
	want := treetest.Picture(top)
	for _, from := range []string{dir, top} {
		revert(t, set, dir)
		treetest.GitApply(t, set.Patch, from)
		treetest.SameTree(t, "patched", treetest.Picture(top), want)
	}
}

func TestExcludeAndWatch(t *testing.T) {
	dir := t.TempDir()
	treetest.Sh(t, dir, `printf '*.key\ndata/\ndeps/\n__pycache__/\n' >.gitignore; mkdir -p data/in deps tests; echo k >a.key; echo d >data/in/d; echo d >deps/d`)
	options := Options{Exclude: []string{filepath.Join(dir, "out/events"), filepath.Join(dir, "store")}, Watch: []string{"*.key", "data/in/*", "tests/**"}}
	set := track(t, dir, options, "mkdir out store tests/__pycache__; touch out/events store/db tests/__pycache__/x data/in/new data/other; rm a.key data/in/d deps/d")
	if got := summary(set); got != "d:a.key+0-1 d:data/in/d+0-1 a:data/in/new+0-0" {
		t.Fatalf("changes are %q", got)
	}
	revert(t, set, dir)
	treetest.Sh(t, dir, "test -f out/events -a -f store/db -a -f a.key -a -f data/in/d -a -f data/other -a ! -e data/in/new")
}

func TestNoBeginNoChanges(t *testing.T) {
	tracker := NewTracker("/no/such/folder", Options{})
	if set := treetest.Must(tracker.Changes(t.Context())); !set.Empty() || set.List() == nil || set.Revert("/no/such/folder") != nil {
		t.Errorf("got %+v", set)
	}
}

func TestConflicts(t *testing.T) {
	for later, want := range map[string]string{
		"echo TWO >a": "a", "chmod +x a": "a", "rm new": "", "echo one >a": "", "echo mine >new": "new", "echo back >gone": "gone", "touch f/mine": "f",
		"mv sub ../moved; ln -s ../moved sub": "sub/b", "touch a other": "",
	} {
		dir := filepath.Join(t.TempDir(), "work")
		treetest.Sh(t, filepath.Dir(dir), "mkdir -p work/sub; cd work; echo one >a; touch gone f sub/b")
		set := track(t, dir, Options{}, "echo two >a; rm gone f sub/b; mkdir f; touch new f/x")
		treetest.Sh(t, dir, later)
		if got := strings.Join(set.Conflicts(dir), " "); got != want {
			t.Errorf("after %q, conflicts are %q, want %q", later, got, want)
		}
		_ = set.Revert(dir)
		treetest.Sh(t, dir, "test ! -e ../moved/b")
	}
}

func TestRevertKeepsWhatIsNotTheRuns(t *testing.T) {
	if dir := t.TempDir(); runtime.GOOS != "linux" || !files.SoleCopyFrom(treetest.Must(os.CreateTemp(dir, "")).Name(), 1<<62) {
		testenv.Missing(t, "this test needs a file system that gives the time of birth")
	}
	dir := t.TempDir()
	treetest.Sh(t, dir, `printf 'data/\n*.log\n' >.gitignore; mkdir data; echo 1 >data/one; echo 2 >data/two; sleep 0.03`)
	set := track(t, dir, Options{}, "mkdir new used; mv data/one one; mv data/two new/two.log; touch used/a.log")
	treetest.Sh(t, dir, "sleep 0.03; echo mine >used/a.log")
	if err := set.Revert(dir); err == nil || !strings.Contains(err.Error(), `"one" (it is older`) {
		t.Errorf("got %v", err)
	}
	treetest.Sh(t, dir, "test -s one -a -s new/two.log -a -s used/a.log")
}

func TestAFileTooLargeToKeep(t *testing.T) {
	dir := t.TempDir()
	treetest.Sh(t, dir, "truncate -s 2G huge; echo one >a")
	set := track(t, dir, Options{}, "echo x >>huge; echo two >a")
	var patch strings.Builder
	for _, err := range []error{set.Patch(&patch), set.Revert(dir)} {
		if err == nil || !strings.Contains(err.Error(), `"huge"`) {
			t.Errorf("got %v", err)
		}
	}
	if summary(set) != "m:a+1-1 m:huge+0-0" || len(set.Warnings) != 2 || !strings.Contains(patch.String(), "+two") {
		t.Errorf("changes %q, warnings %q, patch %q", summary(set), set.Warnings, &patch)
	}
	treetest.Sh(t, dir, "grep -q one a; test -s huge")
}

func TestLargeContentStaysOutOfMemory(t *testing.T) {
	dir := t.TempDir()
	treetest.Sh(t, dir, "head -c 5000000 /dev/urandom >big")
	before := treetest.Picture(dir)
	set := track(t, dir, Options{}, "echo x >>big")
	after := treetest.Picture(dir)
	if file := set.Files[0]; len(file.Before.data)+len(file.After.data) > 0 {
		t.Error("the content is in memory")
	}
	revert(t, set, dir)
	treetest.SameTree(t, "reverted", treetest.Picture(dir), before)
	treetest.GitApply(t, set.Patch, dir)
	treetest.SameTree(t, "patched", treetest.Picture(dir), after)
}

func encodedSample(t testing.TB) []byte {
	dir := t.TempDir()
	var stored bytes.Buffer
	treetest.Sh(t, dir, "echo one >a")
	treetest.Check(t, track(t, dir, Options{}, "echo two >a; mkdir zz; ln -s a zz/l").Encode(&stored, ""))
	return stored.Bytes()
}

func TestDecodeRefusesDamage(t *testing.T) {
	whole := encodedSample(t)
	damaged := [][]byte{bytes.ReplaceAll(whole, []byte("zz/l"), []byte("../l")), []byte(header + "znot gzip")}
	for n := range whole {
		damaged = append(damaged, whole[:n])
	}
	for _, data := range damaged {
		if _, err := Decode(bytes.NewReader(data), ""); err == nil {
			t.Errorf("accepted %q", data)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(encodedSample(f))
	f.Fuzz(func(t *testing.T, data []byte) {
		if set, err := Decode(bytes.NewReader(data), ""); err == nil {
			treetest.Check(t, set.Encode(io.Discard, ""))
			_ = set.Patch(io.Discard)
		}
	})
}

func TestPartOfASet(t *testing.T) {
	dir := t.TempDir()
	treetest.Sh(t, dir, "echo one >a; echo two >b")
	set := track(t, dir, Options{}, "mkdir tests src; mv a tests/a; echo new >src/c; echo TWO >b")
	tests := set.Only(func(file File) bool { return strings.HasPrefix(file.Path, "tests/") })
	revert(t, tests, dir)
	if got := treetest.Sh(t, dir, "find * | xargs; cat b"); got != "b src src/c\nTWO\n" {
		t.Errorf("the tree holds %q", got)
	}
	if got := set.ApplyConflicts(dir); !slices.Equal(got, []string{"a", "b", "src/c"}) {
		t.Errorf("the conflicts are %q", got)
	}
}
