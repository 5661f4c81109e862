//go:build unix

package sandbox

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/errand/errand/run/workspace/policy"
	"github.com/errand/errand/run/workspace/sandbox/supervisor"
)

func TestOwnMktemp(t *testing.T) {
	temp, other := t.TempDir(), t.TempDir()
	for arguments, want := range map[string]string{
		"": temp + "/tmp.", "-d": temp + "/tmp.", "-t job": temp + "/job.", "-dt job": temp + "/job.", "-q -d -t job": temp + "/job.",
		"-d " + other + "/a.XXXXXX": other + "/a.",
	} {
		command := exec.Command("sh", append([]string{"mktemp.sh"}, strings.Fields(arguments)...)...)
		command.Env = []string{"TMPDIR=" + temp + "/"}
		said, _ := command.CombinedOutput()
		info, err := os.Stat(strings.TrimSpace(string(said)))
		if err != nil || !strings.HasPrefix(string(said), want) || info.IsDir() != strings.Contains(arguments, "-d") {
			t.Errorf("mktemp %s: %s, %v", arguments, said, err)
		}
	}
}

func TestGitBashIsPreferredToWSL(t *testing.T) {
	root := t.TempDir()
	for _, name := range []string{"System32/bash", "WindowsApps/bash", "Git/cmd/git", "Git/bin/bash"} {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil || os.WriteFile(path, nil, 0o755) != nil {
			t.Fatal(path, err)
		}
	}
	launchers := "PATH=" + root + "/System32:" + root + "/WindowsApps"
	if got, err := findGitBash([]string{launchers + ":" + root + "/Git/cmd"}); got != root+"/Git/bin/bash" {
		t.Errorf("got %s, %v", got, err)
	}
	if got, err := findGitBash([]string{launchers}); err == nil {
		t.Errorf("got %s", got)
	}
}

func TestJavaPrefersIPv4UnderSeatbelt(t *testing.T) {
	for level, want := range map[string]bool{supervisor.Seatbelt: true, supervisor.Landlock: false} {
		got := (&Sandbox{policy: &policy.Policy{}}).javaEnv(&session{level: level}, "/tmp")
		if strings.Contains(strings.Join(got, " "), "-Djava.net.preferIPv4Stack=true") != want {
			t.Errorf("%s: got %q", level, got)
		}
	}
}
