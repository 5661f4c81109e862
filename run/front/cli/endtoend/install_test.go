//go:build unix

package endtoend

import (
	"bytes"
	"debug/elf"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/errand/errand/providers/scripted"
	"github.com/errand/errand/schemas"
)

// shell runs a script at the top of this repository, with the test's own environment, and returns what it printed.
func shell(t *testing.T, script string, args ...string) string {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), "bash", append([]string{"-euo", "pipefail", "-c", script, "bash"}, args...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return string(output)
}

func TestWorkflowsAndRecipesPassActionlint(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("actionlint"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("go install github.com/rhysd/actionlint/cmd/actionlint@v1.7.12")
	}
	// As workflows of this repository that use the action by its path, the recipes have its inputs and outputs checked too.
	shell(t, `cp -R .github "$1"
		for recipe in $(grep -l '^jobs:' docs/recipes/*.yml); do
			sed 's|OWNER/errand/\(.*\)@main|./\1|' "$recipe" >"$1/.github/workflows/${recipe##*/}"
		done
		cd "$1" && git init -q && test -f .github/workflows/batch-matrix.yml && actionlint`, t.TempDir())
}

func TestTheActionPutsNoExpressionInAScript(t *testing.T) {
	action := shell(t, "cat .github/actions/errand/action.yml")
	for _, script := range regexp.MustCompile(`(?m)^ +run: .*`).FindAllString(action, -1) {
		if strings.ContainsAny(script, "{|>") {
			t.Errorf("not a plain command: %s", script)
		}
	}
	scripts := shell(t, "cat .github/actions/errand/*.sh")
	for _, name := range regexp.MustCompile(`INPUT_[A-Z_]+`).FindAllString(scripts, -1) {
		if input := strings.ToLower(strings.ReplaceAll(name[len("INPUT_"):], "_", "-")); !strings.Contains(action, name+": ${{ inputs."+input+" }}") {
			t.Errorf("a script reads %s, which action.yml does not set from the input %s", name, input)
		}
	}
}

// TestInstallations builds errand in each way that docs/architecture.md and the action do, which takes minutes.
func TestInstallations(t *testing.T) {
	if os.Getenv("ERRAND_TEST_INSTALL") == "" {
		t.Skip("set ERRAND_TEST_INSTALL=1")
	}
	t.Run("release", func(t *testing.T) {
		dir := t.TempDir()
		said := shell(t, `.ci/release v1.2.3 "$1/dist" && sh "$1/dist/install" "$1/dist" "$1"`, dir)
		if !strings.Contains(said, "Installed errand v1.2.3 ") {
			t.Errorf("the version is wrong: %s", said)
		}
		if runtime.GOOS == "linux" {
			binary, err := elf.Open(filepath.Join(dir, "errand"))
			if err != nil || slices.ContainsFunc(binary.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
				t.Fatalf("the binary is not static: %v", err)
			}
			binary.Close()
		}
		runMainJob(t, filepath.Join(dir, "errand"))
	})
	t.Run("clone", func(t *testing.T) {
		dir := t.TempDir()
		shell(t, `git clone -q "file://$PWD" "$1/source" && GOBIN=$1 go -C "$1/source" install . && rm -rf "$1/source"`, dir)
		runMainJob(t, filepath.Join(dir, "errand"))
	})
	t.Run("action", func(t *testing.T) {
		dir := t.TempDir()
		shell(t, `export RUNNER_TEMP=$1 RUNNER_OS=Linux RUNNER_ARCH=X64 GITHUB_PATH=$1/path GITHUB_OUTPUT=$1/outputs
			bash .github/actions/errand/install.sh key; grep -Eq '^key=errand-.*[0-9a-f]{64}$' "$GITHUB_OUTPUT"
			bash .github/actions/errand/install.sh`, dir)
		runMainJob(t, filepath.Join(strings.TrimSpace(shell(t, `cat "$1/path"`, dir)), "errand"))
	})
}

func greet(request *scripted.Request) scripted.Reply {
	if len(request.Results()) == 0 {
		return scripted.Calling("bash", map[string]string{"command": "echo hello, world >greeting.txt"})
	}
	return scripted.Reply{Text: "It greets the world."}
}

// runMainJob has a program make a checked change in a repository of its own.
func runMainJob(t *testing.T, program string) {
	r := newBatchRig(t, 0, greet)
	job := r.command(program, "--verify", "grep -q world greeting.txt", "Greet the world.")
	err, stdout := job.Run(), job.Stdout.(*bytes.Buffer)
	var result schemas.Result
	if err != nil || json.Unmarshal(stdout.Bytes(), &result) != nil || !result.Verification.Passed || len(result.Changes) != 1 || result.SessionID == nil {
		t.Errorf("%v: %s", err, stdout)
	}
}

// TestHarborAdapter has the harbor package drive the adapter. It needs a Python that has that package.
func TestHarborAdapter(t *testing.T) {
	python := os.Getenv("ERRAND_TEST_HARBOR_PYTHON")
	if python == "" {
		t.Skip("set ERRAND_TEST_HARBOR_PYTHON")
	}
	r := newBatchRig(t, 0, func(request *scripted.Request) scripted.Reply {
		if request.Header.Get("X-Api-Key") != testKey {
			return scripted.Reply{Status: 401, Text: "invalid x-api-key"}
		}
		return greet(request)
	})
	check, _ := filepath.Abs("docs/recipes/harbor/check_adapter.py")
	program, _ := exec.LookPath("errand")
	command := r.command(python, "-B", check, program, r.dir)
	command.Stderr, command.Env = command.Stdout, append(command.Env, "LITELLM_LOCAL_MODEL_COST_MAP=True")
	if err := command.Run(); err != nil {
		t.Fatalf("%v: %s", err, command.Stdout)
	}
}
