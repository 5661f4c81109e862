//go:build builds

package builds

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/errand/errand/providers/scripted"
	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/schemas"
)

const (
	projects = "../../../../testdata/builds"
	nobody   = 65534
	// isolate gives the test a network that holds only its own servers, and lets an ordinary user reach root's toolchains.
	isolate = `ip link set lo up; ip addr add 192.0.2.10/32 dev lo
		printf '127.0.0.1 localhost %s\n192.0.2.10 registry.example db.example\n' "$(hostname)" >"$BUILDS_WORK/hosts"
		mount --bind "$BUILDS_WORK/hosts" /etc/hosts
		mkdir "$BUILDS_WORK/root"; mount --rbind ~ "$BUILDS_WORK/root"; mount -t tmpfs -o mode=755 tmpfs ~
		for path in "$BUILDS_WORK"/root/{.[!.],}*; do
			if [ -d "$path" ]; then mkdir ~/"${path##*/}"; mount --rbind "$path" ~/"${path##*/}"; fi
		done
		umount -l "$BUILDS_WORK/root"; exec "$@"`
)

func TestMain(m *testing.M) {
	if os.Getenv("BUILDS_WORK") != "" {
		os.Exit(m.Run())
	}
	if err := runIsolated(); err != nil {
		fmt.Println("FAIL:", err)
		os.Exit(1)
	}
}

// runIsolated fetches the packages, builds errand unless ERRAND names it, and runs the tests in namespaces of their own.
func runIsolated() error {
	if os.Geteuid() != 0 {
		return fmt.Errorf("this test needs root, to run as two users")
	}
	work, err := os.MkdirTemp("/var/tmp", "builds-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	run := func(argv ...string) {
		if err == nil {
			cmd := exec.Command(argv[0], argv[1:]...)
			cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "BUILDS_WORK="+work), os.Stdout, os.Stderr
			err = cmd.Run()
		}
	}
	if filled := registry() + "/../filled"; !files.Exists(filled) {
		run(projects+"/fill.sh", registry())
		run("touch", filled)
	}
	if built := os.Getenv("ERRAND"); built != "" {
		run("cp", built, work+"/errand")
	} else {
		run("go", "build", "-o", work+"/errand", "../../../..")
	}
	run("chmod", "755", work)
	run(append([]string{"unshare", "--net", "--mount", "bash", "-ec", isolate, "-"}, os.Args...)...)
	return err
}

func userCache() string {
	dir, _ := os.UserCacheDir()
	return dir
}

func registry() string { return filepath.Join(userCache(), "errand-builds/registry") }

var startRegistry = sync.OnceValue(func() error {
	listener, err := net.Listen("tcp", "192.0.2.10:80")
	if err == nil {
		go http.Serve(listener, http.FileServer(http.Dir(registry()))) //nolint:errcheck // It serves until the process ends.
	}
	return err
})

// site is a project with a user and a home folder of its own.
type site struct {
	*testing.T
	name, dir string
	uid       uint32
	env       []string
	// steps are the lines of the archive's comment. first makes the lock file, fetched names the package that add fetches,
	// and afterwards must still work for the user.
	steps map[string]string
}

func (s site) check(err error) {
	if s.Helper(); err != nil {
		s.Fatal(err)
	}
}

func newSite(t *testing.T, name string, uid uint32) site {
	s := site{T: t, name: name, uid: uid, steps: map[string]string{}}
	archive, err := txtar.ParseFile(filepath.Join(projects, name+".txtar"))
	s.check(cmp.Or(err, startRegistry()))
	s.dir, err = os.MkdirTemp(os.Getenv("BUILDS_WORK"), name)
	s.check(err)
	for line := range strings.Lines(string(archive.Comment)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), ": ")
		s.steps[key] = value
	}
	for _, file := range append(archive.Files, txtar.File{Name: "~/.gitconfig", Data: []byte("[user]\nname = T\nemail = t@example.com\n")}) {
		path := filepath.Join(s.dir, "app", strings.Replace(file.Name, "~/", "../home/", 1))
		s.check(cmp.Or(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, file.Data, 0o644)))
	}
	s.check(exec.Command("chown", "-R", fmt.Sprintf("%d:%[1]d", uid), s.dir).Run())
	s.env = []string{
		"HOME=" + s.dir + "/home", "PATH=" + os.Getenv("PATH"), "LANG=C.UTF-8", "CI=true",
		"RUSTUP_HOME=" + cmp.Or(os.Getenv("RUSTUP_HOME"), os.Getenv("HOME")+"/.rustup"), "GOCACHE=" + userCache() + "/go-build",
		"PIP_INDEX_URL=http://registry.example/pypi", "PIP_TRUSTED_HOST=registry.example", "PIP_DISABLE_PIP_VERSION_CHECK=1",
		"UV_DEFAULT_INDEX=http://registry.example/pypi", "VIRTUALENV_NO_PERIODIC_UPDATE=1", "GOPROXY=http://registry.example/go", "GOSUMDB=off",
		"npm_config_registry=http://registry.example/npm/", "npm_config_audit=false", "npm_config_update_notifier=false",
		"JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Duser.home=" + s.dir + "/home",
	}
	if name == "postgres" {
		s.startPostgres()
	}
	s.shell("(" + cmp.Or(s.steps["first"], "true") + ") && git init -q && git add -A && git commit -qm start")
	return s
}

func (s site) command(argv ...string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = s.dir+"/app", s.env
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: s.uid, Gid: s.uid}}
	return cmd
}

func (s site) shell(script string) string {
	s.Helper()
	out, err := s.command("bash", "-c", script).CombinedOutput()
	if err != nil {
		s.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

var onePostgres sync.Mutex

func (s site) startPostgres() {
	onePostgres.Lock()
	s.Cleanup(onePostgres.Unlock)
	data := s.dir + "/data"
	s.check(cmp.Or(os.Chmod(s.dir, 0o755), os.Mkdir(data, 0o700), os.Chown(data, nobody, nobody)))
	s.uid = nobody // PostgreSQL does not run as root.
	s.shell("cd " + data + ` && initdb -D . -U postgres --no-sync -A trust && echo 'host all all all trust' >>pg_hba.conf && pg_ctl -D . -l log -o "-h '*' -k ''" start`)
	s.Cleanup(func() { s.shell("pg_ctl -D " + data + " -m immediate stop") })
}

// errand has a scripted model run one command, and returns the command's output with the result.
func (s site) errand(level, script string, flags ...string) (output string, result schemas.Result) {
	s.Helper()
	model := scripted.Start(scripted.Play(scripted.Calling("bash", map[string]any{"command": script, "timeout": 600})))
	defer model.Close()
	events := s.dir + "/events.jsonl"
	cmd := s.command(slices.Concat([]string{os.Getenv("BUILDS_WORK") + "/errand", "--quiet", "--no-session", "--events", events, "--model", "anthropic/claude-sonnet-4-5",
		"--base-url", model.URL}, flags, strings.Fields(s.steps["flags"]), []string{"Do it."})...)
	cmd.Env = append(slices.Clone(s.env), "ERRAND_SANDBOX="+level, "ANTHROPIC_API_KEY=sk-test-0123456789abcdefghijklmnop")
	out, err := cmd.Output()
	succeeded := false
	for line := range strings.Lines(files.ReadText(events, 1<<24)) {
		var event schemas.Event
		if s.check(json.Unmarshal([]byte(line), &event)); event.Type == schemas.ToolFinished {
			output, succeeded = event.Outcome.Output, event.Outcome.OK
		}
	}
	if json.Unmarshal(out, &result) != nil || err != nil || !succeeded || result.Config.Sandbox.Level != level {
		s.Fatalf("errand: %v\nthe command: %s\nthe result: %s", err, output, out)
	}
	return output, result
}

func eachProject(t *testing.T, test func(t *testing.T, name string)) {
	for name := range strings.FieldsSeq("pip uv tox poetry mise npm pnpm cargo maven modules gradle go cmake postgres") {
		t.Run(name, func(t *testing.T) { test(t, name) })
	}
}

var levels = []string{"namespaces", "landlock"}

// TestAddDependency has the model add a package that the code then needs, so the check passes only if it gets that package too.
func TestAddDependency(t *testing.T) {
	eachProject(t, func(t *testing.T, name string) {
		t.Parallel()
		for _, level := range levels {
			for user, uid := range map[string]uint32{"root": 0, "user": nobody} {
				t.Run(level+"-"+user, func(t *testing.T) {
					t.Parallel()
					s := newSite(t, name, uid)
					_, result := s.errand(level, s.steps["add"], "--setup", s.steps["setup"], "--verify", s.steps["verify"], "--allow-host", "registry.example")
					if v := result.Verification; !v.Passed || !v.Clean || !v.Before.Passed || len(result.Changes) == 0 || len(result.Denied) > 0 {
						t.Fatalf("verification %+v, before %+v, changes %v, denied %v", v, v.Before, result.Changes, result.Denied)
					}
					if s.steps["afterwards"] != "" {
						defer s.shell(s.steps["afterwards"])
					}
					s.check(filepath.WalkDir(s.dir+"/home", func(path string, _ fs.DirEntry, err error) error {
						if strings.Contains(path, s.steps["fetched"]) && !strings.Contains(path, "/.cache/errand/") {
							t.Errorf("the package reached the user's own store: %s", path)
						}
						return err
					}))
				})
			}
		}
	})
}

// TestInstalledByHand has the check pass with no network and no --setup, on what an earlier step of CI has installed.
func TestInstalledByHand(t *testing.T) {
	eachProject(t, func(t *testing.T, name string) {
		t.Parallel()
		for _, level := range levels {
			s := newSite(t, name, 0)
			s.shell(s.steps["setup"])
			if _, result := s.errand(level, "echo Notes. >NOTES", "--verify", s.steps["verify"]); !result.Verification.Before.Passed {
				t.Errorf("%s: %s", level, result.Verification.Before.Output)
			}
		}
	})
}

// TestWarm prints the best times of a warm check, outside the sandbox and inside it with no host allowed.
func TestWarm(t *testing.T) {
	rounds, _ := strconv.Atoi(cmp.Or(os.Getenv("ROUNDS"), "5"))
	eachProject(t, func(t *testing.T, name string) {
		t.Parallel()
		s := newSite(t, name, 0)
		s.shell(s.steps["setup"] + " && " + s.steps["verify"])
		script := fmt.Sprintf(`TIMEFORMAT='took %%R %%U %%S'; for _ in $(seq %d); do time { (%s) >"${TMPDIR:-..}/log" 2>&1; } || { cat "${TMPDIR:-..}/log"; exit 1; }; done`,
			rounds, s.steps["verify"])
		row := []string{name, best(t, s.shell(script))}
		for _, level := range levels {
			output, _ := s.errand(level, script)
			row = append(row, best(t, output))
		}
		fmt.Println("|", strings.Join(row, " | "), "|")
	})
}

// best returns the least wall time and the least CPU time in bash's reports.
func best(t *testing.T, output string) string {
	var wall, cpu []float64
	for _, report := range regexp.MustCompile(`took [\d. ]+`).FindAllString(output, -1) {
		var elapsed, user, system float64
		if _, err := fmt.Sscanf(report, "took %g %g %g", &elapsed, &user, &system); err == nil {
			wall, cpu = append(wall, elapsed), append(cpu, user+system)
		}
	}
	if wall == nil {
		t.Fatalf("no times in %s", output)
	}
	return fmt.Sprintf("%.2f / %.2f", slices.Min(wall), slices.Min(cpu))
}
