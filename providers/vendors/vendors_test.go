package vendors_test

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/catalog"
	"github.com/errand/errand/providers/scripted"
	"github.com/errand/errand/providers/vendors"
	"github.com/errand/errand/schemas"
)

// profile reads TYPE/ID and more keys in JSON.
func profile(t testing.TB, name, keys string) schemas.Profile {
	t.Helper()
	p, err := vendors.Parse(name)
	if err == nil {
		err = json.Unmarshal([]byte("{"+keys+"}"), &p)
	}
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func wantError(t *testing.T, err error, code, fragment string) {
	t.Helper()
	if outcome := schemas.AsError(err); outcome == nil || outcome.Code != code || !strings.Contains(outcome.Message+" "+outcome.Hint, fragment) {
		t.Errorf("got %#v, want code %s and %q", outcome, code, fragment)
	}
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func TestChoosingAModel(t *testing.T) {
	equal(t, profile(t, "openrouter/a/b", ""), schemas.Profile{Ref: "openrouter/a/b", Type: "openrouter", ID: "a/b"})
	_, err := vendors.Parse("antropic/x")
	wantError(t, err, "unknown_model", "did you mean anthropic")
	_, err = vendors.Parse("sonnet")
	wantError(t, err, "unknown_model", "TYPE/ID")
	_, err = vendors.Default(env())
	wantError(t, err, "no_model", "ANTHROPIC_API_KEY")
	_, err = vendors.Default(env("GROQ_API_KEY", "k", "XAI_API_KEY", "k"))
	wantError(t, err, "no_model", "GROQ_API_KEY, XAI_API_KEY")
	for named, want := range map[string]string{"gemini-1.5-flash": "gemini/gemini-1.5-flash", "gemini-9-flash": "gemini/gemini-9-flash", "bert-base": "gemini/gemini-3.8-flash"} {
		chosen, err := vendors.Default(env("GOOGLE_API_KEY", "k", "MODEL_NAME", named))
		equal(t, []any{chosen.Ref, err}, []any{want, nil})
	}
	for _, variable := range vendors.KeyVariables() {
		chosen, err := vendors.Default(env(variable, "k"))
		if slices.Contains([]string{"OLLAMA", "CLOUDFLARE", "AWS", "AZURE"}, strings.Split(variable, "_")[0]) {
			wantError(t, err, "no_model", "--model")
			continue
		}
		// The day is the catalogue's, so that this fails when the catalogue is rebuilt and not when time passes.
		entry, _ := catalog.Embedded().Find(chosen.Type, chosen.ID)
		if err != nil || entry.Prices == nil || !entry.Reasons || entry.RetiredBy(catalog.Embedded().Date().AddDate(0, 2, 0)) {
			t.Errorf("%s gives the default %s, which is unpriced, does not reason or retires soon: %+v, %v", variable, chosen.Ref, entry, err)
		}
	}
}

func TestOpenRefuses(t *testing.T) {
	const here = `"base_url":"http://127.0.0.1:1",`
	for _, test := range [][4]string{
		{"anthropic/m", ``, "auth", "set ANTHROPIC_API_KEY"},
		{"openai/m", `"base_url":"https://models.invalid/v1"`, "auth", "OPENAI_API_KEY"},
		{"openai/m", `"base_url":"https://openrouter.ai/api/v1"`, "auth", "OPENROUTER_API_KEY"},
		{"openai/m", here + `"api_key_env":"MINE"`, "auth", "MINE"},
		{"openai/m", here + `"api_key_env":"BROKEN"`, "auth", "line break"},
		{"openai/m", `"base_url":"localhost:8080"`, "bad_config", "http://"},
		{"cloudflare/m", ``, "bad_config", "CLOUDFLARE_ACCOUNT_ID"},
		{"anthropic_vertex/m", ``, "bad_config", "vertex.project_id"},
		{"anthropic_vertex/m", here + `"vertex":{"project_id":"p","region":"us"}`, "bad_config", "no base_url"},
		{"anthropic_vertex/m", `"vertex":{"project_id":"p","region":"x.invalid/"}`, "bad_config", "vertex.region"},
		{"gemini/m", `"vertex":{"project_id":"p","region":"us"}`, "bad_config", "only for"},
		{"gemini/m", `"auth_method":"oauth"`, "bad_config", "oauth"},
		{"responses/m", `"auth_method":"oauth"`, "auth", "errand account login openai"},
		{"openai/m", here + `"thinkingValues":[{"value":1},{"value":"1"}]`, "bad_config", "twice"},
		{"azure/m", ``, "bad_config", "AZURE_OPENAI_ENDPOINT"},
		{"azure/m", `"base_url":"https://name.invalid"`, "auth", "AZURE_OPENAI_API_KEY"},
		{"openai/m", `"bedrock":{}`, "bad_config", "only for"},
		{"openai/m", `"api_key_env":"A","api_key_command":"b"`, "bad_config", "one source"},
		{"openai/m", here + `"patchRequest":{"jsonPatch":[{"op":"grow"}]}`, "bad_config", "jsonPatch"},
		{"openai/m", here + `"patchRequest":{"includeHeaders":{"a b":"c"}}`, "bad_config", "header"},
	} {
		_, err := vendors.Open(profile(t, test[0], test[1]), vendors.Options{Getenv: env("BROKEN", "a\nb"), ConfigDir: t.TempDir()})
		wantError(t, err, test[2], test[3])
	}
}

func TestKeys(t *testing.T) {
	c := start(t, "openai")
	var secrets []string
	for _, key := range []string{"", " secret\r\n"} {
		var err error
		c.model, err = vendors.Open(schemas.Profile{Type: "openai", ID: "m", BaseURL: c.server.URL},
			vendors.Options{Getenv: env("OPENAI_API_KEY", key), OnSecret: func(s string) { secrets = append(secrets, s) }})
		equal(t, err, nil)
		c.step()
	}
	requests := c.server.Requests()
	equal(t, [][]string{requests[0].Header["Authorization"], requests[1].Header["Authorization"], secrets}, [][]string{nil, {"Bearer secret"}, {"secret"}})
}

func TestRequestSettings(t *testing.T) {
	const sonnet, warm = "anthropic/claude-sonnet-4-5-20250929", `"generationParams":{"temperature":0.2}`
	const all = `"generationParams":{"temperature":0,"topP":0.5,"topK":3,"frequencyPenalty":1,"presencePenalty":-1,"n":1,"maxGenerationTokens":99,"stopSequences":["END"],"toolChoice":"read"}`
	for _, test := range []struct{ name, keys, thinking, want string }{
		{sonnet, warm, "", `"temperature":0.2 "max_tokens":64000 !thinking "cache_control"`},
		{sonnet, warm, "high", `"budget_tokens":16384 !temperature`},
		{sonnet, `"thinkingValues":[{"name":"Deep","value":"8192"}]`, "deep", `"budget_tokens":8192`},
		{sonnet, `"max_output":4000,"generationParams":{"thinkingBudget":9000}`, "", `"budget_tokens":3000`},
		{sonnet, `"generationParams":{"thinkingBudget":9000}`, "off", `!thinking`},
		{"anthropic/claude-sonnet-4-6", ``, "xhigh", `"type":"adaptive" "effort":"high"`},
		{"anthropic/claude-opus-4-7", warm, "4000", `"display":"summarized" "effort":"medium" !budget_tokens !temperature`},
		{"anthropic/claude-sonnet-4-6", `"generationParams":{"temperature":0.2,"topP":0.5}`, "", `"temperature":0.2 !top_p "eager_input_streaming":true`},
		{"anthropic/claude-sonnet-5-6", `"generationParams":{"toolChoice":"read"}`, "", `"display":"summarized" !effort !tool_choice`},
		{"anthropic/claude-sonnet-5-5", ``, "none", `"thinking":{"type":"between_tools"}`},
		{"anthropic/claude-opus-5", ``, "none", `"thinking":{"type":"disabled"}`},
		{"anthropic/us.anthropic.claude-haiku-4-5-20251001-v1:0", ``, "low", `"budget_tokens":2048 "max_tokens":64000`},
		{"anthropic/claude-fable-5-2", `"generationParams":{"toolChoice":"required"}`, "none", `"effort":"low" !disabled !tool_choice`},
		{"anthropic/m", all, "", `"temperature":0 "top_p":0.5 "top_k":3 "max_tokens":99 "stop_sequences":["END"] "tool_choice":{"name":"read","type":"tool"} !eager`},
		{"openai/m", all, "low", `"frequency_penalty":1 "presence_penalty":-1 "n":1 "max_completion_tokens":99 "stop":["END"] "reasoning_effort":"low" "tool_choice" !prompt_cache_key`},
		{"openai/gpt-4o", ``, "high", `!reasoning_effort "prompt_cache_key":"session" "include_usage":true`},
		{"responses/gpt-5.1", all, "max", `"effort":"high" "store":false "max_output_tokens":99 "strict":false "prompt_cache_key" reasoning.encrypted_content`},
		{"responses/m", `"thinkingValues":[{"value":"ultra"}]`, "ultra", `"effort":"ultra"`},
		{"gemini/gemini-2.5-pro", all, "none", `"thinkingBudget":128 "topK":3 "maxOutputTokens":99 "allowedFunctionNames":["read"]`},
		{"gemini/gemini-3-pro-preview", ``, "medium", `"thinkingLevel":"LOW" "includeThoughts":true`},
		{"openrouter/anthropic/claude-sonnet-4.6", ``, "2000", `"reasoning":{"max_tokens":2000} "cache_control" "session_id":"session"`},
		{"openrouter/anthropic/claude-sonnet-5.6", ``, "none", `"reasoning":{"effort":"low"}`},
		{"openai/bedrock/claude-sonnet-5-6", ``, "", `"cache_control" !prompt_cache_key`},
		{"responses/gpt-5.1", ``, "none", `"effort":"none"`},
		{"responses/gpt-6.1-sol", ``, "none", `"effort":"low"`},
		{"gemini/gemini-4-neon", ``, "max", `"thinkingLevel":"XHIGH"`},
		{"zai/glm-5.3", ``, "none", `"thinking":{"type":"enabled"} "reasoning_effort":"low" "tool_stream":true`},
		{"zai/glm-4.7-flash", ``, "none", `"thinking":{"type":"disabled"} !tool_stream`},
		{"groq/qwen/qwen3.8-27b", ``, "high", `"reasoning_effort":"default"`},
		{"xai/grok-4.6", ``, "max", `"reasoning_effort":"high"`},
		{"cerebras/gpt-oss-120b", ``, "", `"prompt_cache_key":"session"`},
		{"openrouter/openai/gpt-5.1", ``, "low", `"reasoning":{"effort":"low"} !cache_control`},
		{"deepseek/m", ``, "none", `"thinking":{"type":"disabled"}`},
		{"zai/m", `"max_output":5`, "high", `"thinking":{"type":"enabled"} "max_tokens":5`},
		{"mistral/m", ``, "", `!stream_options prompt_cache_key`},
		{"cloudflare/m", ``, "", `"max_tokens":4096`},
	} {
		t.Run(test.name+" "+test.thinking, func(t *testing.T) {
			c := startWith(t, profile(t, test.name, test.keys), scripted.Play())
			c.request.Thinking = test.thinking
			c.step()
			c.sent(strings.Fields(test.want)...)
		})
	}
	c := start(t, "openai")
	wantError(t, c.model.CheckThinking("hihg"), "bad_thinking", "high")
	c.request.Thinking = "Deep" // as after a fallback
	c.step()
	equal(t, c.warnings(), `"deep" is not a thinking level of openai/m, so it uses its own`)
}

func TestPatchRequest(t *testing.T) {
	c := startWith(t, profile(t, "openai/m", `"patchRequest":{"includeHeaders":{"x-team":7,"User-Agent":"mine"},
		"jsonPatch":[{"op":"add","path":"/seed","value":1},{"op":"remove","path":"/stream_options"}]}`), scripted.Play())
	c.step()
	c.sent(`"seed":1`, "!stream_options")
	equal(t, []string{c.last().Header.Get("X-Team"), c.last().Header.Get("User-Agent")}, []string{"7", "mine"})
	c.use(profile(t, "openai/m", `"patchRequest":{"jsonPatch":[{"op":"remove","path":"/absent"}]}`))
	_, err := c.try(t.Context())
	wantError(t, err, "bad_config", "absent")
}

func TestCost(t *testing.T) {
	const cached = `data: {"type":"message_start","message":{"usage":{"input_tokens":1000000,"cache_read_input_tokens":1000000,"cache_creation_input_tokens":1000000}}}

data: {"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":1000000,"input_tokens":null}}

data: {"type":"message_stop"}`
	const billed = `data: {"choices":[{"delta":{},"finish_reason":"stop"}],"usage":{"prompt_tokens":1000000,"cost":0.25}}`
	for _, test := range []struct {
		name, keys, body string
		want             float64
	}{
		{"anthropic/claude-sonnet-4-6", ``, cached, 3 + 0.3 + 3.75 + 15},
		{"anthropic/claude-haiku-5-5", ``, cached, 0.5 + 0.05 + 0.625 + 2.5},
		{"openai/gpt-5.4", ``, billed, 5},
		{"openrouter/openai/gpt-4o", ``, strings.Replace(billed, `"cost"`, `"is_byok":true,"cost_details":{"upstream_inference_cost":2},"cost"`, 1), 2.25},
		{"openrouter/openai/gpt-4o", ``, strings.Replace(billed, `"cost"`, `"is_byok":false,"cost_details":{"upstream_inference_cost":2},"cost"`, 1), 0.25},
		{"anthropic/claude-sonnet-4-6", `"input_cost_per_million":6,"cache_read_cost_per_million":1`, cached, 6 + 1 + 7.5 + 15},
		{"anthropic/m", `"input_cost_per_million":1,"output_cost_per_million":2`, cached, 1 + 1 + 1 + 2},
		{"openrouter/openai/gpt-4o", ``, billed, 0.25},
		{"openrouter/openai/gpt-4o", `"input_cost_per_million":1`, billed, 1},
		{"openai/gpt-4o-2024-08-06", ``, billed, 2.5},
	} {
		c := startWith(t, profile(t, test.name, test.keys), scripted.Play(scripted.Reply{Body: test.body}))
		if got := c.step().Usage.CostUSD; !c.model.Priced || math.Abs(*got-test.want) > 1e-9 {
			t.Errorf("%s %s costs %v, want %v", test.name, test.keys, *got, test.want)
		}
	}
	for _, name := range []string{"responses/gpt-5.1", "gemini/gemini-2.5-pro", "anthropic_vertex/claude-haiku-4-5@20251001"} {
		p := vendors.Describe(profile(t, name, ""))
		equal(t, p.ContextWindow > p.MaxOutput && *p.CacheReadCostPerMillion < *p.InputCostPerMillion, true)
	}
	equal(t, start(t, "openai").model.Priced, false)
}

func TestTimeout(t *testing.T) {
	c := startWith(t, profile(t, "openai/m", `"timeout":"20ms"`), func(*scripted.Request) scripted.Reply { return scripted.Reply{Delay: schemas.Duration(time.Hour)} })
	wantError(t, c.failure(), "stalled", "timeout of 20ms")
}

func TestWrongServers(t *testing.T) {
	c := start(t, "anthropic")
	c.use(schemas.Profile{Type: "anthropic", ID: "m", BaseURL: serve(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, c.server.URL+r.URL.Path, http.StatusTemporaryRedirect)
	})})
	wantError(t, c.failure(), "bad_request", "redirects")
	equal(t, len(c.server.Requests()), 0)

	c.use(schemas.Profile{Type: "openai", ID: "m", BaseURL: strings.Replace(c.server.URL, "http:", "https:", 1)})
	wantError(t, c.failure(), "bad_request", "real address")

	untrusted := scripted.StartWith(scripted.Play(), scripted.Options{TLS: true})
	defer untrusted.Close()
	c.use(schemas.Profile{Type: "openai", ID: "m", BaseURL: untrusted.URL})
	wantError(t, c.failure(), "network", "SSL_CERT_FILE")

	c.server.Close()
	c.use(schemas.Profile{Type: "openai", ID: "m"})
	wantError(t, c.failure(), "network", "after 3 tries")
}

func TestConnectionIsReused(t *testing.T) {
	eachWire(t, func(t *testing.T, wire string) {
		c := start(t, wire)
		var connections atomic.Int32
		front := httptest.NewUnstartedServer(c.server)
		front.Config.ConnState = func(_ net.Conn, state http.ConnState) {
			if state == http.StateNew {
				connections.Add(1)
			}
		}
		front.Start()
		defer front.Close()
		c.use(schemas.Profile{Type: wire, ID: "m", BaseURL: front.URL})
		for range 20 {
			c.step()
		}
		if n := connections.Load(); n == 20 {
			t.Error("each request made a new connection")
		}
	})
}

func TestListModels(t *testing.T) {
	eachWire(t, func(t *testing.T, wire string) {
		ids, err := start(t, wire).model.ListModels(t.Context())
		equal(t, []any{ids, err}, []any{[]string{"scripted"}, nil})
	})
	c := start(t, "anthropic")
	c.use(schemas.Profile{Type: "anthropic", ID: "m", BaseURL: serve(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"data":[{"id":"m%s"}],"has_more":%t,"last_id":"2"}`, r.FormValue("after_id"), r.FormValue("after_id") == "")
	})})
	ids, err := c.model.ListModels(t.Context())
	equal(t, []any{ids, err}, []any{[]string{"m", "m2"}, nil})
	c.use(schemas.Profile{Type: "responses", ID: "m", BaseURL: serve(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"models":[{"slug":"gpt-6-sol","display_name":"GPT-6 Sol"}]}`)
	})})
	ids, err = c.model.ListModels(t.Context())
	equal(t, []any{ids, err}, []any{[]string{"gpt-6-sol"}, nil})
}

func TestOllamaNeverDropsHistorySilently(t *testing.T) {
	long := providers.UserText(strings.Repeat("word ", 8000))
	c := start(t, "ollama", scripted.Reply{Text: "Fine."}, scripted.Reply{Text: "Guess.", InputTokens: 4096})
	c.request.Messages[0] = long
	c.step()
	wantError(t, c.failure(), "context_overflow", "OLLAMA_CONTEXT_LENGTH")

	c.use(schemas.Profile{Type: "ollama", ID: "m", BaseURL: serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/api/ps" {
			fmt.Fprint(w, `{"models":[{"name":"m:latest","context_length":8192}]}`)
		} else {
			c.server.ServeHTTP(w, r)
		}
	})})
	wantError(t, c.failure(), "context_overflow", "window of 8192")
	c.request.Messages = []*providers.Message{providers.UserText("short")}
	c.step()
}

func TestOllamaWithoutToolCalling(t *testing.T) {
	replies := make(chan string, 5)
	replies <- `{"message":{"content":"Half"}}`
	replies <- `{"error":"the runner crashed"}`
	replies <- `{"message":{"content":"<tool_call>{\"name\":\"read\",\"arguments\":{\"path\":\"a\"}}"}}` + "\n" + `{"done":true,"prompt_eval_count":90,"eval_count":9}`
	replies <- `{"message":{"content":"It is"},"done":true,"done_reason":"length"}`
	var body atomic.Value
	c := start(t, "ollama")
	p := profile(t, "ollama/qwen3", `"supports_tool_calling":false,"context_window":9000`)
	p.BaseURL = serve(t, func(w http.ResponseWriter, r *http.Request) {
		data, _ := io.ReadAll(r.Body)
		body.Store(r.URL.Path + string(data))
		fmt.Fprintln(w, <-replies)
	}) + "/v1"
	c.use(p)
	reply := c.step()
	equal(t, []any{reply.Message.Parts[0].Arguments, reply.Usage}, []any{`{"path":"a"}`, schemas.Tokens{InputTokens: 90, OutputTokens: 9}})
	equal(t, c.step().Stop, providers.StopLength)
	for _, want := range []string{"/api/chat{", `"num_ctx":9000`, "result 0"} {
		if !strings.Contains(body.Load().(string), want) {
			t.Errorf("want %s in %s", want, body.Load())
		}
	}
}
