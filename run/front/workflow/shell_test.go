package workflow

import (
	"os/exec"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func bind(template, value string) (string, []string, error) {
	return bindScript(template, func(written string) (string, bool) { return value, written == "{{v}}" })
}

func TestAValueComesThroughEveryKindOfQuotingUnchanged(t *testing.T) {
	script := strings.Join([]string{
		`printf '%s|' {{v}}`, `printf '%s|' "{{v}}"`, `printf '%s|' '{{v}}'`, `printf '%s|' $'{{v}}'`, `x={{v}}; printf '%s|' "$x"`,
		`printf %s "$(printf '%s|' {{v}})"`, `for x in {{v}}; do printf '%s|' "$x"; done`, `printf '%s|' "${unset:-{{v}}}"`,
		`sh -c 'printf "%s|" "$1"' sh {{v}}`, "head -c -1 <<END\n{{v}}|\nEND", "# {{v}}",
	}, "\n")
	pieces := []string{"$(echo ran)", "`echo ran`", ";", "'", `"`, `\`, "\n", " ", "*", "$HOME", "END", "{{v}}", "a", "ERRAND_VALUE_1_", "é"}
	rapid.Check(t, func(r *rapid.T) {
		value := strings.Join(rapid.SliceOf(rapid.SampledFrom(pieces)).Draw(r, "pieces"), "")
		bound, env, err := bind(script, value)
		if err != nil {
			r.Fatal(err)
		}
		shell := exec.Command("bash", "-c", bound)
		shell.Env = append(shell.Environ(), env...)
		if output, err := shell.CombinedOutput(); err != nil || string(output) != strings.Repeat(value+"|", 10) {
			r.Fatalf("%v: %s\nprinted %q", err, bound, output)
		}
	})
}

func TestAValueIsRefusedWhereTheShellWouldEvaluateIt(t *testing.T) {
	for _, template := range []string{
		"echo $(( {{v}} + 1 ))", "[[ {{v}} -eq 1 ]]", "echo ${a[{{v}}]}", "eval echo {{v}}", `env bash -lc "echo {{v}}"`, "cat <<'END'\n{{v}}\nEND",
	} {
		if script, _, err := bind(template, "a[$(echo ran)]"); err == nil {
			t.Errorf("%s became %s", template, script)
		}
	}
	if script, _, err := bind("echo $(( {{v}} + 1 ))", "41"); err != nil || script != "echo $(( 41 + 1 ))" {
		t.Errorf("%s, %v", script, err)
	}
}

func TestAValueThatIsTheCommandIsOnlySplitIntoWords(t *testing.T) {
	script, env, err := bind("{{v}} last", `printf %s, 'a b;' $HOME`)
	shell := exec.Command("bash", "-c", script)
	shell.Env = env
	if output, _ := shell.Output(); err != nil || string(output) != "a b;,$HOME,last," {
		t.Errorf("%q, %v", output, err)
	}
	// Run as words, these would pass without having done what they say.
	for _, value := range []string{"true && false", "true; false", "CI=1 true", "true | false", "true > out", "! true", ""} {
		if script, _, err := bind("{{v}}", value); err == nil {
			t.Errorf("%q became %s", value, script)
		}
	}
}

func FuzzWorkflow(f *testing.F) {
	for _, name := range []string{"review", "test-fix"} {
		text, _ := builtIn.ReadFile("builtin/" + name + ".yaml")
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if workflow := parse("f.yaml", text, nil); workflow.Problem == nil && len(workflow.Steps) == 0 {
			t.Error("a workflow with no steps passed")
		}
	})
}

func TestWhatIsShownForApprovalMeansWhatRuns(t *testing.T) {
	const template = `printf '%s|' {{v}} "{{v}}" '{{v}}' "a {{v}} b"`
	pieces := []string{"$(echo ran)", "`echo ran`", ";", "'", `"`, `\`, "\n", " ", "*", "$HOME", "a", "${ERRAND_VALUE_1_}"}
	rapid.Check(t, func(r *rapid.T) {
		value := strings.Join(rapid.SliceOf(rapid.SampledFrom(pieces)).Draw(r, "pieces"), "")
		script, env, _ := bind(template, value)
		shown := showScript(script, env)
		if output, err := exec.Command("bash", "-c", shown).CombinedOutput(); err != nil || string(output) != strings.Repeat(value+"|", 3)+"a "+value+" b|" {
			r.Fatalf("%v: %s\nprinted %q", err, shown, output)
		}
	})
	if script, env, _ := bind("{{v}} last", "go test ./..."); showScript(script, env) != "go test ./... last" {
		t.Errorf("shown as %s", showScript(script, env))
	}
}
