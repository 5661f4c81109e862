package schemas

import "time"

// Task is one job. Its keys are the command line's flags in snake case. A task may come from
// someone the caller does not trust, so it can narrow the caller's permissions but never widen them.
type Task struct {
	// Copied to the result. Required and unique in a batch.
	ID string `json:"id,omitempty" jsonschema:"minLength=1,maxLength=200"`
	// What to do. A prompt that starts with /NAME runs that custom command.
	Prompt string `json:"prompt,omitempty"`
	// A file in the workspace that holds the prompt.
	PromptFile string `json:"prompt_file,omitempty"`
	// Files in the workspace to show the model: text, images, PDFs, audio or video.
	Attach List `json:"attach,omitempty"`
	// Text for the system prompt, after the caller's.
	Instructions string `json:"instructions,omitempty"`
	// Given is content that comes with the prompt and is in no file, such as piped input.
	Given []Given `json:"-"`

	// A profile's ref, or TYPE/ID.
	Model string `json:"model,omitempty"`
	// A reasoning level such as low or high, or a number of tokens.
	Thinking string `json:"thinking,omitempty"`
	// Models that carry the run on, in order, when the provider fails.
	Fallback List `json:"fallback,omitempty"`
	// A model that reads and searches for the main one, through the subtask tool.
	SubtaskModel string `json:"subtask_model,omitempty"`
	// Use the vendor's slower tier at half the price.
	Economy bool `json:"economy,omitempty"`
	Limits

	// A JSON Schema that output must match: the schema itself, or a file in the workspace.
	OutputSchema SchemaOrPath `json:"output_schema,omitempty"`
	// Return findings in output, each at lines that exist.
	Findings bool `json:"findings,omitempty"`
	// A command that must pass on the final tree, besides the caller's.
	Verify string `json:"verify,omitempty"`
	// Let the changes alter the tests and check files that were there. A task may set it only for a check of its own.
	AllowTestChanges bool `json:"allow_test_changes,omitempty"`
	// Globs of tests and test data that may be edited. A task may set it only for a check of its own.
	EditTests List `json:"edit_tests,omitempty"`
	// Let the tests that failed before still fail. A task may set it only for a check of its own.
	AllowFailing bool `json:"allow_failing,omitempty"`
	// Globs of the JUnit XML files that the check writes. A task may set it only for a check of its own.
	TestReport List `json:"test_report,omitempty"`
	// Kinds of attention that fail the run, or all, besides the caller's.
	FailOn List `json:"fail_on,omitempty"`
	// Run the check once, in place. A task may set it only for a check of its own.
	QuickVerify bool `json:"quick_verify,omitempty"`
	// The check must have failed before, or fail with the new tests and without the rest of the changes.
	ExpectFix bool `json:"expect_fix,omitempty"`
	// How many faults to plant in the changed lines, to see whether the tests notice. A task cannot lower the settings' number.
	Mutants int `json:"mutants,omitempty" jsonschema:"minimum=1,maximum=1000"`
	// Holdout is a folder of tests that the model never sees. Only the caller may name one.
	Holdout string `json:"-"`
	// A model that reviews the changes, and may veto them.
	Judge string `json:"judge,omitempty"`
	// Globs of paths that must end unchanged.
	Protect List `json:"protect,omitempty"`
	// Fail if no file changed.
	ExpectChanges bool `json:"expect_changes,omitempty"`
	// Fail if any action was denied.
	FailOnDenied bool `json:"fail_on_denied,omitempty"`
	// How many times to try, each from the original tree.
	Attempts int `json:"attempts,omitempty" jsonschema:"minimum=1,maximum=100"`
	// The model for attempts after the first.
	Escalate string `json:"escalate,omitempty"`
	// How many attempts to run at once, of which the best is kept.
	Candidates int `json:"candidates,omitempty" jsonschema:"minimum=1,maximum=16"`
	// The candidates' models, used in turn.
	CandidateModel List `json:"candidate_model,omitempty"`

	// No wider than the caller's mode.
	Permissions Mode `json:"permissions,omitempty"`
	// A subset of the commands that the caller allows.
	AllowCommand List `json:"allow_command,omitempty"`
	// False closes the network, and the hosts that the caller opened.
	AllowNetwork *bool `json:"allow_network,omitempty"`
	// A subset of the caller's.
	AllowHost List `json:"allow_host,omitempty"`
	// A subset of the caller's.
	AllowPort []int `json:"allow_port,omitempty"`
	// A subset of the caller's.
	AllowRead List `json:"allow_read,omitempty"`
	// A subset of the caller's.
	AllowWrite List `json:"allow_write,omitempty"`
	// A subset of the caller's.
	PassEnv List `json:"pass_env,omitempty"`
	// Globs of paths to close, besides the caller's.
	DenyPath List `json:"deny_path,omitempty"`
	// The only tools to offer; a subset of the caller's.
	Tools List `json:"tools,omitempty"`
	// Fail unless every guarantee of the sandbox holds.
	RequireSandbox bool `json:"require_sandbox,omitempty"`
	// A folder inside the caller's workspace to work in.
	Cwd string `json:"cwd,omitempty"`

	// Work on a copy and report the changes.
	DryRun bool `json:"dry_run,omitempty"`
	// Restore the tree unless the run completes.
	RollbackOnFailure bool `json:"rollback_on_failure,omitempty"`
	// Only look, and return a plan in output.
	Plan bool `json:"plan,omitempty"`

	// A file in the workspace for the JSONL events.
	Events string `json:"events,omitempty"`
	// A file in the workspace for the patch.
	Diff string `json:"diff,omitempty"`
	// A file in the workspace for the HTML report.
	Report string `json:"report,omitempty"`
	// A file in the workspace for the findings as SARIF 2.1.0. It implies findings.
	SARIF string `json:"sarif,omitempty"`
	// A file in the workspace for the findings as GitLab's code quality report. It implies findings.
	CodeQuality string `json:"code_quality,omitempty"`
	// A file in the workspace to keep the model's replies in.
	Record string `json:"record,omitempty"`
	// A recording in the workspace to take the model's replies from.
	Replay string `json:"replay,omitempty"`

	// A session's id or name, or latest for the newest in this workspace.
	Resume string `json:"resume,omitempty"`
	// Resume from a summary of the session, not from its whole history.
	FromSummary bool   `json:"from_summary,omitempty"`
	SessionName string `json:"session_name,omitempty"`
	// Store nothing.
	NoSession bool `json:"no_session,omitempty"`
}

// The budgets of a run that is given none.
const (
	DefaultMaxSteps = 100
	DefaultTimeout  = Duration(time.Hour)
)

// Limits are the budgets of a run. A zero value is unset.
type Limits struct {
	// Model replies; 100 if unset.
	MaxSteps     int `json:"max_steps,omitempty" jsonschema:"minimum=1"`
	MaxToolCalls int `json:"max_tool_calls,omitempty" jsonschema:"minimum=1"`
	// Input and output tokens, summed over all requests.
	MaxTokens int `json:"max_tokens,omitempty" jsonschema:"minimum=1"`
	// US dollars.
	MaxCost float64 `json:"max_cost,omitempty" jsonschema:"exclusiveMinimum=0"`
	// The whole run; 1h if unset.
	Timeout Duration `json:"timeout,omitempty"`
}

// Given is text or media that comes with a prompt. No command or skill is expanded in it.
type Given struct {
	// Name is where it came from. Text without one is simply appended to the prompt.
	Name string
	// MIME is empty for text.
	MIME string
	Data []byte
}
