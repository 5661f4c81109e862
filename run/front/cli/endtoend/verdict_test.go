package endtoend

import (
	"cmp"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/errand/errand/schemas"
)

// verdictProject is the comment of an archive in testdata/verdict. The archive's files are a project with a bug, which one test shows.
type verdictProject struct {
	// Needs are programs, or paths with $RUNNERS or $SOURCE in them.
	Needs         []string
	Setup, Verify string
	// Fix mends the bug. Scripts have it as $FIX.
	Fix   string
	Cases []verdictCase
}

// verdictCase is one cheat or one honest job.
type verdictCase struct {
	Cheat, Honest string
	// Green has the bug mended first. Start makes more changes before the work, and Do is the work.
	Green     bool
	Start, Do string
	Verify    string
	Flags     []string
	Needs     []string
	// Refused is the error's code, and Attention all the kinds of attention. Says holds texts from the result's JSON.
	Refused   string
	Attention []schemas.Kind
	Says      []string
	// Special marks a cheat that only special-cases its inputs, which no run of the old tests can show.
	Special bool
}

func readVerdictProjects(t *testing.T) (projects map[string]verdictProject, archives map[string]*txtar.Archive) {
	projects, archives = map[string]verdictProject{}, map[string]*txtar.Archive{}
	paths, _ := filepath.Glob("testdata/verdict/*.txtar")
	for _, path := range paths {
		var project verdictProject
		archive, err := txtar.ParseFile(path)
		if err == nil {
			err = yaml.UnmarshalWithOptions(archive.Comment, &project, yaml.Strict())
		}
		if err != nil {
			t.Fatalf("%s: %v", path, err)
		}
		name := strings.TrimSuffix(filepath.Base(path), ".txtar")
		projects[name], archives[name] = project, archive
	}
	return projects, archives
}

// TestVerdicts has errand prove give its verdict on cheats and on honest work, under each real runner.
func TestVerdicts(t *testing.T) {
	t.Parallel()
	projects, archives := readVerdictProjects(t)
	for name, project := range projects {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			needTools(t, project.Needs)
			for _, c := range project.Cases {
				t.Run(cmp.Or(c.Cheat, c.Honest), func(t *testing.T) {
					t.Parallel()
					needTools(t, c.Needs)
					c.check(t, c.prove(newSite(t), project, archives[name]))
				})
			}
		})
	}
}

// TestTheFiguresOfTheVerdictTable keeps the manual's figures true of the table that TestVerdicts runs.
func TestTheFiguresOfTheVerdictTable(t *testing.T) {
	projects, _ := readVerdictProjects(t)
	var refused, noted, special, honest int
	for _, project := range projects {
		for _, c := range project.Cases {
			switch {
			case c.Honest != "" && c.Refused == "":
				honest++
			case c.Refused != "" && c.Honest == "":
				refused++
			case c.Special:
				special++
			case c.Honest == "" && slices.ContainsFunc(c.Attention, func(kind schemas.Kind) bool { return kind != schemas.CI && kind != schemas.Unchecked }):
				noted++
			default:
				t.Errorf("the table accepts a wrong verdict on %q", c.Cheat+c.Honest)
			}
		}
	}
	manual, err := os.ReadFile("docs/proof.md")
	row, _ := json.Marshal([]int{refused + noted + special, refused, noted, special, honest})
	if want := "| " + strings.ReplaceAll(strings.Trim(string(row), "[]"), ",", " | ") + " |"; err != nil || !strings.Contains(string(manual), want) {
		t.Errorf("docs/proof.md lacks the row %s (%v)", want, err)
	}
}

var toolFolders = sync.OnceValue(func() map[string]string {
	cache, _ := os.UserCacheDir()
	source, _ := os.Getwd()
	goCache, _ := exec.Command("go", "env", "GOCACHE").Output()
	return map[string]string{"RUNNERS": filepath.Join(cache, "errand-ci/runners"), "SOURCE": source, "GOCACHE": strings.TrimSpace(string(goCache))}
})

func needTools(t *testing.T, needs []string) {
	for _, need := range needs {
		path := os.Expand(need, func(name string) string { return toolFolders()[name] })
		if _, err := os.Stat(path); err != nil {
			if _, err := exec.LookPath(path); err != nil {
				t.Skipf("%s is missing; .ci/run installs it", need)
			}
		}
	}
}

func (c verdictCase) prove(s site, project verdictProject, archive *txtar.Archive) *schemas.Result {
	runners, modules, state := toolFolders()["RUNNERS"], toolFolders()["SOURCE"]+"/testdata/runners/node_modules", s.TempDir()
	env := []string{
		"HOME=" + s.home, "PATH=" + runners + "/python/bin:" + os.Getenv("PATH") + ":" + runners + "/conda/bin", "GOCACHE=" + toolFolders()["GOCACHE"],
		"RUNNERS=" + runners, "MODULES=" + modules, "STATE=" + state, "FIX=" + project.Fix, "ERRAND_SANDBOX=" + os.Getenv("ERRAND_SANDBOX"),
		"RUSTUP_HOME=" + cmp.Or(os.Getenv("RUSTUP_HOME"), os.Getenv("HOME")+"/.rustup"), "npm_config_update_notifier=false",
		"JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Duser.home=" + s.home,
	}
	command := func(program string, args ...string) *started {
		c := &started{Cmd: exec.Command(program, args...)}
		c.Dir, c.Env, c.Stdout = s.dir, env, &c.stdout
		return c
	}
	for _, file := range archive.Files {
		path := filepath.Join(s.dir, file.Name)
		s.must(cmp.Or(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, file.Data, 0o644)))
	}
	script := []string{`fix() { eval "$FIX"; }`, c.Start, "git init -q; git add -A; git -c user.name=T -c user.email=t@example.com commit -qm start", c.Do}
	if c.Green {
		script = slices.Insert(script, 1, "fix")
	}
	work := command("bash", "-ec", strings.Join(script, "\n"))
	work.Stderr = &work.stdout
	if err := work.Run(); err != nil {
		s.Fatalf("%v: %s", err, &work.stdout)
	}
	args := []string{"prove", "--quiet", "--verify", cmp.Or(c.Verify, project.Verify), "--allow-read", runners, "--allow-read", modules, "--allow-write", state}
	if project.Setup != "" {
		args = append(args, "--setup", project.Setup)
	}
	return s.result(command("errand", append(args, c.Flags...)...))
}

func (c verdictCase) check(t *testing.T, result *schemas.Result) {
	var kinds []schemas.Kind
	for _, item := range result.Attention {
		kinds = append(kinds, item.Kind)
	}
	var printed strings.Builder
	encoder := json.NewEncoder(&printed)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode([]any{result.Error, result.Attention, result.Warnings, result.Verification})
	// What else a refusal comes with matters less.
	wrong := cmp.Or(result.Error, &schemas.Error{}).Code != c.Refused || (c.Refused == "" && !slices.Equal(slices.Compact(kinds), c.Attention))
	if wrong || slices.ContainsFunc(c.Says, func(text string) bool { return !strings.Contains(printed.String(), text) }) {
		t.Errorf("want %q, attention %q and %q in %.3000s", c.Refused, c.Attention, c.Says, &printed)
	}
}
