package vendors_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/aws/smithy-go/eventstream"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/scripted"
	"github.com/errand/errand/providers/vendors"
)

// TestMain keeps AWS's library from this machine's credentials and from its metadata service.
func TestMain(m *testing.M) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "AWS_") {
			os.Unsetenv(name)
		}
	}
	os.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	os.Setenv("AWS_CONFIG_FILE", os.DevNull)
	os.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	m.Run()
}

// open reopens the chat's model with only these variables. URL in a key or a value stands for the server's address.
func (c *chat) open(name, keys string, variables ...string) (secrets *[]string, err error) {
	variables = slices.Clone(variables)
	for i := 1; i < len(variables); i += 2 {
		variables[i] = strings.ReplaceAll(variables[i], "URL", c.server.URL)
	}
	secrets = &[]string{}
	var mutex sync.Mutex
	c.model, err = vendors.Open(profile(c, name, strings.ReplaceAll(keys, "URL", c.server.URL)), vendors.Options{
		Getenv: env(append(variables, "ERRAND_RETRY_DELAY", "1ms")...),
		OnSecret: func(secret string) {
			mutex.Lock()
			defer mutex.Unlock()
			*secrets = append(*secrets, secret)
		}})
	return secrets, err
}

func TestWhereRequestsAndKeysGo(t *testing.T) {
	const awsKeys = "AWS_REGION=eu-west-1 AWS_ACCESS_KEY_ID=MADEUP AWS_SECRET_ACCESS_KEY=secret "
	for _, test := range []struct{ name, keys, variables, path, headers string }{
		{"anthropic/m", ``, "ANTHROPIC_BASE_URL=URL/team ANTHROPIC_AUTH_TOKEN=secret ANTHROPIC_API_KEY=own ANTHROPIC_CUSTOM_HEADERS=X-A:1\nX-B:b:2",
			"/team/v1/messages", "Authorization=Bearer.secret X-Api-Key= X-A=1 X-B=b:2"},
		{"anthropic/m", ``, "ANTHROPIC_BASE_URL=URL ANTHROPIC_API_KEY=secret", "/v1/messages", "Authorization= X-Api-Key=secret"},
		{"anthropic/m", `"base_url":"URL"`, "ANTHROPIC_BASE_URL=http://127.0.0.1:1 ANTHROPIC_AUTH_TOKEN=other ANTHROPIC_API_KEY=secret ANTHROPIC_CUSTOM_HEADERS=X-A:1",
			"/v1/messages", "Authorization= X-Api-Key=secret X-A="},
		{"openai/m", ``, "OPENAI_BASE_URL=URL/v1 OPENAI_API_KEY=secret", "/v1/chat/completions", "Authorization=Bearer.secret"},
		{"responses/m", ``, "OPENAI_BASE_URL=URL/v1 OPENAI_API_KEY=secret", "/v1/responses", "Authorization=Bearer.secret"},
		{"openai/m", ``, "OPENAI_BASE_URL=URL/v1 OPENAI_API_KEY=secret OPENAI_ORG_ID=o OPENAI_PROJECT_ID=p", "/v1/chat/completions",
			"OpenAI-Organization=o OpenAI-Project=p"},
		{"openai/m", `"base_url":"URL/v1","api_key_env":"K"`, "K=secret OPENAI_ORG_ID=o", "/v1/chat/completions", "OpenAI-Organization="},
		{"gemini/m", ``, "GOOGLE_GEMINI_BASE_URL=URL GEMINI_API_KEY=secret", "/v1beta/models/m:streamGenerateContent?alt=sse", "X-Goog-Api-Key=secret"},
		{"azure/m", ``, "AZURE_OPENAI_ENDPOINT=URL/ AZURE_OPENAI_API_KEY=secret", "/openai/v1/responses", "Api-Key=secret Authorization="},
		{"azure/m", `"base_url":"URL/openai/v1"`, "AZURE_OPENAI_AD_TOKEN=secret OPENAI_API_VERSION=1", "/openai/v1/responses", "Api-Key= Authorization=Bearer.secret"},
		{"azure/m", `"base_url":"URL/openai/deployments/m/chat/completions?api-version=2025-04-01-preview"`, "AZURE_OPENAI_API_KEY=secret",
			"/openai/responses?api-version=2025-04-01-preview", "Api-Key=secret"},
		{"azure/m", `"base_url":"URL","api_key_command":"echo eyJ.secret.x"`, "", "/openai/v1/responses", "Api-Key= Authorization=Bearer.eyJ.secret.x"},
		{"anthropic_bedrock/arn:aws:bedrock:x/y", `"base_url":"URL","bedrock":{"region":"us-east-1"}`, "AWS_BEARER_TOKEN_BEDROCK=secret",
			"/model/arn%3Aaws%3Abedrock%3Ax%2Fy/invoke-with-response-stream", "Authorization=Bearer.secret"},
		{"anthropic_bedrock/m", ``, awsKeys + "ANTHROPIC_BEDROCK_BASE_URL=URL AWS_SESSION_TOKEN=session", "/model/m/invoke-with-response-stream", "X-Amz-Security-Token=session"},
	} {
		t.Run(test.name+" "+test.variables, func(t *testing.T) {
			var variables []string
			for entry := range strings.SplitSeq(test.variables, " ") {
				name, value, _ := strings.Cut(entry, "=")
				variables = append(variables, name, value)
			}
			c := start(t, "openai", busyReply)
			secrets, err := c.open(test.name, test.keys, variables...)
			if err != nil {
				t.Fatal(err)
			}
			equal(t, len(c.step().Message.Of(providers.Call)), 2)
			equal(t, []any{c.last().Path, strings.HasPrefix(c.model.Address, c.server.URL), strings.Contains(strings.Join(*secrets, " "), "secret")}, []any{test.path, true, true})
			for header := range strings.FieldsSeq(test.headers) {
				name, want, _ := strings.Cut(header, "=")
				equal(t, name+" "+c.last().Header.Get(name), name+" "+strings.Replace(want, "Bearer.", "Bearer ", 1))
			}
		})
	}
}

func TestBadGatewaySettings(t *testing.T) {
	c := start(t, "openai")
	for _, test := range [][4]string{
		{"anthropic/m", "ANTHROPIC_BASE_URL", "gateway:8080", "ANTHROPIC_BASE_URL is not"},
		{"anthropic/m", "ANTHROPIC_CUSTOM_HEADERS", "no colon", "Name: Value"},
		{"anthropic_bedrock/m", "AWS_REGION", "", "AWS_REGION"},
		{"anthropic_bedrock/m", "AWS_REGION", "x.invalid/", "AWS_REGION"},
	} {
		_, err := c.open(test[0], "", test[1], test[2])
		wantError(t, err, "bad_config", test[3])
	}
}

func TestKeyCommand(t *testing.T) {
	runs := filepath.Join(t.TempDir(), "runs")
	valid := "key-1"
	c := startWith(t, profile(t, "anthropic/m", ""), func(r *scripted.Request) scripted.Reply {
		if r.Header.Get("X-Api-Key") != valid {
			return scripted.Reply{Status: 401}
		}
		return scripted.Reply{Text: "Fine."}
	})
	secrets, err := c.open("anthropic/m", fmt.Sprintf(`"base_url":"URL","api_key_command":"echo >> %s; echo key-$(grep -c '' %[1]s)"`, runs))
	equal(t, err, nil)
	for _, valid = range []string{"key-1", "key-1", "key-2"} {
		var asking sync.WaitGroup
		for range 8 {
			asking.Go(func() {
				_, err := c.model.Generate(t.Context(), &c.request, func(providers.Progress) {})
				equal(t, err, nil)
			})
		}
		asking.Wait()
	}
	equal(t, *secrets, []string{"key-1", "key-2"})
	valid = "none"
	wantError(t, c.failure(), "auth", "api_key_command")
	equal(t, len(*secrets), 3)

	valid = "k"
	for _, saved := range []string{"\uFEFFk\r\n", "\xff\xfek\x00\r\x00\n\x00"} { // as Notepad and PowerShell save a key
		equal(t, os.WriteFile(runs, []byte(saved), 0o600), nil)
		_, err := c.open("anthropic/m", `"base_url":"URL","api_key_command":"cat `+runs+`"`)
		equal(t, err, nil)
		_, err = c.model.Generate(t.Context(), &c.request, func(providers.Progress) {})
		equal(t, err, nil)
	}

	valid = "none"
	for command, want := range map[string]string{"echo sign in first >&2; exit 3": "exit status 3 sign in first", "true": "printed nothing", "echo a; echo b": "more than one line"} {
		_, err := c.open("anthropic/m", `"base_url":"URL","api_key_command":"`+command+`"`)
		equal(t, err, nil)
		wantError(t, c.failure(), "auth", want)
	}
}

func TestBedrock(t *testing.T) {
	config := filepath.Join(t.TempDir(), "config")
	equal(t, os.WriteFile(config, []byte("[profile work]\nregion=ap-south-1\naws_access_key_id=FROMFILE\naws_secret_access_key=made-up\n"), 0o600), nil)
	throttled := eventstream.Message{Payload: []byte(`{"message":"Too many tokens, please wait."}`)}
	throttled.Headers.Set(":message-type", eventstream.StringValue("exception"))
	throttled.Headers.Set(":exception-type", eventstream.StringValue("throttlingException"))
	var frame strings.Builder
	equal(t, eventstream.NewEncoder().Encode(&frame, throttled), nil)
	c := start(t, "openai", scripted.Reply{Body: frame.String()}, scripted.Reply{Body: frame.String()[:30]}, scripted.Reply{Text: "Half", Cut: true},
		scripted.Reply{Text: "Fine.", InputTokens: 100_000}, scripted.Reply{Status: http.StatusForbidden})
	_, err := c.open("anthropic_bedrock/us.anthropic.claude-sonnet-4-6", `"base_url":"URL","bedrock":{"profile":"work"}`, "AWS_CONFIG_FILE", config)
	equal(t, err, nil)
	equal(t, fmt.Sprintf("%.5f", *c.step().Usage.CostUSD), "0.33033") // A regional model costs a tenth more.
	equal(t, providers.Failed(c.seen[0].Retry.Cause, providers.RateLimit), true)
	signature := c.last().Header.Get("Authorization")
	equal(t, []bool{strings.Contains(signature, "Credential=FROMFILE/"), strings.Contains(signature, "/ap-south-1/bedrock/"), c.model.NativeSearch}, []bool{true, true, false})
	wantError(t, c.failure(), "auth", "InvokeModelWithResponseStream")

	_, err = c.open("anthropic_bedrock/m", `"base_url":"URL"`, "AWS_REGION", "us-east-1")
	equal(t, err, nil)
	wantError(t, c.failure(), "auth", "cannot get credentials")
	_, err = c.open("anthropic_bedrock/m", ``, "AWS_REGION", "us-east-1")
	equal(t, []any{err, c.model.Address}, []any{nil, "https://bedrock-runtime.us-east-1.amazonaws.com"})
}

func TestAzureWithoutResponses(t *testing.T) {
	c := startWith(t, profile(t, "openai/m", ""), refusing("/responses", "Azure OpenAI Responses API is enabled only for api-version 2025-03-01-preview and later"))
	_, err := c.open("azure/my model", `"base_url":"URL"`, "AZURE_OPENAI_API_KEY", "k", "OPENAI_API_VERSION", "2024-10-21")
	equal(t, err, nil)
	c.step()
	equal(t, c.last().Path, "/openai/deployments/my%20model/chat/completions?api-version=2024-10-21")
}

func TestRetiredModels(t *testing.T) {
	c := start(t, "openai", scripted.Reply{Status: 404, Text: "model: claude-sonnet-4-5"})
	_, err := c.open("anthropic/claude-sonnet-4-5", "", "ANTHROPIC_API_KEY", "k")
	equal(t, []any{err, c.model.Warnings}, []any{nil, []string{"anthropic/claude-sonnet-4-5 was retired by its vendor on 2026-11-30"}})
	c.use(profile(t, "anthropic/claude-sonnet-4-5", ""))
	wantError(t, c.failure(), "unknown_model", "retired by its vendor on 2026-11-30")
	equal(t, c.warnings(), "")
}

func TestAnIDThatHidesItsModel(t *testing.T) {
	const arn = "anthropic_bedrock/arn:aws:bedrock:us-east-1:1:application-inference-profile/a1"
	const keys = `"base_url":"URL","bedrock":{"region":"us-east-1"}`
	c := start(t, "anthropic")
	_, err := c.open(arn, keys, "AWS_BEARER_TOKEN_BEDROCK", "secret")
	reply := c.step()
	equal(t, []any{err, strings.Contains(c.warnings(), "base_model"), reply.Message.IsBoundToHistory()}, []any{nil, true, true})
	c = start(t, "anthropic")
	_, err = c.open(arn, keys+`,"base_model":"claude-sonnet-4-5"`, "AWS_BEARER_TOKEN_BEDROCK", "secret")
	equal(t, []any{err, c.step().Usage.CostUSD != nil, c.warnings()}, []any{nil, true, ""})
	c.sent(`!"max_tokens":8192`)
}

func TestInferenceInTheUSCostsMore(t *testing.T) {
	cost := func(region string) float64 {
		body := `{"type":"message","content":[{"type":"text","text":"Hi"}],
			"usage":{"input_tokens":1000,"output_tokens":10,"inference_geo":"` + region + `"}}`
		return *startWith(t, profile(t, "anthropic/claude-sonnet-4-5", ""), always(scripted.Reply{Body: body})).step().Usage.CostUSD
	}
	equal(t, fmt.Sprintf("%.3f", cost("us")/cost("global")), "1.100")
}
