package schemas

import (
	"encoding/json"
	"fmt"
	"time"
)

// Result is the one document that a run prints. Every key is present however the run ended.
type Result struct {
	SchemaVersion int `json:"schema_version" jsonschema:"enum=1"`
	// The task's id.
	ID       *string `json:"id" jsonschema:"nullable"`
	Status   Status  `json:"status"`
	ExitCode int     `json:"exit_code" jsonschema:"enum=0,enum=1,enum=2,enum=3,enum=4,enum=70,enum=130,enum=143"`
	// The model's final text, or what there is of it. If the checks refused the work, it starts by saying so.
	Answer string `json:"answer"`
	// The value that the output schema asked for, or the plan of a planning run; otherwise null.
	Output json.RawMessage `json:"output"`
	// What a blocked run needs to know.
	Questions []string `json:"questions"`
	// Null exactly when the status is completed.
	Error *Error `json:"error" jsonschema:"nullable"`
	// What a reviewer must read before merging the changes.
	Attention []Attention `json:"attention"`
	// Files that differ from the tree as the run found it.
	Changes      []Change      `json:"changes"`
	Verification *Verification `json:"verification" jsonschema:"nullable"`
	Judgement    *Judgement    `json:"judgement" jsonschema:"nullable"`
	// One for each candidate, in order; empty without candidates.
	Candidates []Candidate `json:"candidates"`
	Denied     []Denial    `json:"denied"`
	Usage      Usage       `json:"usage"`
	// What --resume takes; null when nothing was stored.
	SessionID *string   `json:"session_id" jsonschema:"nullable"`
	Run       RunInfo   `json:"run"`
	Config    RunConfig `json:"config"`
	Warnings  []string  `json:"warnings"`
}

// NewResult returns the result of a run that starts now, with every list empty and not null.
func NewResult() *Result {
	return &Result{
		SchemaVersion: 1,
		Questions:     []string{},
		Attention:     []Attention{},
		Changes:       []Change{},
		Candidates:    []Candidate{},
		Denied:        []Denial{},
		Warnings:      []string{},
		Usage:         Usage{Tokens: Tokens{CostUSD: new(0.0)}, ByModel: map[string]Tokens{}},
		Run:           RunInfo{StartedAt: time.Now().UTC(), Version: Version()},
		Config: RunConfig{
			Permissions: Workspace, Files: []string{}, Tools: []string{},
			Sandbox: Sandbox{Level: "none", Guarantees: []string{}},
		},
	}
}

// End sets the status, the exit code and the error from one outcome, so they cannot disagree.
// Only a nil outcome is a completed run.
func (r *Result) End(outcome error) *Result {
	r.Status, r.Error = Completed, AsError(outcome)
	if r.Error != nil {
		r.Status = r.Error.Status
	}
	r.ExitCode = exitCodes[r.Status]
	if r.Error != nil && r.Error.Code == CodeTerminated {
		r.ExitCode = 143
	}
	r.Run.FinishedAt = time.Now().UTC()
	r.Run.DurationMS = max(0, r.Run.FinishedAt.Sub(r.Run.StartedAt).Milliseconds())
	return r
}

// Change is one file that differs from the tree as the run found it.
type Change struct {
	// Relative to the workspace, with forward slashes.
	Path         string `json:"path"`
	Action       string `json:"action" jsonschema:"enum=added,enum=modified,enum=deleted"`
	AddedLines   int    `json:"added_lines"`
	RemovedLines int    `json:"removed_lines"`
}

// Judgement is the verdict of the model that reviewed the work.
type Judgement struct {
	// TYPE/ID.
	Model   string   `json:"model"`
	Passed  bool     `json:"passed"`
	Reasons []string `json:"reasons"`
}

// MaxCandidates is the most attempts that run at once. Each pair of them costs two runs of the check.
const MaxCandidates = 16

// Candidate is one of the attempts that ran at once.
type Candidate struct {
	// TYPE/ID.
	Model  string `json:"model"`
	Status Status `json:"status"`
	// True for the one whose work, answer and verdict the result has.
	Chosen bool `json:"chosen"`
	// Why it was chosen, or why not.
	Why string `json:"why"`
	// Its part of the run's usage.
	Usage Usage `json:"usage"`
}

// Denial is an action that the gate refused.
type Denial struct {
	// The tool that asked.
	Tool   string `json:"tool"`
	Action string `json:"action" jsonschema:"enum=read,enum=write,enum=command,enum=network,enum=tool"`
	// The path, command, address or tool name.
	Target string `json:"target"`
	Reason string `json:"reason"`
	// The flag that would allow it.
	Flag string `json:"flag"`
}

// Usage is what a run spent.
type Usage struct {
	// Model replies.
	Steps     int `json:"steps"`
	ToolCalls int `json:"tool_calls"`
	Tokens
	// The same counts for each model, by TYPE/ID.
	ByModel map[string]Tokens `json:"by_model"`
}

// Tokens counts tokens and their price.
type Tokens struct {
	// Cached tokens included.
	InputTokens      int `json:"input_tokens"`
	CacheReadTokens  int `json:"cache_read_tokens"`
	CacheWriteTokens int `json:"cache_write_tokens"`
	// Reasoning included.
	OutputTokens int `json:"output_tokens"`
	// Null when a model's price is unknown.
	CostUSD *float64 `json:"cost_usd" jsonschema:"nullable"`
	// True when a provider reported no usage and errand counted for it.
	Estimated bool `json:"estimated"`
}

// Plus returns the sum. Its cost is unknown if either cost is.
func (t Tokens) Plus(more Tokens) Tokens {
	sum := Tokens{
		InputTokens:      t.InputTokens + more.InputTokens,
		CacheReadTokens:  t.CacheReadTokens + more.CacheReadTokens,
		CacheWriteTokens: t.CacheWriteTokens + more.CacheWriteTokens,
		OutputTokens:     t.OutputTokens + more.OutputTokens,
		Estimated:        t.Estimated || more.Estimated,
	}
	if t.CostUSD != nil && more.CostUSD != nil {
		sum.CostUSD = new(*t.CostUSD + *more.CostUSD)
	}
	return sum
}

// Summary describes the counts and the cost for a person.
func (t Tokens) Summary() string {
	cost, about := "cost unknown", ""
	if t.CostUSD != nil {
		cost = fmt.Sprintf("$%.4f", *t.CostUSD)
	}
	if t.Estimated {
		about = "about "
	}
	return fmt.Sprintf("%s%d tokens in (%d cached), %d out, %s", about, t.InputTokens, t.CacheReadTokens, t.OutputTokens, cost)
}

// Spend adds what one model used to the total and to that model's own count.
func (u *Usage) Spend(model string, spent Tokens) {
	u.Tokens = u.Plus(spent)
	if earlier, ok := u.ByModel[model]; ok {
		spent = earlier.Plus(spent)
	}
	u.ByModel[model] = spent
}

// Add adds another run's usage.
func (u *Usage) Add(more Usage) {
	u.Steps += more.Steps
	u.ToolCalls += more.ToolCalls
	for model, spent := range more.ByModel {
		u.Spend(model, spent)
	}
}

// RunInfo says when and where a run happened.
type RunInfo struct {
	StartedAt  time.Time `json:"started_at"`
	FinishedAt time.Time `json:"finished_at"`
	DurationMS int64     `json:"duration_ms"`
	// The workspace.
	Cwd string `json:"cwd"`
	// The clone that holds the task's cwd, from the caller's workspace. Its patch applies there. Null for the workspace's own repository.
	Repository *string `json:"repository" jsonschema:"nullable"`
	// The version of errand.
	Version string `json:"version"`
	// In a batch, a hash of the task and the checks that it had to pass; otherwise null.
	TaskHash *string `json:"task_hash" jsonschema:"nullable"`
	// In a batch, the SHA-256 of the task's patch file, in hexadecimal; null if there is none.
	PatchHash *string `json:"patch_hash" jsonschema:"nullable"`
	// Attempts started.
	Attempts int `json:"attempts"`
	// True when the model's replies came from a recording.
	Replayed bool `json:"replayed"`
	// True when the changes were made in a copy.
	DryRun bool `json:"dry_run"`
	// True when the changes were undone because the run did not complete.
	RolledBack bool `json:"rolled_back"`
}

// RunConfig is the settings that were in force.
type RunConfig struct {
	// TYPE/ID; null when the run ended before a model was chosen.
	Model       *string `json:"model" jsonschema:"nullable"`
	Limits      Budgets `json:"limits"`
	Permissions Mode    `json:"permissions"`
	Sandbox     Sandbox `json:"sandbox"`
	// The tools offered to the model.
	Tools []string `json:"tools"`
	// The settings and instruction files that were loaded.
	Files []string `json:"files"`
}

// Budgets are the limits of a run; null is no limit.
type Budgets struct {
	MaxSteps       *int     `json:"max_steps" jsonschema:"nullable"`
	MaxToolCalls   *int     `json:"max_tool_calls" jsonschema:"nullable"`
	MaxTokens      *int     `json:"max_tokens" jsonschema:"nullable"`
	MaxCost        *float64 `json:"max_cost" jsonschema:"nullable"`
	TimeoutSeconds *float64 `json:"timeout_seconds" jsonschema:"nullable"`
}

// Sandbox says how commands were confined.
type Sandbox struct {
	// Also none when the run ended before a sandbox was needed or chosen.
	Level string `json:"level" jsonschema:"enum=namespaces,enum=landlock,enum=seatbelt,enum=none"`
	// Each guarantee that holds at this level with these flags.
	Guarantees []string `json:"guarantees"`
}
