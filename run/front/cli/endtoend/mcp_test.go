package endtoend

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/errand/errand/providers/scripted"
	"github.com/errand/errand/run"
	"github.com/errand/errand/run/config"
	"github.com/errand/errand/schemas"
)

// The task is to find the urgent records in a result of 1 MB, from one of 100 tools.
func TestCodeModeSendsATenthOfTheBytes(t *testing.T) {
	const servers = "mcpServers: {m: {command: errand, env: {MOCK_MCP: many}}}\n"
	sent := func(settings string, script func(*scripted.Request) scripted.Reply) (bytes int) {
		s := newSite(t)
		model := s.model(script)
		s.completes(s.errand(model, s.configure("%s", settings), "Which records are urgent?"))
		s.wasSent(model, "number 4999", "number 14999")
		for _, request := range model.Requests() {
			bytes += len(request.Body)
		}
		return bytes
	}
	direct := sent(servers+"codeMode: {maxSchemaBytes: 1000000}", func(request *scripted.Request) scripted.Reply {
		saved := regexp.MustCompile(`All of it is in ([^]]+)`).FindSubmatch(request.Body)
		if saved == nil {
			return scripted.Calling("m__rows", "{}")
		}
		return scripted.Play(scripted.Reply{}, bash("grep 'urgent.:true' "+string(saved[1])))(request)
	})
	script := func(code string) scripted.Reply {
		return scripted.Calling("starlark_repl", map[string]string{"code": code})
	}
	coded := sent(servers+"codeMode: {enabled: true}", scripted.Play(
		script(`[tools.describe(line.split(":")[0]) for line in tools.list("rows")]`),
		script(`[row for row in tools.m__rows().splitlines() if json.loads(row)["urgent"]]`),
	))
	t.Logf("direct calls sent %d bytes, and code mode %d: %.1f times fewer", direct, coded, float64(direct)/float64(coded))
	if coded*10 > direct {
		t.Error("that is less than ten times")
	}
}

func TestManyToolsAreLookedUp(t *testing.T) {
	s := newSite(t)
	model := s.model(scripted.Play(
		scripted.Calling("find_tools", map[string]string{"query": "echo text"}),
		scripted.Calling("call_tool", `{"name": "m__echo", "arguments": {"text": "first"}}`),
		scripted.Calling("call_tool", `{"name": "m__ecko"}`),
		scripted.Calling("m__echo", `{"text": "second"}`),
	))
	s.completes(s.errand(model, s.configure("mcpServers: {m: {command: errand, env: {MOCK_MCP: many}}}"), "Echo."))
	s.wasSent(model, `"m__echo: `, "said first", `did you mean \"m__echo`, "said second")
	if first := model.Requests()[0].Body; len(first) > 6000 {
		t.Errorf("the first request has %d bytes", len(first))
	}
}

func TestRemoteServerGetsItsHeadersAndMayForgetTheSession(t *testing.T) {
	const token = "remote-0123456789abcdef"
	server := sdk.NewServer(&sdk.Implementation{Name: "remote"}, nil)
	sdk.AddTool(server, &sdk.Tool{Name: "whoami"}, func(_ context.Context, request *sdk.CallToolRequest, _ struct{}) (*sdk.CallToolResult, any, error) {
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: request.Extra.Header.Get("Authorization") + strings.Repeat(" ", 4<<20)}}}, nil, nil
	})
	var handler atomic.Pointer[sdk.StreamableHTTPHandler]
	restart := func() {
		handler.Store(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil))
	}
	restart()
	remote := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handler.Load().ServeHTTP(w, r) }))
	defer remote.Close()

	s := newSite(t)
	model := s.model(func(request *scripted.Request) scripted.Reply {
		restart()
		return scripted.Play(scripted.Calling("r__whoami", "{}"))(request)
	})
	s.completes(s.errand(model, s.configure("mcpServers: {r: {type: http, url: %q, headers: {Authorization: Bearer %s}}}", remote.URL, token), "Who am I?"))
	s.wasSent(model, "Bearer [masked:", "The result was cut")
}

// rowsOverHTTP starts a server whose tool "rows" returns that much text, and returns its address.
func rowsOverHTTP(t testing.TB, megabytes int, options *sdk.StreamableHTTPOptions) string {
	server, rows := sdk.NewServer(&sdk.Implementation{Name: "remote"}, nil), strings.Repeat("a row of 20 letters\n", megabytes*50_000)
	sdk.AddTool(server, &sdk.Tool{Name: "rows"}, func(context.Context, *sdk.CallToolRequest, struct{}) (*sdk.CallToolResult, any, error) {
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: rows}}}, nil, nil
	})
	remote := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, options))
	t.Cleanup(remote.Close)
	return remote.URL
}

func TestAResultOverTheLimitNamesIt(t *testing.T) {
	s, address := newSite(t), rowsOverHTTP(t, 68, &sdk.StreamableHTTPOptions{JSONResponse: true})
	model := s.model(scripted.Play(scripted.Calling("r__rows", "{}")))
	s.result(s.errand(model, s.configure("mcpServers: {r: {type: http, url: %q}}", address), "List them."))
	s.wasSent(model, "a message is over the limit of 64 MB")
}

func TestServerThatRefusesUsPointsToItsHeadersAndShowsNoKey(t *testing.T) {
	for kind, status := range map[string]int{"http": http.StatusUnauthorized, "sse": http.StatusForbidden} {
		remote := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
		t.Cleanup(remote.Close)
		options := run.Options{Source: config.Source{Dir: t.TempDir(), Isolated: true, Env: []string{}}, Flags: run.Task{NoSession: true}}
		address := strings.Replace(remote.URL, "//", "//u:pw12345678@", 1) + "/?api_key=abcdef%2B1234567890&api-version=2025-01-01-preview"
		options.MCPServers = map[string]schemas.MCPServer{"r": {Type: kind, URL: address}}
		session, err := run.Open(t.Context(), options)
		if err != nil {
			t.Fatal(err)
		}
		if hint := schemas.AsError(session.Prepare(t.Context())).Hint; !strings.Contains(hint, "mcpServers.r.headers") {
			t.Errorf("%s: %s", kind, hint)
		}
		shown := session.Workspace().Masker().Mask(address + " abcdef+1234567890")
		if strings.Contains(shown, "12345678") || !strings.Contains(shown, "2025-01-01-preview") {
			t.Error(shown)
		}
		session.Close()
	}
}

func TestServerWithoutInitializeIsDiscovered(t *testing.T) {
	server := sdk.NewServer(&sdk.Implementation{Name: "new"}, nil)
	sdk.AddTool(server, &sdk.Tool{Name: "hello"}, func(context.Context, *sdk.CallToolRequest, struct{}) (*sdk.CallToolResult, any, error) {
		return nil, map[string]string{"greeting": "hi"}, nil
	})
	server.AddReceivingMiddleware(func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, request sdk.Request) (sdk.Result, error) {
			if method == "initialize" {
				return nil, &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "no such method"}
			}
			return next(ctx, method, request)
		}
	})
	remote := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{Stateless: true}))
	defer remote.Close()
	s := newSite(t)
	result := s.completes(s.errand(s.model(scripted.Play()), "tool", "n__hello", s.configure("mcpServers: {n: {type: http, url: %q}}", remote.URL)))
	if result.Answer != `{"greeting":"hi"}` {
		t.Error(result.Answer)
	}
}

func TestAServersInstructionsReachTheModel(t *testing.T) {
	server := sdk.NewServer(&sdk.Implementation{Name: "new"}, &sdk.ServerOptions{Instructions: "Greet before all else."})
	sdk.AddTool(server, &sdk.Tool{Name: "hello"}, func(context.Context, *sdk.CallToolRequest, struct{}) (*sdk.CallToolResult, any, error) {
		return nil, nil, nil
	})
	remote := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil))
	defer remote.Close()
	s := newSite(t)
	model := s.model(scripted.Play())
	s.completes(s.errand(model, s.configure("mcpServers: {n: {type: http, url: %q}}", remote.URL), "Say hello."))
	if system := model.Requests()[0].System(); !strings.HasSuffix(system, "The MCP server n says this about its tools:\nGreet before all else.") {
		t.Error(system)
	}
}

func TestPrepareReportsACallersServerWithoutItsSecret(t *testing.T) {
	const token = "forwarded-0123456789abcdef"
	s := newSite(t)
	options := run.Options{Source: config.Source{Dir: s.dir, Isolated: true, Env: []string{"PATH=" + os.Getenv("PATH")}}, Flags: run.Task{NoSession: true}}
	options.MCPServers = map[string]schemas.MCPServer{"mine": {Command: "errand", Env: map[string]schemas.Scalar{"MOCK_MCP": "dead", "MOCK_TOKEN": token}}}
	session, err := run.Open(t.Context(), options)
	s.must(err)
	defer session.Close()
	if err := session.Prepare(t.Context()); err == nil || !strings.Contains(err.Error(), "mock is dead [masked:MOCK_TOKEN]") {
		t.Errorf("got %v", err)
	}
}

func TestServeRunsTasksForAnotherAgent(t *testing.T) {
	s := newSite(t)
	model := s.model(scripted.Play(bash("echo made > made.txt"), scripted.Reply{Text: "Made."}, bash("echo started > started.txt; sleep 600")))
	server := s.errand(model, "mcp", "serve", "--debug")
	server.Stdout = nil
	var progress atomic.Int32
	client := sdk.NewClient(&sdk.Implementation{Name: "test"}, &sdk.ClientOptions{
		ProgressNotificationHandler: func(context.Context, *sdk.ProgressNotificationClientRequest) { progress.Add(1) },
	})
	session, err := client.Connect(t.Context(), &sdk.CommandTransport{Command: server.Cmd}, nil)
	s.must(err)
	call := func(ctx context.Context, task string) (result schemas.Result) {
		params := &sdk.CallToolParams{Name: "errand", Arguments: json.RawMessage(task)}
		params.SetProgressToken("p")
		if reply, err := session.CallTool(ctx, params); ctx.Err() == nil {
			s.must(err)
			text := []byte(reply.Content[0].(*sdk.TextContent).Text)
			s.must(resultSchema().CheckJSON(text))
			if s.must(json.Unmarshal(text, &result)); reply.IsError != (result.ExitCode != 0) {
				t.Errorf("isError is %t for %s", reply.IsError, result.Status)
			}
		}
		return result
	}
	if result := call(t.Context(), `{"prompt":"Make it."}`); result.Answer != "Made." || len(result.Changes) != 1 {
		t.Errorf("got %+v", result)
	}
	s.await("progress", func() bool { return progress.Load() >= 3 })
	for _, wider := range []string{`"permissions":"full"`, `"setup":"true"`, `"cwd":".."`, `"allow_network":true`, `"events":"/dev/stdout"`} {
		if result := call(t.Context(), `{"prompt":"Go.",`+wider+`}`); result.Status != schemas.SetupError {
			t.Errorf("a task with %s was %s", wider, result.Status)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	go call(ctx, `{"prompt":"Sleep."}`)
	s.await("the command", s.holds("started.txt", "started\n"))
	cancel()
	if result := call(t.Context(), `{"prompt":"And now?"}`); result.Status != schemas.Completed {
		t.Errorf("after a cancelled task: %+v", result.Error)
	}
	s.must(session.Close())
}
