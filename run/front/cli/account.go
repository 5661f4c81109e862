package cli

import (
	"context"
	"os"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/errand/errand/providers/auth"
	"github.com/errand/errand/run/config"
	"github.com/errand/errand/schemas"
)

const watchEvery = time.Second

func (a *app) accountCommand() *cli.Command {
	return &cli.Command{Name: "account", Usage: "sign in to a provider's account, and see its usage", Commands: []*cli.Command{
		{
			Name: "login", ArgsUsage: "PROVIDER",
			Usage: "sign in to openai or anthropic, for profiles with auth_method: oauth", Action: a.withAccount(login),
		},
		{Name: "logout", ArgsUsage: "PROVIDER", Usage: "forget a provider's tokens", Action: a.withAccount(logout)},
		{Name: "usage", ArgsUsage: "PROVIDER", Usage: "show how much of the plan is used", Action: a.withAccount(showUsage), Flags: []cli.Flag{
			&cli.BoolFlag{Name: "watch", Aliases: []string{"W"}, Usage: "ask again every second, until interrupted"},
			&cli.BoolFlag{Name: "raw", Aliases: []string{"json"}, Usage: "print the provider's answer as it came"},
		}},
	}}
}

// account is what a command on a provider's account works with.
type account struct {
	provider string
	options  auth.Options
	command  *cli.Command
}

func (a *app) withAccount(act func(context.Context, account) error) cli.ActionFunc {
	return func(ctx context.Context, command *cli.Command) error {
		args, err := arguments(command, 1, 1)
		if err != nil {
			return err
		}
		settings, err := config.Locate(a.options.Source)
		if err != nil {
			return err
		}
		options := auth.Options{Getenv: settings.Env.Get, ConfigDir: settings.ConfigDir, Out: os.Stdout, In: os.Stdin, BaseURL: a.options.BaseURL}
		return act(ctx, account{strings.ToLower(args[0]), options, command})
	}
}

func login(ctx context.Context, a account) error { return auth.Login(ctx, a.provider, a.options) }

func logout(ctx context.Context, a account) error {
	found, err := auth.Logout(ctx, a.provider, a.options)
	switch {
	case err != nil:
		return err
	case found:
		return printText("Signed out of " + a.provider + ".\n")
	}
	return printText("Nobody was signed in to " + a.provider + ".\n")
}

func showUsage(ctx context.Context, a account) error {
	watch, raw := a.command.Bool("watch"), a.command.Bool("raw")
	if watch && raw {
		return schemas.Setup("bad_flag", "--watch cannot go with --raw").Fix("leave one out")
	}
	for {
		report, err := auth.Usage(ctx, a.provider, a.options)
		if watch && ctx.Err() != nil {
			return nil // An interrupt is the only way to end a watch.
		}
		if err != nil {
			return err
		}
		text := withoutControls(report.String())
		if raw {
			text = strings.TrimSpace(string(report.Raw)) + "\n"
		} else if watch && isTerminal(os.Stdout) {
			text = "\x1b[H\x1b[2J" + text
		}
		if err := printText(text); err != nil || !watch {
			return err
		}
		select {
		case <-time.After(watchEvery):
		case <-ctx.Done():
			return nil
		}
	}
}
