package prompt

import (
	"cmp"
	"embed"
	"slices"
	"strings"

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

// ChangedNote gives the model what Library.Standing now returns.
func ChangedNote(standing string) string {
	return promptText("changed", cmp.Or(strings.TrimSpace(standing), "There are none now."))
}

// IsChangedNote reports whether a message is a ChangedNote.
func IsChangedNote(message string) bool { return strings.HasPrefix(message, promptText("changed", "")) }

// IsInstructions reports whether a message is a ChangedNote, or one of Library.Nested's.
func IsInstructions(message string) bool {
	nested, _, _ := strings.Cut(promptText("nested", "\x00", "", ""), "\x00")
	return strings.HasPrefix(message, nested) || IsChangedNote(message)
}

// NamesInstructions reports whether a call's arguments name a skill's or a rule's file. Long ones write it, or do much else.
func NamesInstructions(arguments string) bool {
	const maxBytes = 400
	return len(arguments) <= maxBytes && (strings.Contains(arguments, skillFile) ||
		slices.ContainsFunc(ruleFormats, func(format ruleFormat) bool { return strings.Contains(arguments, format.folder+"/") }))
}

// CommitSystem is the system prompt for writing a commit message.
func CommitSystem() string { return promptText("commit") }

func describeMode(mode schemas.Mode) string { return promptText("mode_" + string(mode)) }
