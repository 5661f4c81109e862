package schemas

import "time"

// Incomplete is the status of a batch that ran to its end, and of whose tasks some did not complete.
const Incomplete = "incomplete"

// BatchSummary is the one document that a batch prints. Every key is present however the batch ended.
type BatchSummary struct {
	SchemaVersion int `json:"schema_version" jsonschema:"enum=1"`
	// Completed only if every task did.
	Status   string `json:"status" jsonschema:"enum=completed,enum=incomplete,enum=setup_error,enum=budget_exhausted,enum=provider_error,enum=internal_error,enum=interrupted"`
	ExitCode int    `json:"exit_code" jsonschema:"enum=0,enum=1,enum=2,enum=3,enum=4,enum=70,enum=130,enum=143"`
	// Null exactly when the status is completed.
	Error *Error `json:"error" jsonschema:"nullable"`
	// The tasks of this shard: the sum of completed, failed and not_run.
	Total int `json:"total"`
	// Tasks with a completed result, from this run or an earlier one.
	Completed int `json:"completed"`
	// Tasks whose last result has another status.
	Failed int `json:"failed"`
	// Tasks with no result.
	NotRun int `json:"not_run"`
	// Those of the completed tasks that an earlier run had done.
	Skipped int `json:"skipped"`
	// How many tasks have each status.
	ByStatus map[Status]int `json:"by_status"`
	// The first hundred lines that kept the batch from starting.
	BadLines []BadLine `json:"bad_lines"`
	// The first hundred files that more than one completed task changed.
	Overlaps []Overlap `json:"overlaps"`
	// What this run spent; for a merge, what all the results cost.
	Usage Usage `json:"usage"`
	// I/N, or null for the whole file.
	Shard *string `json:"shard" jsonschema:"nullable"`
	// The file of results; null if the batch ended before it was opened.
	Out *string `json:"out" jsonschema:"nullable"`
	// The folder of patches; null if there is none.
	PatchDir *string  `json:"patch_dir" jsonschema:"nullable"`
	Run      BatchRun `json:"run"`
	Warnings []string `json:"warnings"`
}

// BadLine is a line of a task file that cannot run.
type BadLine struct {
	// From 1.
	Line int `json:"line"`
	Error
}

// Overlap is a file that several tasks changed, each without seeing the others' work.
type Overlap struct {
	// From the workspace.
	Path string `json:"path"`
	// How many tasks changed it.
	Tasks int `json:"tasks"`
	// The first hundred of them.
	IDs []string `json:"ids"`
}

// BatchRun says when a batch ran.
type BatchRun struct {
	StartedAt  time.Time `json:"started_at"`
	FinishedAt time.Time `json:"finished_at"`
	DurationMS int64     `json:"duration_ms"`
	// The version of errand.
	Version string `json:"version"`
}

// NewBatchSummary returns the summary of a batch that starts now, with every list empty and not null.
func NewBatchSummary() *BatchSummary {
	return &BatchSummary{
		SchemaVersion: 1, ByStatus: map[Status]int{}, BadLines: []BadLine{},
		Overlaps: []Overlap{}, Usage: NewResult().Usage, Warnings: []string{},
		Run: BatchRun{StartedAt: time.Now().UTC(), Version: Version()},
	}
}

// End sets the status, the exit code and the error from what stopped the batch, if anything did, and from its counts.
func (s *BatchSummary) End(stop error) *BatchSummary {
	ending := (&Result{Run: RunInfo{StartedAt: s.Run.StartedAt}}).End(stop)
	s.Status, s.ExitCode, s.Error = string(ending.Status), ending.ExitCode, ending.Error
	s.Run.FinishedAt, s.Run.DurationMS = ending.Run.FinishedAt, ending.Run.DurationMS
	s.NotRun = s.Total - s.Completed - s.Failed
	if stop == nil && s.Completed < s.Total {
		s.Status, s.ExitCode = Incomplete, 1
		s.Error = Fail(Incomplete, "tasks_failed", "%d of %d tasks did not complete", s.Total-s.Completed, s.Total).
			Fix("their results say why; a batch that is run again tries only those")
	}
	return s
}
