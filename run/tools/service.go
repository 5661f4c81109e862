package tools

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/errand/errand/run/internal/text"
)

const maxReplyBytes = 16 << 20

// service is a web API that the user has configured.
type service struct {
	name    string
	url     string
	header  http.Header
	timeout time.Duration
}

// endpoint returns base with path at its end, if the user has not put it there already.
func endpoint(base, path string) string {
	return strings.TrimSuffix(strings.TrimRight(base, "/"), path) + path
}

// statusError is a reply other than 200.
type statusError struct {
	code int
	body string
}

func (e *statusError) Error() string { return fmt.Sprintf("HTTP %d: %s", e.code, e.body) }

// call posts body as JSON, or with no body does a GET, and decodes the JSON reply.
func (s *Set) call(ctx context.Context, api service, body, reply any) error {
	data, err := exchange(ctx, api, body)
	if failure, ok := errors.AsType[*statusError](err); ok {
		failure.body = text.Clip(s.show(strings.TrimSpace(failure.body)), 300)
	} else if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err // The address may hold a password.
	}
	if err == nil && json.Unmarshal(data, reply) != nil {
		err = errors.New("the reply is not the JSON that was expected")
	}
	if err != nil {
		return fmt.Errorf("%s failed: %w", api.name, err)
	}
	return nil
}

func exchange(ctx context.Context, api service, body any) ([]byte, error) {
	method, payload := http.MethodGet, []byte(nil)
	if body != nil {
		method = http.MethodPost
		payload, _ = json.Marshal(body) // It holds only strings and numbers.
	}
	request, err := http.NewRequestWithContext(ctx, method, api.url, bytes.NewReader(payload))
	if err != nil {
		return nil, err
	}
	maps.Copy(request.Header, api.header)
	request.Header.Set("Accept", "application/json")
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	client := http.Client{Timeout: api.timeout, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if next.URL.Host != request.URL.Host || next.URL.Scheme != request.URL.Scheme || len(via) > 5 {
			return http.ErrUseLastResponse // The key and the data go to the configured host only.
		}
		return nil
	}}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	if response.StatusCode != http.StatusOK {
		return nil, &statusError{response.StatusCode, string(data)}
	}
	return data, err
}
