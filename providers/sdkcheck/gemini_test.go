package sdkcheck

import (
	"testing"

	"google.golang.org/genai"
)

func TestGemini(t *testing.T) {
	compare(t, "gemini/gemini-3.8-flash", "", "Two files.", keyed, func(url string) {
		// The SDK's default is v1, which lacks the preview models and the -latest aliases.
		options := genai.HTTPOptions{BaseURL: url, APIVersion: "v1beta"}
		client := must(genai.NewClient(t.Context(), &genai.ClientConfig{APIKey: key, Backend: genai.BackendGeminiAPI, HTTPOptions: options}))
		config := &genai.GenerateContentConfig{
			MaxOutputTokens: limit, SystemInstruction: genai.NewContentFromText(system, genai.RoleUser),
			ThinkingConfig: &genai.ThinkingConfig{IncludeThoughts: true, ThinkingLevel: genai.ThinkingLevelLow},
			Tools:          []*genai.Tool{{FunctionDeclarations: []*genai.FunctionDeclaration{{Name: "read", Description: description, ParametersJsonSchema: schema}}}},
		}
		history := []*genai.Content{genai.NewContentFromParts([]*genai.Part{genai.NewPartFromText(prompt), genai.NewPartFromBytes(image, "image/png")}, genai.RoleUser)}
		for range steps {
			reply, results := &genai.Content{Role: genai.RoleModel}, &genai.Content{Role: genai.RoleUser}
			for chunk, err := range client.Models.GenerateContentStream(t.Context(), "gemini-3.8-flash", history, config) {
				for _, part := range must(chunk, err).Candidates[0].Content.Parts {
					// Summaries of thoughts, and empty parts, need not go back unless they are signed.
					if part.FunctionCall != nil || part.ThoughtSignature != nil || part.Text != "" && !part.Thought {
						reply.Parts = append(reply.Parts, part)
					}
					if part.FunctionCall != nil {
						results.Parts = append(results.Parts, genai.NewPartFromFunctionResponse(part.FunctionCall.Name, map[string]any{"output": output}))
					}
				}
			}
			history = append(history, reply, results)
		}
	})
}
