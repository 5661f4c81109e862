package wire

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// issue returns a chain for a certificate signed by parent, or by itself. Keys come from a seed, since a process reads its roots once.
func issue(t *testing.T, seed byte, template x509.Certificate, parent *tls.Certificate) *tls.Certificate {
	key := ed25519.NewKeyFromSeed(append(make([]byte, ed25519.SeedSize-1), seed))
	if template.BasicConstraintsValid = true; template.NotAfter.IsZero() {
		template.NotAfter = time.Now().Add(time.Hour)
	}
	if parent == nil {
		parent = &tls.Certificate{Leaf: &template, PrivateKey: key}
	}
	raw, err := x509.CreateCertificate(rand.Reader, &template, parent.Leaf, key.Public(), parent.PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	leaf, _ := x509.ParseCertificate(raw)
	above := parent.Certificate[:max(0, len(parent.Certificate)-1)] // a server leaves out the root
	if template.IsCA {
		above = parent.Certificate
	}
	return &tls.Certificate{Certificate: append([][]byte{raw}, above...), Leaf: leaf, PrivateKey: key}
}

func TestCertificates(t *testing.T) {
	authority := func(seed byte, name string, parent *tls.Certificate) *tls.Certificate {
		return issue(t, seed, x509.Certificate{Subject: pkix.Name{CommonName: name}, IsCA: true}, parent)
	}
	trust := func(root *tls.Certificate) string {
		path := filepath.Join(t.TempDir(), "root.pem")
		if err := os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Leaf.Raw}), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	root, inFolder := authority(1, "root", nil), authority(2, "in the folder", nil)
	t.Setenv("SSL_CERT_FILE", trust(root))
	t.Setenv("SSL_CERT_DIR", filepath.Dir(trust(inFolder)))
	loopback := []net.IP{net.IPv4(127, 0, 0, 1)}
	byAddress, byName := x509.Certificate{IPAddresses: loopback}, x509.Certificate{DNSNames: []string{"localhost"}}
	stolen := issue(t, 9, byAddress, root)
	stolen.PrivateKey = inFolder.PrivateKey

	for name, test := range map[string]struct {
		chain         *tls.Certificate
		host, refusal string
	}{
		"address":          {issue(t, 9, byAddress, root), "127.0.0.1", ""},
		"name":             {issue(t, 9, byName, root), "localhost", ""},
		"intermediate":     {issue(t, 9, byAddress, authority(3, "middle", root)), "127.0.0.1", ""},
		"root in a folder": {issue(t, 9, byAddress, inFolder), "127.0.0.1", ""},
		"wrong address":    {issue(t, 9, byName, root), "127.0.0.1", "IP SANs"},
		"wrong name":       {issue(t, 9, byAddress, root), "localhost", "localhost"},
		"unknown root":     {issue(t, 9, byAddress, authority(4, "other", nil)), "127.0.0.1", "unknown authority"},
		"root's name only": {issue(t, 9, byAddress, authority(5, "root", nil)), "127.0.0.1", "unknown authority"},
		"self-signed":      {issue(t, 9, byAddress, nil), "127.0.0.1", "unknown authority"},
		"expired":          {issue(t, 9, x509.Certificate{IPAddresses: loopback, NotAfter: time.Now().Add(-time.Hour)}, root), "127.0.0.1", "expired"},
		"for clients":      {issue(t, 9, x509.Certificate{IPAddresses: loopback, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}, root), "127.0.0.1", "key usage"},
		"another's key":    {stolen, "127.0.0.1", "invalid signature"},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewUnstartedServer(http.NotFoundHandler())
			server.EnableHTTP2, server.TLS = true, &tls.Config{Certificates: []tls.Certificate{*test.chain}}
			server.Config.ErrorLog = log.New(io.Discard, "", 0)
			server.StartTLS()
			defer server.Close()
			response, err := Client().Get(strings.Replace(server.URL, "127.0.0.1", test.host, 1))
			if err == nil {
				if response.Body.Close(); test.refusal != "" || response.ProtoMajor != 2 {
					t.Errorf("connected with %s", response.Proto)
				}
				return
			}
			_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
			if test.refusal == "" || !strings.Contains(err.Error(), test.refusal) || !untrusted && test.chain != stolen {
				t.Errorf("got %v, want %q", err, test.refusal)
			}
		})
	}
}
