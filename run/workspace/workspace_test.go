package workspace

import (
	"os"
	"testing"
)

func TestRunsACommand(t *testing.T) {
	w, err := Open(Options{Dir: t.TempDir(), Env: os.Environ()})
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	out, err := w.Run(t.Context(), Command{Script: "sleep 50 & echo hi; exit 3"})
	if err != nil || out.Output != "hi\n" || out.ExitCode != 3 {
		t.Fatal(out, err)
	}
}
