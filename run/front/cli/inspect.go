package cli

import (
	"context"

	"github.com/goccy/go-yaml"
	"github.com/urfave/cli/v3"

	"github.com/errand/errand/run"
)

// opened is what a command on the settings and the workspace works with.
type opened struct {
	*run.Session
	command *cli.Command
	args    []string
}

// inSession runs a command in a session that stores nothing.
func (a *app) inSession(least, most int, act func(context.Context, opened) error) cli.ActionFunc {
	return func(ctx context.Context, command *cli.Command) error {
		args, err := arguments(command, least, most)
		if err != nil {
			return err
		}
		options := a.options
		options.Flags.NoSession = true
		session, err := run.Open(ctx, options)
		if err != nil {
			return err
		}
		defer session.Close()
		err = act(ctx, opened{session, command, args})
		for _, warning := range session.Warnings() {
			printWarning(warning)
		}
		return session.Workspace().Masker().MaskError(err)
	}
}

// printMasked prints a value as JSON or YAML, with its secrets hidden.
func (s opened) printMasked(value any) error {
	text, err := marshalJSON(value)
	if err != nil {
		return err
	}
	text = s.Workspace().Masker().MaskJSON(text)
	if !s.command.Bool("json") {
		if text, err = yaml.JSONToYAML(text); err != nil {
			return err
		}
	}
	return printText(string(text))
}

// printRows prints a table with its secrets hidden.
func (s opened) printRows(rows [][]string) error {
	for _, row := range rows {
		for i := range row {
			row[i] = s.Workspace().Masker().Mask(row[i])
		}
	}
	return printTable(rows)
}
