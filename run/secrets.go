package run

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/workspace/secret"
)

// KnownSecrets returns a masker for the variables, the settings and the workspace's .env file, for use where there is no session.
func KnownSecrets(settings *config.Settings) *secret.Masker {
	masker := secret.New()
	learnVariables(masker, settings.Env)
	settings.EachSecret(masker.AddSetting)
	path := filepath.Join(settings.Dir, ".env")
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		text, _ := config.ReadText(path, config.MaxFileBytes)
		masker.AddEnvFile(text)
	}
	return masker
}

func learnVariables(masker *secret.Masker, env []string) {
	if env == nil {
		env = os.Environ()
	}
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		masker.AddSetting(name, value)
	}
}
