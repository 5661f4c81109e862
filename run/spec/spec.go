// Package spec turns the caller's flags, a task and the settings into one Spec.
//
// The rest of errand reads the Spec and never the three sources, so the rules for combining them are all in keys.go.
package spec

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/errand/errand/run/config"
	"github.com/errand/errand/schemas"
)

// Origin says who set a value.
type Origin int

// The origins. A task may come from someone whom the caller does not trust.
const (
	Default Origin = iota
	Settings
	Task
	Flag
)

// Caller holds the choices that the caller makes directly.
type Caller struct {
	Flags schemas.Task
	// A task can set none of these four.
	BaseURL, Setup, Prepare, DBPath string
	// Attended is true when a person can be asked.
	Attended bool
	// Literal says that the prompt is someone else's text, in which nothing is a command or a skill.
	Literal bool
}

// Spec is everything that one run was asked to do. It is passed by value, and never changes once it is resolved.
type Spec struct {
	// Task holds the value in force for each key. Output paths and Cwd that a task named are absolute.
	schemas.Task
	// Allowed holds the permissions in force, in the form that the workspace takes.
	Allowed schemas.Permissions
	// CallerMode is the permission mode before the task narrowed it.
	CallerMode schemas.Mode
	// Checks are the commands that must pass: the caller's first, then the task's. Verify joins them.
	Checks []Check
	// Root is the folder that a copy is made of: the caller's workspace, or the clone in it that holds Dir.
	Root string
	// Dir is the workspace as the user knows it, absolute and with links resolved.
	Dir                             string
	BaseURL, Setup, Prepare, DBPath string
	Attended, Literal               bool
	Settings                        *config.Settings
	// Warnings say which of the task's values were lowered.
	Warnings []string
	// OpeningKeys are the task's keys that can take effect only as a session opens.
	OpeningKeys []string

	origins map[string]Origin
}

// Check is a command that must pass.
type Check struct {
	Script string
	SetBy  Origin
}

// Resolve combines the three sources. It refuses a task that asks for more than the caller allows.
func Resolve(caller Caller, task schemas.Task, settings *config.Settings) (Spec, error) {
	r := resolver{task: task, Spec: Spec{
		Task: caller.Flags, Allowed: settings.Permissions, Root: settings.Dir, Dir: settings.Dir, Settings: settings,
		Attended: caller.Attended, Literal: caller.Literal,
		BaseURL: cmp.Or(caller.BaseURL, settings.Env.Get("ERRAND_BASE_URL")), Setup: cmp.Or(caller.Setup, settings.Setup),
		Prepare: caller.Prepare, DBPath: settings.DBPath(caller.DBPath), origins: map[string]Origin{},
	}}
	r.resolveOpeningKeys()
	for key, origin := range r.origins {
		if origin == Task {
			r.OpeningKeys = append(r.OpeningKeys, key)
		}
	}
	slices.Sort(r.OpeningKeys)
	r.resolveRunKeys()
	r.checkCombinations()
	return r.Spec, r.err
}

// SetBy says who set a key, which is named as in a task. Where several sources add up, it is the task if that is among them.
func (s Spec) SetBy(key string) Origin { return s.origins[key] }

// WithoutCheck returns the Spec with no command to check or set up with, and none of the keys that need one.
func (s Spec) WithoutCheck() Spec {
	s.Checks, s.Verify, s.Setup, s.origins = nil, "", "", maps.Clone(s.origins)
	maps.DeleteFunc(s.origins, func(key string, _ Origin) bool { return slices.Contains(aboutCheck, key) })
	return s
}

// aboutCheck lists the keys that mean nothing without a check.
var aboutCheck = []string{"expect_fix", "holdout", "allow_failing", "edit_tests", "test_report", "mutants"}

// Output is a file that a run writes besides its result.
type Output struct{ Key, Path string }

// Outputs lists the files that a task's keys ask for.
func Outputs(task schemas.Task) []Output {
	all := []Output{
		{"events", task.Events}, {"diff", task.Diff}, {"report", task.Report}, {"record", task.Record},
		{"sarif", task.SARIF}, {"code_quality", task.CodeQuality},
	}
	return slices.DeleteFunc(all, func(output Output) bool { return output.Path == "" })
}

// FlagOf returns the flag for a task's key.
func FlagOf(key string) string { return "--" + strings.ReplaceAll(key, "_", "-") }
