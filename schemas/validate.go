package schemas

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

const (
	// MaxNesting is how deep a schema, or a value to validate, may nest.
	MaxNesting = 128
	// MaxSchemaBytes is the size of the largest schema.
	MaxSchemaBytes = 1 << 20

	shownProblems = 10
	problemRunes  = 300
)

// Validator checks values against one JSON Schema.
type Validator struct{ schema *jsonschema.Schema }

// Compile reads a JSON Schema. It loads no file and no URL, whatever the schema refers to.
func Compile(source []byte) (*Validator, error) {
	if len(source) > MaxSchemaBytes {
		return nil, fmt.Errorf("it is larger than %d MiB", MaxSchemaBytes>>20)
	}
	document, err := Decode(source)
	if err != nil {
		return nil, err
	}
	const url = "errand:///schema.json"
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(noLoader{})
	if err := compiler.AddResource(url, document); err != nil {
		return nil, err
	}
	schema, err := compiler.Compile(url)
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		return nil, (&Validator{}).explain(invalid.Err)
	}
	if err != nil {
		return nil, err
	}
	if !(fanOut{}).bounded(schema, map[*jsonschema.Schema]bool{}) {
		return nil, fmt.Errorf("its references apply more than %d schemas to one value", maxFanOut)
	}
	return &Validator{schema}, nil
}

// Vacuous reports whether a document has keys, and none that would make it check anything: an example
// of a value, say, or a schema inside a vendor's wrapper. As a schema it would accept every value.
func Vacuous(source []byte) bool {
	var keys map[string]json.RawMessage
	_ = json.Unmarshal(source, &keys) // A bare true or false is a schema too.
	for keyword := range strings.FieldsSeq(`type properties items prefixItems required enum const $ref $dynamicRef allOf anyOf oneOf not if
		additionalProperties patternProperties propertyNames contains pattern minimum maximum exclusiveMinimum exclusiveMaximum multipleOf
		minLength maxLength minItems maxItems uniqueItems minProperties maxProperties dependentRequired dependentSchemas $schema description`) {
		if _, present := keys[keyword]; present && (keyword != "description" || len(keys) == 1) {
			return false
		}
	}
	return len(keys) > 0
}

type noLoader struct{}

func (noLoader) Load(string) (any, error) {
	return nil, errors.New("a schema may refer only to itself; copy the other one into $defs")
}

// Decode reads one JSON value for Check, keeping numbers exact.
func Decode(data []byte) (any, error) {
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok && bytes.Contains(bytes.TrimSpace(data), []byte("\n")) {
		return nil, fmt.Errorf("not valid JSON at line %d: %w",
			1+bytes.Count(data[:max(0, min(int(syntax.Offset), len(data))-1)], []byte("\n")), err)
	}
	if err != nil {
		return nil, fmt.Errorf("not valid JSON: %w", err)
	}
	if tooDeep(value, MaxNesting) {
		return nil, fmt.Errorf("nested more than %d levels deep", MaxNesting)
	}
	return value, nil
}

func tooDeep(value any, room int) bool {
	deeper := func(child any) bool { return room == 0 || tooDeep(child, room-1) }
	switch value := value.(type) {
	case []any:
		return slices.ContainsFunc(value, deeper)
	case map[string]any:
		for _, child := range value {
			if deeper(child) {
				return true
			}
		}
	}
	return false
}

// CheckJSON validates a JSON text.
func (v *Validator) CheckJSON(data []byte) error {
	value, err := Decode(data)
	if err != nil {
		return err
	}
	return v.Check(value)
}

// Check validates a decoded value. The error is a Problems.
func (v *Validator) Check(value any) error {
	return v.explain(v.schema.Validate(value))
}

// Problem is one way in which a value breaks its schema.
type Problem struct {
	Path    []string
	Message string
}

func (p Problem) String() string {
	if len(p.Path) == 0 {
		return p.Message
	}
	return strings.Join(p.Path, ".") + ": " + p.Message
}

// Problems is the error of a failed validation, ordered by path.
type Problems []Problem

func (p Problems) Error() string {
	var lines []string
	for _, problem := range p[:min(len(p), shownProblems)] {
		lines = append(lines, problem.String())
	}
	if len(p) > shownProblems {
		lines = append(lines, fmt.Sprintf("and %d more", len(p)-shownProblems))
	}
	return strings.Join(lines, "; ")
}

func (v *Validator) explain(err error) error {
	failure, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return err
	}
	problems := v.leaves(failure, message.NewPrinter(language.English))
	slices.SortStableFunc(problems, func(a, b Problem) int { return slices.Compare(a.Path, b.Path) })
	return problems
}

func (v *Validator) leaves(failure *jsonschema.ValidationError, printer *message.Printer) (found Problems) {
	at := failure.InstanceLocation
	if extra, ok := failure.ErrorKind.(*kind.AdditionalProperties); ok {
		for _, key := range extra.Properties {
			found = append(found, Problem{append(slices.Clone(at), key), "unknown key" + Suggest(key, v.keysAt(at))})
		}
		return found
	}
	for _, cause := range failure.Causes {
		found = append(found, v.leaves(cause, printer)...)
	}
	if found == nil {
		return Problems{{at, fmt.Sprintf("%.*s", problemRunes, failure.ErrorKind.LocalizedString(printer))}}
	}
	return found
}

// keysAt lists the keys that the schema declares for the object at path.
func (v *Validator) keysAt(path []string) []string {
	for schema := v.schema; schema != nil; path = path[1:] {
		if schema.Ref != nil {
			schema = schema.Ref
		}
		if len(path) == 0 {
			return slices.Sorted(maps.Keys(schema.Properties))
		}
		if child, ok := schema.Properties[path[0]]; ok {
			schema = child
		} else if child, ok := schema.AdditionalProperties.(*jsonschema.Schema); ok {
			schema = child
		} else {
			schema = schema.Items2020
		}
	}
	return nil
}
