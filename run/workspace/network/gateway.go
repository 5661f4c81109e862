package network

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"slices"
	"strings"
	"sync"
)

// maxRefusals bounds what one command can add to a result.
const maxRefusals = 20

// Gateway is the far end of the connections that leave a sandbox. It listens on no port, so no other program can use it.
// Commands know it by addresses in 127.77.0.0/16, at which the sandbox hands their connections over.
type Gateway struct {
	client *Client
	// services are the names that commands reach by plain TCP. Each has an address of its own.
	services []string
	ctx      context.Context
	cancel   context.CancelFunc
	proxy    listener

	mu      sync.Mutex
	refused []Refusal
}

// Proxy returns the address of the HTTP proxy, as commands see it.
func Proxy() netip.AddrPort { return netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 77, 0, 1}), 3128) }

func serviceAddress(i int) netip.Addr {
	return netip.AddrFrom4([4]byte{127, 77, byte(1 + i/250), byte(1 + i%250)})
}

// NewGateway starts a gateway, which lasts until Close.
func NewGateway(client *Client) *Gateway {
	g := &Gateway{client: client}
	g.ctx, g.cancel = context.WithCancel(context.Background())
	g.proxy = listener{g.ctx, make(chan net.Conn)}
	for _, r := range client.Rules {
		web := r.port == 0 || r.port == 80 || r.port == 443
		if !web && !r.subdomains && r.host != loopback && !isAddress(r.host) && !slices.Contains(g.services, r.host) {
			g.services = append(g.services, r.host)
		}
	}
	silent := log.New(io.Discard, "", 0)
	forward := &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.Out.URL.RawQuery = r.In.URL.RawQuery }, // It would be cleaned.
		Transport: client, FlushInterval: -1, ErrorHandler: g.fail, ErrorLog: silent,
	}
	server := &http.Server{ReadHeaderTimeout: dialTimeout, ErrorLog: silent,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodConnect {
				g.connect(w, r)
			} else {
				forward.ServeHTTP(w, r)
			}
		})}
	context.AfterFunc(g.ctx, func() { server.Close() })
	go server.Serve(g.proxy) //nolint:errcheck // It ends only with Close.
	return g
}

// Close ends every connection.
func (g *Gateway) Close() { g.cancel() }

// Hosts returns the text of /etc/hosts with which commands find the services, or "" if the machine's own will do.
func (g *Gateway) Hosts(original string) string {
	if g.services == nil {
		return ""
	}
	var lines strings.Builder
	for i, name := range g.services {
		lines.WriteString(serviceAddress(i).String() + " " + name + "\n")
	}
	for line := range strings.Lines(original) {
		line, _, _ = strings.Cut(line, "#")
		words := slices.DeleteFunc(strings.Fields(line), func(name string) bool { return slices.Contains(g.services, canonical(name)) })
		if len(words) > 1 {
			lines.WriteString(strings.Join(words, " ") + "\n")
		}
	}
	return lines.String()
}

// Route is asked about each address that a command connects to. It returns the function that serves the connection, or nil
// if the sandbox's own rules apply. That function takes nil if the command has gone. An error fails the connection.
func (g *Gateway) Route(to netip.AddrPort) (serve func(net.Conn), err error) {
	address := to.Addr().Unmap()
	if netip.AddrPortFrom(address, to.Port()) == Proxy() {
		return g.proxy.offer, nil
	}
	host := canonical(address.String())
	for i, name := range g.services {
		if address == serviceAddress(i) {
			host = name
		}
	}
	far, err := g.client.dial(g.ctx, host, to.Port())
	if err == nil {
		return func(near net.Conn) { g.relay(near, far) }, nil
	}
	refusal, refused := errors.AsType[*Refusal](err)
	if host == loopback || refused && address.IsLoopback() && isAddress(host) { // A command's own server may listen there.
		return nil, nil
	}
	if refused && to.Port() == 53 { // A look-up that fails is no attempt on a host.
		return nil, nil
	} else if refused {
		g.note(refusal)
	}
	return nil, err
}

func (g *Gateway) connect(w http.ResponseWriter, r *http.Request) {
	far, err := g.client.tunnel(g.ctx, r.URL.Host)
	if err != nil {
		g.fail(w, r, err)
		return
	}
	near, pending, err := http.NewResponseController(w).Hijack()
	if err != nil {
		far.Close()
		return
	}
	_, _ = io.WriteString(near, "HTTP/1.1 200 Connection established\r\n\r\n") // The relay meets the same failure.
	g.relay(buffered{near, io.MultiReader(io.LimitReader(pending, int64(pending.Reader.Buffered())), near)}, far)
}

func (g *Gateway) fail(w http.ResponseWriter, _ *http.Request, err error) {
	if refusal, refused := errors.AsType[*Refusal](err); refused {
		g.note(refusal)
		http.Error(w, refusal.Error(), http.StatusForbidden)
		return
	}
	http.Error(w, "errand's proxy could not connect: "+err.Error(), http.StatusBadGateway)
}

func (g *Gateway) note(refusal *Refusal) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.refused) < maxRefusals && !slices.Contains(g.refused, *refusal) {
		g.refused = append(g.refused, *refusal)
	}
}

// Refused returns what has been refused since the last call.
func (g *Gateway) Refused() (refused []Refusal) {
	g.mu.Lock()
	defer g.mu.Unlock()
	refused, g.refused = g.refused, nil
	return refused
}

// relay copies both ways until both have ended. One side may stop sending and still wait for an answer.
func (g *Gateway) relay(near, far net.Conn) {
	defer far.Close()
	if near == nil {
		return
	}
	defer near.Close()
	defer context.AfterFunc(g.ctx, func() { near.Close(); far.Close() })()
	pass := func(to, from net.Conn) {
		_, err := io.Copy(to, from)
		if wrapped, ok := to.(buffered); ok {
			to = wrapped.Conn
		}
		if half, ok := to.(interface{ CloseWrite() error }); !ok || err != nil || half.CloseWrite() != nil {
			to.Close()
		}
	}
	var both sync.WaitGroup
	both.Go(func() { pass(near, far) })
	pass(far, near)
	both.Wait()
}

// buffered is a connection of which some bytes have been read ahead.
type buffered struct {
	net.Conn
	reader io.Reader
}

func (b buffered) Read(p []byte) (int, error) { return b.reader.Read(p) }

// listener gives an HTTP server the connections that are offered to it.
type listener struct {
	ctx   context.Context
	conns chan net.Conn
}

func (l listener) offer(conn net.Conn) {
	if conn == nil {
		return
	}
	select {
	case l.conns <- conn:
	case <-l.ctx.Done():
		conn.Close()
	}
}

func (l listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (listener) Close() error   { return nil }
func (listener) Addr() net.Addr { return net.TCPAddrFromAddrPort(Proxy()) }
