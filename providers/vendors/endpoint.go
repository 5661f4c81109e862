package vendors

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"github.com/errand/errand/providers/auth"
	"github.com/errand/errand/providers/wire"
	"github.com/errand/errand/schemas"
)

func (v *vendor) endpoint(profile *schemas.Profile, options *Options) (*wire.Endpoint, error) {
	address, err := v.address(profile, options)
	if err != nil {
		return nil, err
	}
	endpoint := &wire.Endpoint{URL: address, Header: http.Header{}, Timeout: time.Duration(profile.Timeout)}
	if endpoint.Stall, err = options.duration("ERRAND_STALL_TIMEOUT"); err != nil {
		return nil, err
	}
	if profile.PatchRequest != nil {
		if err := patch(endpoint, profile.PatchRequest, options); err != nil {
			return nil, err
		}
	}
	if err := v.authorize(endpoint, profile, options); err != nil {
		return nil, err
	}
	return endpoint, nil
}

func (v *vendor) address(profile *schemas.Profile, options *Options) (*url.URL, error) {
	base := cmp.Or(profile.BaseURL, v.baseURL)
	switch {
	case v.name == vertexType:
		base = vertexURL(profile.Vertex)
	case profile.BaseURL == "" && strings.Contains(base, accountMarker):
		account := options.Getenv(accountSetting)
		if account == "" {
			return nil, schemas.Setup("bad_config", "%s needs the id of an account", profile.Name()).Fix("set %s", accountSetting)
		}
		base = strings.Replace(base, accountMarker, url.PathEscape(account), 1)
	}
	address, err := url.Parse(base)
	if err != nil || address.Hostname() == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, schemas.Setup("bad_config", "the base URL of %s is not an http or https URL", profile.Name()).
			Fix("write it like http://localhost:8080/v1")
	}
	if password, ok := address.User.Password(); ok {
		options.OnSecret(password)
	}
	// These two formats add their own version, so one in the URL can only be a slip.
	address.Path = strings.TrimSuffix(address.Path, "/")
	switch {
	case v.format == messagesFormat:
		address.Path = strings.TrimSuffix(address.Path, "/v1")
	case v.format == geminiFormat:
		address.Path = strings.TrimSuffix(address.Path, "/v1beta")
	case v.name == "ollama" && address.Path == "":
		address.Path = "/v1"
	}
	return address, nil
}

func vertexURL(vertex *schemas.Vertex) string {
	host := vertex.Region + "-aiplatform.googleapis.com"
	switch vertex.Region {
	case "global":
		host = "aiplatform.googleapis.com"
	case "us", "eu":
		host = "aiplatform." + vertex.Region + ".rep.googleapis.com"
	}
	return "https://" + host + "/v1/projects/" + url.PathEscape(vertex.ProjectID) + "/locations/" + vertex.Region + "/publishers/anthropic/models"
}

// local reports whether a host is this machine or on a private network, where servers often have no key.
func local(host string) bool {
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.IsLoopback() || ip.IsPrivate() || ip.IsUnspecified()
	}
	switch host[strings.LastIndex(host, ".")+1:] {
	case host, "localhost", "local", "internal", "lan":
		return true
	}
	return false
}

func (v *vendor) authorize(endpoint *wire.Endpoint, profile *schemas.Profile, options *Options) error {
	accounts := auth.Options{Getenv: options.Getenv, ConfigDir: options.ConfigDir, OnSecret: options.OnSecret}
	if v.name == vertexType {
		token, err := auth.Google(profile.Vertex.Scopes, accounts)
		endpoint.Authorize, endpoint.KeyHint = auth.Bearer(token), auth.GoogleHint
		return err
	}
	if profile.AuthMethod != "oauth" {
		return v.useKey(endpoint, profile, options)
	}
	provider := auth.OpenAI
	if v.format == messagesFormat {
		provider = auth.Anthropic
		endpoint.Header.Add("Anthropic-Beta", "oauth-2025-04-20")
	}
	source, err := auth.NewSource(provider, accounts)
	if err == nil {
		endpoint.Authorize, endpoint.Renew, endpoint.KeyHint = auth.Bearer(source.Token), source.Renew, source.Hint()
	}
	return err
}

func (v *vendor) useKey(endpoint *wire.Endpoint, profile *schemas.Profile, options *Options) error {
	variables := v.keys
	if profile.APIKeyEnv != "" {
		variables = []string{profile.APIKeyEnv}
	}
	header, scheme := "Authorization", "Bearer "
	switch v.format {
	case messagesFormat:
		header, scheme = "X-Api-Key", ""
	case geminiFormat:
		header, scheme = "X-Goog-Api-Key", ""
	}
	variable, key := firstSet(variables, options.Getenv)
	if key == "" {
		endpoint.KeyHint = "set " + strings.Join(variables, " or ")
		inHeaders := endpoint.Header.Get(header)+endpoint.Header.Get("Authorization")+endpoint.Header.Get("Api-Key") != ""
		if profile.APIKeyEnv == "" && (local(endpoint.URL.Hostname()) || inHeaders) {
			return nil
		}
		return schemas.Setup("auth", "%s needs a key, and %s is not set", profile.Name(), variables[0]).Fix("%s", endpoint.KeyHint)
	}
	options.OnSecret(key)
	if strings.ContainsFunc(key, isControl) {
		return schemas.Setup("auth", "the key in %s holds a line break or another control character", variable).Fix("set %s to the key alone", variable)
	}
	endpoint.KeyHint = "check the key in " + variable
	endpoint.Authorize = func(_ context.Context, headers http.Header) error {
		headers.Set(header, scheme+key)
		return nil
	}
	return nil
}

func isControl(r rune) bool { return r < ' ' || r == 0x7f }

func patch(endpoint *wire.Endpoint, patch *schemas.PatchRequest, options *Options) error {
	for name, value := range patch.IncludeHeaders {
		if name == "" || strings.ContainsAny(name, " :") || strings.ContainsFunc(name+string(value), isControl) {
			return schemas.Setup("bad_config", "patchRequest.includeHeaders: %q cannot be sent as a header", name).
				Fix("remove spaces and colons from its name, and line breaks from its value")
		}
		if wire.Mentions(name, "authorization", "api-key", "apikey", "token", "secret") {
			options.OnSecret(strings.TrimPrefix(string(value), "Bearer "))
		}
		endpoint.Header.Set(name, string(value))
	}
	if len(patch.JSONPatch) == 0 {
		return nil
	}
	encoded, err := json.Marshal(patch.JSONPatch)
	var operations jsonpatch.Patch
	if err == nil {
		operations, err = jsonpatch.DecodePatch(encoded)
	}
	if err != nil {
		return schemas.Setup("bad_config", "patchRequest.jsonPatch: %v", err).Fix("write each operation as RFC 6902 does: op, path, and value or from")
	}
	endpoint.Patch = func(body []byte) ([]byte, error) {
		patched, err := operations.Apply(body)
		if err != nil {
			return nil, schemas.Setup("bad_config", "patchRequest.jsonPatch does not fit the request: %v", err).
				Fix("correct the operation's path; add sets a key whether or not it is there")
		}
		return patched, nil
	}
	return nil
}
