package registry

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/run/tools"
	"github.com/errand/errand/schemas"
)

// optionalTools holds the tools that are offered only with some settings or models, and what turns each of them on.
var optionalTools = map[string]string{
	"finish":               "",
	"compact_conversation": "",
	"subtask":              "--subtask-model, and only a model can call it",
	"web_search":           "web_search.provider" + inSettings,
	"fast_edit":            "a fast_edit section" + inSettings,
	"text_edit":            "a profile without disable_edit_tool",
	applyPatch:             "a profile without disable_edit_tool",
	"update_knowledge":     "a " + tools.KnowledgeFile + " in the workspace, and no --isolated",
}

const inSettings = " in errand.yaml or the file that --config names"

const applyPatch = "apply_patch"

// knowsApplyPatch reports whether a model is one of OpenAI's that were trained to edit with patches.
func knowsApplyPatch(id string) bool {
	id = strings.ToLower(path.Base(id))
	version, isGPT := strings.CutPrefix(id, "gpt-")
	return isGPT && (version >= "5" || strings.HasPrefix(version, "4.1")) || strings.Contains(id, "codex")
}

// builtInTools returns those of errand's own tools that the settings and the profile turn on.
func (r *Registry) builtInTools(profile *schemas.Profile, nativeSearch bool) ([]*loop.Tool, error) {
	settings, all := r.options.Settings, r.BuiltIn.Tools()
	if profile.DisableEditTool {
		all = slices.DeleteFunc(all, named("text_edit"))
	}
	if settings.FastEdit != nil {
		morph := *settings.FastEdit
		morph.APIKey = cmp.Or(morph.APIKey, settings.Env.Get("MORPH_API_KEY"))
		if morph.APIKey == "" && morph.BaseURL == "" {
			return nil, schemas.Setup("auth", "fast_edit has no key").Fix("set MORPH_API_KEY, or fast_edit.api_key")
		}
		all = append(all, r.BuiltIn.FastEdit(morph))
	}
	if settings.WebSearch != nil && !nativeSearch {
		search := *settings.WebSearch
		search.APIKey = cmp.Or(search.APIKey, settings.Env.Get(strings.ToUpper(search.Provider)+"_API_KEY"))
		if search.Provider == "" {
			r.options.Warn("web_search is off: the model's own search is not in use, and web_search.provider is not set")
		} else if tool, err := r.BuiltIn.WebSearch(search); err != nil {
			return nil, err
		} else {
			all = append(all, tool)
		}
	}
	_, missing := os.Lstat(filepath.Join(r.options.Workspace.Dir(), tools.KnowledgeFile))
	if !settings.Isolated && (missing == nil || r.options.Attended) {
		all = append(all, r.BuiltIn.UpdateKnowledge(settings.Context.KnowledgeMaxSize))
	}
	return all, nil
}

// searchesNatively reports whether the model's vendor searches the web for it. Unless the settings ask for that,
// it is off where it would bypass the user's own search server or a plugin's veto.
func (r *Registry) searchesNatively(request Request) bool {
	search := r.options.Settings.WebSearch
	if search == nil || !request.CanSearch || !r.options.allows("web_search") {
		return false
	}
	return *cmp.Or(search.Native, new(search.BaseURL == "" && request.Veto == nil))
}

// redundant names the tools that would not repay their bytes in each request. --tools offers all that it names.
func (r *Registry) redundant() []string {
	if r.options.Only != nil {
		return nil
	}
	// bash does the work of glob and git, unless its commands need a person's approval or an allow-list.
	w := r.options.Workspace
	if mode := w.Mode(); !r.options.Attended && (mode == schemas.Full || mode != schemas.Ask && w.Sandbox().Level != "none") {
		return []string{"project_map", "glob", "git"}
	}
	return []string{"project_map"}
}
