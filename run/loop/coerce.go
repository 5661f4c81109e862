package loop

import (
	"encoding/json"
	"math/big"
	"slices"
	"strings"

	"github.com/errand/errand/schemas"
)

// coerce returns a value in the type that its schema asks for, where the value has one clear meaning in
// that type, and reports whether that changed anything. It changes lists and objects in place.
func coerce(value any, schema map[string]any) (_ any, changed bool) {
	types := typesOf(schema)
	if converted, ok := convert(value, types); ok {
		value, changed = converted, true
	}
	inner := func(item, schema any) any {
		itemSchema, _ := schema.(map[string]any)
		item, itemChanged := coerce(item, itemSchema)
		changed = changed || itemChanged
		return item
	}
	switch value := value.(type) {
	case map[string]any:
		properties, _ := schema["properties"].(map[string]any)
		for name, property := range properties {
			if item, given := value[name]; given {
				value[name] = inner(item, property)
			}
		}
	case []any:
		for i, item := range value {
			value[i] = inner(item, schema["items"])
		}
	}
	return value, changed
}

// typesOf returns the types that a schema allows, or nil if it allows any.
func typesOf(schema map[string]any) (types []any) {
	switch kind := schema["type"].(type) {
	case string:
		return []any{kind}
	case []any:
		return kind
	}
	anyOf, _ := schema["anyOf"].([]any)
	oneOf, _ := schema["oneOf"].([]any)
	for _, branch := range slices.Concat(anyOf, oneOf) {
		branchSchema, _ := branch.(map[string]any)
		more := typesOf(branchSchema)
		if more == nil {
			return nil
		}
		types = append(types, more...)
	}
	return types
}

// convert reports false if the value already has one of the types, or has no clear meaning in any.
func convert(value any, types []any) (any, bool) {
	allows := func(kind string) bool { return slices.Contains(types, any(kind)) }
	switch value := value.(type) {
	case json.Number:
		if allows("integer") && !allows("number") {
			return wholeNumber(value)
		}
		return string(value), allows("string") && !allows("number")
	case string:
		if !allows("string") {
			return parseAs(value, allows)
		}
	}
	return nil, false
}

// wholeNumber writes a number such as 2.0 or 1e3 as an integer, which is the only form that Go decodes into one.
func wholeNumber(number json.Number) (any, bool) {
	exact, _, err := big.ParseFloat(string(number), 10, 128, big.ToNearestEven)
	if err != nil {
		return nil, false
	}
	whole, accuracy := exact.Int64()
	text := json.Number(big.NewInt(whole).String())
	return text, accuracy == big.Exact && text != number
}

func parseAs(text string, allows func(kind string) bool) (any, bool) {
	trimmed := strings.TrimSpace(text)
	if lower := strings.ToLower(trimmed); allows("boolean") && (lower == "true" || lower == "false") {
		return lower == "true", true
	}
	parsed, _ := schemas.Decode([]byte(trimmed))
	switch parsed := parsed.(type) {
	case json.Number:
		if whole, ok := wholeNumber(parsed); ok && allows("integer") {
			return whole, true
		}
		if allows("integer") || allows("number") {
			return parsed, true
		}
	case []any:
		return parsed, allows("array")
	case map[string]any:
		return parsed, allows("object")
	}
	// One item may come without its list. Text that starts like a list is a broken one, and no item.
	return []any{text}, allows("array") && trimmed != "" && trimmed[0] != '['
}
