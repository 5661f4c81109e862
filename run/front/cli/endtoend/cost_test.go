package endtoend

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/errand/errand/providers/scripted"
)

var oldResult = regexp.MustCompile(`Old result, now in ([^]]+)`)

// One model demands its signed reasoning back, and the other refuses it once the history before it has changed.
func TestOldResultsMoveToFilesInBatches(t *testing.T) {
	for _, id := range []string{"claude-sonnet-4-6", "claude-sonnet-5-6"} {
		t.Run(id, func(t *testing.T) { testOldResults(t, id) })
	}
}

func testOldResults(t *testing.T, id string) {
	const reads = 40
	s := newSite(t)
	model := s.model(func(request *scripted.Request) (reply scripted.Reply) {
		switch step := request.Index; {
		case step < reads:
			reply = bash(fmt.Sprintf("seq -f 'step-%d-%%g' 600 | cut -c1-", step))
		case step == reads:
			reply = scripted.Calling("grep", map[string]string{"pattern": "-600", "path": string(oldResult.FindSubmatch(request.Body)[1])})
		default:
			reply.Text = "Done."
		}
		reply.Reasoning = fmt.Sprint("thought ", request.Index)
		return reply
	})
	flags := []string{"--model", "anthropic/" + id, "--thinking", "low"}
	first := s.completes(s.errand(model, append(flags, "Read.")...))
	s.wasSent(model, "600:step-0-600")
	batches, cleared := 0, 0
	for step, request := range model.Requests()[:reads+1] {
		for recent := max(0, step-8); recent < step; recent++ {
			if !bytes.Contains(request.Body, fmt.Appendf(nil, "step-%d-300", recent)) {
				t.Errorf("request %d lacks the result of step %d", step, recent)
			}
		}
		if now := len(oldResult.FindAll(request.Body, -1)); now != cleared {
			batches, cleared = batches+1, now
		}
	}
	if batches < 1 || batches > 3 || cleared < reads/3 {
		t.Errorf("%d results were cleared in %d batches", cleared, batches)
	}

	// The store has the results themselves, so a resumed session makes their files again.
	resumed := s.model(func(request *scripted.Request) scripted.Reply {
		if saved, err := os.ReadFile(string(oldResult.FindSubmatch(request.Body)[1])); !bytes.Contains(saved, []byte("step-0-600")) {
			t.Errorf("the file of the first result holds %.100q, %v", saved, err)
		}
		return scripted.Reply{Text: "Done."}
	})
	s.completes(s.errand(resumed, append(flags, "--resume", *first.SessionID, "Go on.")...))
	if refused := append(model.Rejected(), resumed.Rejected()...); len(refused) > 0 {
		t.Errorf("the model refused %q", refused)
	}
}

func TestALargeInputBecomesAFile(t *testing.T) {
	var log strings.Builder
	for n := range 200_000 {
		if fmt.Fprintf(&log, "12:00:01 step %d ok\n", n); n == 99_000 {
			log.WriteString("Error: no access with " + testKey + "\n")
		}
	}
	s := newSite(t)
	model := s.model(func(request *scripted.Request) scripted.Reply {
		path := regexp.MustCompile(`Whole output: ([^]]+)`).FindSubmatch(request.Body)[1]
		return scripted.Play(scripted.Calling("grep", map[string]string{"pattern": "step 4242 |access", "path": string(path)}))(request)
	})
	// Each attempt has a temp folder of its own, and the file must be in that one.
	command := s.errand(model, "--attempts", "2", "Why did it fail?")
	command.Stdin = strings.NewReader(log.String())
	if result := s.result(command); result.ExitCode != 0 || !strings.Contains(fmt.Sprint(result.Warnings), "the piped input has") {
		t.Errorf("got %+v with %q", result.Error, result.Warnings)
	}
	s.wasSent(model, "4243:12:00:01 step 4242 ok", "99002:Error: no access with [masked:")
	alone := s.errand(model)
	alone.Stdin = strings.NewReader("Why did it fail?\n" + log.String())
	s.result(alone)
	s.wasSent(model, "Why did it fail?", "Error: no access", "Whole output")
	if first := model.Requests()[0].Body; len(first) > 45_000 || !bytes.Contains(first, []byte("Error: no access with [masked:")) {
		t.Errorf("the first request has %d bytes, or lacks the error", len(first))
	}
}

func TestTasksOfABatchShareAPrefix(t *testing.T) {
	s := newSite(t)
	tasks := filepath.Join(s.home, "tasks.jsonl")
	s.must(os.WriteFile(tasks, []byte(`{"id": "a", "prompt": "x"}`+"\n"+`{"id": "b", "prompt": "y"}`), 0o600))
	// Neither task is answered until both have asked, so they are in different copies.
	both := make(chan struct{})
	model := s.model(func(request *scripted.Request) scripted.Reply {
		if request.Index == 1 {
			close(both)
		}
		<-both
		return scripted.Reply{Text: "Done."}
	})
	s.must(s.errand(model, "batch", tasks, "--jobs", "2", "--out", filepath.Join(s.home, "out.jsonl")).Run())
	prefix := func(request *scripted.Request) string {
		_, after, _ := strings.Cut(string(request.Body), `"system":`)
		return after
	}
	a, b := model.Requests()[0], model.Requests()[1]
	if prefix(a) != prefix(b) || !strings.Contains(prefix(a), `"tools":`) || !bytes.Contains(a.Body, []byte("The directory is /")) || len(a.Body) > 5000 {
		t.Errorf("the tasks sent\n%s\n%s", a.Body, b.Body)
	}
}
