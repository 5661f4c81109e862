package auth

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"sync"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/wire"
)

// GoogleHint says how to fix Google's credentials.
const GoogleHint = "run gcloud auth application-default login or set " +
	googleVariable + ", for an identity with the role roles/aiplatform.user"

const googleVariable = "GOOGLE_APPLICATION_CREDENTIALS"

// Google returns a source of tokens from Google's default credentials. A key file that the
// environment names is checked now; other places are searched at the first use.
func Google(scopes []string, options Options) (func(context.Context) (string, error), error) {
	if len(scopes) == 0 {
		scopes = []string{"https://www.googleapis.com/auth/cloud-platform"}
	}
	client := *wire.Client()
	client.Timeout = tokenTimeout
	background := context.WithValue(context.Background(), oauth2.HTTPClient, &client)
	path := options.getenv(googleVariable)
	find := sync.OnceValues(func() (*google.Credentials, error) {
		if path == "" {
			return google.FindDefaultCredentials(background, scopes...)
		}
		return readKeyFile(background, path, scopes)
	})
	if path != "" {
		if _, err := find(); err != nil {
			return nil, googleError(err)
		}
	}
	fetch := func() (token *oauth2.Token, err error) {
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("%v", cause)
			}
		}()
		credentials, err := find()
		if err != nil {
			return nil, err
		}
		return credentials.TokenSource.Token()
	}
	return func(ctx context.Context) (string, error) {
		// The library's calls take no context, so they are left behind when ctx ends.
		var token *oauth2.Token
		done := make(chan error, 1)
		go func() {
			var err error
			token, err = fetch()
			done <- err
		}()
		select {
		case <-ctx.Done():
			return "", context.Cause(ctx)
		case err := <-done:
			if err != nil {
				return "", googleError(err)
			}
			options.reportSecrets(token.AccessToken)
			return token.AccessToken, nil
		}
	}, nil
}

func readKeyFile(ctx context.Context, path string, scopes []string) (*google.Credentials, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", googleVariable, err)
	}
	var file struct{ Type google.CredentialsType }
	if err := json.Unmarshal(data, &file); err != nil {
		return nil, fmt.Errorf("%s is not a JSON key file: %w", path, err)
	}
	return google.CredentialsFromJSONWithType(ctx, data, file.Type, scopes...)
}

func googleError(err error) error {
	failure := &providers.Error{Failure: providers.Auth, Message: "cannot get a token from Google: " + err.Error(), Hint: GoogleHint}
	refused, answered := errors.AsType[*oauth2.RetrieveError](err)
	_, unreachable := errors.AsType[*url.Error](err)
	if unreachable || answered && refused.Response.StatusCode >= http.StatusInternalServerError {
		failure.Failure, failure.Retryable, failure.Hint = providers.Network, true, "try again later"
	}
	return failure
}
