package spec

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/errand/errand/run/config"
	"github.com/errand/errand/schemas"
)

// sample sets a field to some value that a task may have.
func sample(field reflect.Value, key string) {
	switch field.Interface().(type) {
	case schemas.Mode:
		field.SetString("read-only")
	case *bool:
		field.Set(reflect.ValueOf(new(false)))
	case schemas.SchemaOrPath:
		field.SetBytes([]byte("{}"))
	case schemas.List:
		field.Set(reflect.ValueOf(schemas.List{"x"}))
	case []int:
		field.Set(reflect.ValueOf([]int{3}))
	case bool:
		field.SetBool(true)
	case float64:
		field.SetFloat(3)
	case string:
		field.SetString(map[bool]string{true: ".", false: "x"}[key == "cwd"])
	default:
		field.SetInt(3)
	}
}

func TestEveryKeyOfATaskIsObeyedOrRefused(t *testing.T) {
	settings := &config.Settings{Dir: t.TempDir()}
	for _, field := range reflect.VisibleFields(reflect.TypeFor[schemas.Task]()) {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if field.Anonymous || key == "-" {
			continue
		}
		var task schemas.Task
		sample(reflect.ValueOf(&task).Elem().FieldByIndex(field.Index), key)
		s, err := Resolve(Caller{}, task, settings)
		if err == nil && (s.SetBy(key) != Task || reflect.ValueOf(s.Task).FieldByIndex(field.Index).IsZero()) {
			t.Errorf("%s has no rule in keys.go", key)
		}
	}
}

func TestATaskNeverGetsMoreThanTheCallerGives(t *testing.T) {
	dir := t.TempDir()
	list := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c"}), 0, 2), func(l []string) schemas.List {
		return append(schemas.List(nil), l...)
	})
	mode := rapid.SampledFrom(append([]schemas.Mode{""}, schemas.Modes...))
	task := rapid.Custom(func(t *rapid.T) schemas.Task {
		return schemas.Task{
			Permissions: mode.Draw(t, "mode"), AllowWrite: list.Draw(t, "write"), DenyPath: list.Draw(t, "deny"), Protect: list.Draw(t, "protect"),
			AllowNetwork: rapid.Ptr(rapid.Bool(), true).Draw(t, "network"), Verify: rapid.SampledFrom([]string{"", "x", "y"}).Draw(t, "verify"),
			Limits: schemas.Limits{MaxTokens: rapid.IntRange(0, 3).Draw(t, "tokens")},
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		caller, set := Caller{Flags: task.Draw(t, "flags")}, task.Draw(t, "settings")
		settings := &config.Settings{Dir: dir, Config: schemas.Config{Limits: set.Limits, Verify: set.Verify, Protect: set.Protect, Permissions: schemas.Permissions{
			Mode: set.Permissions, AllowWrite: set.AllowWrite, DenyPaths: set.DenyPath, AllowNetwork: set.AllowNetwork != nil,
		}}}
		alone, err := Resolve(caller, schemas.Task{}, settings)
		if err != nil {
			t.Fatal(err)
		}
		s, err := Resolve(caller, task.Draw(t, "task"), settings)
		if err != nil {
			return
		}
		within := func(part, whole schemas.List) bool {
			return !slices.ContainsFunc(part, func(entry string) bool { return !slices.Contains(whole, entry) })
		}
		if slices.Index(schemas.Modes, s.Allowed.Mode) > slices.Index(schemas.Modes, alone.Allowed.Mode) || (s.Allowed.AllowNetwork && !alone.Allowed.AllowNetwork) ||
			!within(s.Allowed.AllowWrite, alone.Allowed.AllowWrite) || !within(alone.Allowed.DenyPaths, s.Allowed.DenyPaths) || !within(alone.Protect, s.Protect) ||
			(alone.MaxTokens > 0 && (s.MaxTokens == 0 || s.MaxTokens > alone.MaxTokens)) || (alone.Checks != nil && s.Checks[0] != alone.Checks[0]) {
			t.Fatalf("the caller gave %+v, and the task got %+v", alone, s)
		}
	})
}

func TestAWholeNumberMayBeWrittenAsAFraction(t *testing.T) {
	const schema = `{"const":12345678901234567890}`
	task, err := Parse([]byte(`{"max_steps": 2.0, "max_tokens": 1e3, "output_schema":` + schema + `}`))
	if err != nil || task.MaxSteps != 2 || task.MaxTokens != 1000 || string(task.OutputSchema) != schema {
		t.Errorf("%+v, %v", task, err)
	}
}
