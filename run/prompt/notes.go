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

func text(name string, values ...any) string { return loop.Prompt(prompts, name, values...) }

// GoOn is the prompt of a resumed run that was given none.
func GoOn() string { return text("go_on") }

// PlanNote asks for a plan and no changes.
func PlanNote() string { return text("plan") }

// PlanOverNote tells the model that it may make changes again.
func PlanOverNote() string { return text("plan_over") }

// UndoneNote tells the model that its changes were undone.
func UndoneNote() string { return text("undone") }

// OutputNote asks for an output that matches a schema.
func OutputNote(schema []byte) string { return text("output", schema) }

// ModeNote describes permissions that differ from those in the system prompt.
func ModeNote(mode schemas.Mode) string { return text("mode_changed", describeMode(mode)) }

// CommitSystem is the system prompt for writing a commit message.
func CommitSystem() string { return text("commit") }

func describeMode(mode schemas.Mode) string { return text("mode_" + string(mode)) }
