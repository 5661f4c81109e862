package secret

import (
	"slices"
	"strings"
)

// Named reports whether a variable's name says that it holds a secret.
func Named(name string) bool {
	name = strings.ToUpper(name)
	if strings.HasPrefix(name, "GIT_CONFIG_KEY_") {
		return false
	}
	for word := range strings.FieldsFuncSeq(name, func(r rune) bool { return r < 'A' || r > 'Z' }) {
		switch word {
		case "KEY", "KEYS", "PASS", "PW", "PAT", "AUTH", "AUTHORIZATION", "CREDS", "DSN", "JWT", "COOKIE", "BEARER", "WEBHOOK", "HEADERS":
			return true
		case "PWD":
			return name != "PWD"
		}
		for _, ending := range []string{"TOKEN", "SECRET", "SECRETS", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL",
			"CREDENTIALS", "APIKEY", "ACCESSKEY", "SECRETKEY", "PRIVATEKEY"} {
			if strings.HasSuffix(word, ending) {
				return true
			}
		}
	}
	return false
}

// Shaped reports whether a value is a secret whatever its name: a well-known kind of token, or a URL with a password.
func Shaped(value string) bool {
	prefixes := []string{"sk-", "sk_live_", "ghp_", "gho_", "ghs_", "ghu_", "github_pat_", "glpat-", "xoxb-", "xoxp-", "AKIA", "AIza"}
	token := len(value) >= 20 && !strings.Contains(value, " ") &&
		slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(value, p) })
	return token || urlPassword(value) != "" || strings.Contains(value, "PRIVATE KEY-----")
}

// AddSetting records what is secret in a variable or in a line of a .env file, where ports, hosts and modes stand
// beside the keys. Masking those would garble every file that mentions them.
func (m *Masker) AddSetting(name, value string) {
	switch password := urlPassword(value); {
	case password != "" && !plain(password):
		m.AddNamed(name, password)
	case Named(name) || Shaped(value) || !descriptive(name) && opaque(value):
		m.AddNamed(name, value)
	}
}

func urlPassword(value string) string {
	_, rest, _ := strings.Cut(value, "://")
	authority, _, _ := strings.Cut(rest, "/")
	_, password, _ := strings.Cut(authority[:max(0, strings.LastIndexByte(authority, '@'))], ":")
	return password
}

// descriptive reports whether a name ends in a word for a setting that is no secret.
func descriptive(name string) bool {
	switch strings.ToUpper(name[strings.LastIndexByte(name, '_')+1:]) {
	case "NAME", "HOST", "HOSTS", "DOMAIN", "ENV", "MODE", "MODEL", "REGION", "VERSION", "USER", "USERNAME", "EMAIL", "DIR",
		"PATH", "FILE", "LEVEL", "DRIVER", "MODULE", "IMAGE", "TZ", "TIMEZONE", "DB", "DATABASE":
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
	lower  = "abcdefghijklmnopqrstuvwxyz"
)

// plain reports whether a value is too short or common to mask: a word such as "postgres", or a path.
func plain(value string) bool {
	folded := strings.ToLower(value)
	if len(value) < minLength || len(value) < 8 && (!strings.ContainsAny(value, digits) || !strings.ContainsAny(folded, lower)) {
		return true
	}
	switch folded {
	case "password", "changeme", "postgres", "postgresql", "rabbitmq", "keycloak", "wordpress", "database", "username", "localhost",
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
