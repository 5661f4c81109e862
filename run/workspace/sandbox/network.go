package sandbox

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/internal/lazy"
	"github.com/errand/errand/run/workspace/network"
	"github.com/errand/errand/run/workspace/policy"
	"github.com/errand/errand/run/workspace/sandbox/supervisor"
)

const (
	hostsFile    = "/etc/hosts"
	maxListBytes = 16 << 20
)

// networkOpen reports whether the caller has opened any of the network.
func (b *Sandbox) networkOpen() bool {
	return b.policy.Permissions.AllowNetwork || b.policy.Network != nil
}

// fetches reports whether commands may reach a registry on another machine, and so need stores that they can write.
func (b *Sandbox) fetches() bool {
	return b.policy.Permissions.AllowNetwork || b.policy.Network.NamesHosts()
}

func (b *Sandbox) offline() bool { return !b.networkOpen() }

func (b *Sandbox) proxied() bool {
	return !b.policy.Permissions.AllowNetwork && b.policy.Network.NamesHosts()
}

func (b *Sandbox) openGateway(s *session) {
	if b.policy.Permissions.AllowNetwork || b.policy.Network == nil || s.level == supervisor.None {
		return
	}
	s.gateway = network.NewGateway(b.Client())
	s.hosts = s.gateway.Hosts(files.ReadText(hostsFile, maxListBytes))
}

func (s *session) closeGateway() {
	if s.gateway != nil {
		s.gateway.Close()
	}
}

// route has the supervisor bring connections to the gateway.
func (s *session) route(spec *supervisor.Spec) {
	if s.gateway == nil {
		return
	}
	spec.Routed = true
	if s.level == supervisor.Landlock {
		spec.Hosts = s.hosts
	}
	spec.Route = func(ip [16]byte, port uint16) (func(*os.File), error) {
		serve, err := s.gateway.Route(netip.AddrPortFrom(netip.AddrFrom16(ip), port))
		if serve == nil {
			return nil, err
		}
		return func(socket *os.File) {
			var conn net.Conn
			if socket != nil {
				conn, _ = net.FileConn(socket) // Without one, the command's connection is closed.
				socket.Close()
			}
			serve(conn)
		}, nil
	}
}

// withNetworkEnv replaces the caller's proxy, which commands cannot reach, by errand's or by none.
func (b *Sandbox) withNetworkEnv(env []string) []string {
	if b.policy.Permissions.AllowNetwork {
		return env
	}
	env = slices.DeleteFunc(env, func(variable string) bool {
		name, _, _ := strings.Cut(strings.ToLower(variable), "=")
		return slices.Contains([]string{"http_proxy", "https_proxy", "all_proxy", "ftp_proxy", "no_proxy", "npm_config_proxy",
			"npm_config_https_proxy", "npm_config_noproxy", "pip_proxy", "cargo_http_proxy", "yarn_http_proxy", "yarn_https_proxy"}, name)
	})
	switch {
	case b.proxied():
		const own = "localhost,127.0.0.1,0.0.0.0,::1"
		// The last four also beat a proxy in the tool's own settings file.
		for name := range strings.FieldsSeq("HTTP_PROXY HTTPS_PROXY http_proxy https_proxy " +
			"npm_config_proxy npm_config_https_proxy CARGO_HTTP_PROXY YARN_HTTPS_PROXY") {
			env = append(env, name+"=http://"+network.Proxy().String())
		}
		env = append(env, "NO_PROXY="+own, "no_proxy="+own, "NODE_USE_ENV_PROXY=1")
	case b.offline():
		env = append(env, "PIP_NO_INDEX=1", "UV_OFFLINE=1", "npm_config_offline=true", "pnpm_config_offline=true", "YARN_ENABLE_NETWORK=0",
			"CARGO_NET_OFFLINE=true", "COMPOSER_DISABLE_NETWORK=1", "HF_HUB_OFFLINE=1", "ERRAND_OFFLINE=1", b.extended("MAVEN_ARGS", "--offline"))
		if !strings.HasPrefix(b.goSetting("GOPROXY"), "file:") {
			env = append(env, "GOPROXY=off")
		}
	}
	return env
}

// extended returns a variable with more words after those that commands get in it anyway.
func (b *Sandbox) extended(name string, words ...string) string {
	return name + "=" + strings.TrimSpace(policy.Lookup(b.policy.Env.Public, name)+" "+strings.Join(words, " "))
}

var (
	refusedPhrases = []string{"connection refused", "econnrefused", "couldn't connect to server", "could not connect to server"}
	portMention    = lazy.Regexp(`(?:localhost|127\.0\.0\.1|::1|0\.0\.0\.0)(?:['",:/)\] ]|port[ =])+(\d{1,5})\b`)
)

func portsIn(text string) (ports []uint16) {
	for _, match := range portMention().FindAllStringSubmatch(text, 100) {
		if port, err := strconv.ParseUint(match[1], 10, 16); err == nil && !slices.Contains(ports, uint16(port)) {
			ports = append(ports, uint16(port))
		}
	}
	return ports
}

// refusals returns what the gateway has refused, and the ports of this machine at which a failed command found nobody
// although somebody listens there. The kernel does not say which those were, so the command and its output must.
func (b *Sandbox) refusals(outcome *Outcome, s *session, c Command) (refused []network.Refusal) {
	if s.gateway != nil {
		refused = s.gateway.Refused()
	}
	if outcome.ExitCode == 0 || b.policy.Permissions.AllowNetwork {
		return refused
	}
	output := strings.ToLower(outcome.Output)
	if !slices.ContainsFunc(refusedPhrases, func(phrase string) bool { return strings.Contains(output, phrase) }) {
		return refused
	}
	ports := portsIn(output)
	if ports == nil {
		ports = portsIn(c.String())
	}
	four, _ := os.ReadFile("/proc/self/net/tcp")
	six, _ := os.ReadFile("/proc/self/net/tcp6")
	sockets := string(four) + string(six)
	for _, port := range ports {
		// At landlock the list holds the commands' own servers too, one of which may have been slow to start.
		own := s.level == supervisor.Landlock && outcome.Background
		listens := regexp.MustCompile(fmt.Sprintf(`:%04X 0+:0000 0A `, port)).MatchString(sockets)
		if listens && !own && !b.policy.Network.AllowsPort(port) {
			refused = append(refused, *network.Refuse("localhost", port, "the server runs outside the sandbox"))
		}
	}
	return refused
}
