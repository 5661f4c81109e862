package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/errand/errand/persist"
	"github.com/errand/errand/providers/auth"
	"github.com/errand/errand/providers/vendors"
	"github.com/errand/errand/run"
	"github.com/errand/errand/run/internal/text"
	"github.com/errand/errand/run/workspace"
	"github.com/errand/errand/schemas"
)

const doctorWait = 10 * time.Second

// diagnosis is one line of the doctor's report. Only an error would stop a run.
type diagnosis struct {
	Check  string `json:"check"`
	Status string `json:"status"` // ok, warning or error
	Detail string `json:"detail"`
	Hint   string `json:"hint"`
}

type diagnoses []diagnosis

// add records detail, or err with the given status.
func (d *diagnoses) add(check, detail string, err error, status string) {
	if err == nil {
		*d = append(*d, diagnosis{check, "ok", detail, ""})
		return
	}
	failure := schemas.AsError(err)
	*d = append(*d, diagnosis{check, status, failure.Message, failure.Hint})
}

// doctor examines the set-up without using the network.
func (a *app) doctor(ctx context.Context, command *cli.Command) error {
	if _, err := arguments(command, 0, 0); err != nil {
		return err
	}
	found := diagnoses{{"version", "ok", schemas.Version(), ""}}
	options := a.options
	options.Flags.NoSession = true
	session, err := run.Open(ctx, options)
	if err != nil {
		found.add("settings", "", err, "error")
	} else {
		defer session.Close()
		found.add("settings", cmp.Or(strings.Join(session.Settings().Files, ", "), "no files; using the defaults"), nil, "")
		found.examineModels(session)
		found.examineMachine(ctx, session, a.options.DBPath)
		found.examinePrompts(ctx, session)
	}

	var text strings.Builder
	for i := range found {
		item := &found[i]
		if session != nil {
			item.Detail = session.Workspace().Masker().Mask(item.Detail)
		}
		if item.Status == "error" {
			a.exitCode = 2
		}
		text.WriteString(prefixLines(fmt.Sprintf("%-8s %-9s ", item.Status, item.Check), item.Detail))
		if item.Hint != "" {
			text.WriteString(prefixLines(fmt.Sprintf("%18s fix: ", ""), item.Hint))
		}
	}
	if command.Bool("json") {
		return printJSON(found)
	}
	return printText(text.String())
}

func (d *diagnoses) examineModels(session *run.Session) {
	chosen, _ := session.Profile("")
	examine := func(name, status string) {
		profile, err := session.Profile(name)
		var connection *vendors.Connection
		if err == nil {
			connection, err = session.Models().Connect(profile)
		}
		if err != nil {
			d.add("model", "", err, status)
			return
		}
		detail := fmt.Sprintf("%s is %s, and will connect to %s", profile.Ref, profile.Name(), connection.Address)
		if connection.AddressVariable != "" {
			detail += ", from " + connection.AddressVariable
		}
		detail += "; " + connection.Credential
		if !connection.Priced {
			detail += "; its price is unknown"
		}
		d.add("model", detail, nil, "")
		for _, warning := range connection.Warnings {
			*d = append(*d, diagnosis{"model", "warning", warning, ""})
		}
	}
	examine("", "error")
	accounts, err := auth.Status(auth.Options{Getenv: session.Settings().Env.Get, ConfigDir: session.Settings().ConfigDir})
	if err != nil {
		d.add("account", "", err, "warning")
	}
	for _, account := range accounts {
		d.add("account", strings.TrimSpace("signed in to "+account.Provider+" "+account.Email), nil, "")
	}
	for _, ref := range session.Settings().Refs() {
		if ref != chosen.Ref {
			examine(ref, "warning")
		}
	}
}

func (d *diagnoses) examineMachine(ctx context.Context, session *run.Session, dbPath string) {
	ctx, cancel := context.WithTimeout(ctx, doctorWait)
	defer cancel()
	outcome, err := session.Workspace().Run(ctx, workspace.Command{Script: "true", Origin: workspace.ByCaller})
	sandbox := session.Workspace().Sandbox()
	switch {
	case err != nil:
		d.add("sandbox", "", schemas.Setup("sandbox", "cannot run a command: %v", err), "error")
	case outcome.ExitCode != 0:
		d.add("sandbox", "", schemas.Setup("sandbox", "cannot run a command: %s", outcome.Output), "error")
	case sandbox.Level == "none":
		d.add("sandbox", "", schemas.Setup("sandbox", "there is none, so only allowed commands run").
			Fix("pass --allow-command, or --permissions full where the machine is its own sandbox"), "warning")
	default:
		d.add("sandbox", sandbox.Level+": "+strings.Join(sandbox.Guarantees, ", "), nil, "")
	}

	git, err := exec.LookPath("git")
	if err != nil {
		err = schemas.Setup("git", "git is not installed, so the git tool and errand commit will fail").Fix("install git")
	}
	d.add("git", git, err, "warning")

	path := session.Settings().DBPath(dbPath)
	if _, err := os.Stat(path); path == "" {
		d.add("sessions", "", schemas.Setup("store", "there is no home folder to store them in").Fix("pass --db-path"), "warning")
	} else if err != nil {
		d.add("sessions", path+" will be created by the first run", nil, "")
	} else {
		store, err := persist.Open(ctx, path)
		if err == nil {
			_, err = store.List(ctx, persist.Query{Limit: 1})
			store.Close()
		}
		d.add("sessions", path, err, "warning")
	}
}

func (d *diagnoses) examinePrompts(ctx context.Context, session *run.Session) {
	profile, _ := session.Profile("")
	_, files, err := session.Library().System(ctx, &profile)
	commands := session.Library().Commands(ctx)
	d.add("prompts", fmt.Sprintf("%s, %s, %s", text.Count(len(files), "instruction file"), text.Count(len(session.Library().Skills), "skill"),
		text.Count(len(commands), "command")), err, "error")
	for _, path := range files {
		d.add("loaded", path, nil, "")
	}
	for _, skill := range session.Library().Skills {
		d.add("loaded", "skill "+skill.Name+", from "+skill.AbsPath, nil, "")
	}
	for _, name := range slices.Sorted(maps.Keys(session.Settings().MCPServers)) {
		d.add("loaded", "MCP server "+name, nil, "")
	}
	problems := session.Warnings()
	for _, command := range commands {
		if command.Problem != "" {
			problems = append(problems, command.Problem)
		} else {
			d.add("loaded", "command /"+command.Name+", from "+command.Path, nil, "")
		}
	}
	for _, problem := range problems {
		*d = append(*d, diagnosis{"prompts", "warning", problem, ""})
	}
}
