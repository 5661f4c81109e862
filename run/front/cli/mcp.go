package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/errand/errand/run/front/mcpserver"
	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/run/tools/codemode"
	"github.com/errand/errand/run/tools/mcp"
	"github.com/errand/errand/run/tools/registry"
	"github.com/errand/errand/schemas"
)

func (a *app) mcpCommand() *cli.Command {
	return &cli.Command{
		Name: "mcp", Usage: "inspect and configure MCP servers, or be one",
		Commands: append([]*cli.Command{
			{
				Name: "list-servers", Aliases: []string{"ls-servers", "list", "ls"}, Usage: "list the servers of the model, and start none",
				Flags: []cli.Flag{jsonFlag()}, Action: a.inSession(0, 0, listServers),
			},
			{
				Name: "list-tools", Aliases: []string{"ls-tools"}, ArgsUsage: "SERVER",
				Usage: "list a server's tools", Action: a.inSession(1, 1, listServerTools),
				Flags: []cli.Flag{
					&cli.BoolFlag{Name: "show-all", Usage: "include those that are filtered out"},
					&cli.BoolFlag{Name: "show-filtered", Usage: "list only those that are filtered out"}, jsonFlag(),
				},
			},
			{
				Name: "info", ArgsUsage: "SERVER", Usage: "show what a server says of itself",
				Flags: []cli.Flag{jsonFlag()}, Action: a.inSession(1, 1, showServer),
			},
			{
				Name: "call-tool", Usage: "call one of a server's tools, and print its text", Action: a.inSession(0, 0, a.callServerTool),
				Flags: []cli.Flag{
					&cli.StringFlag{Name: "server", Usage: "the server's `NAME`"},
					&cli.StringFlag{Name: "tool", Usage: "the tool's `NAME`"}, argsFlag(), jsonFlag(),
				},
			},
			{Name: "code-desc", Usage: "print the description of starlark_repl", Action: a.inSession(0, 0, describeCodeMode)},
			{Name: "serve", Usage: "offer errand as a tool to another agent, over stdio", Action: a.serveMCP},
		}, a.mcpEditCommands()...),
	}
}

func (a *app) serveMCP(ctx context.Context, command *cli.Command) error {
	if _, err := arguments(command, 0, 0); err != nil {
		return err
	}
	a.quiet = true // The client gets the progress.
	return mcpserver.Serve(ctx, a.jobOptions(), os.Stdin, os.Stdout)
}

// servers returns the chosen model's profile and servers. With no model to be had, they are those of the top level.
func (s opened) servers() (*schemas.Profile, map[string]schemas.MCPServer, error) {
	profile, err := s.Profile("")
	if err != nil && (profile.ID != "" || cmp.Or(s.command.String("model"), s.Settings().DefaultModel) != "") {
		return nil, nil, err
	}
	servers, err := s.Tree().Tools.Servers(&profile)
	return &profile, servers, err
}

func (s opened) withServer(ctx context.Context, name string, act func(*mcp.Server) error) error {
	_, servers, err := s.servers()
	if err != nil {
		return err
	}
	if _, known := servers[name]; !known {
		return schemas.Setup("bad_flag", "there is no MCP server %q%s", name, schemas.Suggest(name, slices.Sorted(maps.Keys(servers)))).
			Fix("see errand mcp list-servers; a profile's servers need its --model")
	}
	server, err := mcp.Start(ctx, s.Workspace(), name, servers[name])
	if err != nil {
		return err
	}
	defer server.Close()
	return act(server)
}

// serverRow leaves out the values of headers and variables.
type serverRow struct {
	Name     string   `json:"name"`
	Type     string   `json:"type"`
	Command  []string `json:"command"`
	URL      string   `json:"url"`
	Optional bool     `json:"optional"`
}

func listServers(_ context.Context, s opened) error {
	_, servers, err := s.servers()
	if err != nil {
		return err
	}
	listed, rows := []serverRow{}, [][]string{{"NAME", "TYPE", "COMMAND OR URL"}}
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		server := servers[name]
		row := serverRow{name, cmp.Or(server.Type, "stdio"), mcp.Argv(server), server.URL, server.Optional}
		listed, rows = append(listed, row), append(rows, []string{name, row.Type, strings.Join(row.Command, " ") + row.URL})
	}
	switch {
	case s.command.Bool("json"):
		return s.printMasked(listed)
	case len(listed) == 0:
		return printText("There are no MCP servers. Add one with errand mcp add.\n")
	}
	return s.printRows(rows)
}

type toolRow struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	ReadOnly    bool   `json:"read_only"`
	Enabled     bool   `json:"enabled"`
	InputSchema any    `json:"input_schema"`
}

func listServerTools(ctx context.Context, s opened) error {
	return s.withServer(ctx, s.args[0], func(server *mcp.Server) error {
		listed, rows := []toolRow{}, [][]string{{"NAME", "ACCESS", "DESCRIPTION"}}
		for _, tool := range server.Listed {
			row, access := toolRow{tool.Name, tool.Description, mcp.ReadOnly(tool), server.Enabled(tool.Name), tool.InputSchema}, "may write"
			if row.Enabled == s.command.Bool("show-filtered") && !s.command.Bool("show-all") {
				continue
			}
			if !row.Enabled {
				access = "filtered out"
			} else if row.ReadOnly {
				access = "read-only"
			}
			listed, rows = append(listed, row), append(rows, []string{row.Name, access, row.Description})
		}
		if s.command.Bool("json") {
			return s.printMasked(listed)
		}
		return s.printRows(rows)
	})
}

func showServer(ctx context.Context, s opened) error {
	return s.withServer(ctx, s.args[0], func(server *mcp.Server) error {
		return s.printMasked(map[string]any{
			"name": server.Name, "type": cmp.Or(server.Config.Type, "stdio"), "server": server.Info.ServerInfo, "tools": len(server.Listed),
			"protocol": server.Info.ProtocolVersion, "capabilities": server.Info.Capabilities, "instructions": server.Info.Instructions,
		})
	})
}

func (a *app) callServerTool(ctx context.Context, s opened) error {
	name := s.command.String("tool")
	if name == "" || s.command.String("server") == "" {
		return schemas.Setup("bad_flag", "usage: %s --server NAME --tool NAME [--args JSON]", s.command.FullName())
	}
	given, err := a.toolArguments(ctx, s.command)
	if err != nil {
		return err
	}
	return s.withServer(ctx, s.command.String("server"), func(server *mcp.Server) error {
		tool, err := server.Tool(name)
		if err != nil {
			return err
		}
		var structured *json.RawMessage
		if s.command.Bool("json") {
			structured = new(json.RawMessage)
		}
		output, err := tool.Call(mcp.ForCaller(ctx, structured), given)
		if err != nil {
			return cmp.Or(context.Cause(ctx), error(schemas.Fail(schemas.Blocked, "tool_failed", "%v", err)))
		}
		if err := s.printOutput(output, structured); err != nil || !output.Failed {
			return err
		}
		return schemas.Fail(schemas.Blocked, "tool_failed", "the tool %s reported an error", name)
	})
}

func (s opened) printOutput(output loop.Output, structured *json.RawMessage) error {
	if s.command.Bool("json") {
		return printJSON(map[string]any{"ok": !output.Failed, "text": output.Text, "data": structured, "media": output.Media})
	}
	var text strings.Builder
	if output.Text != "" {
		text.WriteString(prefixLines("", output.Text))
	}
	for _, media := range output.Media {
		fmt.Fprintf(&text, "[%s, %d bytes; --json has its data]\n", media.MIME, len(media.Data))
	}
	return printText(text.String())
}

func describeCodeMode(ctx context.Context, s opened) error {
	profile, servers, err := s.servers()
	if err != nil {
		return err
	}
	var pool mcp.Pool
	defer pool.Close()
	tools, err := pool.Tools(ctx, s.Workspace(), servers, func(text string) { printWarning(s.Workspace().Masker().Mask(text)) })
	if err != nil {
		return err
	}
	settings := registry.CodeMode(s.Settings(), profile)
	if !settings.Enabled {
		printWarning("code mode is off; set codeMode.enabled to offer this tool")
	}
	if !codemode.LooksUp(settings, tools) {
		tools = nil
	}
	return printText(codemode.Describe(settings, tools).Description + "\n")
}
