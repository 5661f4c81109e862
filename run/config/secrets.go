package config

import (
	"strings"

	"github.com/errand/errand/schemas"
)

// EachSecret calls visitAll with every named value in the settings that could be a secret: keys, headers and servers' variables.
func (s *Settings) EachSecret(visitAll func(name, value string)) {
	visit := func(name, value string) {
		if !strings.Contains(value, "${") { // a variable that is not set
			visitAll(name, value)
		}
	}
	if s.WebSearch != nil {
		visit("WEB_SEARCH_API_KEY", s.WebSearch.APIKey)
	}
	if s.FastEdit != nil {
		visit("FAST_EDIT_API_KEY", s.FastEdit.APIKey)
	}
	EachServerSecret(s.MCPServers, visit)
	for _, profile := range s.Models {
		EachServerSecret(profile.MCPServers, visit)
		visit("BASE_URL", profile.BaseURL)
		if profile.PatchRequest != nil {
			eachHeader(profile.PatchRequest.IncludeHeaders, visit)
		}
	}
}

// EachServerSecret is EachSecret for MCP servers.
func EachServerSecret(servers map[string]schemas.MCPServer, visit func(name, value string)) {
	for _, server := range servers {
		visit("MCP_URL", server.URL)
		eachHeader(server.Headers, visit)
		for name, value := range server.Env {
			visit(name, string(value))
		}
	}
}

func eachHeader(headers map[string]schemas.Scalar, visit func(name, value string)) {
	for name, value := range headers {
		name = strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
		if strings.HasSuffix(name, "AUTHORIZATION") {
			name += "_TOKEN"
			value = value[strings.LastIndexByte(string(value), ' ')+1:] // less its scheme
		}
		visit(name, string(value))
	}
}
