package wire

import (
	"bytes"
	"cmp"
	"context"
	"crypto/fips140"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"net/http"
	"net/url"
	"os"
	"runtime"
	"slices"
	"sync"
)

// picksRoots reports whether dialTLS is used. On Linux crypto/x509 parses every root of the system,
// which takes longer than the rest of a short run. In FIPS mode crypto/tls has further rules for chains.
func picksRoots() bool { return runtime.GOOS == "linux" && !fips140.Enabled() }

// PreloadRoots starts reading the certificates that the first handshake with address would wait for.
func PreloadRoots(address *url.URL) {
	// net/http does not use dialTLS inside a proxy's tunnel.
	if proxy, _ := http.ProxyFromEnvironment(&http.Request{URL: address}); proxy == nil && picksRoots() {
		go bundle()
	} else {
		go func() { _, _ = x509.SystemCertPool() }() // the handshake reports a failure
	}
}

// bundle holds the certificates, not yet parsed, of the file that crypto/x509 would read.
var bundle = sync.OnceValue(func() (roots [][]byte) {
	paths := []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
		"/etc/pki/tls/cacert.pem", "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", "/etc/ssl/cert.pem"}
	if path := os.Getenv("SSL_CERT_FILE"); path != "" {
		paths = []string{path}
	}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			continue
		}
		for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
			if block.Type == "CERTIFICATE" && len(block.Headers) == 0 {
				roots = append(roots, block.Bytes)
			}
		}
		break
	}
	return roots
})

func dialTLS(ctx context.Context, network, address string) (net.Conn, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil || host == "" { // without a name, x509 would accept any
		return nil, &net.AddrError{Err: "no host and port", Addr: address}
	}
	plain, err := dial(ctx, network, address)
	if err != nil {
		return nil, err
	}
	conn := tls.Client(plain, &tls.Config{ServerName: host, NextProtos: []string{"h2", "http/1.1"},
		InsecureSkipVerify: true, // VerifyConnection does it instead
		VerifyConnection:   func(state tls.ConnectionState) error { return verify(host, state.PeerCertificates) },
	})
	ctx, cancel := context.WithTimeoutCause(ctx, connectTimeout, errors.New("the TLS handshake timed out"))
	defer cancel()
	if err := conn.HandshakeContext(ctx); err != nil {
		plain.Close()
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	return conn, nil
}

// verify checks a chain, which is never empty, as crypto/tls does. It first tries only the roots that the chain names.
func verify(host string, chain []*x509.Certificate) error {
	options := x509.VerifyOptions{DNSName: host, Intermediates: x509.NewCertPool(), Roots: x509.NewCertPool()}
	for _, intermediate := range chain[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	for _, raw := range bundle() {
		if slices.ContainsFunc(chain, func(c *x509.Certificate) bool { return bytes.Contains(raw, c.RawIssuer) }) {
			if root, err := x509.ParseCertificate(raw); err == nil {
				options.Roots.AddCert(root)
			}
		}
	}
	if _, err := chain[0].Verify(options); err == nil {
		return nil
	}
	options.Roots = nil // all of the system's
	if _, err := chain[0].Verify(options); err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
	}
	return nil
}
