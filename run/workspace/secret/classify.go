package secret

import (
	"net/url"
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/lazy"
)

// Named reports whether a variable's name says that it holds a secret.
func Named(original string) bool {
	name := strings.ToUpper(original)
	if strings.HasPrefix(name, "GIT_CONFIG_KEY_") {
		return false
	}
	for word := range strings.FieldsFuncSeq(name, func(r rune) bool { return r < 'A' || r > 'Z' }) {
		switch word {
		case "KEY", "KEYS", "PASS", "PW", "PAT", "AUTH", "AUTHORIZATION", "CREDS", "DSN", "JWT", "COOKIE", "BEARER", "WEBHOOK", "HEADERS":
			return true
		case "PWD":
			return original != "PWD"
		}
		for _, ending := range []string{
			"TOKEN", "SECRET", "SECRETS", "PASSWORD", "PASSWD", "PASSPHRASE", "SSHPASS", "DBPASS", "STOREPASS", "KEYPASS", "ACCOUNTKEY",
			"CREDENTIAL", "CREDENTIALS", "APIKEY", "ACCESSKEY", "SECRETKEY", "PRIVATEKEY",
		} {
			if strings.HasSuffix(word, ending) {
				return true
			}
		}
	}
	return false
}

// Variable reports whether a variable holds a secret, by its name or by what is in its value.
func Variable(name, value string) bool { return secretUnder(name, value) || Shaped(value) }

// secretUnder is Named, but for a value such as customer_id under a name such as PARTITION_KEY or SECRET_NAME.
func secretUnder(name, value string) bool {
	if !Named(name) {
		return false
	}
	name = strings.ToUpper(name)
	if isAddress(name, value) {
		return false
	}
	// A word with a number is a password where the name ends in AUTH, and a method such as basic is not.
	if !identifier(value) || strings.HasSuffix(name, "_AUTH") && len(value) >= 10 && strings.ContainsAny(value, digits) {
		return true
	}
	return !descriptive(name) && slices.ContainsFunc([]string{
		"PASS", "PW", "SECRET", "TOKEN", "CRED", "API", "PRIVATE", "ACCESS",
		"CRYPT", "SIGN", "MASTER", "ADMIN", "LICENSE", "APP_KEY", "AUTH_KEY", "JWT",
	}, func(word string) bool { return strings.Contains(name, word) })
}

// isAddress reports a setting such as TOKEN_URL, whose name says that it is where a service is, and whose value holds no key.
// A webhook's address is itself the key.
func isAddress(name, value string) bool {
	last := name[strings.LastIndexAny(name, "_.-")+1:]
	return slices.Contains([]string{"URL", "URI", "ENDPOINT", "ISSUER", "AUDIENCE"}, last) && !strings.Contains(name, "HOOK") &&
		strings.Contains(value, "://") && !strings.ContainsAny(value, "@?") && !generated(value)
}

// Shaped reports whether a value is or holds a secret whatever its name: a well-known kind of token, a private key,
// or a password in a URL, a header or a connection string.
func Shaped(value string) (shaped bool) {
	inside(value, func(name, part string) { shaped = shaped || name == "PASSWORD" || !plain(part) })
	return shaped || prefixed(value)
}

// prefixed reports whether a whole value starts like a token. Gateways and newer formats match no rule exactly.
func prefixed(value string) bool {
	prefixes := []string{"sk-", "sk_live_", "ghp_", "gho_", "ghs_", "ghu_", "github_pat_", "glpat-", "xoxb-", "xoxp-", "AKIA", "AIza"}
	return len(value) >= 20 && !strings.Contains(value, " ") &&
		slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(value, p) })
}

// AddSetting records what is secret in a variable or in a line of a .env file, where ports, hosts and modes stand
// beside the keys. Masking those would garble every file that mentions them.
func (m *Masker) AddSetting(name, value string) {
	whole := prefixed(value) || !reference(value) && (secretUnder(name, value) || !descriptive(name) && opaque(value) && generated(value))
	var parts [][2]string
	inside(value, func(inner, part string) {
		if !strings.Contains(value, inner+"=") {
			inner = name
		}
		if !plain(part) {
			parts = append(parts, [2]string{strings.ToUpper(inner), part})
		}
	})
	if whole && (parts == nil || !strings.Contains(value, "://") && Named(name)) {
		m.AddNamed(name, value)
	}
	for _, part := range parts {
		m.AddNamed(part[0], part[1])
	}
	m.addHeaders(name, value)
}

// addHeaders records each value in one of OpenTelemetry's lists of headers, such as "a=1,b=Bearer%20two".
// Vendors name these headers as they like, so every value counts as a credential.
func (m *Masker) addHeaders(name, list string) {
	if !strings.HasPrefix(name, "OTEL_EXPORTER_") || !strings.HasSuffix(name, "_HEADERS") {
		return
	}
	add := func(_, value string) {
		if !reference(value) {
			m.add(name, value, false)
		}
	}
	for pair := range strings.SplitSeq(list, ",") {
		header, value, _ := strings.Cut(pair, "=")
		add(header, value)
		if decoded, err := url.PathUnescape(value); err == nil {
			value = decoded
		}
		add(header, value)
		if _, token, hasScheme := strings.Cut(strings.TrimSpace(value), " "); hasScheme {
			add(header, token)
			inside("Authorization: "+value, add)
		}
	}
}

// identifier reports whether a value reads like a name in a program, such as customer_id, shopFront or app-v2.
func identifier(value string) bool {
	// Most keys have more digits than any name, and compiling the pattern would cost every run a millisecond.
	count := 0
	for _, c := range value {
		if '0' <= c && c <= '9' {
			count++
		}
	}
	return len(value) <= 64 && count <= 6 && identifierPattern().MatchString(value)
}

var identifierPattern = lazy.Regexp(`^_*(?:[A-Z]{1,15}|[A-Z]?[a-z]{1,15}(?:[A-Z][a-z]{2,15})*(?:[A-Z]{2,4}|Id|` +
	`At|By|On|No)?)\d{0,2}(?:[_.-]+(?:[A-Z]{1,15}\d{0,2}|[A-Z]?[a-z]{1,15}(?:[A-Z][a-z]{2,15})*\d{0,2}|\d{1,4}))*$`)

// random reports whether a value mixes letters and digits as no name, path or number does.
func random(value string) bool {
	return len(value) >= 10 && strings.ContainsAny(value, digits) && strings.ContainsAny(value, lower+upper) &&
		!plain(value) && !identifier(value) && !strings.Contains(value, "://")
}

// generated reports whether some part of a value is no word, number or version. Without a name that says so, nothing else is a secret:
// application/json, hello@example.com and acme-uploads-production are settings that the project's source has too.
func generated(value string) bool {
	if strings.ContainsAny(value, "!#^&") && strings.ContainsAny(value, digits) && !strings.Contains(value, "://") {
		return true
	}
	parts := strings.FieldsFunc(value, func(r rune) bool { return !strings.ContainsRune(digits+upper+lower, r) })
	return slices.ContainsFunc(parts, func(part string) bool {
		turns := 0
		for i := 1; i < len(part); i++ {
			if only(part[i-1:i], digits) != only(part[i:i+1], digits) {
				turns++
			}
		}
		return len(part) >= 8 && turns >= 3 || len(part) >= 12 && !only(part, digits) && !identifier(part)
	})
}

// descriptive reports whether a name ends in a word for a setting that is no secret.
func descriptive(name string) bool {
	switch strings.ToUpper(name[strings.LastIndexAny(name, "_.-")+1:]) {
	case "NAME", "HOST", "HOSTS", "DOMAIN", "ENV", "MODE", "MODEL", "REGION", "VERSION", "USER", "USERNAME", "EMAIL", "DIR",
		"PATH", "FILE", "LEVEL", "DRIVER", "MODULE", "IMAGE", "TZ", "TIMEZONE", "DB", "DATABASE",
		"TYPE", "METHOD", "PROVIDER", "BACKEND", "FIELD", "COLUMN", "HEADER", "PREFIX", "ALGORITHM":
		return true
	}
	return false
}

// opaque reports whether a value could be a token, as opposed to a sentence, a number or an address.
func opaque(value string) bool {
	if _, address, isURL := strings.Cut(value, "://"); isURL {
		_, path, _ := strings.Cut(address, "/")
		return strings.Contains(address, "@") || len(path) >= 24 && strings.ContainsAny(path, digits)
	}
	word := len(value) < 16 && only(strings.ToLower(value), lower)
	return len(value) >= 12 && !word && !strings.Contains(value, " ") && !only(value, digits+".:,-") && !strings.HasPrefix(value, "localhost")
}

const (
	digits = "0123456789"
	upper  = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	lower  = "abcdefghijklmnopqrstuvwxyz"
)

// plain reports whether a value is too short or common to mask: a word such as "postgres", or a path.
func plain(value string) bool {
	folded := strings.ToLower(value)
	if len(value) < minLength || len(value) < 8 && (!strings.ContainsAny(value, digits) || !strings.ContainsAny(folded, lower)) {
		return true
	}
	switch folded {
	case "password", "changeme", "changeit", "x-oauth-basic", "postgres", "postgresql",
		"rabbitmq", "keycloak", "wordpress", "database", "username", "localhost",
		"development", "production", "required", "optional", "disabled", "external", "internal", "anonymous", "undefined", "placeholder",
		"authorization", "x-api-key", "access_token", "oauth2", "sha256", "base64", "127.0.0.1":
		return true
	}
	// A key in base64 can start with a slash too, but has capitals all over.
	capitals := 0
	for _, c := range value {
		if 'A' <= c && c <= 'Z' {
			capitals++
		}
	}
	rooted := value[0] == '/' || strings.HasPrefix(value, "./") || strings.HasPrefix(value, "~/") || value[1:3] == `:\`
	return rooted && !strings.ContainsAny(value, "+=\n") && (strings.Contains(value, ".") || capitals*5 < len(value))
}

func only(text, alphabet string) bool { return strings.Trim(text, alphabet) == "" }
