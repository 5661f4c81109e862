package endtoend

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/errand/errand/providers/scripted"
)

// runPeer runs someone else's client in the desk's project.
func (d *desk) runPeer(program string, args ...string) string {
	ctx, cancel := context.WithTimeout(d.t.Context(), editorPatience)
	defer cancel()
	command := exec.CommandContext(ctx, program, args...)
	command.Env, command.Dir, command.WaitDelay = d.env, d.dir, editorPatience
	output, err := command.CombinedOutput()
	if err != nil {
		d.t.Fatalf("%v: %.6000s", err, output)
	}
	d.t.Logf("%s", output)
	return string(output)
}

func TestOfficialClient(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat("testdata/acp/node_modules"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("run npm install --ignore-scripts in testdata/acp")
	}
	d := newDesk(t,
		scripted.Reply{Status: 529, Text: "overloaded"},
		scripted.Reply{Reasoning: "Edit, then run.", Calls: []scripted.Call{
			{Name: "text_edit", Arguments: rpc{"path": "a.txt", "old_text": "unsaved", "new_text": "edited"}},
			{Name: "bash", Arguments: rpc{"command": "echo ran > ran.txt"}},
		}},
		scripted.Reply{Text: "Edited."},
		scripted.Reply{Text: "Half a thought ", Stall: true})
	d.write("errand.yaml", "setup: 'true'\n")
	script, _ := filepath.Abs("testdata/acp/client.test.js")
	d.has(d.runPeer("node", script), "frames are valid")
}

// TestAcpx needs $ACPX to name the acpx program, and Node 22 on the path.
func TestAcpx(t *testing.T) {
	acpx := os.Getenv("ACPX")
	if acpx == "" {
		t.Skip("ACPX is not set")
	}
	d := newDesk(t,
		scripted.Calling("text_edit", rpc{"path": "a.txt", "old_text": "wrong", "new_text": "right"}),
		scripted.Calling("bash", rpc{"command": "cp a.txt b.txt"}),
		scripted.Reply{Text: "It is fixed."})
	d.write("a.txt", "wrong\n")
	d.has(d.runPeer(acpx, "--agent", "errand acp serve", "--approve-all", "exec", "Fix a.txt"), "It is fixed.", "end_turn")
	d.has(d.read("b.txt"), "right")
}
