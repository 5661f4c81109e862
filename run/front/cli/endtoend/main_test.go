package endtoend

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/errand/errand/providers/scripted"
	"github.com/errand/errand/run/front/cli"
	"github.com/errand/errand/schemas"
)

func TestMain(m *testing.M) {
	testscript.Main(fromTop{m}, map[string]func(){"errand": func() {
		cli.HideArguments()
		os.Exit(cli.Main(os.Args))
	}})
}

type fromTop struct{ *testing.M }

func (m fromTop) Run() int {
	if _, err := os.Stat("main_test.go"); err == nil { // and not where a test has started this binary as a mock
		if err := os.Chdir("../../../.."); err != nil {
			panic(err)
		}
	}
	return m.M.Run()
}

// TestScripts runs the real binary through testdata/script. A script starts in $WORK/repo, with
// $HOME at $WORK/home and $SOURCE at the top of this repository, and has these commands:
//
//	model FILE [NAME]     serve the replies in FILE, one scripted.Reply a line, and then "All done."
//	                      Without NAME it becomes errand's model, at $URL; with one it is at $NAME_URL
//	files DIR NAME        serve the files in DIR at $NAME_URL
//	commit                make the current folder a git repository, with all its files committed
//	run CODE ARG...       run errand, which must exit with CODE and print a valid result that agrees
//	result CHECK...       check that result. A check is PATH=JSON, PATH=TEXT or PATH~REGEXP, where a
//	                      path is like usage.steps or changes.0.path, and len is a list's length
//	json FILE CHECK...    the same checks on a file, or on stdout
//	save PATH NAME        set $NAME to a value of the result
//	events FILE TYPE...   FILE must be a valid event stream, with these types in this order among others
//	sql FILE SQL VALUE    run statements on a database, with VALUE as ?1
//	requests N [NAME]     the model must have had N requests, and refused none
//	sent N REGEXP [NAME]  the body of request N (from 1, or "last" or "any") must match
func TestScripts(t *testing.T) {
	source, _ := os.Getwd()
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script", RequireExplicitExec: true, RequireUniqueNames: true,
		Setup: func(env *testscript.Env) error {
			home := filepath.Join(env.WorkDir, "home")
			env.Cd = filepath.Join(env.WorkDir, "repo")
			env.Setenv("HOME", home)
			env.Setenv("SOURCE", source)
			env.Setenv("ERRAND_RETRY_DELAY", "1ms")
			env.Values[scriptKey{}] = &script{models: map[string]*scripted.Server{}}
			return errors.Join(os.MkdirAll(home, 0o755), os.MkdirAll(env.Cd, 0o755),
				os.WriteFile(filepath.Join(home, ".gitconfig"), []byte("[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n"), 0o644))
		},
		Condition: isMissing,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"model": serveModel, "files": serveFiles, "commit": commitAll, "run": runErrand, "result": checkResult, "json": checkJSON, "save": saveValue,
			"events": checkEvents, "requests": countRequests, "sent": checkSent, "sql": runSQL,
		},
	})
}

// isMissing is the condition [missing:NAME], for a program or a path in this repository. With CI=true, nothing may be.
func isMissing(condition string) (bool, error) {
	name, known := strings.CutPrefix(condition, "missing:")
	_, noProgram := exec.LookPath(name)
	_, noPath := os.Stat(name)
	missing := noProgram != nil && noPath != nil
	if !known || (missing && os.Getenv("CI") == "true") {
		return false, fmt.Errorf("the script cannot run: %s", condition)
	}
	return missing, nil
}

const testKey = "sk-test-0123456789abcdefghijklmnop"

type (
	scriptKey struct{}
	script    struct {
		models map[string]*scripted.Server
		result string
	}
)

func state(ts *testscript.TestScript) *script { return ts.Value(scriptKey{}).(*script) }

func optional(args []string, i int) string { return strings.Join(args[min(i, len(args)):], "") }

func serveModel(ts *testscript.TestScript, _ bool, args []string) {
	var replies []scripted.Reply
	decoder := json.NewDecoder(strings.NewReader(strings.NewReplacer("$WORK", ts.Getenv("WORK"), "$KEY", testKey).Replace(ts.ReadFile(args[0]))))
	decoder.DisallowUnknownFields()
	for decoder.More() {
		var reply scripted.Reply
		ts.Check(decoder.Decode(&reply))
		replies = append(replies, reply)
	}
	server, name := scripted.Start(scripted.Play(replies...)), optional(args, 1)
	ts.Defer(server.Close)
	state(ts).models[name] = server
	ts.Setenv("KEY", testKey)
	if name != "" {
		ts.Setenv(name+"_URL", server.URL)
		return
	}
	ts.Setenv("URL", server.URL)
	ts.Setenv("ERRAND_BASE_URL", server.URL)
	ts.Setenv("ERRAND_MODEL", "anthropic/claude-sonnet-4-5")
	ts.Setenv("ANTHROPIC_API_KEY", testKey)
}

func serveFiles(ts *testscript.TestScript, _ bool, args []string) {
	server := httptest.NewServer(http.FileServer(http.Dir(ts.MkAbs(args[0]))))
	ts.Defer(server.Close)
	ts.Setenv(args[1]+"_URL", server.URL)
}

func commitAll(ts *testscript.TestScript, _ bool, _ []string) {
	ts.Check(ts.Exec("sh", "-c", "git init -q && git add -A && git commit -q --allow-empty -m start"))
}

func runSQL(ts *testscript.TestScript, _ bool, args []string) {
	db, err := sql.Open("sqlite3", ts.MkAbs(args[0]))
	ts.Check(err)
	defer db.Close()
	for statement := range strings.SplitSeq(args[1], ";") {
		_, err = db.Exec(statement, args[2])
		ts.Check(err)
	}
}

var resultSchema, eventSchema = schemas.Committed("result"), schemas.Committed("event")

func runErrand(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	if err := ts.Exec("errand", args[1:]...); err != nil {
		exit, ok := errors.AsType[*exec.ExitError](err)
		if !ok {
			ts.Fatalf("%v", err)
		}
		code = exit.ExitCode()
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("errand exited with %d, not %s", code, args[0])
	}
	checkJSON(ts, false, []string{"stdout", "exit_code=" + args[0]})
}

func checkResult(ts *testscript.TestScript, negate bool, args []string) {
	checkValues(ts, negate, state(ts).result, args)
}

// checkJSON also takes a document that has a schema_version and a status for a result, and validates it.
func checkJSON(ts *testscript.TestScript, negate bool, args []string) {
	text := ts.ReadFile(args[0])
	if strings.HasPrefix(text, `{"schema_version":1,"id"`) {
		ts.Check(resultSchema().CheckJSON([]byte(text)))
		state(ts).result = text
	}
	checkValues(ts, negate, text, args[1:])
}

func checkValues(ts *testscript.TestScript, negate bool, document string, checks []string) {
	for _, check := range checks {
		at := strings.IndexAny(check, "=~")
		got, want := valueAt(ts, document, check[:at]), check[at+1:]
		matches := got == want
		if check[at] == '~' {
			matches = regexp.MustCompile(want).MatchString(got)
		}
		if matches == negate {
			ts.Fatalf("%s: the value is %s", check, got)
		}
	}
}

func valueAt(ts *testscript.TestScript, document, path string) string {
	value, err := schemas.Decode([]byte(document))
	ts.Check(err)
	for key := range strings.SplitSeq(path, ".") {
		found := key == ""
		switch parent := value.(type) {
		case map[string]any:
			if !found {
				value, found = parent[key]
			}
		case []any:
			if i, err := strconv.Atoi(key); err == nil && i < len(parent) {
				value, found = parent[i], true
			} else if key == "len" {
				value, found = len(parent), true
			}
		}
		if !found {
			ts.Fatalf("%s has no %q", path, key)
		}
	}
	if text, ok := value.(string); ok {
		return text
	}
	text, _ := json.Marshal(value)
	return string(text)
}

func saveValue(ts *testscript.TestScript, _ bool, args []string) {
	ts.Setenv(args[1], valueAt(ts, state(ts).result, args[0]))
}

func checkEvents(ts *testscript.TestScript, _ bool, args []string) {
	wanted := args[1:]
	lines := strings.Split(strings.TrimSuffix(ts.ReadFile(args[0]), "\n"), "\n")
	for seq, line := range lines {
		ts.Check(eventSchema().CheckJSON([]byte(line)))
		kind := valueAt(ts, line, "type")
		if valueAt(ts, line, "seq") != strconv.Itoa(seq) || (seq == 0) != (kind == "run_started") || (seq == len(lines)-1) != (kind == "run_finished") {
			ts.Fatalf("event %d is out of place: %s", seq, line)
		}
		if len(wanted) > 0 && wanted[0] == kind {
			wanted = wanted[1:]
		}
	}
	if len(wanted) > 0 {
		ts.Fatalf("no %s event in its place", wanted[0])
	}
	if last := valueAt(ts, lines[len(lines)-1], "result"); last != valueAt(ts, state(ts).result, "") {
		ts.Fatalf("the last event holds another result than stdout did: %s", last)
	}
}

func countRequests(ts *testscript.TestScript, _ bool, args []string) {
	server := state(ts).models[optional(args, 1)]
	if got := fmt.Sprint(len(server.Requests())); got != args[0] || len(server.Rejected()) > 0 {
		ts.Fatalf("the model had %s requests, and refused %q", got, server.Rejected())
	}
}

func checkSent(ts *testscript.TestScript, negate bool, args []string) {
	requests := state(ts).models[optional(args, 2)].Requests()
	if n, err := strconv.Atoi(args[0]); args[0] != "any" {
		if err != nil {
			n = len(requests)
		}
		if n < 1 || n > len(requests) {
			ts.Fatalf("the model had %d requests", len(requests))
		}
		requests = requests[n-1 : n]
	}
	var bodies []byte
	for _, request := range requests {
		bodies = append(bodies, request.Body...)
	}
	if regexp.MustCompile(args[1]).Match(bodies) == negate {
		ts.Fatalf("the model was sent: %.6000s", bodies)
	}
}
