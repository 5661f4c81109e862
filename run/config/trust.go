package config

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/schemas"
)

// project is what a checkout asks to have loaded.
type project struct {
	dir      string
	document *Document // nil without a settings file
	text     []byte    // of both files
	split    int       // where the settings end in it
	servers  *Document // nil without a .mcp.json that names a server
	plugins  []string
}

// readProject reads what one folder holds, but for the files in skipped.
func readProject(settings *Settings, dir string, skipped []string) (_ *project, err error) {
	p := &project{dir: dir}
	read := func(file string, parse func(string) (*Document, []byte, error)) (document *Document) {
		var source string
		if err != nil || slices.ContainsFunc(skipped, func(other string) bool { return sameFile(file, other) }) {
			return nil
		}
		source, err = settings.standIn(file)
		if err != nil || !files.Exists(source) {
			return nil
		}
		if source == file {
			err = checkOwnFile(settings.Folders()[0], file)
		}
		if err == nil {
			var text []byte
			document, text, err = settings.read(file, parse)
			p.text = append(p.text, text...)
		}
		return document
	}
	for _, name := range fileNames {
		if file := filepath.Join(dir, name); p.document == nil {
			p.document = read(file, readDocument)
		}
	}
	p.split = len(p.text)
	p.servers = read(filepath.Join(dir, serversFile), readServers)
	if err != nil {
		return nil, err
	}
	if p.servers != nil && len(p.servers.Value.(map[string]any)["mcpServers"].(map[string]any)) == 0 {
		p.servers = nil
	}
	plugins := filepath.Join(dir, ".errand", "plugins")
	source, err := settings.standIn(plugins)
	if err == nil {
		p.plugins, err = PluginFiles(source)
	}
	for i, file := range p.plugins {
		p.plugins[i] = plugins + strings.TrimPrefix(file, source)
	}
	return p, err
}

// checkOwnFile refuses a link out of the checkout, whose target's content a parse error could quote.
func checkOwnFile(dir, file string) error {
	target, err := filepath.EvalSymlinks(file)
	if err != nil {
		return err
	}
	relative, _ := filepath.Rel(dir, target)
	if info, err := os.Stat(target); err != nil || !info.Mode().IsRegular() || !filepath.IsLocal(relative) {
		return schemas.Setup("untrusted", "%s is not a regular file inside the workspace", file).
			Fix("name it with --config to load it, or leave it out with --isolated")
	}
	return nil
}

// PluginFiles lists every file under a plugins folder, which need not exist.
func PluginFiles(dir string) (files []string, err error) {
	err = fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == ".git" && entry.IsDir():
			return fs.SkipDir
		case !entry.IsDir():
			files = append(files, filepath.Join(dir, path))
		}
		return nil
	})
	if _, statErr := os.Stat(dir); statErr != nil {
		return nil, nil
	}
	return files, err
}

// needs lists what in the project only a trusted checkout may have. below is the settings that it would override.
func (p *project) needs(below map[string]any) (needs []string) {
	if p.document != nil {
		values, _ := p.document.Value.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(values)) {
			section, isSection := values[key].(map[string]any)
			if !isSection || !slices.Contains([]string{"permissions", "limits", "context"}, key) {
				if !harmless(key, values[key], below[key]) {
					needs = append(needs, key)
				}
				continue
			}
			earlier, _ := below[key].(map[string]any)
			for _, inner := range slices.Sorted(maps.Keys(section)) {
				if !harmless(key+"."+inner, section[inner], earlier[inner]) {
					needs = append(needs, key+"."+inner)
				}
			}
		}
	}
	if p.servers != nil {
		needs = append(needs, serversFile)
	}
	if len(p.plugins) > 0 {
		needs = append(needs, ".errand/plugins")
	}
	return needs
}

// harmless is the allow-list: keys that run nothing, send nothing anywhere new, and loosen nothing that the user set.
func harmless(key string, value, earlier any) bool {
	switch key {
	case "version", "thinking", "instructions", "protect", "fail_on", "permissions.deny_paths", "context.knowledge_max_size":
		return true
	case "permissions.mode":
		return value == string(schemas.ReadOnly)
	case "permissions.require_sandbox":
		return value == true
	case "limits.max_steps", "limits.max_tool_calls", "limits.max_tokens", "limits.max_cost", "limits.timeout":
		asked, err := schemas.ParseDuration(fmt.Sprint(value)) // It reads plain numbers too.
		earlier = cmp.Or(earlier, map[string]any{"limits.max_steps": schemas.DefaultMaxSteps, "limits.timeout": schemas.DefaultTimeout}[key])
		allowed, _ := schemas.ParseDuration(fmt.Sprint(earlier))
		return earlier == nil || (err == nil && asked <= allowed)
	}
	return strings.HasPrefix(key, "x-")
}

// admit says whether the project is trusted, and fails if it needs to be and is not.
func (p *project) admit(settings *Settings, source Source, below map[string]any) (trusted bool, err error) {
	needs := p.needs(below)
	if source.Trust || len(needs) == 0 {
		return source.Trust, nil
	}
	digest, err := p.digest(settings)
	if err != nil {
		return false, err
	}
	var grant grant
	if text, err := os.ReadFile(grantPath(settings, p.dir)); err == nil && json.Unmarshal(text, &grant) == nil && grant.Digest == digest {
		return true, nil
	}
	// A slip in a key's name deserves its own message, and not a request for trust.
	if p.document != nil {
		problems, _ := errors.AsType[schemas.Problems](configSchema().Check(p.document.Value))
		if slices.ContainsFunc(problems, func(problem schemas.Problem) bool { return strings.HasPrefix(problem.Message, "unknown key") }) {
			return false, p.document.Check(configSchema())
		}
	}
	if source.AskTrust != nil && source.AskTrust(p.dir, needs) {
		_ = saveGrant(settings, p.dir, digest) // At worst the question is asked again.
		return true, nil
	}
	state := "is not trusted"
	if grant.Digest != "" {
		state = "has changed since it was trusted"
	}
	return false, schemas.Setup("untrusted", "the project in %s %s, and it sets: %s", p.dir, state, strings.Join(needs, ", ")).
		Fix("read its errand.yaml, .mcp.json and .errand/plugins, then run errand trust or pass --trust; or leave them out with --isolated")
}

// digest covers everything that trust lets run: the settings, their prompt templates and the plugins.
func (p *project) digest(settings *Settings) (string, error) {
	files := slices.Clone(p.plugins)
	if p.document != nil {
		values, _ := p.document.Value.(map[string]any)
		for _, profile := range list(values["models"]) {
			keys, _ := profile.(map[string]any)
			if path, _ := keys["systemPromptPath"].(string); path != "" {
				// A variable that is not set fails the run.
				path, _ = (&expansion{document: p.document, env: settings.Env}).expand(withBraces(path), nil)
				files = append(files, p.document.resolve(path))
			}
		}
	}
	hash := sha256.New()
	fmt.Fprintf(hash, "%d %s", p.split, p.text)
	for _, file := range files {
		var text []byte
		source, err := settings.standIn(file)
		if err != nil {
			return "", err
		}
		if info, err := os.Stat(source); err == nil && info.Mode().IsRegular() {
			if text, err = ReadText(source, MaxFileBytes); err != nil {
				return "", fmt.Errorf("%s: %w", file, err)
			}
		}
		fmt.Fprintf(hash, "%q %d %s", file, len(text), text)
	}
	return fmt.Sprintf("sha256:%x", hash.Sum(nil)), nil
}

// grant records that the user trusts a project as it stood. Each has its own file, so no two runs rewrite one.
type grant struct {
	Version int    `json:"version"`
	Dir     string `json:"dir"`
	Digest  string `json:"digest"`
}

func grantPath(settings *Settings, dir string) string {
	return settings.InConfigDir(filepath.Join("trust", fmt.Sprintf("%x.json", sha256.Sum256([]byte(dir)))))
}

func saveGrant(settings *Settings, dir, digest string) error {
	path := grantPath(settings, dir)
	text, _ := json.Marshal(grant{1, dir, digest})
	if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, text, 0o600)); err != nil {
		return schemas.Setup("bad_config", "cannot record the trust: %v", err).
			Fix("set ERRAND_CONFIG_DIR to a folder that you can write to, or pass --trust to each run")
	}
	return nil
}

// Trust records that the project in settings.Dir, with the folders above it, is trusted as it stands now. It returns what needed that.
func Trust(settings *Settings) (needs []string, err error) {
	for _, dir := range settings.Folders() {
		project, err := readProject(settings, dir, nil)
		if err != nil {
			return nil, schemas.Setup("bad_config", "%v", err)
		}
		digest, err := project.digest(settings)
		if err != nil {
			return nil, schemas.Setup("bad_config", "%v", err)
		}
		if err := saveGrant(settings, dir, digest); err != nil {
			return nil, err
		}
		needs = append(needs, project.needs(nil)...)
	}
	return needs, nil
}

// Distrust takes back what Trust gave.
func Distrust(settings *Settings) error {
	for _, dir := range settings.Folders() {
		if err := os.Remove(grantPath(settings, dir)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return schemas.Setup("bad_config", "cannot take back the trust: %v", err)
		}
	}
	return nil
}
