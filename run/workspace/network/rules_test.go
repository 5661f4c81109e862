package network

import (
	"net/netip"
	"strings"
	"testing"
)

func TestMatch(t *testing.T) {
	rules, err := Parse([]string{"*.example.com", "DB.test.:5432", "[2001:db8::1]:80", "bücher.test"}, []int{8080})
	if err != nil {
		t.Fatal(err)
	}
	for address, want := range map[string]bool{
		"a.b.example.com 1": true, "A.EXAMPLE.COM. 443": true, "example.com 443": false, "badexample.com 443": false, "a.example.com.test 443": false,
		"db.test 5432": true, "db.test 443": false, "2001:db8:0::1 80": true, "xn--bcher-kva.test 443": true, "a/.example.com 443": false,
		"127.0.0.1 8080": true, "::1 8080": true, "localhost 8081": false, "127.0.0.2 8080": false, "127.1 8080": false, "a.example.com 0": false,
	} {
		host, port, _ := strings.Cut(address, " ")
		if got, _ := rules.match(host, parsePort(port)); got != want {
			t.Errorf("%s: allowed is %v", address, got)
		}
	}
	for _, bad := range []string{"", "*", "*.", "https://a.test", "a.test/b", "a.test:0", "a.test:65536", "a.test,b.test", "a.*.test", "*.10.0.0.1", "a b", "2130706433"} {
		if _, err := Parse([]string{bad}, nil); err == nil {
			t.Errorf("%q was taken for a host", bad)
		}
	}
}

func TestPrivateAddresses(t *testing.T) {
	for address := range strings.FieldsSeq("10.0.0.1 172.16.0.1 192.168.0.1 127.0.0.2 169.254.0.2 100.64.0.1 0.0.0.1 :: ::1 fe80::1 fd00::1 ::ffff:10.0.0.1 64:ff9b::a00:1") {
		if !isPrivate(netip.MustParseAddr(address)) {
			t.Errorf("%s passes for public", address)
		}
	}
	if isPrivate(netip.MustParseAddr("192.0.2.1")) || isPrivate(netip.MustParseAddr("2001:db8::1")) {
		t.Error("a public address passes for private")
	}
}

// FuzzParse checks that a rule means the same once it is written out, and that its name is safe in /etc/hosts.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{"*.Example.com:443", "[::1]:80", "db.:5432", "a\nb", "::ffff:1.2.3.4"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		rules, err := Parse([]string{text}, nil)
		if err != nil {
			return
		}
		if again, err := Parse([]string{rules.String()}, nil); err != nil || again[0] != rules[0] || strings.ContainsAny(rules[0].host, " \t\r\n#/@") {
			t.Fatalf("%q became %v, and then %v (%v)", text, rules, again, err)
		}
	})
}
