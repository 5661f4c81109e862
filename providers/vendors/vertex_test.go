package vendors

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/scripted"
	"github.com/errand/errand/schemas"
)

func TestVertex(t *testing.T) {
	tokens := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"access_token":"google-token","expires_in":3600}`)
	}))
	defer tokens.Close()
	keyFile := filepath.Join(t.TempDir(), "key.json")
	key, _ := json.Marshal(map[string]string{"type": "authorized_user", "client_id": "c", "client_secret": "s", "refresh_token": "r", "token_uri": tokens.URL})
	if err := os.WriteFile(keyFile, key, 0o600); err != nil {
		t.Fatal(err)
	}
	for region, host := range map[string]string{"global": "aiplatform.googleapis.com", "eu": "aiplatform.eu.rep.googleapis.com", "us-east5": "us-east5-aiplatform.googleapis.com"} {
		var secrets []string
		profile := schemas.Profile{Type: vertexType, ID: "claude-haiku-4-5@20251001"}
		if region != "eu" { // A profile's own place wins over the variables.
			profile.Vertex = &schemas.Vertex{ProjectID: "p", Region: region}
		}
		variables := map[string]string{"GOOGLE_APPLICATION_CREDENTIALS": keyFile,
			"ANTHROPIC_VERTEX_PROJECT_ID": "p", "CLOUD_ML_REGION": "eu"}
		c, err := Open(profile, Options{
			Getenv:   func(name string) string { return variables[name] },
			OnSecret: func(secret string) { secrets = append(secrets, secret) },
		})
		if err != nil {
			t.Fatal(err)
		}
		address := c.config.Endpoint.URL
		if address.Host != host {
			t.Errorf("%s is at %s, want %s", region, address.Host, host)
		}
		server := scripted.Start(scripted.Play())
		defer server.Close()
		address.Scheme, address.Host, _ = strings.Cut(server.URL, "://")
		request := &providers.Request{Messages: []*providers.Message{providers.UserText("hi")}, WebSearch: region == "eu"}
		if _, err := c.Generate(t.Context(), request, func(providers.Progress) {}); err != nil {
			t.Fatal(err)
		}
		r := server.Requests()[0]
		if r.Path != "/v1/projects/p/locations/"+region+"/publishers/anthropic/models/claude-haiku-4-5@20251001:streamRawPredict" ||
			r.Header.Get("Authorization") != "Bearer google-token" || !slices.Contains(secrets, "google-token") ||
			strings.Contains(r.Header.Get("Anthropic-Beta"), "web-search") != (region == "eu") ||
			r.JSON()["model"] != nil || r.JSON()["anthropic_version"] != "vertex-2023-10-16" {
			t.Errorf("got %s %v %s", r.Path, r.Header, r.Body)
		}
	}
}
