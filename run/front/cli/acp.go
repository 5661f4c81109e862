package cli

import (
	"context"
	"os"

	"github.com/urfave/cli/v3"

	"github.com/errand/errand/run/front/acp"
)

func (a *app) acpCommands() []*cli.Command {
	serve := &cli.Command{Name: "serve", Usage: "speak the protocol on stdin and stdout; budgets hold for each prompt", Action: a.serveEditor}
	return []*cli.Command{{
		Name: "acp", Usage: "serve an editor over the Agent Client Protocol, and manage its sessions",
		Commands: append([]*cli.Command{serve}, a.storeCommands()...),
	}}
}

func (a *app) serveEditor(ctx context.Context, command *cli.Command) error {
	if _, err := arguments(command, 0, 0); err != nil {
		return err
	}
	return acp.Serve(ctx, a.options, os.Stdin, os.Stdout)
}
