package spec

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/errand/errand/schemas"
)

// resolver fills in a Spec that starts out holding the flags. It keeps the first error.
type resolver struct {
	Spec
	task schemas.Task
	err  error
}

func (r *resolver) fail(err error) { r.err = cmp.Or(r.err, err) }

// first keeps the flag's value, or else takes the task's, or else the setting's.
func first[T comparable](r *resolver, key string, value *T, task T, setting ...T) T {
	var unset T
	switch {
	case *value != unset:
		r.origins[key] = Flag
	case task != unset:
		*value, r.origins[key] = task, Task
	case cmp.Or(setting...) != unset:
		*value, r.origins[key] = setting[0], Settings
	}
	return *value
}

// firstList is first for a list, where an empty list counts as set.
func firstList[L ~[]E, E any](r *resolver, key string, value *L, task, setting L) {
	switch {
	case *value != nil:
		r.origins[key] = Flag
	case task != nil:
		*value, r.origins[key] = task, Task
	case setting != nil:
		*value, r.origins[key] = setting, Settings
	}
}

// limit is first for a budget, which a task may lower but not raise.
func limit[T int | float64 | schemas.Duration](r *resolver, key string, value *T, task, setting T) {
	if first(r, key, value, task, setting); r.origins[key] == Task && setting > 0 && task > setting {
		*value, r.origins[key] = setting, Settings
		r.Warnings = append(r.Warnings, fmt.Sprintf("the task's %s is above the one in your settings, which holds", key))
	}
}

// union is for restrictions, to which each source adds.
func union[L ~[]E, E any](r *resolver, key string, value *L, task, setting L) L {
	switch {
	case task != nil:
		r.origins[key] = Task
	case *value != nil:
		r.origins[key] = Flag
	case setting != nil:
		r.origins[key] = Settings
	}
	*value = slices.Concat(setting, *value, task)
	return *value
}

// subset is for permissions. The flags add to the settings, and a task may keep only some of the total.
func subset[L ~[]E, E comparable](r *resolver, key string, value *L, task, setting L) L {
	if union(r, key, value, nil, setting); task != nil {
		requireSubset(r, key, task, *value)
		*value, r.origins[key] = task, Task
	}
	return *value
}

func requireSubset[L ~[]E, E comparable](r *resolver, key string, asked, allowed L) {
	for _, entry := range asked {
		if !slices.Contains(allowed, entry) {
			r.fail(Widens(key, fmt.Sprint(entry)))
		}
	}
}

// waiver is first for a key that weakens the check. A task may weaken only a check that is all its own.
func (r *resolver) waiver(key string, value *bool, task, setting bool) {
	if first(r, key, value, task && !setting, setting); r.origins[key] == Task && r.hasCallersCheck() {
		r.fail(Widens(key, "true"))
	}
}

// listWaiver is waiver for a list. Under the caller's check, a task may keep only some of the caller's entries.
func (r *resolver) listWaiver(key string, value *schemas.List, task, setting schemas.List) {
	if r.hasCallersCheck() {
		subset(r, key, value, task, setting)
	} else {
		union(r, key, value, task, setting)
	}
	if len(*value) == 0 {
		*value = nil
	}
}

func (r *resolver) hasCallersCheck() bool {
	return (len(r.Checks) > 0 && r.Checks[0].SetBy != Task) || r.Holdout != ""
}

// output is first for a file to write. One that a task names must be inside the workspace.
func (r *resolver) output(key string, value *string, task string) {
	if first(r, key, value, task); r.origins[key] == Task {
		path, err := Confine(r.Dir, key, task)
		*value = path
		r.fail(err)
	}
}

// Widens is the refusal of a task's key that asks for more than the caller allows.
func Widens(key, value string) error {
	return schemas.Setup("task_widens", "the task's %s asks for %q, which the caller does not allow", key, value).
		Fix("a task can only narrow permissions; allow it with %s", FlagOf(key))
}
