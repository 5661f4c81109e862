package schemas

// Workflow is a YAML file of steps that run as one job. {{name}} in a step stands for an input, a
// capture, steps.ID.output or steps.ID.exit_code.
type Workflow struct {
	// The format's version: 1.
	Version Scalar `json:"version,omitempty"`
	// If unset, the file's name.
	Name        string     `json:"name,omitempty"`
	Description string     `json:"description,omitempty"`
	Inputs      []Argument `json:"inputs,omitempty"`
	// A check that must pass after the last step, with the same proof as --verify. Its placeholders can name inputs.
	Verify string `json:"verify,omitempty"`
	Steps  []Step `json:"steps" jsonschema:"minItems=1,maxItems=1000"`
}

// Argument is a named value that a workflow or a custom command takes.
type Argument struct {
	Name        string  `json:"name" jsonschema:"pattern=^[A-Za-z_][A-Za-z0-9_-]*$"`
	Description string  `json:"description,omitempty"`
	Default     *Scalar `json:"default,omitempty"`
	Required    bool    `json:"required,omitempty"`
}

// Step is one step of a workflow.
type Step struct {
	ID   string `json:"id" jsonschema:"pattern=^[A-Za-z0-9_-]+$"`
	Type string `json:"type" jsonschema:"enum=prompt,enum=shell,enum=check,enum=command,enum=condition,enum=output,enum=review"`
	// What a prompt step asks the model, or an output step says. For a review step, more instructions.
	Message string `json:"message,omitempty"`
	// Have a review step read all that has changed since this branch or commit was left.
	Base string `json:"base,omitempty"`
	// Have a review step read this one commit. With neither key, it reads the uncommitted work.
	Commit string `json:"commit,omitempty"`
	// A shell step's script, or a command step's /NAME and arguments.
	Command Scalar `json:"command,omitempty"`
	// A name for the step's output.
	Capture string `json:"capture,omitempty" jsonschema:"pattern=^[A-Za-z_][A-Za-z0-9_-]*$"`
	// Go on if a shell step exits with another code than 0, or a check step refuses the work.
	ContinueOnError bool `json:"continue_on_error,omitempty"`
	// Have an output step end the workflow as failed.
	Fail bool `json:"fail,omitempty"`
	// A condition: two values with == or != between them. If unset, it holds.
	If string `json:"if,omitempty"`
	// The step to go to if it holds, or done to end; if unset, the next.
	Then string `json:"then,omitempty"`
	// The step to go to if it does not.
	Else string `json:"else,omitempty"`
	// How many times the step repeats at most; for a condition, how many times it may be reached.
	MaxIterations Scalar `json:"max_iterations,omitempty"`
	// A condition that ends the repeating. {{exit_code}} and {{output}} are the step's own.
	LoopUntil string `json:"loop_until,omitempty"`
	// The step to go to when max_iterations is used up; if unset, the workflow fails.
	OnMaxIterations string `json:"on_max_iterations,omitempty"`
}
