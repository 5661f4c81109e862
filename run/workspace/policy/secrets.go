package policy

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/workspace/git"
	"github.com/errand/errand/run/workspace/secret"
)

const (
	maxSecretFileBytes = 1 << 20
	// maxNames bounds the search for a file that is named like a secret, nearest to the top first.
	maxNames = 50_000
)

// HoldsSecrets reports whether files of this name usually hold secrets.
func HoldsSecrets(name string) bool { return IsEnvFile(name) || secret.UsualFile(name) }

// LearnSecrets gives the masker the secrets in a file, and returns the file's text.
func (p *Policy) LearnSecrets(path string) string {
	text := files.ReadText(path, maxSecretFileBytes)
	if name := filepath.Base(path); IsEnvFile(name) {
		var templates [][]byte
		for _, template := range []string{".env.example", ".env.sample", ".env.template", ".env.dist", ".env.defaults"} {
			template = filepath.Join(filepath.Dir(path), template)
			if files.Real(template) == template {
				templates = append(templates, []byte(files.ReadText(template, maxSecretFileBytes)))
			}
		}
		p.masker.AddEnvFile([]byte(text), templates...)
	} else {
		p.masker.AddFile(name, text)
	}
	return text
}

// namesAFile returns a function that reports whether a word is the name of the workspace, or of a file or folder in it.
// It lists the workspace when it is first asked, which happens only for a password that reads like a name.
func (p *Policy) namesAFile() func(word string) bool {
	names := sync.OnceValue(func() map[string]bool {
		names := map[string]bool{}
		for name := range strings.SplitSeq(p.Dir+separator+p.Original, separator) {
			names[name] = true
		}
		seen := 0
		for queue := []string{p.Dir}; len(queue) > 0 && seen < maxNames; queue = queue[1:] {
			for _, entry := range files.Entries(queue[0]) {
				name := entry.Name()
				names[name], names[strings.TrimSuffix(name, filepath.Ext(name))] = true, true
				if seen++; entry.IsDir() && name[0] != '.' && name != "node_modules" {
					queue = append(queue, filepath.Join(queue[0], name))
				}
			}
		}
		return names
	})
	return func(word string) bool { return names()[word] }
}

// isTracked returns a function that reports whether a value is in the commit that is checked out now, in a file that is not for secrets.
// Writing such a value again publishes nothing.
func (p *Policy) isTracked() func(value string) bool {
	repo := p.Repository()
	commit := repo.Commit()
	return func(value string) bool {
		if commit == "" || strings.Contains(value, "\n") {
			return false
		}
		ctx, cancel := context.WithTimeout(context.Background(), GitTimeout)
		defer cancel()
		search := git.Command(ctx, repo.Top, "grep", "--no-color", "-lzFw", "-f", "-", commit, "--")
		search.Stdin = strings.NewReader(value)
		found, _ := search.Output() // After a failure the value stays a secret.
		return slices.ContainsFunc(git.Items(string(found)), func(item string) bool {
			path := filepath.Join(repo.Top, strings.TrimPrefix(item, commit+":"))
			return !HoldsSecrets(filepath.Base(path)) && p.DeniedByFlag(path) == nil
		})
	}
}
