package workspace

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/errand/errand/run/internal/testenv"
	"github.com/errand/errand/run/workspace/policy"
	"github.com/errand/errand/run/workspace/sandbox/supervisor"
)

// listen starts a server on the host that greets each connection.
func listen(t *testing.T, network, address string) string {
	listener, err := net.Listen(network, address)
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	go greet(listener)
	return listener.Addr().String()
}

func TestOwnServersWorkAndTheHostsDoNot(t *testing.T) {
	onEveryKernel(t, func(t *testing.T, s confinedSite) {
		tcp, socket := listen(t, "tcp", "127.0.0.1:0"), listen(t, "unix", filepath.Join(s.base, "socket"))
		abstract := listen(t, "unix", "@"+s.base)
		w := s.open()
		s.succeeds(probe("serve", "tcp", ":0") + " >port & echo $! >pid; until [ -s port ]; do sleep 0.01; done")
		s.succeeds(probe("dial", "tcp") + " 127.0.0.1:$(sed 's/.*://' port)")
		if listener, err := net.Listen("tcp6", "[::1]:0"); err == nil && os.Getenv("CONTAINER") != "docker" {
			defer listener.Close()
			go greet(listener)
			s.fails(probe("dial", "tcp", listener.Addr().String()))
			s.succeeds(probe("dial", "tcp") + " [::1]:$(sed 's/.*://' port)")
		}
		s.succeeds("kill $(cat pid)")
		// Systems that old differ in whether the broker may borrow sockets.
		if _, abi := supervisor.Best(); min(abi, s.abi) >= 9 || abi >= 9 && os.Getenv("CONTAINER") != "docker" {
			s.succeeds(probe("serve", "unix", "own") + " >ready & until [ -s ready ]; do sleep 0.01; done; " + probe("dial", "unix", "own"))
		}
		contains(t, s.fails(probe("dial", "tcp", tcp)), "refused")
		s.fails(probe("dial", "tcp", strings.Replace(tcp, "127.0.0.1", "0.0.0.0", 1)))
		s.fails(probe("dial", "unix", socket))
		s.fails("ln -s " + socket + " link; " + probe("dial", "unix", "link"))
		s.fails(probe("dial", "unix", abstract))
		contains(t, fmt.Sprint(w.Sandbox().Guarantees), "network_closed")

		s.options.Permissions.AllowNetwork = true
		lacks(t, fmt.Sprint(s.open().Sandbox().Guarantees), "network_closed")
		s.succeeds(probe("dial", "tcp", tcp))
		s.fails(probe("dial", "unix", socket))
	})
}

// TestOutsideIsClosed runs in a network namespace of its own, joined by a veth pair to another that stands for the outside.
func TestOutsideIsClosed(t *testing.T) {
	log := os.Getenv("OUTSIDE_LOG")
	if log == "" {
		t.Parallel()
		if out, err := exec.Command("unshare", "-Urn", "ip", "link", "add", "near", "type", "veth", "peer", "name", "far").CombinedOutput(); err != nil {
			testenv.Missing(t, "this test needs "+fmt.Sprintf("a network namespace with a veth pair: %v %s", err, out))
		}
		self, _ := os.Executable()
		script := `ip link set lo up; unshare -n sleep 100 >/dev/null 2>&1 & far=$!; trap 'kill $far $(jobs -p)' EXIT
			until [ "$(readlink /proc/$far/ns/net)" != "$(readlink /proc/self/ns/net)" ]; do sleep 0.01; done
			ip link add near type veth peer name far netns $far; ip addr add 192.0.2.1/24 dev near; ip link set near up
			nsenter -t $far -n sh -c 'ip addr add 192.0.2.2/24 dev far; ip link set far up'
			nsenter -t $far -n ` + probe("watch", "192.0.2.2:7000") + ` >"$OUTSIDE_LOG" &
			until [ -s "$OUTSIDE_LOG" ]; do sleep 0.01; done; ` + policy.Quote(self) + ` -test.run '^TestOutsideIsClosed$'`
		cmd := exec.Command("unshare", "-Urn", "bash", "-ec", script)
		cmd.Env = append(os.Environ(), "OUTSIDE_LOG="+filepath.Join(t.TempDir(), "log"))
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	onEveryKernel(t, func(t *testing.T, s confinedSite) {
		s.open()
		contains(t, s.fails(probe("dial", "tcp", "192.0.2.2:7000")), "--allow-network")
		lacks(t, s.run(probe("escape", "near", "192.0.2.2:7000")).Output, "connected")
		s.options.Permissions.AllowNetwork = true
		s.open()
		s.succeeds(probe("dial", "tcp", "192.0.2.2:7000") + " && echo " + t.Name() + " >/dev/udp/192.0.2.2/7000")
		lacks(t, s.host(fmt.Sprintf("until grep -q %s %s; do sleep 0.01; done; cat %[2]s", t.Name(), log)), "escaped")
	})
}
