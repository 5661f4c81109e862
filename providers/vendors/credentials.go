package vendors

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"unicode"

	"github.com/errand/errand/providers/auth"
	"github.com/errand/errand/providers/wire"
	"github.com/errand/errand/schemas"
)

func (o *Options) accounts() auth.Options {
	return auth.Options{Getenv: o.Getenv, ConfigDir: o.ConfigDir, OnSecret: o.OnSecret}
}

// authorize gives the endpoint its credentials. aws is set only for Bedrock.
func (v *vendor) authorize(endpoint *wire.Endpoint, profile *schemas.Profile, options *Options, aws *auth.AWS) error {
	variable, key := firstSet(v.keyVariables(profile, options), options.Getenv)
	switch {
	case v.name == vertexType:
		token, err := auth.Google(profile.Vertex.Scopes, options.accounts())
		endpoint.Authorize, endpoint.KeyHint = auth.Bearer(token), auth.GoogleHint
		return err
	case profile.AuthMethod == "oauth":
		return v.useAccount(endpoint, options)
	case profile.APIKeyCommand != "":
		v.useCommand(endpoint, profile, options)
		return nil
	case key != "":
		err := v.useKey(endpoint, variable, key, options)
		if withholdsToken(profile, options) {
			endpoint.KeyHint = withheldHint + ". The key that was sent is the one in " + variable
		}
		return err
	case aws != nil && profile.APIKeyEnv == "":
		endpoint.Sign, endpoint.KeyHint = aws.Sign, auth.AWSHint
		return nil
	}
	variables := v.keyVariables(profile, options)
	endpoint.KeyHint = "set " + strings.Join(variables, " or ")
	if withholdsToken(profile, options) {
		endpoint.KeyHint, variables = withheldHint, []string{"one for this address"}
	}
	inHeaders := keyIn(endpoint.Header) != ""
	if profile.APIKeyEnv == "" && (local(endpoint.URL.Hostname()) || inHeaders) {
		return nil
	}
	return schemas.Setup("auth", "%s needs a key, and %s is not set", profile.Name(), variables[0]).Fix("%s", endpoint.KeyHint)
}

const withheldHint = anthropicToken + " was not sent, because it is tied to " + anthropicBaseURL + "; to use it here, set " +
	anthropicBaseURL + " to this address, or name it in a profile's api_key_env"

// withholdsToken reports whether ANTHROPIC_AUTH_TOKEN is set, and is meant for another server than the profile's.
func withholdsToken(profile *schemas.Profile, options *Options) bool {
	_, token := firstSet([]string{anthropicToken}, options.Getenv)
	return token != "" && profile.Type == "anthropic" && profile.APIKeyEnv == "" && !usesAnthropicGateway(profile, options)
}

// describeCredential names the source that authorize chose. Finding some would take the network or a command, so they are not checked.
func (v *vendor) describeCredential(profile *schemas.Profile, options *Options, endpoint *wire.Endpoint) string {
	switch variable, _ := firstSet(v.keyVariables(profile, options), options.Getenv); {
	case v.name == vertexType:
		return "it uses Google's default credentials, which were not checked"
	case profile.AuthMethod == "oauth":
		return "it uses the signed-in account, whose token was not checked"
	case profile.APIKeyCommand != "":
		return "its key comes from api_key_command, which was not run, so the key was not checked"
	case variable != "":
		return "its key is in " + variable
	case endpoint.Sign != nil:
		return "it uses AWS's credential chain, which was not checked and may hold no credentials"
	case keyIn(endpoint.Header) != "":
		return "its key is in a custom header"
	}
	return "it sends no key"
}

// keyVariables returns the variables that may hold the profile's key, the preferred one first.
func (v *vendor) keyVariables(profile *schemas.Profile, options *Options) []string {
	switch {
	case profile.APIKeyEnv != "":
		return []string{profile.APIKeyEnv}
	case v.name != "anthropic":
		return v.keys
	case !usesAnthropicGateway(profile, options):
		return []string{anthropicKey}
	case profile.BaseURL != "": // A gateway gets its own token, and not the vendor's key, if both are set.
		return []string{anthropicToken, anthropicKey}
	}
	return v.keys
}

// usesAnthropicGateway reports whether ANTHROPIC_AUTH_TOKEN and ANTHROPIC_CUSTOM_HEADERS apply.
// If ANTHROPIC_BASE_URL is set, they are meant for that server and no other.
func usesAnthropicGateway(profile *schemas.Profile, options *Options) bool {
	_, gateway := firstSet([]string{anthropicBaseURL}, options.Getenv)
	return profile.Type == "anthropic" && (gateway == "" || strings.TrimRight(gateway, "/") == strings.TrimRight(profile.BaseURL, "/"))
}

func (v *vendor) useAccount(endpoint *wire.Endpoint, options *Options) error {
	provider := auth.OpenAI
	if v.format == messagesFormat {
		provider = auth.Anthropic
		endpoint.Header.Add("Anthropic-Beta", "oauth-2025-04-20")
	}
	source, err := auth.NewSource(provider, options.accounts())
	if err == nil {
		endpoint.Authorize, endpoint.Renew, endpoint.KeyHint = auth.Bearer(source.Token), source.Renew, source.Hint()
	}
	return err
}

func (v *vendor) useKey(endpoint *wire.Endpoint, variable, key string, options *Options) error {
	options.OnSecret(key)
	if strings.ContainsFunc(key, unicode.IsControl) {
		return schemas.Setup("auth", "the key in %s holds a line break or another control character", variable).
			Fix("set %s to the key alone", variable)
	}
	endpoint.KeyHint = "check the key in " + variable
	endpoint.Authorize = func(_ context.Context, header http.Header) error {
		if variable == anthropicToken || variable == azureToken {
			header.Set("Authorization", "Bearer "+key)
		} else {
			v.setKey(header, key)
		}
		return nil
	}
	return nil
}

func (v *vendor) useCommand(endpoint *wire.Endpoint, profile *schemas.Profile, options *Options) {
	command := auth.NewKeyCommand(profile.APIKeyCommand, options.accounts())
	endpoint.KeyHint, endpoint.RenewOn403 = auth.CommandHint, v.name == bedrockType
	endpoint.Authorize = func(ctx context.Context, header http.Header) error {
		key, err := command.Key(ctx, "")
		v.setKey(header, key)
		if v.name == "anthropic" && profile.BaseURL != "" && header.Get("Authorization") == "" { // Gateways differ in which of the two they read.
			header.Set("Authorization", "Bearer "+key)
		}
		return err
	}
	endpoint.Renew = func(ctx context.Context, refused http.Header) error {
		_, err := command.Key(ctx, keyIn(refused))
		return err
	}
}

func (v *vendor) setKey(header http.Header, key string) {
	isEntraToken := strings.HasPrefix(key, "eyJ") && strings.Count(key, ".") == 2
	if v.keyHeader == "" || v.name == azureType && isEntraToken {
		header.Set("Authorization", "Bearer "+key)
	} else {
		header.Set(v.keyHeader, key)
	}
}

func keyIn(header http.Header) string {
	return cmp.Or(header.Get("X-Api-Key"), header.Get("X-Goog-Api-Key"),
		header.Get("Api-Key"), strings.TrimPrefix(header.Get("Authorization"), "Bearer "))
}
