package spec

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand/persist"
	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/schemas"
)

// economyTimeout is the default time budget on a slower tier, where one reply can take an hour.
const economyTimeout = schemas.Duration(24 * time.Hour)

// resolveOpeningKeys resolves the keys that hold for a whole session.
func (r *resolver) resolveOpeningKeys() {
	task, allowed := r.task, &r.Allowed
	r.cwd()
	first(r, "dry_run", &r.DryRun, task.DryRun)
	first(r, "resume", &r.Resume, task.Resume)
	first(r, "no_session", &r.NoSession, task.NoSession)
	first(r, "session_name", &r.SessionName, task.SessionName)

	allowed.AllowCommands = subset(r, "allow_command", &r.AllowCommand, task.AllowCommand, allowed.AllowCommands)
	allowed.AllowHosts = subset(r, "allow_host", &r.AllowHost, task.AllowHost, allowed.AllowHosts)
	allowed.AllowPorts = subset(r, "allow_port", &r.AllowPort, task.AllowPort, allowed.AllowPorts)
	allowed.AllowRead = subset(r, "allow_read", &r.AllowRead, task.AllowRead, allowed.AllowRead)
	allowed.AllowWrite = subset(r, "allow_write", &r.AllowWrite, task.AllowWrite, allowed.AllowWrite)
	allowed.PassEnv = subset(r, "pass_env", &r.PassEnv, task.PassEnv, allowed.PassEnv)
	allowed.DenyPaths = union(r, "deny_path", &r.DenyPath, task.DenyPath, allowed.DenyPaths)
	allowed.RequireSandbox = first(r, "require_sandbox", &r.RequireSandbox, task.RequireSandbox, allowed.RequireSandbox)
	r.holdout()
	r.network()
	r.tools()
}

// resolveRunKeys resolves the keys that may differ from one run of a session to the next.
func (r *resolver) resolveRunKeys() {
	task, settings := r.task, r.Settings
	first(r, "id", &r.ID, task.ID)
	if r.Prompt != "" || r.PromptFile != "" {
		task.Prompt, task.PromptFile = "", "" // Either flag replaces both keys.
	}
	first(r, "prompt", &r.Prompt, task.Prompt)
	first(r, "prompt_file", &r.PromptFile, task.PromptFile)
	firstList(r, "attach", &r.Attach, task.Attach, nil)
	flagged := r.Instructions
	first(r, "instructions", &r.Instructions, task.Instructions, settings.Instructions)
	r.Instructions = strings.Join(slices.DeleteFunc([]string{settings.Instructions, flagged, task.Instructions},
		func(text string) bool { return text == "" }), "\n\n")
	r.Given = slices.Concat(r.Given, task.Given)
	firstList(r, "output_schema", &r.OutputSchema, task.OutputSchema, nil)
	first(r, "plan", &r.Plan, task.Plan)
	first(r, "from_summary", &r.FromSummary, task.FromSummary)
	r.mode()

	first(r, "model", &r.Model, task.Model)
	first(r, "thinking", &r.Thinking, task.Thinking, string(settings.Thinking))
	firstList(r, "fallback", &r.Fallback, task.Fallback, settings.Fallback)
	first(r, "subtask_model", &r.SubtaskModel, task.SubtaskModel, settings.SubtaskModel)
	first(r, "economy", &r.Economy, task.Economy, settings.Economy && !r.Attended) // A person in an editor cannot wait for hours.
	first(r, "replay", &r.Replay, task.Replay)
	first(r, "escalate", &r.Escalate, task.Escalate)
	if first(r, "attempts", &r.Attempts, task.Attempts) == 0 {
		r.Attempts = 1
		if r.Escalate != "" {
			r.Attempts = 2
		}
	}
	firstList(r, "candidate_model", &r.CandidateModel, task.CandidateModel, nil)
	r.Candidates = cmp.Or(first(r, "candidates", &r.Candidates, task.Candidates), len(r.CandidateModel))

	limit(r, "max_steps", &r.MaxSteps, task.MaxSteps, settings.Limits.MaxSteps)
	limit(r, "max_tool_calls", &r.MaxToolCalls, task.MaxToolCalls, settings.Limits.MaxToolCalls)
	limit(r, "max_tokens", &r.MaxTokens, task.MaxTokens, settings.Limits.MaxTokens)
	limit(r, "max_cost", &r.MaxCost, task.MaxCost, settings.Limits.MaxCost)
	limit(r, "timeout", &r.Timeout, task.Timeout, settings.Limits.Timeout)
	if r.Economy {
		r.Timeout = cmp.Or(r.Timeout, economyTimeout)
	}
	r.MaxSteps, r.Timeout = cmp.Or(r.MaxSteps, schemas.DefaultMaxSteps*max(1, r.Candidates)), cmp.Or(r.Timeout, schemas.DefaultTimeout)

	r.checks()
	r.waiver("allow_test_changes", &r.AllowTestChanges, task.AllowTestChanges, settings.AllowTestChanges)
	r.waiver("allow_failing", &r.AllowFailing, task.AllowFailing, settings.AllowFailing)
	r.listWaiver("edit_tests", &r.EditTests, task.EditTests, settings.EditTests)
	r.listWaiver("test_report", &r.TestReport, task.TestReport, settings.TestReport)
	r.failOn()
	r.waiver("quick_verify", &r.QuickVerify, task.QuickVerify, settings.QuickVerify)
	first(r, "expect_fix", &r.ExpectFix, task.ExpectFix)
	r.mutants()
	first(r, "judge", &r.Judge, "", settings.Judge) // A task cannot replace the caller's judge.
	if r.Judge == "" {
		first(r, "judge", &r.Judge, task.Judge)
	} else if task.Judge != "" && task.Judge != r.Judge {
		r.fail(Widens("judge", task.Judge))
	}
	union(r, "protect", &r.Protect, task.Protect, settings.Protect)
	first(r, "expect_changes", &r.ExpectChanges, task.ExpectChanges)
	first(r, "fail_on_denied", &r.FailOnDenied, task.FailOnDenied)
	first(r, "rollback_on_failure", &r.RollbackOnFailure, task.RollbackOnFailure)

	r.output("events", &r.Events, task.Events)
	r.output("diff", &r.Diff, task.Diff)
	r.output("report", &r.Report, task.Report)
	r.output("record", &r.Record, task.Record)
	r.output("sarif", &r.SARIF, task.SARIF)
	r.output("code_quality", &r.CodeQuality, task.CodeQuality)
	r.Findings = first(r, "findings", &r.Findings, task.Findings) || r.SARIF != "" || r.CodeQuality != ""
}

// keepCallersChecks refuses the keys by which a task would get round the caller's checks.
func (r *resolver) keepCallersChecks() {
	byCaller := func(key string) bool { return r.SetBy(key) == Flag || r.SetBy(key) == Settings }
	callersCheck := len(r.Checks) > 0 && r.Checks[0].SetBy != Task
	if r.Plan && r.SetBy("verify") >= Task {
		r.Warnings = append(r.Warnings, "the check is not run, because a plan changes nothing")
	}
	switch {
	case r.SetBy("plan") == Task && (callersCheck || byCaller("expect_changes") || byCaller("judge")):
		r.fail(schemas.Setup("task_widens", "a task cannot set plan, which would skip the caller's checks").
			Fix("pass --plan, or leave out the checks"))
	case r.SetBy("replay") == Task && byCaller("judge"):
		r.fail(schemas.Setup("task_widens", "a task cannot set replay, which would answer for the caller's judge").
			Fix("pass the recording as --replay"))
	case callersCheck && r.Dir != r.Settings.Dir && !files.Exists(filepath.Join(r.Dir, ".git")):
		r.fail(schemas.Setup("task_widens", "a task cannot set cwd to a part of the project, where the caller's check would test less").
			Fix("give each task its own verify, or pass the folder as --cwd"))
	}
}

// checkCombinations refuses keys that cannot be obeyed together.
func (r *resolver) checkCombinations() {
	r.keepCallersChecks()
	r.checkCandidates()
	switch {
	case r.Prompt != "" && r.PromptFile != "":
		r.fail(schemas.Setup("bad_flag", "there is both a prompt and a prompt file").Fix("give one, and pass more text with --attach"))
	case r.Plan && r.OutputSchema != nil:
		r.fail(schemas.Setup("bad_flag", "--plan has an output of its own").Fix("leave out --plan or --output-schema"))
	case r.Findings && (r.Plan || r.OutputSchema != nil):
		r.fail(schemas.Setup("bad_flag", "findings are an output of their own").Fix("leave out --plan and --output-schema"))
	case r.FromSummary && r.Resume == "":
		r.fail(schemas.Setup("bad_flag", "--from-summary has no session to summarize").Fix("add --resume"))
	case (r.ExpectFix || r.Holdout != "") && r.QuickVerify:
		r.fail(schemas.Setup("bad_flag", "--expect-fix and --holdout need a clean tree").Fix("leave out --quick-verify"))
	case r.QuickVerify &&
		slices.ContainsFunc(r.FailOn, func(kind string) bool { return !slices.Contains([]string{"suppression", "ci", "unnamed"}, kind) }):
		r.fail(schemas.Setup("bad_flag", "with --quick-verify, --fail-on can know only of suppression, ci and unnamed").
			Fix("leave out --quick-verify"))
	case r.AllowFailing && r.QuickVerify:
		r.fail(schemas.Setup("bad_flag", "--allow-failing needs the run before the work").Fix("leave out --quick-verify"))
	case r.Plan && r.SetBy("judge") >= Task:
		r.fail(schemas.Setup("bad_flag", "--plan changes nothing for --judge to review").Fix("leave one of them out"))
	case r.SessionName != "":
		r.fail(persist.CheckName(r.SessionName))
	}
}

// RequireCheck refuses the keys that are about a check, in a run that has none. It is apart from Resolve
// because a session's flags may hold them for the checks that its tasks bring.
func (s Spec) RequireCheck() error {
	for _, key := range aboutCheck {
		if s.SetBy(key) >= Task && s.Verify == "" {
			return schemas.Setup("bad_flag", "%s needs a check to run", FlagOf(key)).Fix("add --verify")
		}
	}
	if s.Mutants == 0 && s.Verify != "" && slices.Contains(s.FailOn, string(schemas.Survivor)) {
		return schemas.Setup("bad_flag", "--fail-on survivor would never fail, because no faults are planted").Fix("add --mutants 10")
	}
	if s.Candidates < 2 && s.SetBy("fail_on") >= Task && slices.Contains(s.FailOn, string(schemas.Disagreement)) &&
		!slices.Contains(s.Settings.FailOn, string(schemas.Disagreement)) {
		return schemas.Setup("bad_flag", "--fail-on disagreement would never fail, because there are no rivals").Fix("add --candidates 3")
	}
	return nil
}

// FailsOn reports whether a kind of attention fails the run.
func (s Spec) FailsOn(kind schemas.Kind) bool {
	return slices.Contains(s.FailOn, string(kind)) || slices.Contains(s.FailOn, schemas.AllKinds)
}

// mutants lets a task ask for more planted faults than the settings do, but not for fewer.
func (r *resolver) mutants() {
	asked := r.task.Mutants
	if asked <= r.Settings.Mutants {
		asked = 0
	}
	switch first(r, "mutants", &r.Mutants, asked, r.Settings.Mutants); {
	case r.Mutants < 0 || r.Mutants > schemas.MaxMutants:
		r.fail(schemas.Setup("bad_flag", "--mutants %d is out of range", r.Mutants).Fix("use 1 to %d", schemas.MaxMutants))
	case r.SetBy("mutants") >= Task && r.QuickVerify:
		r.fail(schemas.Setup("bad_flag", "--mutants needs a clean tree").Fix("leave out --quick-verify"))
	}
}

// failOn splits each source's kinds at their commas, and refuses one that no result could have.
func (r *resolver) failOn() {
	listed := strings.Join(union(r, "fail_on", &r.FailOn, r.task.FailOn, r.Settings.FailOn), ",")
	known := []string{schemas.AllKinds}
	for _, kind := range schemas.Kinds {
		known = append(known, string(kind))
	}
	r.FailOn = nil
	for kind := range strings.FieldsSeq(strings.ReplaceAll(strings.ToLower(listed), ",", " ")) {
		r.FailOn = append(r.FailOn, kind)
		if !slices.Contains(known, kind) {
			r.fail(schemas.Setup("bad_flag", "--fail-on knows no kind %q%s", kind, schemas.Suggest(kind, known)).
				Fix("use %s", strings.Join(known, ", ")))
		}
	}
	if r.FailOn == nil && listed != "" {
		r.fail(schemas.Setup("bad_flag", "--fail-on names no kind").Fix("use %s", strings.Join(known, ", ")))
	}
}

// cwd lets a task choose a folder inside the caller's workspace.
func (r *resolver) cwd() {
	if r.task.Cwd == "" {
		return
	}
	dir, err := Confine(r.Dir, "cwd", r.task.Cwd)
	if err == nil && dir != r.Dir && len(r.Allowed.DenyPaths)+len(r.DenyPath)+len(r.Protect)+len(r.Settings.Protect) > 0 {
		// The caller's globs start at its own workspace, and would miss from another folder.
		err = schemas.Setup("task_widens", "a task cannot set cwd when the caller denies or protects paths").
			Fix("give each task its own deny_path and protect, or pass the folder as --cwd")
	}
	if err == nil {
		dir, err = config.ResolveDir(dir)
	}
	if r.fail(err); err == nil {
		r.Dir, r.Cwd, r.Root, r.origins["cwd"] = dir, dir, RootOf(r.Settings.Dir, dir), Task
	}
}

// holdout makes the folder's path absolute. Inside the workspace the model could not be kept from it.
func (r *resolver) holdout() {
	if first(r, "holdout", &r.Holdout, r.task.Holdout) == "" {
		return
	}
	r.Holdout, _ = filepath.Abs(r.Holdout)
	r.Holdout = files.Real(r.Holdout)
	if files.Within(r.Settings.Dir, r.Holdout) || files.Within(r.Holdout, r.Settings.Dir) {
		r.fail(schemas.Setup("bad_flag", "--holdout %s overlaps the workspace, where the model could read it", r.Holdout).
			Fix("keep the folder outside the workspace"))
	}
}

// network lets a task close a network that the caller opened.
func (r *resolver) network() {
	var setting *bool
	if r.Allowed.AllowNetwork {
		setting = new(true)
	}
	open := *cmp.Or(first(r, "allow_network", &r.AllowNetwork, nil, setting), new(false))
	if asked := r.task.AllowNetwork; asked != nil {
		if *asked && !open {
			r.fail(Widens("allow_network", "true"))
		}
		open, r.AllowNetwork, r.origins["allow_network"] = open && *asked, asked, Task
		if !*asked && r.task.AllowHost == nil {
			r.Allowed.AllowHosts = nil
		}
	}
	r.Allowed.AllowNetwork = open
}

// tools keeps two lists apart. Tools is what the model is offered. Allowed.Tools also lets a tool that may write
// run in a read-only run, so it holds only names that the caller gave.
func (r *resolver) tools() {
	firstList(r, "tools", &r.Tools, nil, r.Allowed.Tools)
	r.Allowed.Tools = r.Tools
	if r.task.Tools == nil {
		return
	}
	if r.Tools != nil {
		requireSubset(r, "tools", r.task.Tools, r.Tools)
		r.Allowed.Tools = r.task.Tools
	}
	r.Tools, r.origins["tools"] = r.task.Tools, Task
}

// mode lets a task narrow the caller's permission mode.
func (r *resolver) mode() {
	usual := schemas.Workspace
	if r.Attended {
		usual = schemas.Ask
	}
	r.CallerMode = cmp.Or(first(r, "permissions", &r.Permissions, "", r.Allowed.Mode), usual)
	r.Permissions = r.CallerMode
	asked, widest := slices.Index(schemas.Modes, r.task.Permissions), slices.Index(schemas.Modes, r.CallerMode)
	switch {
	case widest < 0 || (asked < 0 && r.task.Permissions != ""):
		r.fail(schemas.Setup("bad_flag", "unknown permission mode %q", cmp.Or(r.task.Permissions, r.CallerMode)).
			Fix("use read-only, ask, workspace or full"))
	case asked < 0:
	case asked <= widest:
		r.Permissions, r.origins["permissions"] = r.task.Permissions, Task
	case r.origins["permissions"] != Flag:
		r.fail(Widens("permissions", string(r.task.Permissions)))
	}
	if r.Plan {
		r.Permissions = schemas.ReadOnly
	}
	r.Allowed.Mode = r.Permissions
}

// checks adds a task's command to the caller's, so that a task can never replace it.
func (r *resolver) checks() {
	if first(r, "verify", &r.Verify, "", r.Settings.Verify) != "" {
		r.Checks = []Check{{r.Verify, r.origins["verify"]}}
	}
	r.Spec = r.WithCheck(r.task.Verify)
}

// WithCheck returns the Spec with one more check, which is trusted as far as a task's own.
func (s Spec) WithCheck(script string) Spec {
	if script != "" && script != s.Verify {
		s.Checks, s.origins = append(slices.Clip(s.Checks), Check{script, Task}), maps.Clone(s.origins)
		s.Verify, s.origins["verify"] = strings.TrimPrefix(s.Verify+"\n"+script, "\n"), Task
	}
	return s
}
