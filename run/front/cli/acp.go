package cli

import "github.com/urfave/cli/v3"

func (a *app) acpCommands() []*cli.Command {
	return []*cli.Command{{Name: "acp", Usage: "serve an editor over the Agent Client Protocol, and manage its sessions", Commands: a.storeCommands()}}
}
