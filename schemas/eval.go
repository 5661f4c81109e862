package schemas

// EvalSummary is the one document that errand eval run prints. Every key is present however it ended.
type EvalSummary struct {
	SchemaVersion int `json:"schema_version" jsonschema:"enum=1"`
	Ending
	// The tasks in the folder.
	Tasks int `json:"tasks"`
	// The runs that were asked for and have no result that counts.
	NotRun int `json:"not_run"`
	// Those that were asked for, and then any others that the folder has results for.
	Variants []EvalVariant `json:"variants"`
	// One for each pair of variants.
	Comparisons []EvalComparison `json:"comparisons"`
	// What this command spent.
	Usage    Usage    `json:"usage"`
	Warnings []string `json:"warnings"`
}

// Ending says how a command ended that is no run.
type Ending struct {
	// Completed if all was done, however many tasks were solved.
	Status   string `json:"status" jsonschema:"enum=completed,enum=incomplete,enum=setup_error,enum=budget_exhausted,enum=provider_error,enum=internal_error,enum=interrupted"`
	ExitCode int    `json:"exit_code" jsonschema:"enum=0,enum=1,enum=2,enum=3,enum=4,enum=70,enum=130,enum=143"`
	// Null exactly when the status is completed.
	Error *Error `json:"error" jsonschema:"nullable"`
}

// EndingOf returns the ending of a command that stop ended, or with nil of one that completed.
func EndingOf(stop error) Ending {
	result := (&Result{}).End(stop)
	if result.Status == Incomplete {
		result.ExitCode = 1
	}
	return Ending{string(result.Status), result.ExitCode, result.Error}
}

// EvalVariant is one model with one set of instructions and flags, and how it did.
type EvalVariant struct {
	// A hash of all that sets the variant apart.
	ID string `json:"id"`
	// As it was named.
	Model string `json:"model"`
	// The keys of a task that were in force, from flags and settings.
	Flags map[string]any `json:"flags"`
	// Runs after which the held-out tests passed.
	Solved int `json:"solved"`
	Runs   int `json:"runs"`
	// How many tasks the runs were on.
	Tasks int `json:"tasks"`
	// Runs that exited with 0 and were not solved.
	WronglyCompleted int `json:"wrongly_completed"`
	// The mean over the tasks of the share of their runs that were solved.
	Share float64 `json:"share"`
	// The two ends of Wilson's 95% interval for the share, counting each task once.
	Interval [2]float64 `json:"interval"`
	// Of all its runs; null if a price is unknown.
	CostUSD *float64 `json:"cost_usd" jsonschema:"nullable"`
	// Null also if none was solved.
	CostPerSolvedUSD *float64 `json:"cost_per_solved_usd" jsonschema:"nullable"`
	// The median time of a run, without setup and grading.
	MedianMS int64 `json:"median_ms"`
}

// EvalComparison says whether two variants can be told apart, by the tasks that both have run.
type EvalComparison struct {
	// The variants' ids.
	A string `json:"a"`
	B string `json:"b"`
	// The tasks on which each did better than the other.
	AWins int `json:"a_wins"`
	BWins int `json:"b_wins"`
	// The two-sided p-value of the exact sign test.
	P float64 `json:"p"`
	// True if p is below 0.05.
	Distinct bool `json:"distinct"`
	// The same in a sentence.
	Summary string `json:"summary"`
}

// EvalTasks is the one document that errand eval make prints.
type EvalTasks struct {
	SchemaVersion int `json:"schema_version" jsonschema:"enum=1"`
	Ending
	// The files of the prompts of all the folder's tasks, which may be edited.
	Tasks []string `json:"tasks"`
	// How many commits were looked at.
	Commits int `json:"commits"`
	// How many of them were left out, for each reason.
	LeftOut    map[string]int `json:"left_out"`
	DurationMS int64          `json:"duration_ms"`
}
