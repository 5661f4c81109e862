package shell

import (
	"os/exec"
	"slices"
	"testing"
)

func TestParts(t *testing.T) {
	for script, want := range map[string][]string{
		"lint && ! grep x y\ntest | tee log":  {"lint", "! grep x y", "test | tee log"},
		"cd a && export X=1 && lint; X=2 run": {"cd a\nexport X=1\nlint", "cd a\nexport X=1\nX=2 run"},
		"(cd a && lint) && run || other":      nil,
		"D=$(mktemp -d); a $D; b $D":          nil,
		"serve & a; b":                        nil,
		"set +e; a; b":                        nil,
		"a; test $? = 1; b":                   nil,
		"a && exit 1; b":                      nil,
		"if a; then cd b; fi; c; d":           nil,
	} {
		var got []string
		for _, part := range Parts(script) {
			got = append(got, part.Script)
		}
		if want == nil {
			want = []string{script}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%q has the parts %q", script, got)
		}
	}
}

func TestPrefixAssignments(t *testing.T) {
	script := PrefixAssignments(`A="x y" printenv A; export A=z; B=A=1; echo "A=$A $B"`, map[string]string{"A": "it's:"})
	if output, err := exec.Command("sh", "-c", script).Output(); string(output) != "it's:x y\nA=it's:z A=1\n" {
		t.Errorf("%s printed %q (%v)", script, output, err)
	}
}

func FuzzParts(f *testing.F) {
	f.Add("cd a && A=1 b <<E && c\nx\nE\n! d | e")
	f.Fuzz(func(t *testing.T, script string) {
		if len(Parts(script)) == 0 || len(PrefixAssignments(script, map[string]string{"A": "b"})) < len(script) {
			t.Fatal("some of the script is lost")
		}
	})
}
