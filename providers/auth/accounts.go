package auth

import (
	"cmp"
	"context"
	"io"
	"os"
	"strings"
	"time"

	"github.com/errand/errand/schemas"
)

// The providers that have accounts.
const (
	Anthropic = "anthropic"
	OpenAI    = "openai"
)

// Options is what the functions of this package need from their surroundings.
type Options struct {
	// Getenv reads the ERRAND_PROVIDER_* overrides; nil reads the process's environment.
	Getenv    func(string) string
	ConfigDir string
	// OnSecret, if set, is told each token before it is used.
	OnSecret func(value string)
	// Out gets Login's instructions, and In gives it what the user pastes.
	Out io.Writer
	In  io.Reader
	// BaseURL replaces the address that Usage asks.
	BaseURL string
}

func (o *Options) getenv(name string) string {
	if o.Getenv == nil {
		return os.Getenv(name)
	}
	return o.Getenv(name)
}

func (o *Options) reportSecrets(secrets ...string) {
	for _, secret := range secrets {
		if secret != "" && o.OnSecret != nil {
			o.OnSecret(secret)
		}
	}
}

// flow is a provider's side of OAuth.
type flow struct {
	provider                                      string
	clientID, authURL, tokenURL, redirect, scopes string
}

const (
	// registeringClient asks OpenAI to issue a client id to this installation.
	registeringClient = "dynamic_agent_client"
	openAIResource    = "https://api.openai.com/v1"
)

func flowOf(provider string, options *Options) (flow, error) {
	var f flow
	switch strings.ToLower(provider) {
	case OpenAI:
		f = flow{provider: OpenAI,
			authURL: "https://auth.openai.com/api/accounts/authorize", tokenURL: "https://auth.openai.com/api/accounts/oauth/token",
			redirect: "http://127.0.0.1:0/auth/callback", scopes: "openid profile email offline_access resource.invoke chatgpt.tokens.use.direct"}
	case Anthropic:
		f = flow{provider: Anthropic,
			authURL: "https://claude.ai/oauth/authorize", tokenURL: "https://console.anthropic.com/v1/oauth/token",
			redirect: "https://console.anthropic.com/oauth/code/callback", scopes: "user:profile user:inference"}
	default:
		return f, schemas.Setup("unknown_provider", "errand has no accounts for %q", provider).
			Fix("name openai or anthropic; other providers take a key")
	}
	for name, field := range map[string]*string{
		"CLIENT_ID": &f.clientID, "AUTH_URL": &f.authURL, "TOKEN_URL": &f.tokenURL, "REDIRECT_URI": &f.redirect, "SCOPES": &f.scopes,
	} {
		*field = cmp.Or(options.getenv(f.variable(name)), *field)
	}
	return f, nil
}

func (f *flow) variable(name string) string {
	return "ERRAND_" + strings.ToUpper(f.provider) + "_" + name
}

func (f *flow) loginHint() string { return "sign in with errand account login " + f.provider }

// Account is a sign-in that the store holds.
type Account struct {
	Provider string `json:"provider"`
	Email    string `json:"email,omitempty"`
	// Expires is when the access token needs renewing, which Renewable says errand can do by itself.
	Expires   time.Time `json:"expires,omitzero"`
	Renewable bool      `json:"renewable"`
}

// Status returns the accounts that are signed in. It uses no network.
func Status(options Options) ([]Account, error) {
	s, err := load(options.ConfigDir)
	if err != nil {
		return nil, err
	}
	accounts := []Account{}
	for _, provider := range []string{Anthropic, OpenAI} {
		if a := s.Accounts[provider]; a != nil {
			found := Account{Provider: provider, Email: a.Email, Renewable: a.Refresh != ""}
			if a.Expires != 0 {
				found.Expires = time.Unix(a.Expires, 0)
			}
			accounts = append(accounts, found)
		}
	}
	return accounts, nil
}

// Logout forgets a provider's tokens, and reports whether there were any.
func Logout(ctx context.Context, provider string, options Options) (found bool, err error) {
	f, err := flowOf(provider, &options)
	if err != nil {
		return false, err
	}
	err = update(ctx, options.ConfigDir, func(s *store) error {
		found = s.Accounts[f.provider] != nil
		delete(s.Accounts, f.provider)
		return nil
	})
	return found, err
}
