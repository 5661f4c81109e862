package trace

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// pauseAfterFailure keeps each task of a batch from waiting for a collector that is known to be dead.
	pauseAfterFailure = 30 * time.Second
	retryDelay        = 300 * time.Millisecond
	maxTries          = 3
)

// collectors holds a *collector for each destination, so that the runs of one process share connections.
var collectors sync.Map

type collector struct {
	destination
	client *http.Client
	failed atomic.Pointer[failure]
}

type failure struct {
	at  time.Time
	err error
}

func connect(d destination) (*collector, error) {
	if known, ok := collectors.Load(d); ok {
		return known.(*collector), nil
	}
	security := &tls.Config{}
	if d.certificate != "" {
		pem, _ := os.ReadFile(d.certificate)
		security.RootCAs = x509.NewCertPool()
		if !security.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_CERTIFICATE names %s, which is not a readable PEM file", d.certificate)
		}
	}
	if d.clientCertificate+d.clientKey != "" {
		pair, err := tls.LoadX509KeyPair(d.clientCertificate, d.clientKey)
		if err != nil {
			return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE and its key cannot be used: %w", err)
		}
		security.Certificates = []tls.Certificate{pair}
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: security, IdleConnTimeout: time.Minute}
	if d.protocol == "grpc" {
		transport.Protocols = new(http.Protocols)
		transport.Protocols.SetHTTP2(true)
		transport.Protocols.SetUnencryptedHTTP2(true)
	}
	// A redirect would carry the collector's credentials to another address.
	client := &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	shared, _ := collectors.LoadOrStore(d, &collector{destination: d, client: client})
	return shared.(*collector), nil
}

func (c *collector) export(ctx context.Context, request message) error {
	if last := c.failed.Load(); last != nil && time.Since(last.at) < pauseAfterFailure {
		return last.err
	}
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	body, header := c.encode(request)
	for try := 1; ; try++ {
		busy, err := c.post(ctx, body, header)
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			err = fmt.Errorf("the collector did not answer within %s", c.timeout)
		}
		if !busy || try == maxTries {
			c.failed.Store(&failure{time.Now(), err})
			return err
		}
		select {
		case <-time.After(time.Duration(try) * retryDelay):
		case <-ctx.Done():
		}
	}
}

func (c *collector) encode(request message) (body []byte, header http.Header) {
	header = http.Header{}
	for name, value := range pairs(c.headers) {
		header.Set(name, value)
	}
	if c.protocol == "http/json" {
		body, _ = json.Marshal(request.object()) // It holds only strings and finite numbers.
		header.Set("Content-Type", "application/json")
	} else {
		body = request.protobuf()
		header.Set("Content-Type", "application/x-protobuf")
	}
	encodingHeader, compressed := "Content-Encoding", byte(0)
	if c.protocol == "grpc" {
		encodingHeader = "Grpc-Encoding"
	}
	if c.compression == "gzip" {
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		_, _ = packer.Write(body) // Writing to memory cannot fail.
		packer.Close()
		body, compressed = packed.Bytes(), 1
		header.Set(encodingHeader, "gzip")
	}
	if c.protocol == "grpc" {
		body = append(binary.BigEndian.AppendUint32([]byte{compressed}, uint32(len(body))), body...)
		header.Set("Content-Type", "application/grpc")
		header.Set("Te", "trailers")
	}
	return body, header
}

// post sends one request. busy says that OTLP counts the failure as one that may pass.
func (c *collector) post(ctx context.Context, body []byte, header http.Header) (busy bool, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(body))
	if err != nil {
		return false, err
	}
	request.Header = header
	response, err := c.client.Do(request)
	if err != nil {
		err = errors.Unwrap(err) // The whole error quotes the address, which may hold a token.
		network, _ := errors.AsType[*net.OpError](err)
		_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
		if untrusted || network != nil && (network.Op == "dial" || network.Op == "proxyconnect") {
			return false, err
		}
		return false, c.wrongProtocol(err)
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, io.LimitReader(response.Body, 1<<20)) // gRPC's status follows the body.
	if slices.Contains([]int{404, 405, 415, 501, 505}, response.StatusCode) {
		return false, c.wrongProtocol(fmt.Errorf("the collector answered with HTTP %d", response.StatusCode))
	}
	if response.StatusCode/100 != 2 {
		return slices.Contains([]int{429, 502, 503, 504}, response.StatusCode),
			fmt.Errorf("the collector answered with HTTP %d", response.StatusCode)
	}
	const ok, unavailable = "0", "14"
	if status := cmp.Or(response.Trailer.Get("Grpc-Status"), response.Header.Get("Grpc-Status")); c.protocol == "grpc" && status != ok {
		if status == "" {
			return false, c.wrongProtocol(errors.New("the collector's answer is not gRPC"))
		}
		return status == unavailable, fmt.Errorf("the collector answered with the gRPC status %q", status)
	}
	return false, nil
}

// wrongProtocol adds the likely fix to the failure of a server that was reached and did not understand.
func (c *collector) wrongProtocol(err error) error {
	return fmt.Errorf("%w; check that OTEL_EXPORTER_OTLP_PROTOCOL, now %s, "+
		"fits the endpoint and its port: usually 4317 for grpc, and 4318 for http/protobuf", err, c.protocol)
}

func (c *collector) host() string {
	address, _ := url.Parse(c.url) // readDestination has parsed it.
	return address.Host
}
