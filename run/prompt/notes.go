package prompt

import (
	"embed"

	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/schemas"
)

//go:embed prompts/*.txt
var prompts embed.FS

// PlanSchema is the JSON Schema of a plan.
//
//go:embed prompts/plan.json
var PlanSchema []byte

func promptText(name string, values ...any) string { return loop.Prompt(prompts, name, values...) }

// GoOn is the prompt of a resumed run that was given none.
func GoOn() string { return promptText("go_on") }

// PlanNote asks for a plan and no changes.
func PlanNote() string { return promptText("plan") }

// PlanOverNote tells the model that it may make changes again.
func PlanOverNote() string { return promptText("plan_over") }

// UndoneNote tells the model that its changes were undone.
func UndoneNote() string { return promptText("undone") }

// OutputNote asks for an output that matches a schema.
func OutputNote(schema []byte) string { return promptText("output", schema) }

// ModeNote describes permissions that differ from those in the system prompt.
func ModeNote(mode schemas.Mode) string { return promptText("mode_changed", describeMode(mode)) }

// CommitSystem is the system prompt for writing a commit message.
func CommitSystem() string { return promptText("commit") }

func describeMode(mode schemas.Mode) string { return promptText("mode_" + string(mode)) }
