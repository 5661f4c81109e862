//go:build unix

package changes

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// seeded fixes the seed and the number of cases, unless the command line gives them.
func seeded(t *testing.T, cases int, property func(*rapid.T)) {
	given := strings.Join(os.Args, " ")
	for name, value := range map[string]int{"rapid.seed": 1, "rapid.checks": cases} {
		if !strings.Contains(given, name) {
			check(t, flag.Set(name, fmt.Sprint(value)))
		}
	}
	rapid.Check(t, property)
}

func randomScript(t *rapid.T, label string, atLeast int) string {
	name := rapid.SampledFrom([]string{"a", "b", "c", "d", "with space", `new\nline`, `caf\xe9`, "日本", `q\"\\t\t`, "-dash", "end "})
	path := rapid.Map(rapid.SliceOfN(name, 1, 3), func(names []string) string { return "$'./" + strings.Join(names, "/") + "'" })
	line := rapid.SampledFrom([]string{`one\n`, `two\n`, `\n`, `crlf\r\n`, `no end`, `\x00\x00\x00\x00\xff`, `\xe9\n`, `--- a/x\n`, `\\ odd\n`, `\r`})
	used := []string{path.Draw(t, "first")}
	pick := func() string {
		if rapid.Bool().Draw(t, "fresh") {
			used = append(used, path.Draw(t, "path"))
			return used[len(used)-1]
		}
		return rapid.SampledFrom(used).Draw(t, "again")
	}
	// Links point at names that never exist, so that no step can write outside the tree.
	script := []string{`set +e; make() { mkdir -p "${1%/*}"; }`}
	for range rapid.IntRange(atLeast, 14).Draw(t, label) {
		step := rapid.SampledFrom([]string{
			`make "$p"; printf -- "$text" >"$p"`, `make "$p"; printf -- "$text" >"$p"`, `printf -- "$text" >>"$p"`,
			`rm -rf "$p"`, `rm -rf "$p"; make "$p"; printf -- "$text" >"$p"`, `rm -rf "$p"; mkdir -p "$p"`, `mv "$p" "$q"`, `cp -a "$p" "$q"`,
			`rm -rf "$p"; make "$p"; ln -s "no where/${#text}" "$p"`, `ln -f "$p" "$q"`,
			`chmod 755 "$p"`, `chmod 700 "$p"`, `[ -f "$p" ] && chmod 444 "$p"`,
			`for f in ./*; do [ -f "$f" ] && sed -i "2d;s/one/uno/" "$f"; done`,
			`for f in ./*; do [ -f "$f" ] && [ -s "$f" ] && { cp -p "$f" .was; printf X 1<>"$f"; touch -r .was "$f"; rm -f .was; }; done`,
			`mv "$(printf '%s\n' ./[a-d]* | head -1)" "$q"`, `rm -rf ./[a-c]*`,
		}).Draw(t, "step")
		script = append(script, fmt.Sprintf("p=%s q=%s text='%s'; %s", pick(), pick(), strings.Join(rapid.SliceOfN(line, 0, 20).Draw(t, "text"), ""), step))
	}
	return strings.Join(script, "\n") + "\ntrue\n"
}

func TestRevertAndPatchOnRandomTrees(t *testing.T) {
	scratch := t.TempDir()
	seeded(t, 60, func(t *rapid.T) {
		dir := must(os.MkdirTemp(scratch, ""))
		defer os.RemoveAll(dir)
		sh(t, dir, randomScript(t, "tree", 6))
		during := ""
		if kind := rapid.IntRange(0, 9).Draw(t, "repository"); kind > 3 {
			if kind == 5 {
				sh(t, dir, ballast)
			}
			sh(t, dir, "git init -q; commit; git repack -qad\n"+randomScript(t, "dirt", 0))
			if kind == 5 {
				settle(t, dir)
			}
			during = rapid.SampledFrom([]string{"", "commit", "git stash -qu", "git reset -q --hard", "commit; git gc -q --prune=now"}).Draw(t, "git")
		}
		before := picture(dir)
		set := track(t, dir, Options{}, randomScript(t, "run", 1)+during+"\ntrue")
		after := picture(dir)
		revert(t, set, dir)
		sameTree(t, "reverted", picture(dir), before)
		// No patch can say that an empty folder goes, so git cannot put a file in place of a folder that holds one.
		sh(t, dir, "find . -mindepth 1 -type d -empty -not -path './.git/*' -delete")
		apply(t, set, dir)
		sameTree(t, "patched", asGitSees(picture(dir)), asGitSees(after))
	})
}

func TestResetOnRandomTrees(t *testing.T) {
	scratch := t.TempDir()
	seeded(t, 25, func(t *rapid.T) {
		from := must(os.MkdirTemp(scratch, ""))
		sh(t, from, randomScript(t, "tree", 6))
		working := must(Copy(context.Background(), from, filepath.Join(must(os.MkdirTemp(scratch, "")), "copy")))
		for range 2 {
			want := picture(from)
			sameTree(t, "copy", picture(working.Dir), want)
			sh(t, working.Dir, randomScript(t, "task", 1))
			sameTree(t, "original", picture(from), want)
			sh(t, from, randomScript(t, "user", 0))
			check(t, working.Reset(context.Background()))
		}
		sameTree(t, "copy", picture(working.Dir), picture(from))
	})
}

func TestDiffIsMinimalAndRebuildsTheText(t *testing.T) {
	seeded(t, 500, func(t *rapid.T) {
		lines := rapid.SliceOfN(rapid.SampledFrom([]string{"a\n", "a\n", "a\n", "b\n", "c\n", "d\n", "e\n"}), 0, 60)
		old, now := lines.Draw(t, "old"), lines.Draw(t, "new")
		diff := rebuilds(t, old, now)
		common := make([]int, len(now)+1)
		for _, line := range old {
			previous := slices.Clone(common)
			for j := range now {
				if common[j+1] = max(common[j], previous[j+1]); line == now[j] {
					common[j+1] = previous[j] + 1
				}
			}
		}
		if kept := common[len(now)]; diff.Added != len(now)-kept || diff.Removed != len(old)-kept {
			t.Fatalf("+%d -%d, but %d lines can stay", diff.Added, diff.Removed, kept)
		}
	})
}

func rebuilds(t failer, old, now []string) *Diff {
	diff := Compare(strings.Join(old, ""), strings.Join(now, ""))
	var rebuilt []string
	at := 0
	for hunk := range diff.Hunks() {
		rebuilt = append(rebuilt, old[at:hunk.OldSkipped]...)
		for _, line := range hunk.Lines {
			if line.Op != '-' {
				rebuilt = append(rebuilt, line.Text)
			}
		}
		at = hunk.OldSkipped + hunk.OldLines
	}
	if rebuilt = append(rebuilt, old[at:]...); !slices.Equal(rebuilt, now) {
		t.Fatalf("the hunks give %.300q, want %.300q", strings.Join(rebuilt, ""), strings.Join(now, ""))
	}
	return diff
}

func TestDiffOfWidelyDifferentTexts(t *testing.T) {
	var old, thinned, shuffled []string
	for i := range 200_000 {
		old = append(old, fmt.Sprintln(i%1000))
		shuffled = append(shuffled, fmt.Sprintln(i*i%997))
		if i%50 != 0 || i%1000 == 0 && i%3 == 0 {
			thinned = append(thinned, old[i])
		}
	}
	if diff := rebuilds(t, old, thinned); diff.Added != 0 || diff.Removed != len(old)-len(thinned) {
		t.Errorf("scattered removals count as +%d -%d", diff.Added, diff.Removed)
	}
	rebuilds(t, old, shuffled)
	rebuilds(t, shuffled[:3000], old)
}
