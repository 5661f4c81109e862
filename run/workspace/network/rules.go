// Package network lets sandboxed commands and scripts reach the hosts and ports that the caller named, and no others.
package network

import (
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/idna"

	"github.com/errand/errand/schemas"
)

// loopback is the one name under which the rules know this machine.
const loopback = "localhost"

// Rules say what may be reached.
type Rules []rule

type rule struct {
	host       string
	subdomains bool
	port       uint16 // Zero means any.
}

// Parse reads the values of --allow-host and --allow-port.
func Parse(hosts []string, ports []int) (rules Rules, err error) {
	for _, port := range ports {
		if port < 1 || port > 65535 {
			return nil, schemas.Setup("bad_flag", "--allow-port %d is not a port", port).Fix("give a number from 1 to 65535")
		}
		rules = append(rules, rule{host: loopback, port: uint16(port)})
	}
	for _, text := range hosts {
		r, ok := parseHost(strings.TrimSpace(text))
		if !ok {
			return nil, schemas.Setup("bad_flag", "--allow-host %q is not a host", text).
				Fix("write it like registry.example.com, '*.example.com' or postgres:5432, with no scheme or path, and repeat the flag for each")
		}
		rules = append(rules, r)
	}
	return rules, nil
}

func parseHost(text string) (r rule, ok bool) {
	if host, port, err := net.SplitHostPort(text); err == nil {
		text, r.port = host, parsePort(port)
		if r.port == 0 {
			return r, false
		}
	}
	text, r.subdomains = strings.CutPrefix(text, "*.")
	r.host = canonical(text)
	return r, r.host != "" && (!r.subdomains || !isAddress(r.host))
}

// parsePort returns zero for what is not a port.
func parsePort(text string) uint16 {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return 0
	}
	return uint16(port)
}

// canonical returns the one spelling of a name or address, or "" if it is neither.
func canonical(host string) string {
	if address, err := netip.ParseAddr(strings.TrimSuffix(strings.TrimPrefix(host, "["), "]")); err == nil {
		address = address.Unmap()
		if address.IsUnspecified() || address == netip.IPv6Loopback() || address.String() == "127.0.0.1" {
			return loopback
		} else if address.Zone() != "" {
			return ""
		}
		return address.String()
	}
	host, err := idna.Punycode.ToASCII(strings.ToLower(strings.TrimSuffix(host, ".")))
	labels := strings.Split(host, ".")
	invalid := func(label string) bool {
		return label == "" || strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789-_") != ""
	}
	// Some resolvers read a name that ends in a number, such as 127.1, as an address.
	_, notNumber := strconv.ParseUint(labels[len(labels)-1], 0, 64)
	if err != nil || notNumber == nil || len(host) > 253 || slices.ContainsFunc(labels, invalid) {
		return ""
	}
	return host
}

func isAddress(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil
}

// match reports whether a rule covers a host and port, and whether one names that host in full.
func (rules Rules) match(host string, port uint16) (allowed, inFull bool) {
	host = canonical(host)
	for _, r := range rules {
		switch {
		case port == 0 || r.port != 0 && r.port != port:
		case !r.subdomains && r.host == host:
			return true, true
		case r.subdomains && strings.HasSuffix(host, "."+r.host) && !isAddress(host):
			allowed = true
		}
	}
	return allowed, false
}

// NamesHosts reports whether any rule is for another machine.
func (rules Rules) NamesHosts() bool {
	return slices.ContainsFunc(rules, func(r rule) bool { return r.host != loopback })
}

// AllowsPort reports whether a port of this machine's loopback is open.
func (rules Rules) AllowsPort(port uint16) bool {
	allowed, _ := rules.match(loopback, port)
	return allowed
}

// String lists the rules as HOST[:PORT].
func (rules Rules) String() string {
	var list []string
	for _, r := range rules {
		text := r.host
		if r.subdomains {
			text = "*." + text
		}
		if r.port != 0 {
			text = join(text, r.port)
		}
		list = append(list, text)
	}
	return strings.Join(list, ", ")
}

func join(host string, port uint16) string { return net.JoinHostPort(host, strconv.Itoa(int(port))) }

// Refusal is a host that may not be reached.
type Refusal struct{ Target, Reason, Flag string }

func (r *Refusal) Error() string {
	return "errand's sandbox refused " + r.Target + ": " + r.Reason + ". Only the user can allow it, with " + r.Flag + "."
}

// Refuse returns the refusal of a host and port, with the flag that would lift it.
func Refuse(host string, port uint16, reason string) *Refusal {
	r := &Refusal{Target: join(host, port), Reason: reason}
	switch name := canonical(host); {
	case name == "":
		r.Flag = "--allow-network"
	case name == loopback:
		r.Flag = "--allow-port " + strconv.Itoa(int(port))
	case port == 80 || port == 443:
		r.Flag = "--allow-host " + name
	default:
		r.Flag = "--allow-host " + join(name, port)
	}
	return r
}
