package cli

import "github.com/urfave/cli/v3"

func (a *app) workflowCommands() []*cli.Command { return nil }
