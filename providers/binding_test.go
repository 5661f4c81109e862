package providers

import "testing"

func TestIsBoundToHistory(t *testing.T) {
	for origin, want := range map[string]bool{
		"anthropic/claude-sonnet-5-6": true, "openrouter/anthropic/claude-fable-5.1": true, "anthropic/claude-opus-6": true,
		"anthropic/claude-sonnet-4-6": false, "anthropic_vertex/claude-sonnet-5@20260101": false, "anthropic/claude-3-7-sonnet": false,
		"anthropic_bedrock/us.anthropic.claude-sonnet-5-v1:1": false, "openai/gpt-6.1": false, "": false,
	} {
		if got := (&Message{Origin: origin}).IsBoundToHistory(); got != want {
			t.Errorf("%q: got %v", origin, got)
		}
	}
}
