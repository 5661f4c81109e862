package cli

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/errand/errand/providers/catalog"
	"github.com/errand/errand/providers/vendors"
)

func (a *app) modelCommands() []*cli.Command {
	return []*cli.Command{{
		Name: "model", Aliases: []string{"models"}, Usage: "list and inspect models",
		Commands: []*cli.Command{
			{
				Name: "list", Aliases: []string{"ls"}, Usage: "list the profiles", Action: a.inSession(0, 0, listModels),
				Flags: []cli.Flag{&cli.BoolFlag{Name: "remote", Usage: "ask the provider of --model what it has"}, jsonFlag()},
			},
			{
				Name: "info", ArgsUsage: "[MODEL]", Usage: "show a model's profile, sizes and prices",
				Flags: []cli.Flag{jsonFlag()}, Action: a.inSession(0, 1, showModel),
			},
			{Name: "update", Usage: "fetch current prices and limits", Flags: []cli.Flag{jsonFlag()}, Action: a.inSession(0, 0, updateCatalog)},
			{
				Name: "system-prompt", ArgsUsage: "[MODEL]",
				Usage: "print the system prompt that a run here would get", Action: a.inSession(0, 1, showSystemPrompt),
			},
		},
	}, a.accountCommand()}
}

type modelRow struct {
	Ref           string `json:"ref"`
	DisplayName   string `json:"display_name"`
	Type          string `json:"type"`
	ID            string `json:"id"`
	ContextWindow int    `json:"context_window"`
	Default       bool   `json:"default"`
}

func listModels(ctx context.Context, s opened) error {
	if s.command.Bool("remote") {
		return listRemoteModels(ctx, s)
	}
	profiles := s.Settings().Models
	chosen, err := s.Profile("")
	if len(profiles) == 0 && err == nil {
		profiles = append(profiles, chosen)
	}
	models, rows := []modelRow{}, [][]string{{"REF", "MODEL", "WINDOW", "NAME"}}
	for _, profile := range profiles {
		profile = s.Models().Describe(profile)
		model := modelRow{profile.Ref, profile.DisplayName, profile.Type, profile.ID, profile.ContextWindow, profile.Ref == chosen.Ref}
		row := []string{model.Ref, profile.Name(), "unknown", model.DisplayName}
		if model.ContextWindow > 0 {
			row[2] = strconv.Itoa(model.ContextWindow)
		}
		if model.Default {
			row[3] += " (default)"
		}
		models, rows = append(models, model), append(rows, row)
	}
	if s.command.Bool("json") {
		return printJSON(models)
	}
	if len(models) == 0 {
		return printText("There are no profiles. Set a vendor's key, pass --model TYPE/ID, or add models to errand.yaml.\n")
	}
	return printTable(rows)
}

func listRemoteModels(ctx context.Context, s opened) error {
	profile, err := s.Profile("")
	if err != nil {
		return err
	}
	connection, err := s.Models().Connect(profile)
	if err != nil {
		return err
	}
	ids, err := connection.ListModels(ctx)
	if err != nil {
		return err
	}
	if s.command.Bool("json") {
		return printJSON(append([]string{}, ids...))
	}
	var text strings.Builder
	for _, id := range ids {
		fmt.Fprintf(&text, "%s/%s\n", profile.Type, oneLine(id, 200))
	}
	return printText(text.String())
}

func updateCatalog(ctx context.Context, s opened) error {
	updated, err := catalog.Update(ctx, s.Settings().ConfigDir, s.Settings().Env.Get)
	if err != nil {
		return err
	}
	if s.command.Bool("json") {
		return printJSON(updated)
	}
	return printText(fmt.Sprintf("Wrote %d models to %s: %d new and %d changed.\n",
		updated.Models, updated.Path, updated.Added, updated.Changed))
}

func showModel(_ context.Context, s opened) error {
	profile, err := s.Profile(s.args[0])
	if profile.ID == "" { // A variable that is not set matters only to a run.
		return err
	}
	return cmp.Or(vendors.Check(profile), s.printMasked(s.Models().Describe(profile)))
}

func showSystemPrompt(ctx context.Context, s opened) error {
	profile, err := s.Profile(s.args[0])
	if profile.ID == "" && cmp.Or(s.args[0], s.command.String("model")) != "" {
		return err
	}
	profile = s.Models().Describe(profile)
	system, _, err := s.Library().System(ctx, &profile)
	if err != nil {
		return err
	}
	return printText(s.Workspace().Masker().Mask(system+s.Instructions()) + "\n")
}
