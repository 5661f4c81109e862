package schemas

// Findings is the output of a run with findings.
type Findings struct {
	// Empty if there is nothing to report.
	Findings []Finding `json:"findings"`
}

// Severities are those that a finding can have, the worst first.
var Severities = []string{"error", "warning", "note"}

// Finding is one fault, at lines that exist.
type Finding struct {
	// From the workspace, with forward slashes.
	Path string `json:"path" jsonschema:"minLength=1"`
	// The first line, from 1.
	Line int `json:"line" jsonschema:"minimum=1"`
	// The last line; the first if left out.
	EndLine  int    `json:"end_line,omitempty" jsonschema:"nullable"`
	Severity string `json:"severity" jsonschema:"enum=error,enum=warning,enum=note"`
	Title    string `json:"title" jsonschema:"minLength=1,maxLength=200"`
	// What goes wrong, and when.
	Body string `json:"body" jsonschema:"maxLength=8000"`
	// Code that replaces all of the lines from line to end_line, with its indentation. An empty string deletes them; null means no suggestion.
	Suggestion *string `json:"suggestion,omitempty" jsonschema:"nullable,maxLength=8000"`
}
