package cli

import "github.com/urfave/cli/v3"

func (a *app) batchCommands() []*cli.Command { return nil }
