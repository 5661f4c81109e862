// Package vendors describes each provider as a row of data, and assembles a profile's Model from it.
package vendors

import (
	"net/url"
	"slices"
	"strings"

	"github.com/errand/errand/providers/catalog"
	"github.com/errand/errand/providers/openai"
	"github.com/errand/errand/schemas"
)

type format int

const (
	chatFormat format = iota
	messagesFormat
	responsesFormat
	geminiFormat
)

type vendor struct {
	// name is the type in a profile.
	name    string
	format  format
	baseURL string
	// keys are the variables that may hold its key, the usual one first.
	keys []string
	// keyHeader carries the key. If it is empty, the key is a bearer token.
	keyHeader string
	// baseURLVariables are the variables in which the vendor's own tools take a gateway's address.
	baseURLVariables []string
	// catalog is the vendor whose prices apply, if not its own name.
	catalog string
	// model is used when this vendor's key is set and no model is named.
	model   string
	dialect openai.Dialect
}

const (
	vertexType  = "anthropic_vertex"
	bedrockType = "anthropic_bedrock"
	azureType   = "azure"

	anthropicKey     = "ANTHROPIC_API_KEY"
	anthropicToken   = "ANTHROPIC_AUTH_TOKEN"
	anthropicBaseURL = "ANTHROPIC_BASE_URL"
	azureToken       = "AZURE_OPENAI_AD_TOKEN"

	accountMarker  = "ACCOUNT"
	accountSetting = "CLOUDFLARE_ACCOUNT_ID"
)

var table = []vendor{
	{name: "anthropic", format: messagesFormat, baseURL: "https://api.anthropic.com", baseURLVariables: []string{anthropicBaseURL},
		keys: []string{anthropicKey, anthropicToken}, keyHeader: "X-Api-Key", model: "claude-sonnet-5-6"},
	{name: vertexType, format: messagesFormat, catalog: "anthropic"},
	{name: bedrockType, format: messagesFormat, catalog: "anthropic", keys: []string{"AWS_BEARER_TOKEN_BEDROCK"},
		baseURLVariables: []string{"ANTHROPIC_BEDROCK_BASE_URL", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME"}},
	{name: "openai", baseURL: "https://api.openai.com/v1", baseURLVariables: []string{"OPENAI_BASE_URL"}, keys: []string{"OPENAI_API_KEY"},
		model: "gpt-6.1-sol", dialect: openai.Dialect{PDF: true, Audio: true}},
	{name: "responses", format: responsesFormat, baseURL: "https://api.openai.com/v1", baseURLVariables: []string{"OPENAI_BASE_URL"},
		keys: []string{"OPENAI_API_KEY"}, catalog: "openai", dialect: openai.Dialect{PDF: true}},
	{name: azureType, format: responsesFormat, baseURLVariables: []string{"AZURE_OPENAI_ENDPOINT"},
		keys: []string{azureToken, "AZURE_OPENAI_API_KEY"}, keyHeader: "Api-Key", catalog: "openai", dialect: openai.Dialect{PDF: true}},
	{
		name: "gemini", format: geminiFormat, baseURL: "https://generativelanguage.googleapis.com",
		baseURLVariables: []string{"GOOGLE_GEMINI_BASE_URL"},
		keys:             []string{"GEMINI_API_KEY", "GOOGLE_API_KEY"}, keyHeader: "X-Goog-Api-Key", model: "gemini-3.8-flash",
	},
	{name: "groq", baseURL: "https://api.groq.com/openai/v1", keys: []string{"GROQ_API_KEY"}, model: "openai/gpt-oss-120b"},
	{name: "cerebras", baseURL: "https://api.cerebras.ai/v1", keys: []string{"CEREBRAS_API_KEY"}, model: "gpt-oss-120b",
		dialect: openai.Dialect{CacheField: "prompt_cache_key"}},
	{name: "openrouter", baseURL: "https://openrouter.ai/api/v1", keys: []string{"OPENROUTER_API_KEY"}, model: "anthropic/claude-sonnet-5.6",
		dialect: openai.Dialect{
			LimitField: "max_tokens", CacheField: "session_id", ThinkingStyle: openai.Nested, ReportsCost: true, PDF: true, Audio: true,
		}},
	{name: "zai", baseURL: "https://api.z.ai/api/paas/v4", keys: []string{"ZAI_API_KEY", "ZHIPU_API_KEY"}, model: "glm-5.4",
		dialect: openai.Dialect{LimitField: "max_tokens", ThinkingStyle: openai.Switch}},
	{name: "xai", baseURL: "https://api.x.ai/v1", keys: []string{"XAI_API_KEY"}, model: "grok-4.7",
		dialect: openai.Dialect{CacheHeader: "X-Grok-Conv-Id"}},
	{name: "mistral", baseURL: "https://api.mistral.ai/v1", keys: []string{"MISTRAL_API_KEY"}, model: "mistral-large-latest",
		dialect: openai.Dialect{LimitField: "max_tokens", NoStreamOptions: true, ShortIDs: true, CacheField: "prompt_cache_key"}},
	{name: "deepseek", baseURL: "https://api.deepseek.com", keys: []string{"DEEPSEEK_API_KEY"}, model: "deepseek-v4-pro",
		dialect: openai.Dialect{LimitField: "max_tokens", ThinkingStyle: openai.Switch, NeedsReasoning: true}},
	{name: "cloudflare", baseURL: "https://api.cloudflare.com/client/v4/accounts/" + accountMarker + "/ai/v1",
		keys:    []string{"CLOUDFLARE_API_KEY", "CLOUDFLARE_API_TOKEN"},
		dialect: openai.Dialect{LimitField: "max_tokens", CacheHeader: "X-Session-Affinity"}},
	{name: "ollama", baseURL: "http://localhost:11434/v1", keys: []string{"OLLAMA_API_KEY"},
		dialect: openai.Dialect{LimitField: "max_tokens"}},
}

func find(name string) (vendor, error) {
	var names []string
	for _, v := range table {
		if v.name == name {
			return v, nil
		}
		names = append(names, v.name)
	}
	hint := "the types are " + strings.Join(names, ", ") + "; for any compatible server, use openai with --base-url"
	if near := schemas.Nearest(name, names); near != "" {
		hint = "did you mean " + near + "? " + hint
	}
	return vendor{}, schemas.Setup("unknown_model", "%q is not a type of provider", name).Fix("%s", hint)
}

// vendorOf returns the row that serves a profile. The type openai is OpenAI's newer format when it
// has no base URL, and another vendor's dialect when it has that vendor's.
func vendorOf(profile *schemas.Profile) (vendor, error) {
	v, err := find(profile.Type)
	if err != nil || v.name != "openai" {
		return v, err
	}
	if profile.BaseURL == "" {
		return find("responses")
	}
	if address, err := url.Parse(profile.BaseURL); err == nil {
		for _, other := range table {
			if other.format == chatFormat && strings.HasPrefix(other.baseURL+"/", address.Scheme+"://"+address.Host+"/") {
				if other.name != v.name {
					other.keys = slices.Concat(other.keys, v.keys)
				}
				return other, nil
			}
		}
	}
	return v, nil
}

// Parse returns the profile that TYPE/ID stands for.
func Parse(name string) (schemas.Profile, error) {
	kind, id, _ := strings.Cut(name, "/")
	if kind == "" || id == "" {
		return schemas.Profile{}, schemas.Setup("unknown_model", "%q is neither a profile's ref nor TYPE/ID", name).
			Fix("name a model such as anthropic/claude-sonnet-5-6, or add a profile under models: in errand.yaml")
	}
	v, err := find(strings.ToLower(kind))
	if err != nil {
		return schemas.Profile{}, err
	}
	return schemas.Profile{Ref: name, Type: v.name, ID: id}, nil
}

// Default returns a model of the one vendor whose key is set. MODEL_NAME chooses the model if it names one of a vendor
// whose key is set. Other programs use that variable too, so any other value is no error.
func Default(getenv func(string) string) (schemas.Profile, error) {
	var variables, models []string
	_, named := firstSet([]string{"MODEL_NAME"}, getenv)
	for _, v := range table {
		if variable, _ := firstSet(v.keys, getenv); variable != "" && v.model != "" {
			if named != "" {
				if _, known := catalog.Embedded().Find(v.name, named); known {
					return Parse(v.name + "/" + named)
				}
			}
			variables, models = append(variables, variable), append(models, v.name+"/"+v.model)
		}
	}
	switch len(models) {
	case 1:
		return Parse(models[0])
	case 0:
		for _, v := range table {
			if variable, _ := firstSet(slices.Concat(v.keys, v.baseURLVariables), getenv); variable != "" && v.model == "" && v.name != "responses" {
				id := "ID"
				if v.name == azureType {
					id = "DEPLOYMENT"
				}
				return schemas.Profile{}, schemas.Setup("no_model", "no model is named, and %s is set, but %s has no default model", variable, v.name).
					Fix("pass --model %s/%s, or set ERRAND_MODEL", v.name, id)
			}
		}
		return schemas.Profile{}, schemas.Setup("no_model", "no model is named, and no key of a vendor with a default model is set").
			Fix("set a key such as ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY, " +
				"or pass --model TYPE/ID (with --base-url for a local server)")
	}
	return schemas.Profile{},
		schemas.Setup("no_model", "no model is named, and several vendors' keys are set: %s", strings.Join(variables, ", ")).
			Fix("choose with --model or ERRAND_MODEL, such as %s", strings.Join(models, " or "))
}

// KeyVariables returns every variable that a vendor's key is read from.
func KeyVariables() []string {
	variables := []string{"AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"}
	for _, v := range table {
		variables = append(variables, v.keys...)
	}
	slices.Sort(variables)
	return slices.Compact(variables)
}

func firstSet(variables []string, getenv func(string) string) (variable, value string) {
	for _, variable := range variables {
		if value := strings.TrimSpace(getenv(variable)); value != "" {
			return variable, value
		}
	}
	return "", ""
}
