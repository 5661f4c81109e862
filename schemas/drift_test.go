package schemas

import (
	"bytes"
	"encoding/json"
	"flag"
	"maps"
	"os"
	"reflect"
	"slices"
	"testing"

	"github.com/invopop/jsonschema"
)

var update = flag.Bool("update", false, "rewrite the committed schemas from the Go types")

var formats = map[string]any{
	"task": Task{}, "result": Result{}, "event": Event{}, "config": Config{}, "workflow": Workflow{}, "batch": BatchSummary{},
	"findings": Findings{}, "eval": EvalSummary{}, "eval-make": EvalTasks{},
}

func TestCommittedSchemasMatchTheGoTypes(t *testing.T) {
	for name, value := range formats {
		want := generate(t, name, value)
		if *update {
			if err := os.WriteFile(name+suffix, want, 0o644); err != nil {
				t.Fatal(err)
			}
		} else if !bytes.Equal(want, Source(name)) {
			t.Errorf("%s%s is out of date; run: go test ./schemas -update", name, suffix)
		}
		if _, err := Compile(want); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func generate(t *testing.T, name string, value any) []byte {
	t.Helper()
	reflector := jsonschema.Reflector{Anonymous: true, ExpandedStruct: true, Mapper: customType}
	if err := reflector.AddGoComments(reflect.TypeOf(value).PkgPath(), "./"); err != nil {
		t.Fatal(err)
	}
	schema := reflector.Reflect(value)
	schema.Title = "errand " + name
	switch name {
	case "config":
		schema.PatternProperties = map[string]*jsonschema.Schema{"^x-": jsonschema.TrueSchema}
	case "event":
		for _, kind := range slices.Sorted(maps.Keys(eventFields)) {
			if eventFields[kind] != nil {
				is := &jsonschema.Schema{Properties: jsonschema.NewProperties()}
				is.Properties.Set("type", &jsonschema.Schema{Const: kind})
				schema.AllOf = append(schema.AllOf, &jsonschema.Schema{If: is, Then: &jsonschema.Schema{Required: eventFields[kind]}})
			}
		}
	}
	text, err := json.MarshalIndent(schema, "", "  ")
	if err != nil {
		t.Fatal(err)
	}
	return append(text, '\n')
}

func customType(t reflect.Type) *jsonschema.Schema {
	types := func(names ...string) *jsonschema.Schema {
		return &jsonschema.Schema{Extras: map[string]any{"type": names}}
	}
	switch t {
	case reflect.TypeFor[Status]():
		return enum(slices.Sorted(maps.Keys(exitCodes)))
	case reflect.TypeFor[EventType]():
		return enum(slices.Sorted(maps.Keys(eventFields)))
	case reflect.TypeFor[Mode]():
		return enum(Modes)
	case reflect.TypeFor[Scalar]():
		return types("string", "number", "boolean")
	case reflect.TypeFor[SchemaOrPath]():
		return types("object", "string")
	case reflect.TypeFor[Kind]():
		return enum(Kinds)
	case reflect.TypeFor[List]():
		list := types("array", "string")
		list.Items = &jsonschema.Schema{Type: "string"}
		return list
	case reflect.TypeFor[Duration]():
		duration := types("string", "number")
		duration.Pattern, duration.ExclusiveMinimum = `^([0-9.]+(ms|s|m|h)?)+$`, "0"
		return duration
	}
	return nil
}

func enum[T any](values []T) *jsonschema.Schema {
	schema := &jsonschema.Schema{Type: "string"}
	for _, value := range values {
		schema.Enum = append(schema.Enum, value)
	}
	return schema
}
