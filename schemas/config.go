package schemas

import "encoding/json"

// Config is a settings file, errand.yaml. Top-level keys that start with x- are ignored, to hold YAML anchors.
type Config struct {
	// The format's version: 1 or "1.0".
	Version Scalar `json:"version,omitempty"`
	// The model when none is named: a profile's ref or TYPE/ID. If unset, the first profile.
	DefaultModel string    `json:"default_model,omitempty"`
	Models       []Profile `json:"models,omitempty"`
	// Models that carry a run on, in order, when the provider fails.
	Fallback List `json:"fallback,omitempty"`
	// A model that reads and searches for the main one, through the subtask tool.
	SubtaskModel string `json:"subtask_model,omitempty"`
	// Use the vendor's slower tier at half the price.
	Economy bool `json:"economy,omitempty"`
	// The default reasoning level.
	Thinking    Scalar      `json:"thinking,omitempty"`
	Limits      Limits      `json:"limits,omitzero"`
	Permissions Permissions `json:"permissions,omitzero"`
	// Text for the system prompt, after the instruction files.
	Instructions string `json:"instructions,omitempty"`
	// A command that runs first, as the caller and with network.
	Setup string `json:"setup,omitempty"`
	// A command that must pass on the final tree.
	Verify string `json:"verify,omitempty"`
	// Let the changes alter the tests and check files that were there.
	AllowTestChanges bool `json:"allow_test_changes,omitempty"`
	// Globs of tests and test data that may be edited.
	EditTests List `json:"edit_tests,omitempty"`
	// Let the tests that failed before still fail.
	AllowFailing bool `json:"allow_failing,omitempty"`
	// Globs of the JUnit XML files that the check writes.
	TestReport List `json:"test_report,omitempty"`
	// Kinds of attention that fail a run, or all.
	FailOn List `json:"fail_on,omitempty"`
	// Run the check once, in place.
	QuickVerify bool `json:"quick_verify,omitempty"`
	// How many faults to plant in the changed lines, to see whether the tests notice.
	Mutants int `json:"mutants,omitempty" jsonschema:"minimum=1,maximum=1000"`
	// A model that reviews the changes, and may veto them.
	Judge string `json:"judge,omitempty"`
	// Globs of paths that must end unchanged.
	Protect List    `json:"protect,omitempty"`
	Context Context `json:"context,omitzero"`
	// MCP servers for every model.
	MCPServers map[string]MCPServer `json:"mcpServers,omitempty"`
	// Code mode for models whose profile has no such block.
	CodeMode  *CodeMode  `json:"codeMode,omitempty"`
	WebSearch *WebSearch `json:"web_search,omitempty"`
	FastEdit  *FastEdit  `json:"fast_edit,omitempty"`
}

// Permissions say what tools may do.
type Permissions struct {
	Mode Mode `json:"mode,omitempty"`
	// Commands that need no approval, matched by their leading words.
	AllowCommands List `json:"allow_commands,omitempty"`
	// Let sandboxed commands reach the network.
	AllowNetwork bool `json:"allow_network,omitempty"`
	// Hosts that commands may reach, as HOST[:PORT]. A leading *. covers subdomains.
	AllowHosts List `json:"allow_hosts,omitempty"`
	// Ports of this machine's loopback that commands may reach.
	AllowPorts []int `json:"allow_ports,omitempty"`
	// Paths to open for reading, outside the workspace or closed by default.
	AllowRead List `json:"allow_read,omitempty"`
	// Folders outside the workspace to open for writing.
	AllowWrite List `json:"allow_write,omitempty"`
	// Secret variables that commands may see.
	PassEnv List `json:"pass_env,omitempty"`
	// Globs of paths to close.
	DenyPaths List `json:"deny_paths,omitempty"`
	// The only tools to offer.
	Tools List `json:"tools,omitempty"`
	// Fail unless every guarantee of the sandbox holds.
	RequireSandbox bool `json:"require_sandbox,omitempty"`
}

// Context says how history and knowledge are kept.
type Context struct {
	// The model that writes summaries; if unset, the run's own.
	SummarizationModel string `json:"summarization_model,omitempty"`
	// How many sessions to keep for each workspace; if unset, all.
	MaxSessions int `json:"max_sessions,omitempty" jsonschema:"minimum=1"`
	// The size in bytes to which the knowledge file is pruned; 8192 if unset.
	KnowledgeMaxSize int `json:"knowledge_max_size,omitempty" jsonschema:"minimum=1"`
}

// WebSearch configures the web_search tool.
type WebSearch struct {
	// Use the model's own search where it has one. If unset, true unless base_url is set.
	Native *bool `json:"native,omitempty"`
	// The search for other models; if unset, they have none.
	Provider   string `json:"provider,omitempty" jsonschema:"enum=tavily,enum=serper,enum=searxng"`
	APIKey     string `json:"api_key,omitempty"`
	BaseURL    string `json:"base_url,omitempty" jsonschema:"pattern=^https?://"`
	MaxResults int    `json:"max_results,omitempty" jsonschema:"minimum=1,maximum=50"`
}

// FastEdit configures the fast_edit tool, which has Morph merge an edit into a file.
type FastEdit struct {
	// MORPH_API_KEY's value if unset.
	APIKey  string `json:"api_key,omitempty"`
	BaseURL string `json:"base_url,omitempty" jsonschema:"pattern=^https?://"`
	Model   string `json:"model,omitempty"`
}

// Compaction lets the model restart its own history by calling compact_conversation.
type Compaction struct {
	// The share of the context window past which the model is told to compact.
	AutoTriggerThreshold      float64 `json:"autoTriggerThreshold" jsonschema:"exclusiveMinimum=0,maximum=1"`
	MaxAutoCompactionRestarts int     `json:"maxAutoCompactionRestarts" jsonschema:"minimum=1"`
	ToolDescription           string  `json:"toolDescription" jsonschema:"minLength=1"`
	// The JSON Schema of the tool's arguments.
	InputSchema json.RawMessage `json:"inputSchema"`
	// A Go template for the first message of the new history.
	InitialMessageTemplate string `json:"initialMessageTemplate" jsonschema:"minLength=1"`
}
