package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/errand/errand/persist"
	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/undo"
	"github.com/errand/errand/schemas"
)

const (
	defaultPageSize = 20
	maxPageSize     = 1000
)

func (a *app) sessionCommands() []*cli.Command {
	return []*cli.Command{
		{
			Name: "session", Aliases: []string{"sessions"},
			Usage: "list, show, fork, rename, delete, export or import sessions", Commands: a.storeCommands(),
		},
	}
}

// storeCommands are the commands on stored sessions.
func (a *app) storeCommands() []*cli.Command {
	page, pageSize := 1, defaultPageSize
	return []*cli.Command{
		{
			Name: "list", Aliases: []string{"ls"}, Usage: "list sessions, the most recently active first",
			Flags: []cli.Flag{
				countFlag(&page, "page", "show page `N` (1)"), countFlag(&pageSize, "page-size", "show `N` sessions a page (20, at most 1000)"),
				&cli.BoolFlag{Name: "here", Usage: "only this workspace's"}, jsonFlag(),
			},
			Action: a.withStore(0, 0, func(ctx context.Context, s stored) error { return s.list(ctx, page, pageSize) }),
		},
		{
			Name: "show", ArgsUsage: "SESSION", Usage: "print a session's whole history as Markdown",
			Flags: []cli.Flag{jsonFlag()}, Action: a.withSession(1, 1, showSession),
		},
		{
			Name: "fork", ArgsUsage: "SESSION", Usage: "start a new session from where one stands, and print its id",
			Action: a.withSession(1, 1, forkSession),
		},
		{Name: "rename", ArgsUsage: "SESSION NAME", Usage: "rename a session", Action: a.withSession(2, 2,
			func(ctx context.Context, s stored, session persist.Session) error {
				return s.Rename(ctx, session.ID, s.args[1])
			})},
		{Name: "delete", Aliases: []string{"rm"}, ArgsUsage: "SESSION", Usage: "delete a session, but not its forks", Action: a.withSession(1, 1,
			func(ctx context.Context, s stored, session persist.Session) error {
				return cmp.Or(undo.DeleteSession(ctx, s.Store, s.settings, session.ID), s.Shrink(ctx))
			})},
		{Name: "export", ArgsUsage: "SESSION", Usage: "print a session as JSON, for import elsewhere", Action: a.withSession(1, 1, showSession)},
		{
			Name: "import", ArgsUsage: "[FILE]", Usage: "add an exported session, from FILE or stdin, to this workspace, and print its id",
			Action: a.withStore(0, 1, a.importSession),
		},
	}
}

// stored is what a command on the store works with.
type stored struct {
	*persist.Store
	settings *config.Settings
	command  *cli.Command
	args     []string
}

func (a *app) withStore(least, most int, act func(context.Context, stored) error) cli.ActionFunc {
	return func(ctx context.Context, command *cli.Command) error {
		args, err := arguments(command, least, most)
		if err != nil {
			return err
		}
		settings, err := config.Locate(a.options.Source)
		if err != nil {
			return err
		}
		path := settings.DBPath(a.options.DBPath)
		if path == "" {
			return schemas.Setup("store", "there is no home folder to find sessions in").Fix("pass --db-path")
		}
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) && command.Name != "import" {
			path = persist.InMemory // Looking at sessions must not create a store.
		}
		store, err := persist.Open(ctx, path)
		if err != nil {
			return err
		}
		defer store.Close()
		return act(ctx, stored{store, settings, command, args})
	}
}

func (a *app) withSession(least, most int, act func(context.Context, stored, persist.Session) error) cli.ActionFunc {
	return a.withStore(least, most, func(ctx context.Context, s stored) error {
		session, err := s.Find(ctx, s.args[0], s.settings.Dir)
		if err != nil {
			return err
		}
		return act(ctx, s, session)
	})
}

// sessionRow is a session with the status of its last run, and the cost of all its runs.
type sessionRow struct {
	persist.Session
	Status  string   `json:"status"`
	CostUSD *float64 `json:"cost_usd"`
}

func (s stored) list(ctx context.Context, page, pageSize int) error {
	if pageSize > maxPageSize {
		return schemas.Setup("bad_flag", "--page-size is at most %d", maxPageSize).Fix("get the rest with --page")
	}
	query := persist.Query{Offset: (min(page, 1<<40) - 1) * pageSize, Limit: pageSize}
	if s.command.Bool("here") {
		query.Cwd = s.settings.Dir
	}
	found, err := s.List(ctx, query)
	if err != nil {
		return err
	}
	sessions := make([]sessionRow, len(found))
	for i, session := range found {
		state, err := s.State(ctx, session.ID)
		if err != nil {
			return err
		}
		sessions[i] = sessionRow{session, cmp.Or(string(state.Status), "unfinished"), state.Usage.CostUSD}
	}
	if s.command.Bool("json") {
		return printJSON(sessions)
	}
	rows := [][]string{{"ID", "NAME", "LAST ACTIVE", "STATUS", "COST", "WORKSPACE", "TITLE"}}
	for _, session := range sessions {
		cost := "unknown"
		if session.CostUSD != nil {
			cost = fmt.Sprintf("$%.4f", *session.CostUSD)
		}
		rows = append(rows, []string{
			session.ID, session.Name, session.Updated.Local().Format(time.DateTime), session.Status, cost, session.Cwd, oneLine(session.Title, 50),
		})
	}
	return printTable(rows)
}

func showSession(ctx context.Context, s stored, session persist.Session) error {
	export, err := s.Export(ctx, session)
	if err != nil {
		return err
	}
	if s.command.Name == "export" || s.command.Bool("json") {
		return printJSON(export)
	}
	var text strings.Builder
	if err := export.Markdown(&text); err != nil {
		return err
	}
	if isTerminal(os.Stdout) {
		return printText(withoutControls(text.String()))
	}
	return printText(text.String())
}

func forkSession(ctx context.Context, s stored, session persist.Session) error {
	fork, err := s.Fork(ctx, session)
	if err != nil {
		return err
	}
	return printText(fork.ID + "\n")
}

func (a *app) importSession(ctx context.Context, s stored) error {
	path := s.args[0]
	if path == "" && isTerminal(os.Stdin) {
		return schemas.Setup("bad_flag", "there is nothing to import").Fix("name the file that errand session export wrote")
	} else if path == "" {
		path = "-"
	}
	text, err := a.readFileOrStdin(ctx, "the export", path, persist.MaxExportBytes)
	if err != nil {
		return err
	}
	export, err := persist.ReadExport(bytes.NewReader(text))
	if err != nil {
		return err
	}
	session, err := s.Import(ctx, export, s.settings.Dir)
	if err != nil {
		return err
	}
	return printText(session.ID + "\n")
}
