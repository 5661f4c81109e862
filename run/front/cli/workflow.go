package cli

import (
	"context"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/errand/errand/run"
	"github.com/errand/errand/run/front/workflow"
	"github.com/errand/errand/schemas"
)

func (a *app) workflowCommands() []*cli.Command {
	return []*cli.Command{{Name: "workflow", Aliases: []string{"workflows"}, Usage: "list or run workflows", Commands: []*cli.Command{
		{
			Name: "list", Aliases: []string{"ls"}, Usage: "list the workflows",
			Flags: []cli.Flag{jsonFlag()}, Action: a.inSession(0, 0, listWorkflows),
		},
		{
			Name: "run", ArgsUsage: "NAME [key=value ...]", Usage: "run a workflow, under one budget and with one result", Metadata: printsResult,
			Action: func(ctx context.Context, command *cli.Command) error {
				args, err := arguments(command, 1, command.NArg())
				if err == nil {
					_, err = a.readInput(ctx, true)
				}
				if err == nil {
					a.do(ctx, run.Task{}, workflow.Run(args[0], args[1:]))
				}
				return err
			},
		},
	}}}
}

type workflowRow struct {
	Name        string             `json:"name"`
	Description string             `json:"description"`
	Inputs      []schemas.Argument `json:"inputs"`
	Path        string             `json:"path"`
}

func listWorkflows(ctx context.Context, s opened) error {
	workflows, rows := []workflowRow{}, [][]string{{"NAME", "INPUTS", "DESCRIPTION"}}
	for _, found := range workflow.List(ctx, s.Library()) {
		if found.Problem != nil {
			printWarning(found.Problem.Error())
			continue
		}
		var inputs []string
		for _, input := range found.Inputs {
			inputs = append(inputs, input.Name)
		}
		workflows = append(workflows, workflowRow{found.Name, found.Description, append([]schemas.Argument{}, found.Inputs...), found.Path})
		rows = append(rows, []string{found.Name, strings.Join(inputs, " "), found.Description})
	}
	if s.command.Bool("json") {
		return printJSON(workflows)
	}
	return printTable(rows)
}
