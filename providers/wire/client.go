package wire

import (
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"
)

const (
	connectTimeout = 15 * time.Second
	// idleConnections lets each worker of a large batch keep its connection between steps.
	idleConnections = 512
	maxRedirects    = 5
)

// Client returns the HTTP client of all requests that carry a key. It honours the proxy variables,
// and follows a redirect only within one origin.
var Client = sync.OnceValue(func() *http.Client {
	return &http.Client{
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
			TLSHandshakeTimeout: connectTimeout,
			ForceAttemptHTTP2:   true,
			HTTP2:               &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
			MaxIdleConnsPerHost: idleConnections,
			IdleConnTimeout:     90 * time.Second,
		},
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			first := via[0].URL
			if next.URL.Scheme != first.Scheme || next.URL.Host != first.Host || len(via) > maxRedirects {
				return &redirectError{next.URL.Scheme + "://" + next.URL.Host + next.URL.Path}
			}
			return nil
		},
	}
})

// startLoadingRoots reads the system's root certificates while the first connection is being made.
// Otherwise that would begin only when the server's certificate has arrived.
var startLoadingRoots = sync.OnceFunc(func() {
	go func() { _, _ = x509.SystemCertPool() }() // The handshake reports a failure.
})

type redirectError struct{ target string }

func (e *redirectError) Error() string {
	return fmt.Sprintf("it redirects to %s, and a key is not sent on", e.target)
}
