package run

import "github.com/errand/errand/providers"

// ContextTokens estimates how much of the model's window the system prompt, the tools and the history fill.
func (s *Session) ContextTokens() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	request := providers.Request{System: s.state.System, Messages: s.history.Messages}
	if s.agent != nil {
		for _, tool := range s.agent.tools {
			request.Tools = append(request.Tools, tool.Tool)
		}
	}
	return request.EstimateTokens()
}
