package policy

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/files"
)

// credentialPaths lists where well-known programs keep their keys.
func credentialPaths(home string, env Env) Paths {
	list := Paths{"/etc/shadow", "/etc/gshadow", "/etc/ssl/private", "/run/secrets"}
	add := func(base, names string) {
		if !filepath.IsAbs(base) {
			return
		}
		base = files.Real(filepath.Clean(base))
		for name := range strings.FieldsSeq(names) {
			path := filepath.Join(base, name)
			if first, _, _ := strings.Cut(name, "/"); files.Exists(filepath.Join(base, first)) {
				path = files.Real(path)
			}
			if !slices.Contains(list, path) && !strings.HasPrefix(path, "/dev/") { // A history file may be a link to /dev/null.
				list = append(list, path)
			}
		}
	}
	const inConfig = "gcloud gh hub glab-cli git/credentials github-copilot op " +
		"composer/auth.json pypoetry/auth.toml rclone sops containers/auth.json google-chrome chromium"
	if home != "" {
		add(home, `.ssh .gnupg .aws .azure .kube .docker/config.json .netrc .git-credentials .npmrc .pypirc .pgpass .my.cnf
			.vault-token .password-store .terraform.d/credentials.tfrc.json .cargo/credentials .cargo/credentials.toml .gem/credentials
			.cache/huggingface/token .local/share/keyrings .claude .claude.json .codex .gemini .mozilla .bash_history .zsh_history
			.env .composer/auth.json .m2/settings-security.xml .ivy2/.credentials .sbt/.credentials Library/Keychains`)
		add(filepath.Join(home, ".config"), inConfig)
	}
	add(env.Get("XDG_CONFIG_HOME"), inConfig)
	for _, name := range []string{
		"GOOGLE_APPLICATION_CREDENTIALS", "AWS_SHARED_CREDENTIALS_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE", "KUBECONFIG",
	} {
		if !slices.Contains(env.passed, name) {
			add(env.Get(name), ".")
		}
	}
	return list
}

// IsEnvFile reports whether a file name is that of a .env file, and not of a template for one.
func IsEnvFile(name string) bool {
	if len(name) < 4 || !strings.EqualFold(name[:4], ".env") || len(name) > 4 && name[4] != '.' {
		return false
	}
	for word := range strings.SplitSeq(strings.ToLower(name), ".") {
		switch word {
		case "example", "sample", "template", "dist", "defaults", "schema":
			return false
		}
	}
	return true
}
