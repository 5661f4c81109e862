package auth

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/oauth2"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/wire"
	"github.com/errand/errand/schemas"
)

const (
	tokenTimeout = 30 * time.Second
	renewEarly   = time.Minute
	// exitGrace lets a refresh that is in flight at an interrupt finish, since its old token is spent.
	// It is shorter than the time that the command line gives a run to stop.
	exitGrace = 5 * time.Second
)

// Source gives the access token of one account. It is safe for concurrent use.
type Source struct {
	flow    flow
	options Options
	current atomic.Pointer[account]
}

// NewSource returns the source of a provider's tokens, or a setup error if nobody is signed in.
// It uses no network.
func NewSource(provider string, options Options) (*Source, error) {
	f, err := flowOf(provider, &options)
	if err != nil {
		return nil, err
	}
	s, err := load(options.ConfigDir)
	if err != nil {
		return nil, err
	}
	source := &Source{flow: f, options: options}
	return source, source.adopt(s)
}

func (s *Source) adopt(from *store) error {
	a := from.Accounts[s.flow.provider]
	if a == nil {
		return schemas.Setup("auth", "no %s account is signed in", s.flow.provider).Fix("%s", s.Hint())
	}
	s.options.reportSecrets(a.Access, a.Refresh)
	s.current.Store(a)
	return nil
}

// Hint says how to fix a token that is refused.
func (s *Source) Hint() string { return s.flow.loginHint() }

func (a *account) lasts(margin time.Duration) bool {
	return a.Expires == 0 || time.Until(time.Unix(a.Expires, 0)) > margin
}

// Token returns an access token, renewed if need be. Of all who need that at once, in any process,
// one asks the provider and the rest read its answer from the store.
func (s *Source) Token(ctx context.Context) (string, error) {
	seen := s.current.Load()
	if seen.lasts(renewEarly) || seen.Refresh == "" && seen.lasts(0) {
		return seen.Access, nil
	}
	if err := s.replace(ctx, seen); err != nil {
		return "", err
	}
	return s.current.Load().Access, nil
}

// Renew replaces the token in header, which the provider refused before its time was up.
func (s *Source) Renew(ctx context.Context, header http.Header) error {
	if seen := s.current.Load(); header.Get("Authorization") == "Bearer "+seen.Access {
		return s.replace(ctx, seen)
	}
	return nil
}

func (s *Source) replace(ctx context.Context, seen *account) error {
	return update(ctx, s.options.ConfigDir, func(stored *store) error {
		if err := s.adopt(stored); err != nil {
			return err
		}
		old := s.current.Load()
		if *old != *seen && old.lasts(0) {
			return nil
		}
		renewed, err := s.refresh(ctx, old)
		if err != nil {
			return err
		}
		stored.Accounts[s.flow.provider] = renewed
		return s.adopt(stored)
	})
}

func (s *Source) refresh(ctx context.Context, old *account) (*account, error) {
	if old.Refresh == "" {
		return nil, &providers.Error{Failure: providers.Auth, Message: "the sign-in to " + s.flow.provider + " has expired", Hint: s.Hint()}
	}
	graceful, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(exitGrace, cancel) })()
	renewed, _, err := s.flow.exchange(graceful,
		map[string]string{"grant_type": "refresh_token", "refresh_token": old.Refresh, "client_id": old.ClientID})
	if err != nil {
		return nil, err
	}
	renewed.Refresh, renewed.Email = cmp.Or(renewed.Refresh, old.Refresh), cmp.Or(renewed.Email, old.Email)
	return renewed, nil
}

// exchange trades a grant for tokens, and returns the nonce in their ID token. x/oauth2 cannot do
// this part: Anthropic takes JSON, and OpenAI wants its resource named on a refresh too.
func (f *flow) exchange(ctx context.Context, grant map[string]string) (*account, string, error) {
	address, err := url.Parse(f.tokenURL)
	if err != nil {
		return nil, "", schemas.Setup("bad_config", "%s is not a URL", f.variable("TOKEN_URL")).Fix("correct or unset it")
	}
	body, header := []byte(wire.JSON(grant)), http.Header{}
	if f.provider == OpenAI {
		form := url.Values{"resource": {openAIResource}}
		for key, value := range grant {
			form.Set(key, value)
		}
		body = []byte(form.Encode())
		header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	endpoint := &wire.Endpoint{URL: address, Timeout: tokenTimeout}
	ctx, watch := endpoint.Watch(ctx)
	defer watch.Stop()
	response, err := endpoint.Do(ctx, http.MethodPost, address, header, wire.Body{body})
	if failure, ok := errors.AsType[*providers.Error](err); ok && failure.HTTPStatus != 0 && !failure.Retryable {
		failure.Failure, failure.Hint = providers.Auth, f.loginHint()
		failure.Message = fmt.Sprintf("%s gave no token: %s", f.provider, failure.Message)
	}
	if err != nil {
		return nil, "", err
	}
	defer response.Body.Close()
	var token struct {
		oauth2.Token
		ID string `json:"id_token"`
	}
	if json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&token) != nil || token.AccessToken == "" {
		return nil, "", wire.BadReply("%s answered without an access token", address.Host)
	}
	email, nonce := identity(token.ID)
	a := &account{ClientID: grant["client_id"], Email: email, Access: token.AccessToken, Refresh: token.RefreshToken}
	if token.ExpiresIn != 0 {
		a.Expires = time.Now().Unix() + token.ExpiresIn
	}
	return a, nonce, nil
}

// identity reads an ID token. It came straight from the token endpoint, which vouches for it.
func identity(token string) (email, nonce string) {
	var claims struct{ Email, Nonce string }
	if parts := strings.Split(token, "."); len(parts) == 3 {
		payload, _ := base64.RawURLEncoding.DecodeString(parts[1])
		_ = json.Unmarshal(payload, &claims) // Both claims are optional.
	}
	return claims.Email, claims.Nonce
}

// Bearer returns an Endpoint's Authorize for a source of tokens.
func Bearer(token func(context.Context) (string, error)) func(context.Context, http.Header) error {
	return func(ctx context.Context, header http.Header) error {
		value, err := token(ctx)
		header.Set("Authorization", "Bearer "+value)
		return err
	}
}
