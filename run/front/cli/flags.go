package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/errand/errand/schemas"
)

// The groups of flags, in the order that help shows them.
const (
	groupTask     = "What to do"
	groupModel    = "Model"
	groupBudgets  = "Budgets"
	groupChecks   = "What completed requires"
	groupSafety   = "Safety"
	groupOutput   = "Output"
	groupFindings = "Findings"
	groupChanges  = "Changes"
	groupSessions = "Sessions"
	groupSettings = "Settings"
)

// flags returns the flags of a run. Every command inherits them, and obeyed says which of them each one takes.
func (a *app) flags() []cli.Flag {
	o, f := &a.options, &a.options.Flags
	return slices.Concat(group(groupTask,
		textFlag(&f.PromptFile, "prompt-file", "read the prompt from `FILE`"),
		listFlag(&f.Attach, "attach", "show the model `FILE`: text, image, PDF, audio or video"),
		paragraphsFlag(&f.Instructions, "instructions", "add `TEXT` to the system prompt"),
		textFlag(&a.taskFile, "task", "read a JSON task from `FILE`, or from stdin with -"),
		switchFlag(&a.stdin, "stdin", "read stdin to its end, however long it takes"),
		switchFlag(&a.noStdin, "no-stdin", "leave stdin alone"),
	), group(groupModel,
		textFlag(&f.Model, "model", "the `MODEL`: a profile's ref, or TYPE/ID", "m"),
		textFlag(&o.BaseURL, "base-url", "send the model's requests to `URL`"),
		textFlag(&f.Thinking, "thinking", "reason at `LEVEL`, such as low or high, or a number of tokens"),
		listFlag(&f.Fallback, "fallback", "carry on with `MODEL` if the provider fails"),
		textFlag(&f.SubtaskModel, "subtask-model", "let the model hand reading and searching to `MODEL`"),
		switchFlag(&f.Economy, "economy", "use the vendor's slower tier, at half the price"),
		textFlag(&f.Record, "record", "keep the model's replies in `FILE`"),
		textFlag(&f.Replay, "replay", "run the tools on the replies in `FILE`, with no key and no cost"),
	), group(groupBudgets,
		countFlag(&f.MaxSteps, "max-steps", "stop after `N` model replies (100)"),
		countFlag(&f.MaxToolCalls, "max-tool-calls", "stop after `N` tool calls"),
		countFlag(&f.MaxTokens, "max-tokens", "stop after `N` tokens, input and output together"),
		dollarsFlag(&f.MaxCost, "max-cost", "stop after spending `USD`"),
		parsedFlag("timeout", "stop after `DURATION`, such as 90s or 10m (1h)", func(text string) (err error) {
			f.Timeout, err = schemas.ParseDuration(text)
			return err
		}),
	), group(groupChecks,
		textFlag(&o.Setup, "setup", "first run `COMMAND`, as you and with network, to install dependencies"),
		textFlag(&o.Prepare, "prepare", "then run `COMMAND` in the same way, such as an upgrade or a codemod; its changes are part of the work"),
		textFlag(&f.Verify, "verify", "`COMMAND` must pass on a clean tree with the changes, and with the tests that were there"),
		switchFlag(&f.AllowFailing, "allow-failing", "tests that failed before may still fail"),
		listFlag(&f.EditTests, "edit-tests", "tests and test data that match `GLOB` may be edited, and must still pass"),
		switchFlag(&f.AllowTestChanges, "allow-test-changes", "let the changes remove tests, and alter what the check runs"),
		listFlag(&f.TestReport, "test-report", "take the tests' names from the JUnit XML that the check writes to `GLOB`"),
		listFlag(&f.FailOn, "fail-on", "fail if the work needs attention of these comma-separated `KINDS`, or all"),
		switchFlag(&f.QuickVerify, "quick-verify", "run the check only once, in place"),
		switchFlag(&f.ExpectFix, "expect-fix", "the check must fail without the changes"),
		countFlag(&f.Mutants, "mutants", "plant up to `N` faults in the changed lines, and report those that the tests miss"),
		textFlag(&f.Holdout, "holdout", "the check must also pass with the files in `DIR`, which the model never sees"),
		textFlag(&f.Judge, "judge", "`MODEL` reviews the changes, and may veto them"),
		listFlag(&f.Protect, "protect", "paths that match `GLOB` must end unchanged"),
		switchFlag(&f.ExpectChanges, "expect-changes", "some file must change"),
		switchFlag(&f.FailOnDenied, "fail-on-denied", "no action may be denied"),
		parsedFlag("output-schema", "output must match the JSON Schema in `FILE`", func(path string) (err error) {
			f.OutputSchema, err = json.Marshal(path)
			return err
		}),
		countFlag(&f.Attempts, "attempts", "try up to `N` times, each from the original tree"),
		textFlag(&f.Escalate, "escalate", "use `MODEL` after a failed attempt"),
		countFlag(&f.Candidates, "candidates", "run `N` attempts at once, and keep the one that does best on the others' tests"),
		listFlag(&f.CandidateModel, "candidate-model", "give the candidates `MODEL`, in turn"),
	), a.safetyFlags(), group(groupOutput,
		choiceFlag(&a.format, "format", "print the result as `FORMAT`: json, or text for the answer alone", []string{"json", "text"}),
		textFlag(&f.Events, "events", "write JSONL events to `FILE`"),
		textFlag(&f.Diff, "diff", "write the changes to `FILE`, as a patch for git apply"),
		textFlag(&f.Report, "report", "write an HTML report to `FILE`"),
		switchFlag(&a.quiet, "quiet", "show no progress on stderr", "q"),
		switchFlag(&a.verbose, "verbose", "also show reasoning and tool output"),
		switchFlag(&a.debug, "debug", "show every event as JSON"),
	), group(groupFindings,
		switchFlag(&f.Findings, "findings", "return findings in output, each at lines that exist"),
		textFlag(&f.SARIF, "sarif", "write the findings to `FILE` as SARIF 2.1.0"),
		textFlag(&f.CodeQuality, "code-quality", "write the findings to `FILE` as GitLab's code quality report"),
	), group(groupChanges,
		switchFlag(&f.DryRun, "dry-run", "work on a copy, and report the changes"),
		switchFlag(&f.RollbackOnFailure, "rollback-on-failure", "restore the tree unless the run completes"),
		switchFlag(&f.Plan, "plan", "only look, and return a plan in output"),
	), group(groupSessions,
		textFlag(&f.Resume, "resume", "go on with `SESSION`: an id, a name, or latest, which is the default"),
		switchFlag(&f.FromSummary, "from-summary", "resume from a summary, not the whole history"),
		textFlag(&f.SessionName, "session-name", "call the session `NAME`"),
		switchFlag(&f.NoSession, "no-session", "store nothing"),
		textFlag(&o.DBPath, "db-path", "keep sessions in `FILE`"),
	), group(groupSettings,
		textFlag(&o.Dir, "cwd", "work in `DIR`"),
		textFlag(&o.File, "config", "load settings from `FILE`"),
		listFlag(&o.MCPFiles, "mcp-config", "add the MCP servers in `FILE`, which is like .mcp.json"),
		textFlag(&o.EnvFile, "env-file", "load variables from `FILE`"),
		switchFlag(&o.Isolated, "isolated", "load nothing from the checkout or your own folders"),
		switchFlag(&o.Trust, "trust", "let the checkout's settings and plugins do anything"),
		&cli.BoolFlag{Name: "version", Aliases: []string{"v"}, Usage: "print the version", Local: true},
	))
}

func (a *app) safetyFlags() []cli.Flag {
	f := &a.options.Flags
	return group(groupSafety,
		choiceFlag(&f.Permissions, "permissions", "the `MODE`: read-only, workspace (the default), ask or full", schemas.Modes),
		listFlag(&f.AllowCommand, "allow-command", "run commands that start with `WORDS` without approval"),
		&cli.BoolFlag{Name: "allow-network", Usage: "let commands reach the network",
			Action: func(_ context.Context, _ *cli.Command, on bool) error {
				f.AllowNetwork = &on
				return nil
			}},
		listFlag(&f.AllowHost, "allow-host", "let commands reach `HOST[:PORT]`; *. covers subdomains"),
		&cli.IntSliceFlag{Name: "allow-port", Usage: "let commands reach port `N` of this machine's loopback (repeatable)",
			Config: cli.IntegerConfig{Base: 10}, Validator: func(ports []int) error {
				f.AllowPort = slices.Clone(ports)
				return nil
			}},
		listFlag(&f.AllowRead, "allow-read", "open `PATH` for reading"),
		listFlag(&f.AllowWrite, "allow-write", "open `DIR` for writing"),
		listFlag(&f.PassEnv, "pass-env", "let commands see the secret variable `NAME`"),
		listFlag(&f.DenyPath, "deny-path", "close the paths that match `GLOB`"),
		&cli.StringSliceFlag{Name: "tools", Usage: "offer only the tools in the comma-separated `LIST`",
			Action: func(_ context.Context, _ *cli.Command, lists []string) error {
				f.Tools = append(schemas.List{}, strings.FieldsFunc(strings.Join(lists, ","), func(r rune) bool { return r == ',' || r == ' ' })...)
				return nil
			}},
		switchFlag(&f.RequireSandbox, "require-sandbox", "fail unless every guarantee of the sandbox holds"),
	)
}

func group(name string, flags ...cli.Flag) []cli.Flag {
	for _, flag := range flags {
		flag.(cli.CategorizableFlag).SetCategory(name)
	}
	return flags
}

// notEmpty catches the unset shell variable that would otherwise switch a check or a limit off.
func notEmpty(value string) error {
	if strings.TrimSpace(value) == "" {
		return errors.New("it is empty")
	}
	return nil
}

func textFlag(into *string, name, usage string, aliases ...string) cli.Flag {
	return &cli.StringFlag{
		Name: name, Aliases: aliases, Usage: usage, Destination: into, Validator: notEmpty,
		OnlyOnce: name == "verify" || name == "setup" || name == "prepare",
	}
}

func switchFlag(into *bool, name, usage string, aliases ...string) cli.Flag {
	return &cli.BoolFlag{Name: name, Aliases: aliases, Usage: usage, Destination: into}
}

func listFlag(into *schemas.List, name, usage string) cli.Flag {
	return &cli.StringSliceFlag{Name: name, Usage: usage + " (repeatable)", Validator: func(values []string) error {
		*into = slices.Clone(values)
		return notEmpty(values[len(values)-1])
	}}
}

// paragraphsFlag makes each use of a flag one paragraph of a text.
func paragraphsFlag(into *string, name, usage string) cli.Flag {
	return &cli.StringSliceFlag{Name: name, Usage: usage + " (repeatable)", Validator: func(values []string) error {
		*into = strings.Join(values, "\n\n")
		return notEmpty(values[len(values)-1])
	}}
}

func parsedFlag(name, usage string, parse func(string) error) cli.Flag {
	return &cli.StringFlag{Name: name, Usage: usage, Validator: func(text string) error {
		if err := notEmpty(text); err != nil {
			return err
		}
		return parse(text)
	}}
}

func choiceFlag[T ~string](into *T, name, usage string, choices []T) cli.Flag {
	return parsedFlag(name, usage, func(text string) error {
		if !slices.Contains(choices, T(text)) {
			return fmt.Errorf("it must be one of %v", choices)
		}
		*into = T(text)
		return nil
	})
}

func countFlag(into *int, name, usage string) cli.Flag {
	return parsedFlag(name, usage, func(text string) error {
		if json.Unmarshal([]byte(text), into) != nil || *into < 1 {
			return errors.New("it must be a whole number, at least 1")
		}
		return nil
	})
}

func dollarsFlag(into *float64, name, usage string) cli.Flag {
	return parsedFlag(name, usage, func(text string) error {
		if _, err := fmt.Sscanf(text+"\n", "%g\n", into); err != nil || !(*into > 0) || math.IsInf(*into, 0) {
			return errors.New("it must be an amount in US dollars above 0, such as 0.50")
		}
		return nil
	})
}

func jsonFlag() cli.Flag { return &cli.BoolFlag{Name: "json", Usage: "print JSON"} }
