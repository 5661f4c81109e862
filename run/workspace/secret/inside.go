package secret

import (
	"encoding/base64"
	"net/url"
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/lazy"
)

var (
	// The second form has no scheme, as in user:password@tcp(host) for MySQL and user/password@host for Oracle.
	urlUser = lazy.Regexp(`://([^\s:/@"'<>]*)(?::([^\s/"'<>]+))?@|` +
		`^(?:jdbc:oracle:\w+:\w+/|[\w.-]+:)([^\s/]+)@(?:tcp\(|unix\(|//|[\w.-]+:\d)`)
	webhook    = lazy.Regexp(`(?i)https://[^\s"']*hooks?[^\s"']*?/([\w-]{20,})(?:[/?\s"']|$)`)
	authHeader = lazy.Regexp(`(?i)\b(bearer|basic|token) +([\w.~+/-]{8,}=*)`)
	// A name and its value: in a connection string, a query, a header, an option, JSON, YAML, XML or .netrc.
	namedValue = lazy.Regexp(`(?:([A-Za-z_][\w.-]*)(?:" +value=|["']? *[=:] *|>)|` +
		`(?:^|\s)(--[\w-]+|password|_\w+) +)(?:"([^"\n]*)"|'([^'\n]*)'|\{([^{}"\n]*)\};|([^\s&;,"'<]+))`)
	privateKey = lazy.Regexp(`-----BEGIN[ A-Z0-9]* PRIVATE KEY[ A-Z]*-----((?s:.*?))(?:-----END|$)`)
	keyLine    = lazy.Regexp(`(?:\\[nr])?([A-Za-z0-9/][A-Za-z0-9+/]{14,}={0,2})`)
)

// inside reports the secrets within a longer value, or within a line of a settings file.
func inside(text string, found func(name, value string)) {
	tokens(text, found)
	privateKeys(text, found)
	urlSecrets(text, found)
	folded := strings.ToLower(text)
	mentions := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(folded, word) })
	}
	if mentions("authorization", "bearer ") {
		for _, match := range authHeader().FindAllStringSubmatch(text, -1) {
			found("AUTHORIZATION", match[2])
			decoded, _ := base64.StdEncoding.DecodeString(match[2])
			if _, password, ok := strings.Cut(string(decoded), ":"); ok && strings.EqualFold(match[1], "basic") {
				found("PASSWORD", password)
			}
		}
	}
	if strings.ContainsAny(text, "=:> ") && mentions("pass", "pwd", "secret", "token", "key", "auth", "cookie", "credential", "sig") {
		namedValues(text, found)
	}
}

func namedValues(text string, found func(name, value string)) {
	for text != "" {
		at := namedValue().FindStringSubmatchIndex(text)
		if at == nil {
			return
		}
		group := func(numbers ...int) (joined string) {
			for _, n := range numbers {
				joined += text[max(at[2*n], 0):max(at[2*n+1], 0)]
			}
			return joined
		}
		name, value := strings.TrimLeft(group(1, 2), "-"), group(3, 4, 5, 6)
		if name == "PWD" { // Within a value it is a password, and not the working directory.
			name = "PASSWORD"
		}
		signature := strings.EqualFold(name, "sig") || strings.HasSuffix(strings.ToLower(name), "signature")
		if (secretUnder(name, value) || signature && !identifier(value)) && !reference(value) {
			found(name, value)
		}
		text = text[max(at[3], at[5]):] // The value may hold further names, as a URL holds its query.
	}
}

func urlSecrets(text string, found func(name, value string)) {
	if strings.Contains(text, "@") {
		for _, match := range urlUser().FindAllStringSubmatch(text, -1) {
			password := match[2] + match[3]
			if user := match[1]; len(user) >= 20 && !identifier(user) && !reference(user) { // It is a token in place of a user's name.
				found("TOKEN", user)
			}
			if password != "" && !reference(password) {
				found("PASSWORD", password)
				if decoded, err := url.PathUnescape(password); err == nil {
					found("PASSWORD", decoded)
				}
			}
		}
	}
	if strings.Contains(text, "hook") && strings.Contains(text, "https://") {
		for _, match := range webhook().FindAllStringSubmatch(text, -1) {
			if random(match[1]) && !only(match[1], digits+"abcdef") { // A link to a commit may have "hook" in it too.
				found("WEBHOOK", match[1])
			}
		}
	}
}

// privateKeys reports each line of a key, because tools put numbers and other prefixes before them.
func privateKeys(text string, found func(name, value string)) {
	if !strings.Contains(text, "PRIVATE KEY") {
		return
	}
	for _, key := range privateKey().FindAllStringSubmatch(text, -1) {
		for _, line := range keyLine().FindAllStringSubmatch(key[1][:min(len(key[1]), maxKeyBytes)], -1) {
			if !identifier(strings.ReplaceAll(line[1], "/", "_")) { // Code that parses keys has the same first line.
				found("PRIVATE_KEY", line[1])
			}
		}
	}
}

// reference reports whether a value only points at a secret, as a variable, a template or a placeholder does.
func reference(value string) bool {
	variable := strings.HasPrefix(value, "$") && (identifier(value[1:]) || strings.HasPrefix(value, "${") || strings.HasPrefix(value, "$("))
	return value == "" || variable || strings.ContainsAny(value[:1], "{<[*") ||
		strings.Contains(value, "${") || strings.Contains(value, "$(") ||
		strings.HasPrefix(value, "%(") || value[0] == '%' && value[len(value)-1] == '%'
}
