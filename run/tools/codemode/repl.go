package codemode

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/run/internal/fold"
	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/run/tools/codemode/interpreter"
	"github.com/errand/errand/schemas"
)

// ToolName is the name under which the model runs scripts.
const ToolName = "starlark_repl"

const (
	defaultMaxTimeout  = 300
	defaultTimeout     = 60
	defaultOutputChars = 30_000
	defaultSchemaBytes = 16_000
	maxErrorChars      = 4000
	// maxIndexBytes bounds the names of tools in the description. Past it, only their servers are named.
	maxIndexBytes = 1500
)

var (
	//go:embed description.txt
	description string
	//go:embed lookup.txt
	lookupNote string
)

// REPL is the starlark_repl tool of one session.
type REPL struct {
	mu      sync.Mutex
	machine Machine
	chunks  int
	globals []string
	// pendingNote holds what the model must still be told about a script whose result it did not get.
	pendingNote string
}

// LooksUp reports whether these MCP tools are so large that requests leave them out, and the model looks them up.
func LooksUp(config schemas.CodeMode, tools []*loop.Tool) bool {
	size := 0
	for _, tool := range tools {
		size += len(tool.Name) + len(tool.Description) + len(tool.Schema)
	}
	return size > cmp.Or(config.MaxSchemaBytes, defaultSchemaBytes)
}

// Describe returns the tool as the model sees it. unlisted are the tools that only scripts can call.
func Describe(config schemas.CodeMode, unlisted []*loop.Tool) providers.Tool {
	text := strings.TrimSpace(description)
	if len(unlisted) > 0 {
		text += "\n" + strings.TrimSpace(lookupNote) + " " + Index(unlisted)
	}
	return providers.Tool{Name: ToolName, Description: text, Schema: fmt.Appendf(nil,
		`{"type":"object","properties":{"code":{"type":"string"},`+
			`"executionTimeout":{"type":"integer","minimum":1,"maximum":%d,"description":"seconds"}},"required":["code"]}`,
		cmp.Or(config.MaxTimeout, defaultMaxTimeout))}
}

// Index names the tools, or only their servers if they are many.
func Index(tools []*loop.Tool) string {
	var names, servers []string
	counts := map[string]int{}
	for _, tool := range tools {
		server, _, _ := strings.Cut(tool.Name, "__")
		names, counts[server] = append(names, tool.Name), counts[server]+1
		if counts[server] == 1 {
			servers = append(servers, server)
		}
	}
	if all := strings.Join(names, ", "); len(all) <= maxIndexBytes {
		return all
	}
	for i, server := range servers {
		servers[i] = fmt.Sprintf("%s__* (%d)", server, counts[server])
	}
	return strings.Join(servers, ", ")
}

type arguments struct {
	Code    string  `json:"code"`
	Timeout float64 `json:"executionTimeout"`
}

// Tool returns the tool for a model. The globals are the same whichever model has it.
func (r *REPL) Tool(host Host, config schemas.CodeMode, unlisted []*loop.Tool) *loop.Tool {
	return &loop.Tool{
		Tool: Describe(config, unlisted), Kind: loop.Execute, Reset: r.reset,
		Run: func(ctx context.Context, raw json.RawMessage) (loop.Output, error) {
			args := arguments{Timeout: float64(min(defaultTimeout, cmp.Or(config.MaxTimeout, defaultMaxTimeout)))}
			if err := json.Unmarshal(raw, &args); err != nil {
				return loop.Output{}, err
			}
			r.mu.Lock()
			defer r.mu.Unlock()
			r.machine.Host, r.machine.MemoryMB = host, config.MaxMemoryMB
			return r.run(ctx, args, cmp.Or(config.LargeOutputCharLimit, defaultOutputChars)), nil
		},
	}
}

func (r *REPL) run(ctx context.Context, args arguments, limit int) loop.Output {
	limited, cancel := context.WithTimeoutCause(ctx, time.Duration(args.Timeout)*time.Second,
		fmt.Errorf("the script timed out after %g s", args.Timeout))
	defer cancel()
	masker, printed := r.machine.Workspace.Masker(), &Tail{Limit: limit}
	whole := fold.New(r.machine.Workspace, "", 0)
	defer whole.Close()
	masking := masker.DiscoveringWriter(io.MultiWriter(printed, whole))
	script := Script{Printed: masking}
	r.chunks++
	globals, err := r.machine.Run(limited, &script, interpreter.Chunk{Name: fmt.Sprintf("<chunk %d>", r.chunks), Code: args.Code})
	masking.Close()

	text := printed.String()
	if printed.total > len(printed.end()) {
		text = whole.Saved() + "\n" + text
	}
	text = r.pendingNote + text
	r.pendingNote = ""
	if err != nil {
		text = strings.TrimSuffix(text, "\n") + fmt.Sprintf("\n%.*s", maxErrorChars, masker.Mask(err.Error()))
	}
	switch {
	case errors.Is(err, ErrGone):
		loss := fmt.Sprintf("All globals are lost (%.1000s), with what was written to files but not yet closed. The next call starts afresh.\n",
			cmp.Or(strings.Join(r.globals, ", "), "earlier calls had defined none"))
		text, r.globals = text+". "+loss, nil
		if ctx.Err() != nil {
			r.pendingNote = "An earlier script had to be killed. " + loss
		}
	case err != nil && limited.Err() != nil:
		text += ". Globals are kept, as the script left them."
		// An error that ends in a bracket has its own hint.
	case err != nil && r.globals == nil && strings.Contains(err.Error(), "undefined: ") && !strings.HasSuffix(err.Error(), ")"):
		text += "\nNo such name is built in. If an earlier call defined it, define it again: " +
			"globals do not outlast a compaction, a resumed session or a killed script."
	}
	if globals != nil {
		r.globals = globals
	}
	script.Output.Text, script.Output.Failed = strings.TrimSuffix(strings.TrimPrefix(text, "\n"), "\n"), err != nil
	return script.Output
}

func (r *REPL) reset() {
	r.Close()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.globals, r.pendingNote = nil, ""
}

// Close ends the interpreter.
func (r *REPL) Close() { r.machine.Close() }

// Tail keeps the last Limit characters that are written to it.
type Tail struct {
	Limit int
	kept  []byte
	total int
}

func (t *Tail) Write(data []byte) (int, error) {
	t.kept, t.total = append(t.kept, data...), t.total+len(data)
	if room := t.Limit * utf8.UTFMax; len(t.kept) > 2*room {
		t.kept = append(t.kept[:0], t.kept[len(t.kept)-room:]...)
	}
	return len(data), nil
}

func (t *Tail) end() string {
	start := len(t.kept)
	for count := 0; count < t.Limit && start > 0; count++ {
		_, width := utf8.DecodeLastRune(t.kept[:start])
		start -= width
	}
	return string(t.kept[start:])
}

// String returns the kept text, after a line that says how much was cut, if any was.
func (t *Tail) String() string {
	text := t.end()
	if len(text) == t.total {
		return text
	}
	return fmt.Sprintf("[The first %d of %d bytes of output were cut.]\n%s", t.total-len(text), t.total, text)
}
