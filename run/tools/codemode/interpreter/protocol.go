// Package interpreter runs Starlark in a process of its own, since Starlark has no memory limit and cannot interrupt a builtin.
//
// That process is a second execution of the running binary, which this package's init takes over. It has no environment,
// and asks its parent for every file, command and request.
package interpreter

import "encoding/json"

// Name is the interpreter's first argument. The second is its limit of memory, in megabytes.
const Name = "errand-starlark"

// ExitMemory is the interpreter's exit code when it has passed its limit.
const ExitMemory = 71

// Message is one line between the interpreter and its parent. Any Op from the interpreter but
// Print and Done asks for a service, and waits for a Reply.
type Message struct {
	Op    string          `json:"op"`
	Value json.RawMessage `json:"value,omitempty"`
	// Blobs carry what need not be text.
	Blobs [][]byte `json:"blobs,omitempty"`
	Error string   `json:"error,omitempty"`
}

// The parent's messages.
const (
	Run    = "run"    // a Chunk; Done has the names of the globals
	Call   = "call"   // an Invocation; Done has what the function returned
	Cancel = "cancel" // stops either, for the reason in Error
	Reply  = "reply"
)

// The interpreter's messages.
const (
	Print = "print"
	Done  = "done"
)

// Chunk is code to run on the globals that earlier chunks left.
type Chunk struct {
	Name, Code string
	// Files are what the code may load besides the built-in modules, by name.
	Files map[string]string
}

// Invocation calls a global function.
type Invocation struct {
	Function  string
	Arguments json.RawMessage // a list
}
