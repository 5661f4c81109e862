package shell

import (
	"bytes"
	"os"
	"os/exec"
	"testing"
)

var scripts = map[string]bool{
	"true":                             true,
	"true\r\ntrue\r\n":                 true,
	"false\r\ntrue\r\n":                false,
	"false; true":                      false,
	"cd missing && true\ntrue":         false,
	"! true\ntrue":                     false,
	"! false\ntrue":                    true,
	"false | cat":                      false,
	"false | cat | head -1":            false,
	"true && false |& cat && true":     false,
	"false | cat || exit 3":            false,
	"yes | head -1 >/dev/null":         true,
	"! yes | grep -q y":                false,
	"false || true\ntrue":              true,
	"{ false; true; } | cat":           false,
	"(false; true)":                    false,
	"time false | cat":                 false,
	"false; echo $?":                   false,
	"false; test $? -eq 1":             true,
	"false; status=$?; exit $status":   false,
	"set +e\nfalse\ntrue":              true,
	"set +e\nfalse\nset -e\n! true\n:": false,
	"false &\ntrue":                    true,
	"f() { false; true; }; f; true":    false,
	"f() { false; }; if f; then :; fi": true,
	"false && exit 1\ntrue":            true,
	"false && { echo no; exit 1; }\n:": true,
	"if true; then false; true; fi":    false,
	"case a in a) false; true ;; esac": false,
	"set -eu; true | cat # a comment":  true,
	"for x in false true; do $x; done": false,
	"printf 'false\\ntrue\\n' | while read -r x; do $x; done":    false,
	"for x in false true; do $x && break; done":                  true,
	"false | true; test \"${PIPESTATUS[0]}\" = 1":                true,
	"cat <<END | grep -q b\na\nb\nEND\ncat <<END\n$?\nEND\ntrue": true,
	"grep -q c <<END\na\nEND\ntrue":                              false,
	"false\nif true; then true; test $? = 0; fi":                 false,
}

func TestAStrictScriptFailsWhenAnyPartDoes(t *testing.T) {
	for script, passes := range scripts {
		command := exec.CommandContext(t.Context(), "bash", "-c", Strict(script, true))
		command.Dir, command.Env = t.TempDir(), []string{"PATH=" + os.Getenv("PATH")}
		if output, err := command.CombinedOutput(); (err == nil) != passes || bytes.Contains(output, []byte("syntax error")) {
			t.Errorf("%q gave %v: %s\n%s", script, err, output, Strict(script, true))
		}
	}
}

func TestFirstName(t *testing.T) {
	for script, want := range map[string]string{
		"pytest -q | tee log && true": "pytest", "CI=1 npm test": "npm", "PATH=bin tool": "", "./check.sh": "", "$RUNNER": "", "tool || other": "", "# nothing": "",
	} {
		if file, err := Parse(script); err != nil || FirstName(file) != want {
			t.Errorf("%q: %q, %v", script, FirstName(file), err)
		}
	}
}

func FuzzStrict(f *testing.F) {
	for script := range scripts {
		f.Add(script)
	}
	f.Fuzz(func(t *testing.T, script string) {
		file, err := Parse(script)
		if err != nil {
			return
		}
		if _, err := Parse("{ :\n" + text(file) + "\n}"); err != nil {
			return // The library cannot print this script as it stands, or cannot find its end.
		}
		strict, err := Parse(Strict(script, true))
		if err != nil || len(Commands(strict)) < len(Commands(file)) {
			t.Fatalf("%v:\n%s", err, Strict(script, true))
		}
	})
}
