package workspace

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/errand/errand/run/internal/testenv"
	"github.com/errand/errand/schemas"
)

// inOwnNetwork reports whether the test is in a network namespace that has only the addresses and names below.
// If not, it runs the test again in one.
func inOwnNetwork(t *testing.T) bool {
	if os.Getenv("OWN_NETWORK") != "" {
		return true
	}
	t.Parallel()
	if out, err := exec.Command("unshare", "-Urnm", "ip", "link", "set", "lo", "up").CombinedOutput(); err != nil {
		testenv.Missing(t, fmt.Sprintf("a network namespace: %v %s", err, out))
	}
	const script = `ip link set lo up; for address in 192.0.2.2 10.0.0.2 169.254.0.2; do ip addr add $address dev lo; done
		printf '%s\n' '127.0.0.1 localhost self.wild.test' '192.0.2.2 public.wild.test other.test' '10.0.0.2 private.wild.test named.test db' \
			'169.254.0.2 local.wild.test' >"$OWN_NETWORK"
		mount --bind "$OWN_NETWORK" /etc/hosts; exec "$@"`
	self, _ := os.Executable()
	for _, prefix := range [][]string{{self}, {self, "probe", "contain", "docker"}} {
		cmd := exec.Command("unshare", slices.Concat([]string{"-Urnm", "bash", "-ec", script, "-"}, prefix, []string{"-test.run", "^" + t.Name() + "$"})...)
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "CI=" + os.Getenv("CI"), "OWN_NETWORK=" + t.TempDir() + "/hosts"}
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("%v %v\n%s", prefix, err, out)
		}
	}
	return false
}

// serveHTTP answers on every address with the target of the request, and returns its port.
func serveHTTP(t *testing.T) string {
	listener, err := net.Listen("tcp", ":0")
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	go http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "served ", r.RequestURI) })) //nolint:errcheck // It ends with the test.
	return portOf(listener.Addr().String())
}

func portOf(address string) string { return address[strings.LastIndexByte(address, ':')+1:] }

// flagsAsked runs a script, and returns the flags of what was denied.
func (s confinedSite) flagsAsked(script string) string {
	var flags []string
	ctx := WithCaller(s.Context(), Caller{OnDenied: func(d schemas.Denial) { flags = append(flags, d.Flag) }})
	outcome, err := s.w.Run(ctx, Command{Script: script})
	check(s, err)
	lacks(s, outcome.Output, "served")
	return strings.Join(flags, ", ")
}

func TestNamedHostsAndPorts(t *testing.T) {
	if testenv.Need(t, "curl"); !inOwnNetwork(t) {
		return
	}
	onEveryKernel(t, func(t *testing.T, s confinedSite) {
		web, open, closed, db := serveHTTP(t), serveHTTP(t), serveHTTP(t), portOf(listen(t, "tcp", "10.0.0.2:0"))
		var port int
		check(t, second(fmt.Sscan(open, &port)))
		s.options.Permissions.AllowHosts, s.options.Permissions.AllowPorts = schemas.List{"*.wild.test", "Named.test", "db:" + db, "10.0.0.2:" + db}, []int{port}
		w := s.open()
		lacks(t, fmt.Sprint(w.Sandbox().Guarantees), "network_closed")
		for _, curl := range []string{"curl -fsS ", "curl -fsS --proxytunnel "} {
			for _, host := range []string{"public.wild.test", "named.test"} {
				equal(t, s.succeeds(curl+"'http://"+host+":"+web+"/a%2Fb?c;d'"), "served /a%2Fb?c;d")
			}
			for _, host := range []string{"other.test", "wild.test", "private.wild.test", "local.wild.test", "self.wild.test", "192.0.2.2", "db"} {
				equal(t, s.flagsAsked(curl+"http://"+host+":"+web), "--allow-host "+host+":"+web)
			}
		}
		for _, address := range []string{"db/" + db, "10.0.0.2/" + db} {
			equal(t, s.succeeds("cat </dev/tcp/"+address), "hello")
		}
		equal(t, s.succeeds(probe("dial", "tcp", "db:"+db)), "hello")
		equal(t, s.flagsAsked("cat </dev/tcp/db/"+web), "--allow-host db:"+web)
		equal(t, s.flagsAsked("curl -sS --noproxy '*' http://192.0.2.2:"+web), "--allow-host 192.0.2.2:"+web)

		equal(t, s.succeeds("curl -fsS http://localhost:"+open), "served /")
		equal(t, s.flagsAsked("curl -sS http://127.0.0.1:"+closed), "--allow-port "+closed)
		equal(t, s.flagsAsked("curl -sS --noproxy '' http://127.0.0.1:"+closed), "--allow-port "+closed)
		s.succeeds(probe("serve", "tcp", ":0") + " >port & until [ -s port ]; do sleep 0.01; done; " + probe("dial", "tcp") + " 127.0.0.1:$(sed 's/.*://' port)")

		// Scripts are held to the same rules.
		for host, allowed := range map[string]bool{"public.wild.test": true, "private.wild.test": false, "other.test": false} {
			equal(t, fetches(s.Context(), w, "http://"+host+":"+web), allowed)
		}
	})
}

func fetches(ctx context.Context, w *Workspace, address string) bool {
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if w.Check(ctx, ActionNetwork, address) != nil {
		return false
	}
	response, err := w.Transport().RoundTrip(request)
	return err == nil && response.Body.Close() == nil
}

func TestCallersProxyIsFollowed(t *testing.T) {
	if testenv.Need(t, "curl"); !inOwnNetwork(t) {
		return
	}
	atBothLevels(t, func(t *testing.T, s confinedSite) {
		var asked sync.Map
		proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if asked.Store(r.Host, r.Header.Get("Proxy-Authorization")); r.Method != http.MethodConnect {
				fmt.Fprint(w, "proxied")
				return
			}
			conn, reader, _ := http.NewResponseController(w).Hijack()
			defer conn.Close()
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
			_, _ = http.ReadRequest(reader.Reader)
			_, _ = io.WriteString(conn, "HTTP/1.0 200 OK\r\n\r\ntunnelled")
		}))
		defer proxy.Close()
		address := strings.Replace(proxy.URL, "//", "//me:madeup7Kq2pw@", 1)
		for _, variable := range []string{"http_proxy=" + address, "HTTPS_PROXY=" + address, "no_proxy=named.test"} {
			s.setenv(variable)
		}
		s.options.Permissions.AllowHosts = schemas.List{"*.wild.test", "named.test"}
		s.open()
		equal(t, s.succeeds("curl -fsS http://unknown.wild.test"), "proxied")
		equal(t, s.succeeds("curl -fsS --proxytunnel http://public.wild.test:443"), "tunnelled")
		equal(t, s.succeeds("curl -fsS http://named.test:"+serveHTTP(t)), "served /")
		equal(t, s.flagsAsked("curl -fsS http://private.wild.test"), "--allow-host private.wild.test")
		credentials, _ := asked.Load("public.wild.test:443")
		equal(t, credentials, any("Basic bWU6bWFkZXVwN0txMnB3"))
		_, leaked := asked.Load("private.wild.test")
		equal(t, leaked, false)
	})
}

// TestFixedPaths covers the programs that use /tmp whatever TMPDIR says.
func TestFixedPaths(t *testing.T) {
	if testenv.Need(t, "java"); !inOwnNetwork(t) {
		return
	}
	atLevels(t, []int{ubuntuABI}, func(t *testing.T, s confinedSite) {
		s.put("T.java", `public class T { public static void main(String[] a) throws Exception {
			java.io.File.createTempFile("some", null).delete();
			com.sun.tools.attach.VirtualMachine.attach("" + ProcessHandle.current().pid()).getSystemProperties();
			System.out.print("attached " + ProcessHandle.current().pid()); } }`)
		w := s.open()
		s.succeeds(`python3 -c 'import ctypes; assert ctypes.CDLL(None).tmpfile()'`)
		_, pid, attached := strings.Cut(s.succeeds("java -XX:TieredStopAtLevel=1 -Djdk.attach.allowAttachSelf -Dsun.tools.attach.attachTimeout=100000 T.java"), "attached ")
		equal(t, attached, true)
		check(t, w.Close())
		equal(t, os.IsNotExist(second(os.Lstat("/tmp/.java_pid"+pid))), true)
	})
}
