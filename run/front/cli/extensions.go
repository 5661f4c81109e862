package cli

import (
	"context"
	"os"
	"path/filepath"

	"github.com/urfave/cli/v3"

	"github.com/errand/errand/run"
	"github.com/errand/errand/run/attempt"
	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/plugins"
	"github.com/errand/errand/schemas"
)

func (a *app) extensionCommands() []*cli.Command {
	return []*cli.Command{
		a.mcpCommand(),
		{
			Name: "tool", ArgsUsage: "NAME", Usage: "run one tool, with no model", Metadata: printsResult, Action: a.runTool,
			Flags: []cli.Flag{argsFlag()},
		},
		{
			Name: "plugins", Aliases: []string{"plugin"}, Usage: "list, install and uninstall Starlark plugins",
			Commands: []*cli.Command{
				{
					Name: "list", Aliases: []string{"ls"}, Usage: "list your plugins and the project's, and run none",
					Flags: []cli.Flag{jsonFlag()}, Action: a.withFolders(0, listPlugins),
				},
				{
					Name: "install", ArgsUsage: "PATH|GIT-URL[#REF]",
					Usage: "copy a plugin into your config folder", Action: a.withFolders(1, installPlugin),
					Flags: []cli.Flag{
						&cli.StringFlag{Name: "name", Usage: "install it as `NAME`"},
						&cli.BoolFlag{Name: "force", Usage: "replace a plugin of the same name"},
					},
				},
				{
					Name: "uninstall", Aliases: []string{"remove", "rm"}, ArgsUsage: "NAME",
					Usage: "delete one of your plugins", Action: a.withFolders(1, uninstallPlugin),
				},
			},
		},
	}
}

func argsFlag() cli.Flag {
	return &cli.StringFlag{Name: "args", Value: "{}", Usage: "the tool's arguments, as a `JSON` object, or - to read them from stdin"}
}

func (a *app) toolArguments(ctx context.Context, command *cli.Command) (string, error) {
	if given := command.String("args"); given != "-" {
		return given, nil
	}
	text, err := a.readFileOrStdin(ctx, "--args", "-", attempt.MaxPromptBytes)
	return string(text), err
}

func (a *app) runTool(ctx context.Context, command *cli.Command) error {
	args, err := arguments(command, 1, 1)
	if err != nil {
		return err
	}
	given, err := a.toolArguments(ctx, command)
	if err == nil {
		a.do(ctx, run.Task{}, callTool(args[0], given))
	}
	return err
}

// withFolders runs a command that needs to know where settings are, and must work even if they do not load.
func (a *app) withFolders(count int, act func(context.Context, *cli.Command, *config.Settings) error) cli.ActionFunc {
	return func(ctx context.Context, command *cli.Command) error {
		if _, err := arguments(command, count, count); err != nil {
			return err
		}
		settings, err := locate(a.options.Source)
		if err != nil {
			return err
		}
		return act(ctx, command, settings)
	}
}

func locate(source config.Source) (*config.Settings, error) {
	settings, err := config.Locate(source)
	if err == nil && settings.ConfigDir == "" {
		err = schemas.Setup("bad_config", "there is no config folder").Fix("set HOME or XDG_CONFIG_HOME")
	}
	return settings, err
}

type pluginRow struct {
	Name        string `json:"name"`
	Scope       string `json:"scope"`
	Path        string `json:"path"`
	Description string `json:"description"`
	Problem     string `json:"problem"`
}

func listPlugins(_ context.Context, command *cli.Command, settings *config.Settings) error {
	found, rows := []pluginRow{}, [][]string{{"NAME", "SCOPE", "PATH", "DESCRIPTION"}}
	for _, scope := range [][2]string{
		{"user", settings.InConfigDir("plugins")}, {"project", filepath.Join(settings.Dir, ".errand", "plugins")},
	} {
		if settings.Isolated {
			break
		}
		paths, err := plugins.Find(scope[1])
		if err != nil {
			return err
		}
		for _, path := range paths {
			row := pluginRow{Name: plugins.NameOf(path), Scope: scope[0], Path: path}
			if source, err := plugins.Read(path); err != nil {
				row.Problem = schemas.AsError(err).Message
				printWarning(row.Problem)
			} else {
				row.Description = source.Summary()
			}
			found, rows = append(found, row), append(rows, []string{row.Name, row.Scope, row.Path, row.Description})
		}
	}
	switch {
	case command.Bool("json"):
		return printJSON(found)
	case len(found) == 0:
		return printText("There are no plugins. Add one with errand plugins install.\n")
	}
	return printTable(rows)
}

func installPlugin(ctx context.Context, command *cli.Command, settings *config.Settings) error {
	path, err := plugins.Install(ctx, settings.InConfigDir("plugins"), command.Args().First(), command.String("name"), command.Bool("force"))
	if err != nil {
		return err
	}
	return printText(prefixLines("", "Installed "+plugins.NameOf(path)+" at "+path))
}

func uninstallPlugin(_ context.Context, command *cli.Command, settings *config.Settings) error {
	path, err := plugins.Installed(settings.InConfigDir("plugins"), command.Args().First())
	if err != nil {
		return err
	}
	if err := os.RemoveAll(path); err != nil {
		return schemas.Setup("output", "cannot uninstall it: %v", err).Fix("check the folder's permissions")
	}
	return printText(prefixLines("", "Uninstalled "+plugins.NameOf(path)))
}
