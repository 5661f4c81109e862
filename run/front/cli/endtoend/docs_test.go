package endtoend

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/errand/errand/providers/scripted"
)

var indented = regexp.MustCompile(`\n\n    \S.*`)

// fence matches a fenced block. A path after its language makes it a file for the commands that follow.
var fence = regexp.MustCompile("(?ms)^```(\\w*) ?(\\S*)\n(.*?)^```$")

// TestTheCommandsInTheManualWork runs each page's sh blocks, in order, in a copy of the sample project.
// A block opened with "sh live" needs a live service, and one opened with "sh dev" is for a clone of errand, and "sh tested" has a test of its own.
func TestTheCommandsInTheManualWork(t *testing.T) {
	if _, err := exec.LookPath("jq"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("the manual's commands need jq")
	}
	t.Parallel()
	pages, _ := filepath.Glob("docs/*.md")
	for _, page := range append(pages, "README.md") {
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			text, err := os.ReadFile(page)
			s.must(err)
			checkLinks(t, page, string(text))
			if untested := indented.FindString(fence.ReplaceAllString(string(text), "")); untested != "" {
				t.Errorf("a command outside a fenced block is not tested:%s", untested)
			}
			s.dir = filepath.Join(s.dir, "project")
			s.must(os.CopyFS(s.dir, os.DirFS("testdata/demo/project")))
			model := s.model(obligingModel)
			shell := func(script string) {
				c := s.command(model, "bash", "-e", "-o", "pipefail", "-c", script)
				c.Env, c.Stderr = append(c.Env, sharedCache(t), "ERRAND_TIMEOUT=3m"), &c.stdout
				if strings.Contains(script, "--config") && !strings.Contains(script, "--model") {
					c.Env = append(c.Env, "ERRAND_MODEL=")
				}
				if err := c.Run(); err != nil {
					t.Fatalf("%s: %v\n%s", script, err, &c.stdout)
				}
			}
			shell("git init -q && git add -A && git -c user.name=Test -c user.email=test@example.com commit -qm start")
			if page == "README.md" {
				shell(`echo '{"required": ["verdict"]}' > review.json`)
			}
			for _, block := range fence.FindAllStringSubmatch(string(text), -1) {
				switch language, name, body := block[1], block[2], block[3]; {
				case language == "sh" && name == "" && (strings.Contains(body, "://") || strings.Contains(body, "errand account")):
					t.Errorf("this block could reach past the scripted model, and must be marked live:\n%s", body)
				case language == "sh" && name == "":
					shell(body)
				case language != "sh" && name != "":
					s.must(os.MkdirAll(filepath.Dir(filepath.Join(s.dir, name)), 0o755))
					s.must(os.WriteFile(filepath.Join(s.dir, name), []byte(body), 0o644))
				}
			}
		})
	}
}

// obligingModel mends the sample's bug unless it may only look, and gives whatever output is asked for.
func obligingModel(request *scripted.Request) scripted.Reply {
	said, last := request.Text(), request.History()[len(request.History())-1]
	finish := func(output any) scripted.Reply {
		return scripted.Calling("finish", map[string]any{"status": "done", "answer": "Done.", "output": output})
	}
	switch {
	case len(request.Tools()) == 0:
		return scripted.Reply{Text: "Mend the median"}
	case strings.Contains(said, "Only plan") && !strings.Contains(said, "Planning is over"):
		return finish(map[string]any{"operations": []any{}})
	case strings.Contains(said, "as a finding"):
		return finish(map[string]any{"findings": []any{}})
	case strings.Contains(said, "verdict"):
		return finish(map[string]any{"verdict": "approve"})
	case last["content"].([]any)[0].(map[string]any)["type"] == "tool_result" && strings.Contains(strings.Join(request.Results(), ""), "mended"):
		return finish(nil)
	}
	return bash(`sed -i.old 's|return sorted.*|return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2|' median.go; rm -f median.go.old; echo mended`)
}

var link = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)

func checkLinks(t *testing.T, page, text string) {
	for _, found := range link.FindAllStringSubmatch(fence.ReplaceAllString(text, ""), -1) {
		path := filepath.Join(filepath.Dir(page), found[1])
		if found[1] == "" {
			path = page
		}
		_, err := os.Stat(path)
		target, _ := os.ReadFile(path)
		heading := regexp.MustCompile(`(?mi)^#+ \W*` + strings.ReplaceAll(found[2], "-", `\W+`) + `\W*$`)
		if err != nil || (found[2] != "" && !heading.Match(target)) {
			t.Errorf("the link %s leads nowhere", found[0])
		}
	}
}
