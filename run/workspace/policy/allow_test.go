//go:build unix

package policy

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/errand/errand/run/internal/files"
)

// FuzzSimpleCommands holds the parser's view against bash's: a plain script must run only the commands that were seen in it.
func FuzzSimpleCommands(f *testing.F) {
	for _, seed := range []string{"a b; c", "a 'b' | c && d", "a\\\n b", `a "b\"" # c`, "! a 2>&1", "a |& b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, script string) {
		calls, plain := simpleCommands(script)
		if !plain || slices.ContainsFunc(calls, func(call []string) bool { return len(call[0]) != 1 || call[0] < "a" || call[0] > "z" || call[0] == "w" }) {
			return
		}
		cmd := exec.Command("bash", "-c", "PATH=/nowhere; command_not_found_handle() { echo \"$1\" >&3; }; exec 3>&1 >/dev/null\n"+script)
		cmd.Dir = t.TempDir()
		out, _ := cmd.Output()
		for name := range strings.FieldsSeq(string(out)) {
			if !slices.ContainsFunc(calls, func(call []string) bool { return call[0] == name }) {
				t.Errorf("bash ran %q, and the parser saw %q", name, calls)
			}
		}
		if len(files.Entries(cmd.Dir)) > 0 {
			t.Error("bash wrote a file")
		}
	})
}
