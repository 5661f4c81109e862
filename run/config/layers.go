package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/errand/errand/schemas"
)

// layers merges settings files, the weakest first.
type layers struct {
	settings *Settings
	merged   map[string]any
}

var fileNames = []string{"errand.yaml", "errand.yml"}

// FileIn returns the settings file in a folder, or "".
func FileIn(dir string) string {
	for _, name := range fileNames {
		if _, err := os.Stat(filepath.Join(dir, name)); dir != "" && err == nil {
			return filepath.Join(dir, name)
		}
	}
	return ""
}

func (l *layers) addDiscovered(source Source) error {
	user := FileIn(l.settings.ConfigDir)
	if user != "" && !sameFile(user, source.File) {
		if err := l.addFile(user); err != nil {
			return err
		}
	}
	for _, dir := range l.settings.Folders() {
		if err := l.addProject(dir, source, append([]string{user, source.File}, source.MCPFiles...)); err != nil {
			return err
		}
	}
	return nil
}

// addProject adds the settings of one folder in the checkout, but for the files that the caller has chosen.
func (l *layers) addProject(dir string, source Source, chosen []string) error {
	project, err := readProject(l.settings, dir, chosen)
	if err != nil {
		return err
	}
	trusted, err := project.admit(l.settings, source, l.merged)
	if err != nil {
		return err
	}
	l.settings.ProjectPlugins = append(l.settings.ProjectPlugins, project.plugins...)
	if project.servers != nil {
		err = l.add(project.servers, trusted, "")
	}
	if project.document != nil && err == nil {
		err = l.add(project.document, trusted, dir)
	}
	return err
}

func (l *layers) addServers(path string) error {
	document, _, err := l.settings.read(path, readServers)
	if err != nil {
		return schemas.Setup("bad_config", "--mcp-config %v", err).Fix("name a JSON file with an mcpServers object")
	}
	return l.add(document, true, "")
}

func sameFile(a, b string) bool {
	if a == "" || b == "" {
		return false
	}
	first, _ := os.Stat(a)
	second, _ := os.Stat(b)
	return os.SameFile(first, second)
}

func (l *layers) addFile(path string) error {
	document, _, err := l.settings.read(path, readDocument)
	if err != nil {
		return err
	}
	return l.add(document, true, "")
}

// read parses what stands in for a file, and gives the document the file's own name.
func (s *Settings) read(path string, parse func(string) (*Document, []byte, error)) (*Document, []byte, error) {
	path, _ = filepath.Abs(path)
	source, err := s.standIn(path)
	if err != nil {
		return nil, nil, err
	}
	document, text, err := parse(source)
	if document != nil {
		document.Name = path
	}
	return document, text, err
}

func readDocument(path string) (*Document, []byte, error) {
	text, err := ReadText(path, MaxFileBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, schemas.Setup("bad_config", "the settings file %s does not exist", path).Fix("check the path given to --config")
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	path, _ = filepath.Abs(path)
	document, err := ParseYAML(path, text)
	return document, text, err
}

// add merges a document whose relative paths start at folder, or with "" at the workspace.
func (l *layers) add(document *Document, expand bool, folder string) error {
	expansion := expansion{document: document, env: l.settings.Env}
	if expand {
		expansion.walk(document.Value, nil, func(any) {})
	}
	if err := expansion.check(configSchema()); err != nil {
		return err
	}
	var config schemas.Config
	if err := convert(document.Value, &config); err != nil {
		return fmt.Errorf("%s: %w", document.Name, err)
	}
	if err := checkRules(document, &config); err != nil {
		return err
	}
	for _, profile := range config.Models {
		delete(l.settings.unsetIn, profile.Ref)
	}
	for _, value := range expansion.expanded {
		switch {
		case value.unset == nil:
		case dropOptionalServer(document.Value, value.path):
			l.settings.Warnings = append(l.settings.Warnings, fmt.Sprintf("an optional MCP server was left out: %v", value.unset))
		case value.path[0] != "models":
			return value.unset
		default:
			i, _ := strconv.Atoi(value.path[1])
			l.settings.unsetIn[config.Models[i].Ref] = value.unset
		}
	}
	values, _ := document.Value.(map[string]any)
	for i, profile := range config.Models {
		if profile.SystemPromptPath != "" {
			list(values["models"])[i].(map[string]any)["systemPromptPath"] = document.resolve(profile.SystemPromptPath)
		}
	}
	if folder != "" && folder != l.settings.Dir {
		rebase(values, folder, l.settings.Dir)
	}
	merge(l.merged, values, "")
	l.settings.Files = append(l.settings.Files, document.Name)
	return nil
}

// dropOptionalServer removes the MCP server that path leads into, if it is optional. It is true also if that is gone already.
func dropOptionalServer(value any, path []string) bool {
	keys, _ := value.(map[string]any)
	if path[0] == "models" {
		i, _ := strconv.Atoi(path[1])
		return dropOptionalServer(list(keys["models"])[i], path[2:])
	}
	servers, _ := keys["mcpServers"].(map[string]any)
	if path[0] != "mcpServers" || len(path) < 2 {
		return false
	}
	if server, present := servers[path[1]].(map[string]any); present && server["optional"] != true {
		return false
	}
	delete(servers, path[1])
	return true
}

// resolve returns the absolute form of a path that is written in the document.
func (d *Document) resolve(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(d.Name), path)
}

func checkRules(document *Document, config *schemas.Config) error {
	if major, _, _ := strings.Cut(string(config.Version), "."); major != "" && major != "1" {
		return fmt.Errorf("%s: version %s is not known to this errand, which reads version 1", document.At("version"), config.Version)
	}
	for i, profile := range config.Models {
		if slices.ContainsFunc(config.Models[:i], func(earlier schemas.Profile) bool { return earlier.Ref == profile.Ref }) {
			return fmt.Errorf("%s: an earlier profile has the ref %q too", document.At("models", strconv.Itoa(i), "ref"), profile.Ref)
		}
	}
	return nil
}

// merge lays over on base. Sections merge by key. Profiles and servers replace those of the same name
// whole, and lists of restrictions only grow.
func merge(base, over map[string]any, section string) {
	for key, value := range over {
		inner, isMap := value.(map[string]any)
		earlier, wasMap := base[key].(map[string]any)
		switch {
		case section == "" && key == "models":
			base[key] = mergeProfiles(list(base[key]), list(value))
		case (section == "" && (key == "protect" || key == "fail_on")) || (section == "permissions" && key == "deny_paths"):
			base[key] = slices.Concat(list(base[key]), list(value))
		case section == "" && key == "instructions" && base[key] != nil:
			base[key] = fmt.Sprint(base[key], "\n\n", value)
			// These two are replaced whole, so that a key stays with its address.
		case section == "" && isMap && wasMap && key != "web_search" && key != "fast_edit":
			merge(earlier, inner, key)
		default:
			base[key] = value
		}
	}
}

func mergeProfiles(base, over []any) []any {
	ref := func(profile any) any { return profile.(map[string]any)["ref"] }
	return append(over, slices.DeleteFunc(base, func(earlier any) bool {
		return slices.ContainsFunc(over, func(profile any) bool { return ref(profile) == ref(earlier) })
	})...)
}

func list(value any) []any {
	if values, ok := value.([]any); ok || value == nil {
		return values
	}
	return []any{value}
}

// variables are the settings that the environment can give, over every file.
var variables = []struct{ name, section, key string }{
	{"ERRAND_MODEL", "", "default_model"},
	{"ERRAND_THINKING", "", "thinking"},
	{"ERRAND_FALLBACK", "", "fallback"},
	{"ERRAND_SUBTASK_MODEL", "", "subtask_model"},
	{"ERRAND_SETUP", "", "setup"},
	{"ERRAND_VERIFY", "", "verify"},
	{"ERRAND_PERMISSIONS", "permissions", "mode"},
	{"ERRAND_MAX_STEPS", "limits", "max_steps"},
	{"ERRAND_MAX_TOOL_CALLS", "limits", "max_tool_calls"},
	{"ERRAND_MAX_TOKENS", "limits", "max_tokens"},
	{"ERRAND_MAX_COST", "limits", "max_cost"},
	{"ERRAND_TIMEOUT", "limits", "timeout"},
}

func (l *layers) finish() error {
	for _, variable := range variables {
		text := l.settings.Env.Get(variable.name)
		if text == "" {
			continue
		}
		layer := map[string]any{variable.key: text}
		if number, err := strconv.ParseFloat(text, 64); err == nil && variable.section == "limits" {
			layer[variable.key] = number
		}
		if variable.section != "" {
			layer = map[string]any{variable.section: layer}
		}
		if err := configSchema().Check(layer); err != nil {
			return schemas.Setup("bad_config", "%s=%s: %v", variable.name, text, err).Fix("correct or unset the variable")
		}
		merge(l.merged, layer, "")
	}
	if len(l.merged) == 0 {
		return nil
	}
	return convert(l.merged, &l.settings.Config)
}
