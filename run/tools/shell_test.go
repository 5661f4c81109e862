package tools

import (
	"testing"

	"github.com/errand/errand/run/workspace"
)

func TestBash(t *testing.T) {
	b := newBench(t, nil, unconfined)
	b.givesExactly("bash", args{"command": "sleep 600 & cat; echo out; echo err >&2"}, "out\nerr")
	b.givesExactly("bash", args{"command": "true"}, "[no output]")
	b.givesExactly("bash", args{"command": "echo " + madeUpKey}, "[masked:KEY]")
	if text := b.gives("bash", args{"command": "seq 1000000"}, "1\n2\n", "\n1000000\n", "$TMPDIR"); len(text) > maxCommandBytes+300 {
		t.Errorf("got %d bytes", len(text))
	}
	for want, arguments := range map[string]args{
		"no\n[exit code 3]":      {"command": "echo no; exit 3"},
		"[Timed out after 0.1 s": {"command": "sleep 600", "timeout": 0.1},
	} {
		output, err := b.try("bash", arguments)
		if b.contains(output.Text, want); err != nil || !output.Failed {
			t.Errorf("got %+v, %v", output, err)
		}
	}
	b.fails("bash", args{"command": " "}, "empty")
}

func TestGit(t *testing.T) {
	b := newBench(t, map[string]string{"a": "one\n"}, unconfined, func(o *workspace.Options) { o.Env = append(o.Env, "HOME="+t.TempDir()) })
	b.gives("bash", args{"command": "git init -q && git config user.name A && git config user.email a@example.com"})
	b.gives("git", args{"args": []string{"add", "a"}})
	b.gives("git", args{"args": []string{"git", "commit", "-m", "Add a; $(x)"}})
	b.gives("git", args{"args": []string{"log", "-p"}}, "Add a; $(x)", "+one")
	b.fails("git", args{"args": []string{"log -n 1"}}, "one word in each")
}
