package langchain_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/tmc/langchaingo/llms/openai"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/langchain"
	"github.com/errand/errand/providers/vendors"
	"github.com/errand/errand/schemas"
)

// standIn plays an OpenAI server that calls a tool, and then repeats the tool's result.
func standIn(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Messages []struct{ Role, Content string }
	}
	if json.NewDecoder(r.Body).Decode(&request) != nil || r.Header.Get("Authorization") != "Bearer key" {
		http.Error(w, `{"error":{"message":"Who are you?"}}`, http.StatusUnauthorized)
		return
	}
	message := `"tool_calls":[{"id":"1","type":"function","function":{"name":"read","arguments":"{\"path\":\"VERSION\"}"}}]`
	if last := request.Messages[len(request.Messages)-1]; last.Role == "tool" {
		message = `"content":"It is version ` + last.Content + `."`
	}
	fmt.Fprintf(w, `{"choices":[{"message":{%s}}],"usage":{"prompt_tokens":1000,"completion_tokens":10}}`, message)
}

// Any llms.Model becomes a providers.Model. Wrap adds retries and pricing.
func Example() {
	server := httptest.NewServer(http.HandlerFunc(standIn))
	defer server.Close()
	llm, err := openai.New(openai.WithBaseURL(server.URL), openai.WithToken("key"), openai.WithModel("gpt-4o"))
	if err != nil {
		panic(err)
	}
	profile := vendors.Describe(schemas.Profile{Type: "openai", ID: "gpt-4o"})
	model := vendors.Wrap(langchain.New(llm, profile.Name()), profile)

	request := &providers.Request{
		Messages: []*providers.Message{providers.UserText("Which version is this?")},
		Tools:    []providers.Tool{{Name: "read", Schema: json.RawMessage(`{"type":"object","properties":{"path":{"type":"string"}}}`)}},
	}
	for {
		reply, err := model.Generate(context.Background(), request, func(providers.Progress) {})
		if err != nil {
			panic(err)
		}
		calls := reply.Message.Of(providers.Call)
		if len(calls) == 0 {
			fmt.Printf("%s $%.4f\n", reply.Message.Text(), *reply.Usage.CostUSD)
			return
		}
		fmt.Println(calls[0].Name, calls[0].Arguments)
		result := providers.Part{Kind: providers.Result, CallID: calls[0].CallID, Name: calls[0].Name, Text: "1.2"}
		request.Messages = append(request.Messages, reply.Message, &providers.Message{Role: providers.User, Parts: []providers.Part{result}})
	}
	// Output:
	// read {"path":"VERSION"}
	// It is version 1.2. $0.0026
}

func TestClientErrorsAreClassified(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(standIn))
	defer server.Close()
	llm, err := openai.New(openai.WithBaseURL(server.URL), openai.WithToken("wrong"))
	if err == nil {
		_, err = langchain.New(llm, "m").Generate(t.Context(), &providers.Request{Messages: []*providers.Message{providers.UserText("hi")}}, nil)
	}
	if !providers.Failed(err, providers.Auth) {
		t.Errorf("got %#v, want a refused key", err)
	}
}
