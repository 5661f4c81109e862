package endtoend

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/errand/errand/providers/scripted"
)

// greeter is an MCP server whose one tool says a greeting.
func greeter(greeting string) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "greeter"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "greet"}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: greeting}}}, nil, nil
	})
	return server
}

// With this variable, the test binary is a server for an editor to forward.
func init() {
	if greeting := os.Getenv("EDITOR_TEST_GREETING"); greeting != "" {
		_ = greeter(greeting+os.Args[1]).Run(context.Background(), &mcp.StdioTransport{})
		os.Exit(0)
	}
}

func TestEditorForwardsMCPServers(t *testing.T) {
	t.Parallel()
	byHeader := func(r *http.Request) *mcp.Server { return greeter(r.Header.Get("X-Greeting")) }
	mux := http.NewServeMux()
	mux.Handle("/http", mcp.NewStreamableHTTPHandler(byHeader, nil))
	mux.Handle("/sse", mcp.NewSSEHandler(byHeader, nil))
	web := httptest.NewServer(mux)
	t.Cleanup(web.Close)
	remote := func(transport string) rpc {
		return rpc{"type": transport, "name": transport, "url": web.URL + "/" + transport, "headers": []rpc{{"name": "X-Greeting", "value": "by " + transport}}}
	}
	self, _ := os.Executable()
	local := rpc{"name": "my local", "command": self, "args": []string{"stdio"}, "env": []rpc{{"name": "EDITOR_TEST_GREETING", "value": "by "}}}

	d := newDesk(t, scripted.Reply{Calls: []scripted.Call{{Name: "my_local__greet"}, {Name: "http__greet"}, {Name: "sse__greet"}}})
	e := d.start()
	id := e.newSession(d.dir, local, remote("http"), remote("sse"))
	asked := e.choosing("allow_once", "allow_once", "allow_once")
	e.say(id, "Greet me")
	d.is(rpc{"results": d.lastRequest().Results()}, "results", `["by stdio","by http","by sse"]`)
	d.has((*asked)[1].text("params.toolCall.title"), "http__greet")

	e.say(e.newSession(d.dir), "Another session")
	if d.lastRequest().Schema("http__greet") != nil {
		t.Error("it has the first one's tools")
	}
	d.has(e.call("session/new", rpc{"cwd": d.dir, "mcpServers": []rpc{local, local}}).text("error.message"), "two MCP servers", "my local")
	broken := rpc{"name": "broken", "command": d.dir + "/missing", "args": []string{}, "env": []rpc{}}
	d.has(e.call("session/new", rpc{"cwd": d.dir, "mcpServers": []rpc{broken}}).text("error.message"), "broken")
}
