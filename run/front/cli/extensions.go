package cli

import "github.com/urfave/cli/v3"

func (a *app) extensionCommands() []*cli.Command { return nil }
