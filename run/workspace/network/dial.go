package network

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/proxy"
)

const (
	dialTimeout = 30 * time.Second
	// lookupTimeout is short, because a machine behind a proxy may have no resolver that answers.
	lookupTimeout = 2 * time.Second

	notAllowed = "the host is not among the allowed ones"
	notPublic  = "it has a private address, and so must be named in full"
)

// Client connects to what the rules allow, through the caller's own proxy where that applies. It is an http.RoundTripper.
type Client struct {
	Rules Rules

	upstream        func(*url.URL) (*url.URL, error)
	direct, proxied *http.Transport
	private         sync.Map // It says of each name that was sent to the caller's proxy whether its address is private.
}

// NewClient reads the caller's proxy settings with getenv.
func NewClient(rules Rules, getenv func(string) string) *Client {
	settings := httpproxy.Config{
		HTTPProxy:  cmp.Or(getenv("HTTP_PROXY"), getenv("http_proxy"), getenv("ALL_PROXY"), getenv("all_proxy")),
		HTTPSProxy: cmp.Or(getenv("HTTPS_PROXY"), getenv("https_proxy"), getenv("ALL_PROXY"), getenv("all_proxy")),
		NoProxy:    cmp.Or(getenv("NO_PROXY"), getenv("no_proxy")),
	}
	c := &Client{Rules: rules, upstream: settings.ProxyFunc()}
	c.direct = &http.Transport{
		DisableCompression: true, TLSHandshakeTimeout: dialTimeout, IdleConnTimeout: dialTimeout, MaxIdleConnsPerHost: 16,
	}
	c.proxied = c.direct.Clone()
	c.direct.DialContext = func(ctx context.Context, _, address string) (net.Conn, error) {
		host, port, _ := net.SplitHostPort(address)
		return c.dial(ctx, host, parsePort(port))
	}
	c.proxied.DialContext = (&net.Dialer{Timeout: dialTimeout}).DialContext
	c.proxied.Proxy = func(r *http.Request) (*url.URL, error) { return c.upstream(r.URL) }
	return c
}

// Close closes the connections that are kept for later requests.
func (c *Client) Close() {
	c.direct.CloseIdleConnections()
	c.proxied.CloseIdleConnections()
}

func portOf(address *url.URL) uint16 {
	return parsePort(cmp.Or(address.Port(), map[string]string{"http": "80", "https": "443"}[address.Scheme]))
}

// Judge returns nil if the rules cover a URL.
func (c *Client) Judge(address *url.URL) *Refusal {
	if allowed, _ := c.Rules.match(address.Hostname(), portOf(address)); !allowed {
		return Refuse(address.Hostname(), portOf(address), notAllowed)
	}
	return nil
}

// RoundTrip sends a request. The error of one that may not be sent holds a *Refusal.
func (c *Client) RoundTrip(request *http.Request) (*http.Response, error) {
	via, err := c.route(request.Context(), request.URL)
	switch {
	case err != nil:
		return nil, err
	case via == nil:
		return c.direct.RoundTrip(request)
	}
	return c.proxied.RoundTrip(request)
}

// route returns the caller's proxy for a URL, or nil for a direct connection.
func (c *Client) route(ctx context.Context, address *url.URL) (*url.URL, error) {
	if refusal := c.Judge(address); refusal != nil {
		return nil, refusal
	}
	host, port := address.Hostname(), portOf(address)
	via, err := c.upstream(address)
	if _, inFull := c.Rules.match(host, port); via == nil || inFull {
		return via, err
	}
	// The proxy looks the name up itself, so only what this machine knows of it can be judged.
	private, known := c.private.Load(host)
	if !known {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lookupTimeout)
		defer cancel()
		addresses, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		private = slices.ContainsFunc(addresses, isPrivate)
		c.private.Store(host, private)
	}
	if private.(bool) {
		return nil, Refuse(host, port, notPublic)
	}
	return via, nil
}

// dial connects directly. It judges the very address that it connects to, so a name cannot change its meaning in between.
func (c *Client) dial(ctx context.Context, host string, port uint16) (net.Conn, error) {
	allowed, inFull := c.Rules.match(host, port)
	if !allowed {
		return nil, Refuse(host, port, notAllowed)
	}
	dialer := net.Dialer{Timeout: dialTimeout, Control: func(_, address string, _ syscall.RawConn) error {
		if to, err := netip.ParseAddrPort(address); !inFull && (err != nil || isPrivate(to.Addr())) {
			return Refuse(host, port, notPublic)
		}
		return nil
	}}
	return dialer.DialContext(ctx, "tcp", join(host, port))
}

func isPrivate(address netip.Addr) bool {
	address = address.Unmap()
	if bytes := address.As16(); netip.MustParsePrefix("64:ff9b::/96").Contains(address) { // NAT64 carries an IPv4 address.
		address = netip.AddrFrom4([4]byte(bytes[12:]))
	}
	return !address.IsGlobalUnicast() || address.IsPrivate() ||
		netip.MustParsePrefix("100.64.0.0/10").Contains(address) || netip.MustParsePrefix("0.0.0.0/8").Contains(address)
}

// tunnel opens the connection that a CONNECT request asks for.
func (c *Client) tunnel(ctx context.Context, target string) (net.Conn, error) {
	address := &url.URL{Scheme: "https", Host: target}
	via, err := c.route(ctx, address)
	if err != nil {
		return nil, err
	}
	if via == nil {
		return c.dial(ctx, address.Hostname(), portOf(address))
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	var dialer proxy.ContextDialer = &net.Dialer{}
	switch via.Scheme {
	case "http":
	case "https":
		dialer = &tls.Dialer{}
	default:
		socks, err := proxy.FromURL(via, proxy.Direct)
		if err != nil {
			return nil, err
		}
		return socks.(proxy.ContextDialer).DialContext(ctx, "tcp", target)
	}
	conn, err := dialer.DialContext(ctx, "tcp", join(via.Hostname(), portOf(via)))
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: target}, Host: target, Header: http.Header{}}
	if password, _ := via.User.Password(); via.User != nil {
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(via.User.Username()+":"+password)))
	}
	reader := bufio.NewReader(conn)
	var response *http.Response
	if err = request.Write(conn); err == nil {
		response, err = http.ReadResponse(reader, request) //nolint:bodyclose // The body is the tunnel.
	}
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("your own proxy answered %s", response.Status)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return buffered{conn, reader}, nil
}
