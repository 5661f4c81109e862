package cli

import (
	"cmp"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/errand/errand/schemas"
)

// obeyed says which of the shared flags each command obeys. The rest are refused, because a command that ignored
// --dry-run or --permissions would do for real what the caller meant to prevent.
//
// An entry is a flag, a group of flags, or a flag after "-" to leave it out. A command that is not listed has its parent's
// entry. Every command also takes the flags that say where the settings are and how much progress to show.
var obeyed = map[string][]string{
	"":    anyRun,
	"run": anyRun,
	"batch": slices.Concat(anyRun, []string{
		"-task", "-prompt-file", "-stdin", "-diff", "-events", "-record", "-resume", "-from-summary", "-session-name", "-sarif", "-code-quality",
	}),
	"batch merge": {"report", "format", "no-stdin", "timeout"},
	"batch apply": slices.Concat(verdict, []string{
		"no-stdin", "timeout", "protect", groupSafety, groupOutput, "dry-run", "no-session", "db-path",
	}),
	"prove": {
		"no-stdin", "timeout", groupChecks, "-output-schema", "-attempts", "-escalate", "-candidates", "-candidate-model",
		"-judge", groupSafety, groupOutput, "dry-run", "no-session",
		"-prepare",
	},
	"eval":      {},
	"eval make": {"no-stdin", "timeout", "setup", "verify", "allow-failing", "test-report", groupSafety, "no-session"},
	"eval run": {
		"instructions", "no-stdin", groupModel, "-record", "-replay", "-economy", groupBudgets, groupSafety, "report", "no-session",
		groupChecks, "-allow-failing", "-test-report", "-quick-verify", "-holdout", "-output-schema", "-candidate-model", "-prepare",
	},
	"workflow": inspecting,
	"workflow run": slices.Concat(anyRun, []string{
		"-task", "-prompt-file", "-output-schema", "-plan", "-attempts", "-escalate", "-candidates", "-candidate-model",
		"-from-summary",
	}),
	"acp": {"db-path", "timeout"},
	"acp serve": {
		"instructions", groupModel, "-record", "-replay", "-economy", groupBudgets, groupChecks,
		"-output-schema", groupSafety, "rollback-on-failure", "db-path", "no-session",
		"-candidates", "-candidate-model",
		"-prepare",
	},
	"mcp":       slices.Concat(inspecting, []string{"timeout"}),
	"mcp serve": slices.Concat(anyRun, []string{"-task", "-prompt-file", "-stdin", "-format", "-prepare"}),
	"tool": {
		"model", "base-url", "no-stdin", "timeout", groupChecks, "-output-schema", "-attempts", "-escalate", "-candidates",
		"-candidate-model",
		"-judge", groupSafety, groupOutput,
		"dry-run", "rollback-on-failure", groupSessions, "-from-summary",
		"-prepare",
	},
	"commit": slices.Concat(verdict, []string{
		groupModel, "-subtask-model", groupBudgets, "no-stdin", "fail-on-denied", groupSafety, groupOutput, "dry-run", "no-session",
	}),
	"review": {
		"instructions", groupModel, groupBudgets, groupChecks, groupSafety, "events", "diff", "report", "rollback-on-failure", "db-path",
		"-candidates", "-candidate-model",
		"-prepare",
	},
	"undo":                {"db-path", "dry-run"},
	"session":             {"db-path", "timeout"},
	"model":               inspecting,
	"model system-prompt": slices.Concat(inspecting, []string{"instructions"}),
	"model update":        {"no-stdin"},
	"commands":            inspecting,
	"doctor":              inspecting,
}

var (
	anyRun  = []string{groupTask, groupModel, groupBudgets, groupChecks, groupSafety, groupOutput, groupFindings, groupChanges, groupSessions}
	verdict = []string{
		"setup", "verify", "allow-failing", "edit-tests", "allow-test-changes", "test-report", "fail-on", "quick-verify", "expect-fix",
		"mutants",
	}
	// inspecting is for commands that show what a run with the same flags would get.
	inspecting = []string{"model", "base-url", groupSafety, "db-path", "no-session", "no-stdin"}
)

// instead says what to do in place of a flag that a command refuses.
var instead = map[string]string{
	"batch task":         "name the file of tasks as the argument",
	"batch prompt-file":  "give each task a prompt_file, or share a file with --attach",
	"batch diff":         "use --patch-dir",
	"batch events":       "use --events-dir",
	"batch record":       "record one task with errand --task",
	"batch resume":       "the same command resumes a batch",
	"batch from-summary": "give it to a task that has resume",
	"batch session-name": "give each task a session_name",
	"workflow run task":  "give its inputs as key=value",
}

func pathOfCommand(command *cli.Command) string { return strings.Join(command.Path()[1:], " ") }

// obeys reports whether a command obeys one of the shared flags.
func obeys(command *cli.Command, flag cli.Flag) bool {
	name, category := flag.Names()[0], flag.(cli.CategorizableFlag).GetCategory()
	entry, listed := obeyed[pathOfCommand(command)]
	if !listed {
		entry = obeyed[command.Path()[1]]
	}
	return category == "" || category == groupSettings || slices.Contains([]string{"quiet", "verbose", "debug"}, name) ||
		((slices.Contains(entry, name) || slices.Contains(entry, category)) && !slices.Contains(entry, "-"+name))
}

// refuseIgnored fails if a shared flag was given that the command would not obey.
func refuseIgnored(command *cli.Command) error {
	for _, flag := range command.Root().Flags {
		if name := flag.Names()[0]; flag.IsSet() && !obeys(command, flag) {
			hint := cmp.Or(instead[pathOfCommand(command)+" "+name], "leave it out; "+command.FullName()+" --help lists the flags that it takes")
			return schemas.Setup("bad_flag", "%s does not take --%s", command.FullName(), name).Fix("%s", hint)
		}
	}
	return nil
}
