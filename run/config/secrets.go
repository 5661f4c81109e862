package config

import (
	"net/url"
	"strings"

	"github.com/errand/errand/schemas"
)

// EachSecret calls visitAll with every named value in the settings that could be a secret: keys, URLs, headers and servers' variables.
func (s *Settings) EachSecret(visitAll func(name, value string)) {
	visit := func(name, value string) {
		if !strings.Contains(value, "${") { // What still holds ${ names a variable that is not set.
			visitAll(name, value)
		}
	}
	if s.WebSearch != nil {
		visit("WEB_SEARCH_API_KEY", s.WebSearch.APIKey)
		EachInURL("BASE_URL", s.WebSearch.BaseURL, visit)
	}
	if s.FastEdit != nil {
		visit("FAST_EDIT_API_KEY", s.FastEdit.APIKey)
		EachInURL("BASE_URL", s.FastEdit.BaseURL, visit)
	}
	EachInURL("BASE_URL", s.Env.Get("ERRAND_BASE_URL"), visit)
	EachServerSecret(s.MCPServers, visit)
	for _, profile := range s.Models {
		EachServerSecret(profile.MCPServers, visit)
		EachInURL("BASE_URL", profile.BaseURL, visit)
		if profile.PatchRequest != nil {
			eachHeader(profile.PatchRequest.IncludeHeaders, visit)
		}
	}
}

// EachServerSecret is EachSecret for MCP servers.
func EachServerSecret(servers map[string]schemas.MCPServer, visit func(name, value string)) {
	for _, server := range servers {
		EachInURL("MCP_URL", server.URL, visit)
		eachHeader(server.Headers, visit)
		for name, value := range server.Env {
			EachInURL(name, string(value), visit)
		}
		for _, arg := range server.Args {
			eachInQuery(string(arg), visit)
		}
	}
}

// EachInURL calls visit with an address and with each value in its query.
func EachInURL(name, address string, visit func(name, value string)) {
	visit(name, address)
	eachInQuery(address, visit)
}

// eachInQuery visits each value in the query of what may be a URL: as written, and as a server would echo it.
func eachInQuery(address string, visit func(name, value string)) {
	_, rest, _ := strings.Cut(address, "://")
	rest, _, _ = strings.Cut(rest, "#")
	_, query, _ := strings.Cut(rest, "?")
	for pair := range strings.SplitSeq(query, "&") {
		if key, value, found := strings.Cut(pair, "="); found {
			key = strings.ToUpper(strings.ReplaceAll(key, "-", "_"))
			visit(key, value)
			if decoded, err := url.QueryUnescape(value); err == nil {
				visit(key, decoded)
			}
		}
	}
}

func eachHeader(headers map[string]schemas.Scalar, visit func(name, value string)) {
	for name, value := range headers {
		name = strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
		if strings.HasSuffix(name, "AUTHORIZATION") {
			name += "_TOKEN"
			value = value[strings.LastIndexByte(string(value), ' ')+1:] // The scheme, such as Bearer, is no secret.
		}
		visit(name, string(value))
	}
}
