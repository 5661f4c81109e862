package vendors

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strings"
	"time"
	"unicode"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"github.com/errand/errand/providers/auth"
	"github.com/errand/errand/providers/wire"
	"github.com/errand/errand/schemas"
)

// endpoint returns the server of a profile, whose base URL came from variable if that is set.
func (v *vendor) endpoint(profile *schemas.Profile, options *Options, variable string) (endpoint *wire.Endpoint, err error) {
	var aws *auth.AWS
	region := ""
	if v.name == bedrockType {
		if aws, err = loadAWS(profile, options); err != nil {
			return nil, err
		}
		region = aws.Region
	}
	endpoint = &wire.Endpoint{Header: http.Header{}, Timeout: time.Duration(profile.Timeout)}
	if endpoint.URL, err = v.address(profile, options, variable, region); err != nil {
		return nil, err
	}
	if endpoint.Stall, err = options.duration("ERRAND_STALL_TIMEOUT"); err != nil {
		return nil, err
	}
	if usesAnthropicGateway(profile, options) {
		if err := addCustomHeaders(endpoint, options); err != nil {
			return nil, err
		}
	}
	// These say whom OpenAI's usual key bills, so they go with no other credential.
	if (v.name == "openai" || v.name == "responses") && profile.APIKeyEnv+profile.APIKeyCommand == "" && profile.AuthMethod != "oauth" {
		for variable, header := range map[string]string{"OPENAI_ORG_ID": "OpenAI-Organization", "OPENAI_PROJECT_ID": "OpenAI-Project"} {
			if value := strings.TrimSpace(options.Getenv(variable)); value != "" && !setHeader(endpoint, header, value, options) {
				return nil, schemas.Setup("bad_config", "%s cannot be sent as a header", variable).Fix("remove the line breaks from it")
			}
		}
	}
	if profile.PatchRequest != nil {
		if err := patch(endpoint, profile.PatchRequest, options); err != nil {
			return nil, err
		}
	}
	return endpoint, v.authorize(endpoint, profile, options, aws)
}

func loadAWS(profile *schemas.Profile, options *Options) (*auth.AWS, error) {
	aws, err := auth.LoadAWS(*cmp.Or(profile.Bedrock, &schemas.Bedrock{}), options.accounts())
	if err == nil && !isRegion(aws.Region) {
		return nil, schemas.Setup("bad_config", "%s needs the name of an AWS region, and has %q", profile.Name(), aws.Region).
			Fix("set AWS_REGION or the profile's bedrock.region, such as us-east-1")
	}
	return aws, err
}

// isRegion reports whether a name can be part of a host's name without changing its domain.
func isRegion(name string) bool { return wire.CallID(name, 63) == name }

func addCustomHeaders(endpoint *wire.Endpoint, options *Options) error {
	const variable = "ANTHROPIC_CUSTOM_HEADERS"
	for line := range strings.Lines(options.Getenv(variable)) {
		name, value, found := strings.Cut(line, ":")
		if !wire.Blank(line) && (!found || !setHeader(endpoint, strings.TrimSpace(name), strings.TrimSpace(value), options)) {
			return schemas.Setup("bad_config", "%s has a line that is not a header", variable).Fix("write one Name: Value on each line")
		}
	}
	return nil
}

// setHeader reports whether the header can be sent.
func setHeader(endpoint *wire.Endpoint, name, value string, options *Options) bool {
	if name == "" || strings.ContainsAny(name, " :") || strings.ContainsFunc(name+value, unicode.IsControl) {
		return false
	}
	if isSecretName(name) {
		options.OnSecret(strings.TrimPrefix(value, "Bearer "))
	}
	endpoint.Header.Set(name, value)
	return true
}

func isSecretName(name string) bool {
	return strings.EqualFold(name, "key") ||
		wire.Mentions(name, "authorization", "api-key", "api_key", "apikey", "subscription-key", "token", "secret")
}

func patch(endpoint *wire.Endpoint, patch *schemas.PatchRequest, options *Options) error {
	for name, value := range patch.IncludeHeaders {
		if !setHeader(endpoint, name, string(value), options) {
			return schemas.Setup("bad_config", "patchRequest.includeHeaders: %q cannot be sent as a header", name).
				Fix("remove spaces and colons from its name, and line breaks from its value")
		}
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
		return schemas.Setup("bad_config", "patchRequest.jsonPatch: %v", err).
			Fix("write each operation as RFC 6902 does: op, path, and value or from")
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
