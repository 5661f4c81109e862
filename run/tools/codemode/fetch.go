package codemode

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/errand/errand/run/workspace"
	"github.com/errand/errand/schemas"
)

const maxRedirects = 10

type response struct {
	Status  int               `json:"status"`
	Reason  string            `json:"reason"`
	URL     string            `json:"url"`
	Headers map[string]string `json:"headers"`
	History []response        `json:"history"`
}

func describeResponse(r *http.Response) response {
	headers := map[string]string{}
	for name, values := range r.Header {
		headers[strings.ToLower(name)] = strings.Join(values, ", ")
	}
	_, reason, _ := strings.Cut(r.Status, " ")
	return response{Status: r.StatusCode, Reason: reason, URL: r.Request.URL.String(), Headers: headers}
}

func (r *request) fetch(ctx context.Context) (any, error) {
	limited := ctx
	if r.timeout() > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeoutCause(ctx, r.timeout(), fmt.Errorf("timed out after %g seconds", r.Timeout))
		defer cancel()
	}
	first, err := http.NewRequestWithContext(limited, r.Method, r.URL, bytes.NewReader(r.data))
	if err == nil {
		err = r.admit(ctx, first)
	}
	if err != nil {
		return nil, err
	}
	first.Header.Set("User-Agent", "errand/"+schemas.Version())
	for name, value := range r.Headers {
		first.Header.Set(name, value)
	}
	var history []response
	client := http.Client{Transport: r.Workspace.Transport(), CheckRedirect: func(next *http.Request, earlier []*http.Request) error {
		switch {
		case !r.Follow:
			return http.ErrUseLastResponse
		case len(earlier) > maxRedirects:
			return fmt.Errorf("over %d redirects", maxRedirects)
		}
		history = append(history, describeResponse(next.Response))
		return r.admit(ctx, next)
	}}
	last, err := client.Do(first)
	if err != nil {
		return nil, err
	}
	defer last.Body.Close()
	body, err := io.ReadAll(io.LimitReader(last.Body, maxDataBytes+1))
	if len(body) > maxDataBytes {
		err = fmt.Errorf("the response is over %d MB", maxDataBytes>>20)
	}
	described := describeResponse(last)
	described.History, r.blobs = history, [][]byte{body}
	return described, err
}

func (r *request) admit(ctx context.Context, next *http.Request) error {
	address := next.URL
	if (address.Scheme != "http" && address.Scheme != "https") || address.Host == "" {
		return errors.New("the URL must start with http:// or https://")
	}
	if err := r.askVeto(ctx, "requests", map[string]string{"method": next.Method, "url": address.String()}); err != nil {
		return err
	}
	return r.Workspace.Check(ctx, workspace.ActionNetwork, address.Scheme+"://"+address.Host)
}
