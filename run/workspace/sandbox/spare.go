package sandbox

import (
	"runtime"
	"slices"
	"strings"

	"github.com/errand/errand/run/workspace/sandbox/supervisor"
)

// Starting bash is the largest part of a short command. So the shell for the next one starts while the model thinks.

const (
	// scriptFromInput leaves the shell as scriptFromVariable does.
	scriptFromInput = `IFS= read -rd '' _s || exit; exec </dev/null; SECONDS=0; eval " $_s"`
	// maxSpareScript keeps a script short, because bash reads a pipe byte by byte.
	maxSpareScript = 2000
)

// spare is a shell that waits for its script. It runs one command, like any other shell.
type spare struct {
	child  *supervisor.Child
	like   supervisor.Request
	output pipe
}

// scriptOf splits the request for one of the model's scripts from that script.
func scriptOf(request supervisor.Request) (_ supervisor.Request, script string, ok bool) {
	if !slices.Equal(request.Argv, []string{"bash", "-c", scriptFromVariable}) {
		return request, "", false
	}
	last := len(request.Env) - 1
	script, ok = strings.CutPrefix(request.Env[last], scriptVariable)
	return supervisor.Request{Path: request.Path, Dir: request.Dir, Env: request.Env[:last]}, script, ok
}

// startSpare starts a shell like that of the command that has just ended. The caller holds b.mu.
func (b *Sandbox) startSpare(s *session, ended supervisor.Request) {
	like, _, ok := scriptOf(ended)
	// A run of one command should not pay for a second shell. On macOS a process gets its rules as it starts.
	if s.commands++; !ok || s.commands < 2 || s.active > 0 || s.busy || runtime.GOOS != "linux" {
		return
	}
	// A subfolder may be replaced in the meantime, and a start-up file must run as part of its command.
	if like.Dir != b.policy.InCopy(b.policy.Dir) || slices.ContainsFunc(like.Env, isStartUpFile) {
		return
	}
	output, err := newPipe()
	if err != nil {
		return // The command can start its own shell, or report the error.
	}
	like.Argv, like.Waits = []string{"bash", "-c", scriptFromInput}, true
	child, err := s.Spawn(like, nil, output.sink, output.sink)
	if err != nil {
		output.close()
		return
	}
	s.spare = &spare{child, like, output}
}

func isStartUpFile(variable string) bool { return strings.HasPrefix(variable, "BASH_ENV=") }

// takeSpare returns the session's spare shell, or nil. The caller holds b.mu.
func (s *session) takeSpare() *spare {
	taken := s.spare
	s.spare = nil
	return taken
}

// scriptFor returns the script that makes the spare shell do what a request asks, or "".
func (p *spare) scriptFor(c Command, request supervisor.Request) string {
	like, script, ok := scriptOf(request)
	if p == nil || !ok || len(script) > maxSpareScript || c.Stdin != nil || c.Stdout != nil || c.Stderr != nil ||
		like.Path != p.like.Path || like.Dir != p.like.Dir || !slices.Equal(like.Env, p.like.Env) {
		return ""
	}
	return script
}

// discard ends the shell, if there is one, and waits, so that it is not taken for something that a command left running.
func (p *spare) discard() {
	if p != nil {
		p.child.Stop()
		_, _ = p.child.Wait() // It has run nothing.
		p.output.close()
	}
}
