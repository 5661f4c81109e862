package sdkcheck

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/google/go-cmp/cmp"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/scripted"
	"github.com/errand/errand/providers/vendors"
	"github.com/errand/errand/schemas"
)

// The conversation: a prompt with an image, reasoning with two calls, one more call, and an answer.
const (
	system      = "Be brief."
	prompt      = "Compare <a> & ☃."
	description = "Reads a file."
	output      = "line 1\n\"line 2\""
	key         = "made-up-key"
	limit       = 4000
	steps       = 3
	region      = "eu-west-1"
)

var (
	keyed      = map[string]string{"ANTHROPIC_API_KEY": key, "OPENAI_API_KEY": key, "GEMINI_API_KEY": key}
	awsKeys    = aws.Credentials{AccessKeyID: "MADEUP", SecretAccessKey: "made-up-secret", SessionToken: "made-up-session"}
	image      = []byte("not really a PNG")
	image64    = base64.StdEncoding.EncodeToString(image)
	properties = map[string]any{"path": map[string]any{"type": "string"}}
	schema     = map[string]any{"type": "object", "properties": properties, "required": []string{"path"}}
)

// TestMain empties the environment, from which the SDKs would take keys, headers and addresses.
func TestMain(m *testing.M) {
	os.Clearenv()
	m.Run()
}

func must[V any](value V, err error) V {
	if err != nil {
		panic(err)
	}
	return value
}

// compare holds the conversation through an SDK, which gets the server's URL, and then as the model name.
func compare(t *testing.T, name, version, reasoning string, variables map[string]string, sdk func(url string)) {
	read := func(path string) scripted.Call {
		return scripted.Call{Name: "read", Arguments: map[string]any{"path": path}}
	}
	hold := func(client func(url string)) []*scripted.Request {
		server := scripted.Start(scripted.Play(
			scripted.Reply{Reasoning: reasoning, Text: "Looking.", Calls: []scripted.Call{read("a"), read("☃")}},
			scripted.Reply{Text: "One more.", Calls: []scripted.Call{read("b")}}))
		defer server.Close()
		client(server.URL + version)
		if len(server.Requests()) != steps {
			t.Fatalf("got %d requests; refused: %v", len(server.Requests()), server.Rejected())
		}
		for _, request := range server.Requests() {
			checkSignature(t, server.URL, request)
		}
		return server.Requests()
	}
	theirs, ours := hold(sdk), hold(func(url string) { errand(t, name, url, variables) })
	for step := range steps {
		if diff := cmp.Diff(essentials(theirs[step]), essentials(ours[step])); diff != "" {
			t.Errorf("request %d (-SDK +errand):\n%s", step+1, diff)
		}
	}
}

// serverKey is the random part of the scripted server's ids, and binding the part of a signature that depends on it.
var serverKey, binding = regexp.MustCompile(`_[A-Z2-7]{10}`), regexp.MustCompile(`\.[A-Za-z0-9+/]{16}"`)

func essentials(request *scripted.Request) map[string]any {
	masked := &scripted.Request{Body: binding.ReplaceAll(serverKey.ReplaceAll(request.Body, []byte("_")), []byte(`"`))}
	found := map[string]any{"path": request.Path, "body": masked.JSON()}
	for _, name := range []string{"Authorization", "X-Api-Key", "Api-Key", "X-Goog-Api-Key", "X-Amz-Security-Token", "Anthropic-Version", "Content-Type"} {
		found[name] = request.Header.Get(name)
	}
	if strings.HasPrefix(request.Header.Get("Authorization"), "AWS4") {
		found["Authorization"] = "signed"
	}
	return found
}

// checkSignature signs a request again as it arrived, which is what AWS does.
func checkSignature(t *testing.T, url string, request *scripted.Request) {
	_, signed, isSigned := strings.Cut(request.Header.Get("Authorization"), "SignedHeaders=")
	if !isSigned {
		return
	}
	again := must(http.NewRequest(http.MethodPost, url+request.Path, bytes.NewReader(request.Body)))
	signed, _, _ = strings.Cut(signed, ",")
	for name := range strings.SplitSeq(signed, ";") {
		if name != "host" && name != "content-length" {
			again.Header.Set(name, request.Header.Get(name))
		}
	}
	at := must(time.Parse("20060102T150405Z", request.Header.Get("X-Amz-Date")))
	must(0, v4.NewSigner().SignHTTP(t.Context(), awsKeys, again, fmt.Sprintf("%x", sha256.Sum256(request.Body)), "bedrock", region, at))
	if got, want := request.Header.Get("Authorization"), again.Header.Get("Authorization"); got != want {
		t.Errorf("the signature is %s, want %s", got, want)
	}
}

func errand(t *testing.T, name, url string, variables map[string]string) {
	profile := must(vendors.Parse(name))
	profile.BaseURL, profile.GenerationParams = url, schemas.GenerationParams{MaxGenerationTokens: limit}
	model := must(vendors.Open(profile, vendors.Options{Getenv: func(name string) string { return variables[name] }}))
	first := providers.UserText(prompt)
	first.Parts = append(first.Parts, providers.Part{Kind: providers.File, Media: []providers.Media{{MIME: "image/png", Data: image}}})
	request := &providers.Request{System: system, Thinking: "low", CacheKey: "session", Messages: []*providers.Message{first},
		Tools: []providers.Tool{{Name: "read", Description: description, Schema: must(json.Marshal(schema))}}}
	for range steps {
		reply := must(model.Generate(t.Context(), request, func(providers.Progress) {}))
		results := &providers.Message{Role: providers.User}
		for _, call := range reply.Message.Of(providers.Call) {
			results.Parts = append(results.Parts, providers.Part{Kind: providers.Result, CallID: call.CallID, Name: call.Name, Text: output})
		}
		request.Messages = append(request.Messages, reply.Message, results)
	}
}
