package network

import (
	"bufio"
	"cmp"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"

	"golang.org/x/sync/errgroup"
)

// BenchmarkGateway downloads from a server on loopback, with a new connection for each request.
// A direct download is the floor, and a tunnel is what HTTPS takes.
func BenchmarkGateway(b *testing.B) {
	for _, load := range []struct{ bytes, requests, atOnce int }{{100e6, 1, 1}, {1000e6, 1, 1}, {1000, 200, 50}, {1000, 2000, 500}} {
		for _, way := range []string{"direct", "tunnel", "proxy"} {
			b.Run(fmt.Sprintf("%d-of-%d-KB/%s", load.requests, load.bytes/1000, way), func(b *testing.B) {
				server, entrance := serveThroughGateway(b, load.bytes)
				if way == "direct" {
					entrance = server
				}
				b.SetBytes(int64(load.bytes * load.requests))
				for b.Loop() {
					var downloads errgroup.Group
					downloads.SetLimit(load.atOnce)
					for range load.requests {
						downloads.Go(func() error { return download(entrance, server, way == "tunnel") })
					}
					if err := downloads.Wait(); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

// serveThroughGateway returns the address of a server, and one that leads to the proxy as the sandbox would.
func serveThroughGateway(b *testing.B, size int) (server, entrance string) {
	piece := make([]byte, min(size, 1e6))
	far := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", strconv.Itoa(size))
		for range size / len(piece) {
			_, _ = w.Write(piece)
		}
	}))
	b.Cleanup(far.Close)
	rules, err := Parse([]string{far.Listener.Addr().String()}, nil)
	near, failure := net.Listen("tcp", "127.0.0.1:0")
	if err := cmp.Or(err, failure); err != nil {
		b.Fatal(err)
	}
	gateway := NewGateway(NewClient(rules, func(string) string { return "" }))
	b.Cleanup(func() { near.Close(); gateway.Close() })
	go func() {
		for conn, err := near.Accept(); err == nil; conn, err = near.Accept() {
			serve, _ := gateway.Route(Proxy())
			serve(conn)
		}
	}()
	return far.Listener.Addr().String(), near.Addr().String()
}

func download(entrance, server string, tunnel bool) error {
	conn, err := net.Dial("tcp", entrance)
	if err != nil {
		return err
	}
	defer conn.Close()
	reader := bufio.NewReaderSize(conn, 64<<10)
	if tunnel {
		fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n\r\n", server)
		if _, err := http.ReadResponse(reader, nil); err != nil { //nolint:bodyclose // The body is the tunnel.
			return err
		}
	}
	fmt.Fprintf(conn, "GET http://%s/ HTTP/1.1\r\nHost: %[1]s\r\n\r\n", server)
	response, err := http.ReadResponse(reader, nil) //nolint:bodyclose // Closing the connection ends it.
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the answer is %s", response.Status)
	}
	_, err = reader.Discard(int(response.ContentLength))
	return err
}
