package cli

import (
	"context"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/errand/errand/run/config"
	"github.com/errand/errand/schemas"
)

// setupCommands say how errand is set up here.
func (a *app) setupCommands() []*cli.Command {
	return []*cli.Command{
		{Name: "commands", Usage: "list the custom commands and skills", Flags: []cli.Flag{jsonFlag()}, Action: a.inSession(0, 0, listCommands)},
		{Name: "doctor", Usage: "say what is set up and what is wrong", Flags: []cli.Flag{jsonFlag()}, Action: a.doctor},
		{
			Name: "trust", Usage: "trust this project's settings and plugins, as they stand now", Action: a.trust,
			Flags: []cli.Flag{&cli.BoolFlag{Name: "revoke", Usage: "take the trust back"}},
		},
		{Name: "schema", ArgsUsage: "NAME", Usage: "print a JSON Schema: " + strings.Join(schemas.Names(), ", "), Action: printSchema},
	}
}

func printSchema(_ context.Context, command *cli.Command) error {
	name := command.Args().First()
	source := schemas.Source(name)
	if source == nil || command.NArg() > 1 {
		return schemas.Setup("bad_flag", "usage: errand schema %s", strings.Join(schemas.Names(), "|"))
	}
	return printText(string(source))
}

func (a *app) trust(_ context.Context, command *cli.Command) error {
	if _, err := arguments(command, 0, 0); err != nil {
		return err
	}
	settings, err := config.Locate(a.options.Source)
	if err != nil {
		return err
	}
	if command.Bool("revoke") {
		return config.Distrust(settings)
	}
	needs, err := config.Trust(settings)
	if err != nil {
		return err
	}
	if len(needs) == 0 {
		return printText(prefixLines("", "Nothing in "+settings.Dir+" needs trust."))
	}
	return printText(prefixLines("", "Trusted in "+settings.Dir+", until they change: "+strings.Join(needs, ", ")))
}

type commandRow struct {
	Name        string `json:"name"`
	Arguments   string `json:"arguments"`
	Description string `json:"description"`
	Path        string `json:"path"`
}

func listCommands(ctx context.Context, s opened) error {
	commands := []commandRow{}
	for _, command := range s.Library().Commands(ctx) {
		if command.Problem != "" {
			printWarning(command.Problem)
			continue
		}
		commands = append(commands, commandRow{command.Name, strings.Join(command.ArgumentHint, " "), command.Description, command.Path})
	}
	for _, skill := range s.Library().Skills {
		commands = append(commands, commandRow{"skill:" + skill.Name, "", skill.Description, skill.AbsPath})
	}
	if s.command.Bool("json") {
		return printJSON(commands)
	}
	if len(commands) == 0 {
		return printText("There are no commands or skills. A file .errand/commands/NAME.md makes /NAME.\n")
	}
	var rows [][]string
	for _, command := range commands {
		rows = append(rows, []string{"/" + command.Name + " " + command.Arguments, command.Description})
	}
	return printTable(rows)
}
