package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/front/cli/serverfile"
	"github.com/errand/errand/run/tools/mcp"
	"github.com/errand/errand/schemas"
)

func (a *app) mcpEditCommands() []*cli.Command {
	project := func() cli.Flag {
		return &cli.BoolFlag{Name: "project", Usage: "change the project's errand.yaml, and not your own"}
	}
	return []*cli.Command{
		{
			Name: "add", ArgsUsage: "NAME [URL | -- COMMAND [ARG...]]",
			Usage: "add a server to your settings, or to --config's", Action: a.addServer,
			Flags: []cli.Flag{
				&cli.StringFlag{Name: "transport", Aliases: []string{"t", "type"}, Usage: "the `TYPE`: stdio, http or sse; http for a URL"},
				&cli.StringFlag{Name: "command", Aliases: []string{"c"}, Usage: "the `PROGRAM` to start"},
				&cli.StringSliceFlag{Name: "args", Aliases: []string{"a", "arg"}, Usage: "one `ARG` of the program"},
				&cli.StringSliceFlag{Name: "env", Aliases: []string{"e"}, Usage: "a variable for the program, as `NAME=VALUE`"},
				&cli.StringFlag{Name: "url", Aliases: []string{"u"}, Usage: "the server's `URL`"},
				&cli.StringSliceFlag{Name: "header", Aliases: []string{"H", "headers"}, Usage: "a `HEADER`, as 'Name: value'"},
				&cli.BoolFlag{Name: "optional", Usage: "let runs go on if it does not start"}, project(),
			},
		},
		{
			Name: "remove", Aliases: []string{"rm"}, ArgsUsage: "NAME",
			Usage: "remove a server from your settings, or from --config's", Flags: []cli.Flag{project()}, Action: a.removeServer,
		},
	}
}

func (a *app) addServer(ctx context.Context, command *cli.Command) error {
	if _, err := arguments(command, 1, max(1, command.NArg())); err != nil {
		return err
	}
	name := command.Args().First()
	server, err := serverFromFlags(command)
	if err == nil {
		err = mcp.Check(name, server)
	}
	if err != nil {
		return err
	}
	entry, _ := json.Marshal(server) // A server always encodes.
	if err := schemas.Committed("config")().CheckJSON([]byte(`{"mcpServers":{"server":` + string(entry) + `}}`)); err != nil &&
		!strings.HasPrefix(server.URL, "${") {
		return schemas.Setup("bad_flag", "the server is not valid: %v", err).Fix("see errand mcp add --help")
	}
	return a.editServers(ctx, command, "Added "+name+" to ", func(file *serverfile.File) error { return file.Add(name, entry) })
}

func serverFromFlags(command *cli.Command) (server schemas.MCPServer, err error) {
	server = schemas.MCPServer{
		Type: command.String("transport"), Command: command.String("command"), URL: command.String("url"), Optional: command.Bool("optional"),
	}
	words := append(command.StringSlice("args"), command.Args().Tail()...)
	if rest := command.Args().Tail(); server.Command == "" && server.URL == "" && len(rest) > 0 {
		words = slices.Concat(rest[1:], command.StringSlice("args"))
		if strings.Contains(rest[0], "://") {
			server.URL = rest[0]
		} else {
			server.Command = rest[0]
		}
	}
	for _, word := range words {
		server.Args = append(server.Args, schemas.Scalar(word))
	}
	if server.URL != "" {
		server.Type = cmp.Or(server.Type, "http")
	}
	if server.Env, err = pairs(command, "env", "="); err == nil {
		server.Headers, err = pairs(command, "header", ":=")
	}
	return server, err
}

func pairs(command *cli.Command, flag, separators string) (map[string]schemas.Scalar, error) {
	values := map[string]schemas.Scalar{}
	for _, pair := range command.StringSlice(flag) {
		at := strings.IndexAny(pair, separators)
		if at < 1 {
			return nil, schemas.Setup("bad_flag", "--%s takes NAME%cVALUE", flag, separators[0]).Fix("see errand mcp add --help")
		}
		values[pair[:at]] = schemas.Scalar(strings.TrimPrefix(pair[at+1:], " "))
	}
	return values, nil
}

func (a *app) removeServer(ctx context.Context, command *cli.Command) error {
	args, err := arguments(command, 1, 1)
	if err != nil {
		return err
	}
	return a.editServers(ctx, command, "Removed "+args[0]+" from ", func(file *serverfile.File) error { return file.Remove(args[0]) })
}

func (a *app) editServers(ctx context.Context, command *cli.Command, did string, edit func(*serverfile.File) error) error {
	settings, err := locate(a.options.Source)
	if err != nil {
		return err
	}
	dir, inProject := settings.ConfigDir, command.Bool("project") && a.options.File == ""
	if inProject {
		dir = settings.Dir
	}
	path := cmp.Or(a.options.File, config.FileIn(dir), filepath.Join(dir, "errand.yaml"))
	if err := serverfile.Edit(ctx, path, settings.InConfigDir("settings.lock"), edit); err != nil {
		return err
	}
	if inProject {
		path += "\nRuns here now need errand trust."
	}
	return printText(prefixLines("", did+path))
}
