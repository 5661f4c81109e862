package schemas

import (
	"cmp"
	"encoding/json"
)

// Profile is a model and how to reach it.
type Profile struct {
	// The name that --model takes.
	Ref         string `json:"ref" jsonschema:"minLength=1"`
	DisplayName string `json:"display_name,omitempty"`
	// The provider's own name for the model.
	ID   string `json:"id" jsonschema:"minLength=1"`
	Type string `json:"type" jsonschema:"enum=anthropic,enum=anthropic_vertex,enum=anthropic_bedrock,enum=openai,enum=responses,enum=azure,enum=gemini,enum=groq,enum=cerebras,enum=openrouter,enum=zai,enum=xai,enum=mistral,enum=deepseek,enum=cloudflare,enum=ollama"`
	// The model behind an id that does not name it, such as an Azure deployment or a Bedrock ARN. Sizes, prices and features follow it.
	BaseModel string `json:"base_model,omitempty"`
	// As the vendor's SDK takes it: with /v1 for openai and responses, without a version for anthropic and gemini.
	BaseURL string `json:"base_url,omitempty" jsonschema:"pattern=^https?://"`
	// The variable that holds the key; if unset, the vendor's usual one.
	APIKeyEnv string `json:"api_key_env,omitempty"`
	// A shell command that prints the key. It is run again when the key is refused.
	APIKeyCommand string   `json:"api_key_command,omitempty"`
	AuthMethod    string   `json:"auth_method,omitempty" jsonschema:"enum=apikey,enum=oauth"`
	Vertex        *Vertex  `json:"vertex,omitempty"`
	Bedrock       *Bedrock `json:"bedrock,omitempty"`

	// In tokens; if unset, from the catalogue.
	ContextWindow int `json:"context_window,omitempty" jsonschema:"minimum=1"`
	// The most tokens in one reply; if unset, from the catalogue.
	MaxOutput int `json:"max_output,omitempty" jsonschema:"minimum=1"`
	// Prices are in US dollars, and win over the catalogue's.
	InputCostPerMillion      *float64 `json:"input_cost_per_million,omitempty" jsonschema:"minimum=0"`
	OutputCostPerMillion     *float64 `json:"output_cost_per_million,omitempty" jsonschema:"minimum=0"`
	CacheReadCostPerMillion  *float64 `json:"cache_read_cost_per_million,omitempty" jsonschema:"minimum=0"`
	CacheWriteCostPerMillion *float64 `json:"cache_write_cost_per_million,omitempty" jsonschema:"minimum=0"`

	// For one request.
	Timeout Duration `json:"timeout,omitempty"`
	// False has the model write its calls in its text.
	SupportsToolCalling *bool `json:"supports_tool_calling,omitempty"`
	// How such calls are written; if unset, chosen by the model's id.
	ToolCallFormat   string           `json:"tool_call_format,omitempty" jsonschema:"enum=fenced-block,enum=qwen-xml,enum=dsml"`
	ThinkingValues   []ThinkingValue  `json:"thinkingValues,omitempty"`
	GenerationParams GenerationParams `json:"generationParams,omitzero"`
	PatchRequest     *PatchRequest    `json:"patchRequest,omitempty"`

	// A Go template that replaces the system prompt, relative to the settings file.
	SystemPromptPath string `json:"systemPromptPath,omitempty"`
	// Leave out the text_edit tool.
	DisableEditTool bool                 `json:"disable_edit_tool,omitempty"`
	CodeMode        *CodeMode            `json:"codeMode,omitempty"`
	MCPServers      map[string]MCPServer `json:"mcpServers,omitempty"`
	Compaction      *Compaction          `json:"compaction,omitempty"`
}

// Name returns TYPE/ID, which names the model in results and events.
func (p *Profile) Name() string { return p.Type + "/" + p.ID }

// Underlying returns the id that says which model this is.
func (p *Profile) Underlying() string { return cmp.Or(p.BaseModel, p.ID) }

// Vertex locates a model on Google Vertex AI.
type Vertex struct {
	ProjectID string `json:"project_id" jsonschema:"minLength=1"`
	// global, a multi-region such as us or eu, or a region.
	Region string   `json:"region" jsonschema:"minLength=1"`
	Scopes []string `json:"scopes,omitempty"`
}

// Bedrock says where and as whom a model on Amazon Bedrock is asked.
type Bedrock struct {
	// If unset, from AWS_REGION or AWS's config file.
	Region string `json:"region,omitempty"`
	// A profile in AWS's config file; if unset, AWS's usual chain of credentials.
	Profile string `json:"profile,omitempty"`
}

// ThinkingValue is a reasoning level that --thinking and editors can choose by name.
type ThinkingValue struct {
	Value       Scalar `json:"value"`
	Name        string `json:"name,omitempty"`
	Description string `json:"description,omitempty"`
}

// GenerationParams are passed to the provider.
type GenerationParams struct {
	Temperature      *float64 `json:"temperature,omitempty" jsonschema:"minimum=0,maximum=2"`
	TopP             *float64 `json:"topP,omitempty" jsonschema:"minimum=0,maximum=1"`
	TopK             *int     `json:"topK,omitempty" jsonschema:"minimum=0"`
	FrequencyPenalty *float64 `json:"frequencyPenalty,omitempty" jsonschema:"minimum=-2,maximum=2"`
	PresencePenalty  *float64 `json:"presencePenalty,omitempty" jsonschema:"minimum=-2,maximum=2"`
	// Candidates to generate; only the first is read.
	N                   *int     `json:"n,omitempty" jsonschema:"minimum=0,maximum=2"`
	MaxGenerationTokens int      `json:"maxGenerationTokens,omitempty" jsonschema:"minimum=1"`
	StopSequences       []string `json:"stopSequences,omitempty"`
	// auto, required, or a tool's name.
	ToolChoice string `json:"toolChoice,omitempty"`
	// The reasoning level when --thinking is not given.
	ThinkingBudget Scalar `json:"thinkingBudget,omitempty"`
}

// PatchRequest changes each request to the model.
type PatchRequest struct {
	IncludeHeaders map[string]Scalar `json:"includeHeaders,omitempty"`
	// RFC 6902 operations on the body.
	JSONPatch []json.RawMessage `json:"jsonPatch,omitempty"`
}
