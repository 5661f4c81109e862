package mcp

import (
	"io"
	"net/http"
	"strings"
	"testing"
)

func TestEachWayToSayThatASessionIsGone(t *testing.T) {
	for _, c := range []struct {
		session, body string
		status, want  int
	}{
		{"s", `{"jsonrpc":"2.0","id":1,"error":{"code":-32001,"message":"No."}}`, 404, 404},
		{"s", `{"error":{"message":"Bad Request: No valid session ID provided"}}`, 400, 404},
		{"s", "Session has expired", 400, 404},
		{"s", "the argument session is missing", 400, 400},
		{"", "Unknown session", 400, 400},
	} {
		response := &http.Response{StatusCode: c.status, Body: io.NopCloser(strings.NewReader(c.body))}
		markExpiry(&http.Request{Header: http.Header{"Mcp-Session-Id": {c.session}}}, response)
		// The SDK takes a 404 that has a body for the tool's own error.
		if body, _ := io.ReadAll(response.Body); response.StatusCode != c.want || (len(body) == 0) != (c.want == 404) {
			t.Errorf("%s: got %d %s", c.body, response.StatusCode, body)
		}
	}
}
