package vendors

import (
	"cmp"
	"context"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/adapt"
	"github.com/errand/errand/providers/anthropic"
	"github.com/errand/errand/providers/catalog"
	"github.com/errand/errand/providers/gemini"
	"github.com/errand/errand/providers/langchain"
	"github.com/errand/errand/providers/openai"
	"github.com/errand/errand/providers/responses"
	"github.com/errand/errand/providers/retry"
	"github.com/errand/errand/providers/textcalls"
	"github.com/errand/errand/providers/wire"
	"github.com/errand/errand/schemas"
)

// Options is what opening a model needs from its surroundings.
type Options struct {
	// Getenv reads keys and settings; nil reads the process's environment.
	Getenv func(string) string
	// ConfigDir holds the store of accounts.
	ConfigDir string
	// OnSecret, if set, is told each key and token before it is used, from any goroutine.
	OnSecret func(value string)
	// Gate, if set, makes all who share it slow down when one is rate-limited.
	Gate *retry.Gate
}

func (o *Options) duration(variable string) (time.Duration, error) {
	text := o.Getenv(variable)
	if text == "" {
		return 0, nil
	}
	duration, err := schemas.ParseDuration(text)
	if err != nil {
		return 0, schemas.Setup("bad_config", "%s: %v", variable, err).Fix("correct or unset %s", variable)
	}
	return time.Duration(duration), nil
}

// Connection is a model that is ready to be asked.
type Connection struct {
	providers.Model
	// Profile has its sizes and prices filled in from the catalogue. What is unknown stays zero.
	Profile schemas.Profile
	// Priced says that every reply will have a cost.
	Priced bool
	// NativeSearch says that Request.WebSearch has an effect.
	NativeSearch bool

	vendor vendor
	config wire.Config
}

// CheckThinking returns a setup error unless the model takes level as Request.Thinking.
func (c *Connection) CheckThinking(level string) error {
	_, err := c.config.Thinking(level)
	return err
}

// Describe returns the profile with its sizes and prices filled in from the catalogue. It needs no key.
func Describe(profile schemas.Profile) schemas.Profile {
	if v, err := vendorOf(&profile); err == nil {
		entry, _ := v.entry(profile.ID)
		fill(&profile, entry)
	}
	return profile
}

func (v *vendor) entry(id string) (catalog.Entry, bool) {
	return catalog.Find(cmp.Or(v.catalog, v.name), id)
}

// Open checks a profile and returns its model, with retries and pricing. It uses no network.
func Open(profile schemas.Profile, options Options) (*Connection, error) {
	if options.Getenv == nil {
		options.Getenv = os.Getenv
	}
	if options.OnSecret == nil {
		options.OnSecret = func(string) {}
	}
	v, err := vendorOf(&profile)
	if err != nil {
		return nil, err
	}
	if err := Check(profile); err != nil {
		return nil, err
	}
	endpoint, err := v.endpoint(&profile, &options)
	if err != nil {
		return nil, err
	}
	delay, err := options.duration("ERRAND_RETRY_DELAY")
	if err != nil {
		return nil, err
	}
	ownPrices := profile.InputCostPerMillion != nil || profile.OutputCostPerMillion != nil
	entry, known := v.entry(profile.ID)
	fill(&profile, entry)
	c := &Connection{Profile: profile, Priced: priced(&profile), vendor: v,
		NativeSearch: v.format == messagesFormat && callsTools(&profile),
		config: wire.Config{Endpoint: endpoint, Name: profile.Name(), ID: profile.ID,
			MaxOutput: cmp.Or(profile.GenerationParams.MaxGenerationTokens, profile.MaxOutput),
			Params:    profile.GenerationParams, ThinkingValues: profile.ThinkingValues, Levels: entry.Levels,
			Reasons: entry.Reasons, NeverReasons: known && !entry.Reasons, TextOnly: known && !entry.TakesMedia}}
	model := c.wireModel(known)
	if ownOllama(v, endpoint) {
		if v.name == "ollama" && !callsTools(&profile) {
			c.Profile.ContextWindow = cmp.Or(profile.ContextWindow, ollamaWindow)
			native := &langchain.Ollama{Config: c.config, Window: c.Profile.ContextWindow}
			native.Endpoint, model = ollamaRoot(endpoint), native
		}
		model = &windowCheck{model: model, root: ollamaRoot(endpoint), id: profile.ID}
	}
	c.Model = c.withOwnLevels(wrap(model, &c.Profile, retry.Policy{Delay: delay, Gate: options.Gate}, ownPrices))
	return c, nil
}

// withOwnLevels lets a model take over from one whose profile has other names for its thinking levels.
func (c *Connection) withOwnLevels(model providers.Model) providers.Model {
	var warn sync.Once
	return providers.ModelFunc(func(ctx context.Context, request *providers.Request, progress func(providers.Progress)) (*providers.Reply, error) {
		if err := c.CheckThinking(request.Thinking); err != nil {
			warn.Do(func() { progress(providers.Progress{Warning: err.Error() + ", so it uses its own"}) })
			own := *request
			own.Thinking, request = "", &own
		}
		return model.Generate(ctx, request, progress)
	})
}

// ownOllama reports whether the server is an Ollama that the user runs. Its cloud reports an overflow.
func ownOllama(v vendor, endpoint *wire.Endpoint) bool {
	return v.name == "ollama" && endpoint.URL.Hostname() != "ollama.com" || v.format == chatFormat && endpoint.URL.Port() == ollamaPort
}

// Wrap gives a model from elsewhere, such as langchain.New, what Open gives its own: retries,
// adapted tools, calls in text if the profile asks for them, and usage priced by the profile.
func Wrap(model providers.Model, profile schemas.Profile) providers.Model {
	return wrap(model, &profile, retry.Policy{}, true)
}

func wrap(model providers.Model, profile *schemas.Profile, policy retry.Policy, ownPrices bool) providers.Model {
	model = textcalls.Thoughts(model)
	if callsTools(profile) {
		model = textcalls.RejectUnparsed(model)
	}
	model = adapt.New(retry.New(model, profile.Name(), policy), profile.Name())
	if !callsTools(profile) {
		model = textcalls.New(model, cmp.Or(textcalls.Format(profile.ToolCallFormat), textcalls.FormatFor(profile.ID)))
	}
	return metered(model, profile, ownPrices)
}

func callsTools(profile *schemas.Profile) bool {
	if profile.SupportsToolCalling == nil {
		return profile.ToolCallFormat == ""
	}
	return *profile.SupportsToolCalling
}

// wireModel returns the model in its vendor's wire format.
func (c *Connection) wireModel(catalogued bool) providers.Model {
	config, dialect := c.config, c.vendor.dialect
	switch c.vendor.format {
	case messagesFormat:
		if strings.HasPrefix(config.ID, "claude-") && !strings.HasPrefix(config.ID, "claude-3") {
			config.MaxOutput = cmp.Or(config.MaxOutput, 32000) // every model since version 4 takes this
		}
		return &anthropic.Model{Config: config, Vertex: c.vendor.name == vertexType}
	case responsesFormat:
		return &responses.Model{Config: config, Subscription: c.Profile.AuthMethod == "oauth"}
	case geminiFormat:
		return &gemini.Model{Config: config}
	}
	switch c.vendor.name {
	case "openai":
		if catalogued { // other servers may refuse a field that they do not know
			dialect.CacheField = "prompt_cache_key"
			dialect.Audio = false
		}
	case "openrouter":
		dialect.CacheMarkers = strings.HasPrefix(config.ID, "anthropic/") || strings.HasPrefix(config.ID, "qwen/")
	case "cloudflare":
		config.MaxOutput = cmp.Or(config.MaxOutput, 4096) // its own default is 256
	}
	return &openai.Model{Config: config, Dialect: dialect}
}

// Check applies the rules that span a profile's keys. It needs no key.
func Check(profile schemas.Profile) error {
	bad := func(problem, fix string) error {
		return schemas.Setup("bad_config", "model %s: %s", cmp.Or(profile.Ref, profile.Name()), problem).Fix("%s", fix)
	}
	vertex, oauth := profile.Type == vertexType, profile.AuthMethod == "oauth"
	switch {
	case vertex && (profile.Vertex == nil || profile.Vertex.ProjectID == "" || profile.Vertex.Region == ""):
		return bad("anthropic_vertex needs vertex.project_id and vertex.region", "add a profile with both under models: in errand.yaml")
	case vertex && profile.BaseURL+profile.APIKeyEnv+profile.AuthMethod != "":
		return bad("anthropic_vertex takes no base_url, api_key_env or auth_method", "remove them: Vertex AI uses Google's default credentials")
	case vertex && wire.CallID(profile.Vertex.Region, 63) != profile.Vertex.Region:
		return bad("vertex.region is not the name of a region", "use global, us, eu or a region such as us-east5")
	case !vertex && profile.Vertex != nil:
		return bad("vertex is only for the type anthropic_vertex", "remove the vertex block, or change the type")
	case oauth && profile.Type != "anthropic" && profile.Type != "responses":
		return bad("auth_method oauth is only for the types anthropic and responses", "change the type, or use a key")
	case profile.ToolCallFormat != "" && profile.SupportsToolCalling != nil && *profile.SupportsToolCalling:
		return bad("tool_call_format is for a model without tool calling", "remove it, or set supports_tool_calling: false")
	}
	seen := map[schemas.Scalar]bool{}
	for _, value := range profile.ThinkingValues {
		if seen[value.Value] {
			return bad("thinkingValues lists "+string(value.Value)+" twice", "keep one of them")
		}
		seen[value.Value] = true
	}
	return nil
}
