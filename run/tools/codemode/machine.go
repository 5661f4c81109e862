// Package codemode runs Starlark for the model and for plugins. A script runs in a child process,
// and this package performs its every file, process and network operation, through the gate.
package codemode

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/errand/errand/run/internal/parallel"
	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/run/tools/codemode/interpreter"
	"github.com/errand/errand/run/workspace"
	"github.com/errand/errand/run/workspace/secret"
	"github.com/errand/errand/schemas"
)

const (
	defaultMemoryMB = 512
	// maxDataBytes bounds a file, a command's stream and a response, each of which a script gets whole.
	maxDataBytes = 64 << 20
	// maxDenials is how many different refusals of one script are reported.
	maxDenials = 100
)

// Host is what scripts can reach.
type Host struct {
	Workspace *workspace.Workspace
	// Env is the caller's environment. Scripts see what is not secret in it.
	Env []string
	// Editor says that text is written through an editor.
	Editor bool
	// Veto, if set, may refuse an operation. It is shown the call of the tool that would do the same.
	Veto func(ctx context.Context, tool string, arguments json.RawMessage) error
	// Tools are those that scripts may call, and Withheld may refuse a name that is not among them.
	Tools    []*loop.Tool
	Withheld func(ctx context.Context, name string) error
}

// Machine is one set of globals. Its process starts on first use, and again after ErrGone. It does one thing at a time.
type Machine struct {
	Host
	// MemoryMB ends a script that uses more; 512 if zero.
	MemoryMB int

	mu      sync.Mutex
	process atomic.Pointer[process]
	dir     string // the script's working directory
	// originals holds the files in which secrets were masked, so that writing one back restores them.
	originals map[string][]byte
}

// Script is where one script's effects go, besides the workspace.
type Script struct {
	// Printed gets what the script prints, unmasked.
	Printed io.Writer
	// Output gets the media and edits.
	Output loop.Output
}

// Run runs a chunk, and returns the names of all globals, even after an error in the script.
func (m *Machine) Run(ctx context.Context, script *Script, chunk interpreter.Chunk) (globals []string, err error) {
	names, err := m.perform(ctx, script, interpreter.Run, chunk)
	_ = json.Unmarshal(names, &globals) // There are none after ErrGone.
	return globals, err
}

// Call calls a global function. Its arguments and its result pass through JSON.
func (m *Machine) Call(ctx context.Context, script *Script, function string, arguments ...any) (json.RawMessage, error) {
	encoded, err := json.Marshal(append([]any{}, arguments...))
	if err != nil {
		return nil, err
	}
	return m.perform(ctx, script, interpreter.Call,
		interpreter.Invocation{Function: function, Arguments: m.Workspace.Masker().MaskJSON(encoded)})
}

func (m *Machine) perform(ctx context.Context, script *Script, op string, job any) (json.RawMessage, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	encoded, err := json.Marshal(job)
	if err = cmp.Or(err, context.Cause(ctx)); err != nil {
		return nil, err
	}
	p := m.process.Load()
	if p == nil {
		env := []string{"GOTRACEBACK=none"}
		if zone, set := m.environ()["TZ"]; set {
			env = append(env, "TZ="+zone)
		}
		if p, err = startProcess(cmp.Or(m.MemoryMB, defaultMemoryMB), env); err != nil {
			return nil, err
		}
		m.process.Store(p)
		m.dir = m.Workspace.Dir()
	}
	ctx = withoutRepeats(ctx)
	result, err := p.perform(ctx, interpreter.Message{Op: op, Value: encoded}, func(message interpreter.Message) *interpreter.Message {
		if message.Op == interpreter.Print {
			_, _ = script.Printed.Write(message.Blobs[0]) // The writer is in memory.
			return nil
		}
		return m.serve(ctx, script, message)
	})
	if errors.Is(err, ErrGone) {
		m.process.Store(nil)
	}
	return result, err
}

// Close ends the process, and with it any script that is running. The machine can be used again.
func (m *Machine) Close() {
	if p := m.process.Swap(nil); p != nil {
		p.close()
	}
}

// withoutRepeats keeps a script that is refused in a loop from filling the result with denials.
func withoutRepeats(ctx context.Context) context.Context {
	caller := workspace.CallerOf(ctx)
	report, seen, mu := caller.OnDenied, map[schemas.Denial]bool{}, new(sync.Mutex)
	caller.OnDenied = func(denial schemas.Denial) {
		mu.Lock()
		defer mu.Unlock()
		if report != nil && !seen[denial] && len(seen) < maxDenials {
			seen[denial] = true
			report(denial)
		}
	}
	return workspace.WithCaller(ctx, caller)
}

// request is one service that a script asks for. Each service reads the fields that it needs.
type request struct {
	*Machine `json:"-"`
	script   *Script
	op       string
	data     []byte
	// blobs go back with the reply.
	blobs [][]byte

	Path, To, Mode string
	Append         bool
	Permissions    os.FileMode
	Size           int64
	Times          [2]float64

	Script    string
	Argv      []string
	Variables map[string]string `json:"env"`
	Merge     bool
	Timeout   float64

	Method, URL string
	Headers     map[string]string
	Follow      bool

	Name, Query string
	Arguments   json.RawMessage
}

// serve answers a request. Secrets are masked here, before a script can turn them into something that no longer matches.
func (m *Machine) serve(ctx context.Context, script *Script, message interpreter.Message) *interpreter.Message {
	r := &request{Machine: m, script: script, op: message.Op}
	if len(message.Blobs) > 0 {
		r.data = message.Blobs[0]
	}
	reply, masker := &interpreter.Message{Op: interpreter.Reply}, m.Workspace.Masker()
	var value any
	err := json.Unmarshal(message.Value, r)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = fmt.Errorf("%s: got a %s, want %s", strings.ToLower(wrong.Field), wrong.Value, wrong.Type)
	}
	if err == nil {
		value, err = r.dispatch(ctx)
	}
	if err == nil {
		reply.Value, err = json.Marshal(value)
	}
	if err != nil {
		reply.Error = masker.Mask(cmp.Or(context.Cause(ctx), err).Error())
		return reply
	}
	reply.Value = masker.MaskJSON(reply.Value)
	for _, blob := range r.blobs {
		reply.Blobs = append(reply.Blobs, []byte(masker.Mask(string(blob))))
	}
	return reply
}

func (r *request) dispatch(ctx context.Context) (_ any, err error) {
	defer parallel.Recover(&err)
	switch r.op {
	case "open":
		return r.open(ctx)
	case "write":
		// What a script wrote before it was stopped is still saved, since opening has emptied the file.
		if ctx.Err() != nil {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), stopTimeout/2)
			defer cancel()
		}
		return nil, r.write(ctx, r.abs(r.Path), r.data, r.Append)
	case "copy":
		return nil, r.copy(ctx)
	case "view":
		return nil, r.view(ctx)
	case "stat", "lstat":
		return r.stat(ctx)
	case "list":
		return r.list(ctx)
	case "chdir":
		return r.chdir(ctx)
	case "realpath":
		return r.realpath(ctx)
	case "mkdir", "remove", "rmdir", "rmtree", "symlink", "chmod", "utime", "truncate":
		return nil, r.change(ctx)
	case "rename", "link":
		return nil, r.move(ctx)
	case "tempdir":
		return r.Workspace.TempDir()
	case "random":
		return strings.ToLower(rand.Text()[:8]), nil
	case "environ":
		return r.environ(), nil
	case "run":
		return r.run(ctx)
	case "fetch":
		return r.fetch(ctx)
	case "list_tools":
		return r.listTools(), nil
	case "describe_tool":
		return r.describeTool(ctx)
	case "call_tool":
		return r.callTool(ctx)
	}
	return nil, fmt.Errorf("there is no service %q", r.op)
}

func (r *request) askVeto(ctx context.Context, tool string, arguments map[string]string) error {
	if r.Veto == nil {
		return nil
	}
	encoded, _ := json.Marshal(arguments) // Strings always encode.
	return r.Veto(ctx, tool, encoded)
}

func (r *request) timeout() time.Duration {
	return time.Duration(min(max(r.Timeout, 0), 1e9) * float64(time.Second))
}

func (h *Host) environ() map[string]string {
	public := map[string]string{}
	for _, variable := range h.Env {
		name, value, _ := strings.Cut(variable, "=")
		if name != "" && !secret.Variable(name, value) && h.Workspace.Mask(value) == value {
			public[name] = value
		}
	}
	return public
}
