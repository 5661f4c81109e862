package schemas

// MCPServer is a server whose tools the model may call.
type MCPServer struct {
	// stdio if unset.
	Type    string            `json:"type,omitempty" jsonschema:"enum=stdio,enum=http,enum=sse"`
	Command string            `json:"command,omitempty"`
	Args    []Scalar          `json:"args,omitempty"`
	Env     map[string]Scalar `json:"env,omitempty"`
	URL     string            `json:"url,omitempty" jsonschema:"pattern=^https?://"`
	Headers map[string]Scalar `json:"headers,omitempty"`
	// How long a call may go without an answer or news of progress; 60s if unset.
	Timeout Duration `json:"timeout,omitempty"`
	// For starting the server and listing its tools; 20s if unset.
	StartupTimeout Duration `json:"startupTimeout,omitempty"`
	// If the server does not start, warn and go on without it.
	Optional      bool     `json:"optional,omitempty"`
	EnabledTools  []string `json:"enabledTools,omitempty" jsonschema:"minItems=1"`
	DisabledTools []string `json:"disabledTools,omitempty" jsonschema:"minItems=1"`
}

// CodeMode configures the starlark_repl tool.
type CodeMode struct {
	Enabled bool `json:"enabled,omitempty"`
	// The most seconds that a script may ask for; 300 if unset.
	MaxTimeout int `json:"maxTimeout,omitempty" jsonschema:"minimum=1"`
	// How many characters of a script's output the model is given; 30000 if unset.
	LargeOutputCharLimit int `json:"largeOutputCharLimit,omitempty" jsonschema:"minimum=1"`
	// The megabytes of memory past which a script is ended; 512 if unset.
	MaxMemoryMB int `json:"maxMemoryMB,omitempty" jsonschema:"minimum=32"`
	// The bytes of MCP tool definitions past which scripts look them up, and requests leave them out; 16000 if unset.
	MaxSchemaBytes int `json:"maxSchemaBytes,omitempty" jsonschema:"minimum=1"`
}
