package tools

import (
	"runtime"
	"strings"
	"testing"

	"github.com/errand/errand/run/internal/testenv"
	"github.com/errand/errand/run/workspace"
)

func TestBash(t *testing.T) {
	b := newBench(t, nil, unconfined)
	b.givesExactly("bash", args{"command": "sleep 600 & cat; echo out; echo err >&2"}, "out\nerr")
	b.givesExactly("bash", args{"command": "true"}, "[no output]")
	b.givesExactly("bash", args{"command": "echo " + madeUpKey}, "[masked:KEY]")
	b.givesExactly("bash", args{"command": "(exit 3) | cat"}, "[exit codes of the pipeline's parts: 3 0]")
	cut := b.gives("bash", args{"command": "seq 500000; echo error: " + madeUpKey + "; seq 500000"}, "1\n2\n", "error: [masked:KEY]", "\n500000\n")
	cut, stated := strings.CutSuffix(cut, "\n[exit code 0]")
	if len(cut) > maxCommandBytes || !stated {
		t.Errorf("got %d bytes", len(cut))
	}
	b.gives("grep", args{"pattern": "^(error|250000)", "path": savedPath(cut)}, "250000:250000\n500001:error: [masked:KEY]")
	if output, err := b.try("bash", args{"command": "echo no; exit 3"}); output.Text != "no\n[exit code 3]" || err != nil || !output.Failed {
		t.Errorf("got %+v, %v", output, err)
	}
	b.fails("bash", args{"command": " "}, "empty")
}

func TestJobs(t *testing.T) {
	b := newBench(t, nil, unconfined)
	late := func(command string) args { return args{"command": command, "timeout": 0.01} }
	first := b.gives("bash", late("until [ -e go ]; do sleep 0.01; done; echo built; exit 4"), "as job 1.")
	b.gives("bash", args{"job": 1, "timeout": 0.01}, "Still running")
	b.put("go", "")
	b.givesExactly("bash", args{"job": 1}, "built\n[exit code 4]")
	b.gives("read", args{"path": savedPath(first)}, "1\tbuilt")
	b.fails("bash", args{"job": 1}, "there is no job 1")
	b.fails("bash", args{"job": 1, "command": "true"}, "either")

	b.gives("bash", late("echo $$ >pid; sleep 600"), "as job 2.")
	b.gives("bash", args{"command": "until [ -s pid ]; do sleep 0.01; done"})
	b.gives("bash", args{"job": 2, "stop": true}, "[Job 2 was stopped.]")
	b.gives("bash", args{"command": "kill -0 $(cat pid)"}, "[exit code 1]")

	for range maxJobs {
		b.gives("bash", late("sleep 600"), "Still running")
	}
	b.gives("bash", late("sleep 600"), "was stopped, because 8 jobs")
	if err := b.w.Quiesce(); err != nil {
		t.Fatal(err)
	}
	b.gives("bash", args{"job": 3}, "[exit code 1")
}

func TestGit(t *testing.T) {
	b := newBench(t, map[string]string{"a": "one\n"}, unconfined, func(o *workspace.Options) { o.Env = append(o.Env, "HOME="+t.TempDir()) })
	b.gives("bash", args{"command": "git init -q && git config user.name A && git config user.email a@example.com"})
	b.gives("git", args{"args": []string{"add", "a"}})
	b.gives("git", args{"args": []string{"git", "commit", "-m", "Add a; $(x)"}})
	b.gives("git", args{"args": []string{"log", "-p"}}, "Add a; $(x)", "+one")
	b.fails("git", args{"args": []string{"log -n 1"}}, "one word in each")
}

func TestWhatIsLeftRunning(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("Only Linux shows daemons and their sockets.")
	}
	testenv.Need(t, "python3")
	const server = "import os, socket, sys, time\ns = socket.socket(getattr(socket, sys.argv[1]))\n" +
		"s.bind('socket' if sys.argv[1] == 'AF_UNIX' else ('127.0.0.1', 0))\ns.listen()\nif len(sys.argv) > 2 and os.fork(): sys.exit()\n" +
		"if sys.argv[-1] == 'detach': os.setsid()\ntime.sleep(600)\n"
	for command, want := range map[string]string{
		"sh export.sh": "(from sh export.sh)",
		`python3 -c "import subprocess as s; s.Popen(['sleep', '600'], start_new_session=True)"`: "(from sleep 600)",
		"python3 server.py AF_INET & sleep 0.5":                                                  "server.py",
		"python3 server.py AF_INET detach":                                                       "",
		"python3 server.py AF_UNIX stay":                                                         "",
		"sleep 0.1 &":                                                                            "",
	} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			b := newBench(t, map[string]string{"server.py": server, "export.sh": "(sleep 600; echo whole >o) &\n"}, unconfined)
			if _, err := b.w.Run(t.Context(), workspace.Command{Script: "sleep 601 &", Origin: workspace.ByCaller}); err != nil {
				t.Fatal(err)
			}
			b.gives("bash", args{"command": command})
			got := strings.Join(b.Running(t.Context()), "; ")
			if !strings.Contains(got, want) || want == "" && got != "" || strings.Count(got, "(from ") > 1 {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}
