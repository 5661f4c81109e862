package registry

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/run/tools"
	"github.com/errand/errand/run/tools/codemode"
	"github.com/errand/errand/run/workspace"
	"github.com/errand/errand/schemas"
)

func (o *Options) allows(name string) bool { return o.Only == nil || slices.Contains(o.Only, name) }

// keepAllowed applies --tools, and refuses a name in it that is no tool's.
func (o *Offer) keepAllowed(all []*loop.Tool) error {
	for _, tool := range all {
		if slices.Contains(o.known, tool.Name) || tool.Name == "finish" {
			return schemas.Setup("bad_config", "two tools are named %q", tool.Name).Fix("rename one of them")
		}
		o.known = append(o.known, tool.Name)
		if o.options.allows(tool.Name) {
			o.Tools = append(o.Tools, tool)
		}
	}
	for _, name := range o.options.Only {
		if _, exists := optionalTools[name]; !exists && !slices.Contains(o.known, name) {
			return schemas.Setup("bad_flag", "--tools names %q, which is not a tool%s", name, schemas.Suggest(name, o.known)).
				Fix("give a comma-separated list, such as --tools read,grep,glob")
		}
	}
	return nil
}

// Withheld refuses a call to a tool that exists but that --tools left out. For any other name it returns nil.
func (o *Offer) Withheld(ctx context.Context, name string) error {
	if !slices.Contains(o.known, name) || o.options.allows(name) {
		return nil
	}
	return o.options.Workspace.Refuse(ctx, schemas.Denial{
		Action: workspace.ActionTool, Target: name, Reason: "this run does not offer that tool",
		Flag: "--tools " + strings.Join(append(slices.Clone(o.options.Only), name), ","),
	})
}

// Names lists the tools that can be called, the unlisted ones included.
func (o *Offer) Names() []string { return namesOf(slices.Concat(o.Tools, o.Unlisted)) }

func (o *Offer) unlist(names []string) {
	for _, name := range names {
		if at := slices.IndexFunc(o.Tools, named(name)); at >= 0 {
			o.Unlisted = append(o.Unlisted, o.Tools[at])
			o.Tools = slices.Delete(o.Tools, at, at+1)
		}
	}
}

// With returns the offered tools and one more that belongs to a single run, if --tools allows it.
func (o *Offer) With(tool *loop.Tool) []*loop.Tool {
	if !o.options.allows(tool.Name) || slices.Contains(o.known, tool.Name) {
		return o.Tools
	}
	return append(slices.Clip(o.Tools), withVeto(tool, o.veto))
}

// Find returns a tool for a person to call, or says why there is none of that name.
func (o *Offer) Find(ctx context.Context, name string) (*loop.Tool, error) {
	all := slices.Concat(o.Tools, o.Unlisted)
	if at := slices.IndexFunc(all, named(name)); at >= 0 {
		return all[at], nil
	}
	if err := o.Withheld(ctx, name); err != nil {
		return nil, err
	}
	setting := optionalTools[name]
	if name == codemode.ToolName {
		setting = "codeMode.enabled: true" + inSettings
	}
	if setting != "" {
		return nil, schemas.Setup("unknown_tool", "the tool %s is off", name).Fix("it needs %s", setting)
	}
	return nil, schemas.Setup("unknown_tool", "there is no tool %q%s", name, schemas.Suggest(name, o.Names())).
		Fix("the tools are: %.2000s", strings.Join(o.Names(), ", "))
}

// withVeto returns a tool that runs only if veto lets it.
func withVeto(tool *loop.Tool, veto tools.Veto) *loop.Tool {
	if veto == nil {
		return tool
	}
	return &loop.Tool{
		Tool: tool.Tool, Kind: tool.Kind, ReadOnly: tool.ReadOnly, Reset: tool.Reset,
		Run: func(ctx context.Context, arguments json.RawMessage) (loop.Output, error) {
			// Once it is decoded and written again, a key that is given twice means the same to the plugin and to the tool.
			value, err := schemas.Decode(arguments)
			if err == nil {
				arguments, err = json.Marshal(value)
			}
			if err == nil {
				err = veto(ctx, tool.Name, arguments)
			}
			if err != nil {
				return loop.Output{}, err
			}
			return tool.Run(tools.WithVeto(ctx, veto), arguments)
		},
	}
}
