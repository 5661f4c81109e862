package secret

import (
	"path"
	"strings"
)

// UsualFile reports whether files of this name often hold secrets beside what is not secret. .env files are not among them.
func UsualFile(name string) bool {
	switch name = strings.ToLower(name); name {
	case ".npmrc", ".yarnrc", ".yarnrc.yml", ".pypirc", ".netrc", ".pgpass",
		".my.cnf", ".git-credentials", ".dockercfg", ".s3cfg", ".terraformrc",
		"pip.conf", "settings.xml", "gradle.properties", "local.properties", "nuget.config", "auth.json", "credentials", "kubeconfig",
		"id_rsa", "id_dsa", "id_ecdsa", "id_ed25519":
		return true
	}
	switch extension := path.Ext(name); extension {
	case ".pem", ".key", ".p8", ".tfvars":
		return true
	case ".json", ".yaml", ".yml", ".toml", ".ini", ".properties":
		stem := strings.TrimPrefix(strings.TrimSuffix(name, extension), ".")
		return stem == "secrets" || stem == "secret" || stem == "credentials" ||
			stem == "service-account" || strings.HasPrefix(stem, "client_secret")
	case "":
		return strings.HasSuffix(name, "_key") || strings.HasSuffix(name, "_rsa")
	}
	return hasEnvForm(name)
}

func hasEnvForm(name string) bool {
	if stem, ok := strings.CutSuffix(name, ".env"); ok {
		return !strings.Contains(stem, "example") && !strings.Contains(stem, "sample") && !strings.Contains(stem, "template")
	}
	return name == ".envrc" || name == ".envrc.local" || name == ".dev.vars" || name == ".flaskenv" || name == ".secrets"
}

// AddFile records the secrets in a settings file or key file of the given name.
func (m *Masker) AddFile(name, text string) {
	name = strings.ToLower(name)
	privateKeys(text, m.AddNamed)
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		inside(line, m.AddNamed)
		switch key, value, _ := strings.Cut(line, ": "); {
		case name == ".pgpass":
			m.AddNamed("PASSWORD", line[strings.LastIndexByte(line, ':')+1:])
			// Bundler keeps user:password by host.
		case strings.HasPrefix(key, "BUNDLE_") && strings.Contains(key, "__") && !strings.Contains(value, "/"):
			m.AddNamed(key, strings.Trim(value[strings.IndexByte(value, ':')+1:], `"`))
		case path.Ext(name) == ".key" && !strings.ContainsAny(strings.TrimSpace(text), " \n") && random(line): // It is nothing but a key.
			m.AddNamed("KEY", line)
		}
	}
	if hasEnvForm(name) { // Unlike .env files, these often hold plain settings, so a value must look secret.
		eachSetting([]byte(text), func(name, value string) {
			if Variable(name, value) || random(value) && len(value) >= 20 {
				m.AddSetting(name, value)
			}
		})
	}
}
