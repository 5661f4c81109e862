package run

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand/errand/providers/vendors"
	"github.com/errand/errand/run/loop"
	builtin "github.com/errand/errand/run/tools"
	"github.com/errand/errand/run/workspace"
	"github.com/errand/errand/schemas"
)

// toolsFor returns the tools to offer the model of a profile.
func (s *Session) toolsFor(ctx context.Context, profile *schemas.Profile, nativeSearch bool) ([]*loop.Tool, error) {
	tools := s.builtIn.Tools()
	if profile.DisableEditTool {
		tools = slices.DeleteFunc(tools, func(tool *loop.Tool) bool { return tool.Name == "text_edit" })
	}
	if configured := s.settings.FastEdit; configured != nil {
		morph := *configured
		if morph.APIKey = cmp.Or(morph.APIKey, s.settings.Env.Get("MORPH_API_KEY")); morph.APIKey == "" && morph.BaseURL == "" {
			return nil, schemas.Setup("auth", "fast_edit has no key").Fix("set MORPH_API_KEY, or fast_edit.api_key")
		}
		tools = append(tools, s.builtIn.FastEdit(morph))
	}
	if configured := s.settings.WebSearch; configured != nil && !nativeSearch {
		search := *configured
		search.APIKey = cmp.Or(search.APIKey, s.settings.Env.Get(strings.ToUpper(search.Provider)+"_API_KEY"))
		if search.Provider == "" {
			s.warn("web_search is off: the model's own search is not in use, and web_search.provider is not set")
		} else if tool, err := s.builtIn.WebSearch(search); err != nil {
			return nil, err
		} else {
			tools = append(tools, tool)
		}
	}
	_, missing := os.Lstat(filepath.Join(s.workspace.Dir(), builtin.KnowledgeFile))
	if !s.settings.Isolated && (missing == nil || s.options.Approver != nil) {
		tools = append(tools, s.builtIn.UpdateKnowledge(s.settings.Context.KnowledgeMaxSize))
	}
	return s.extendTools(ctx, profile, tools)
}

// searchesNatively reports whether the model's vendor searches the web for it. That would pass by a
// search server of the user's own, and by a plugin's veto.
func (s *Session) searchesNatively(ctx context.Context, connection *vendors.Connection) (bool, error) {
	search := s.settings.WebSearch
	if search == nil || !connection.NativeSearch || !s.allowsTool("web_search") {
		return false, nil
	}
	err := s.loadPlugins(ctx)
	vetoes := slices.ContainsFunc(s.extensions.plugins, func(plugin Plugin) bool { return plugin.BeforeTool != nil })
	return *cmp.Or(search.Native, new(search.BaseURL == "" && !vetoes)), err
}

func (s *Session) allowsTool(name string) bool {
	return s.toolNames == nil || slices.Contains(s.toolNames, name)
}

// onlyAllowed applies --tools, and refuses a name in it that is no tool's.
func (s *Session) onlyAllowed(tools []*loop.Tool) ([]*loop.Tool, error) {
	s.allTools = nil
	for _, tool := range tools {
		if slices.Contains(s.allTools, tool.Name) || tool.Name == "finish" {
			return nil, schemas.Setup("bad_config", "two tools are named %q", tool.Name).Fix("rename one of them")
		}
		s.allTools = append(s.allTools, tool.Name)
	}
	// These are offered only with some settings or models, and are not slips when they are not.
	occasional := []string{"finish", "compact_conversation", "text_edit", "web_search", "fast_edit", "update_knowledge"}
	for _, name := range s.toolNames {
		if !slices.Contains(s.allTools, name) && !slices.Contains(occasional, name) {
			return nil, schemas.Setup("bad_flag", "--tools names %q, which is not a tool%s", name, schemas.Suggest(name, s.allTools)).
				Fix("give a comma-separated list, such as --tools read,grep,glob")
		}
	}
	return slices.DeleteFunc(tools, func(tool *loop.Tool) bool { return !s.allowsTool(tool.Name) }), nil
}

// withheld refuses a call to a tool that exists but that --tools left out.
func (s *Session) withheld(ctx context.Context, name string) error {
	if !slices.Contains(s.allTools, name) || s.allowsTool(name) {
		return nil
	}
	return s.workspace.Refuse(ctx, schemas.Denial{
		Action: workspace.ActionTool, Target: name, Reason: "this run does not offer that tool",
		Flag: "--tools " + strings.Join(append(slices.Clone(s.toolNames), name), ","),
	})
}
