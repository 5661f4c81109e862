package schemas

import (
	"maps"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// maxFanOut is how many schemas may apply to one value. Forty lines of allOf and $ref can make that a
// trillion, and validation cannot be interrupted.
const maxFanOut = 100_000

// fanOut holds, for each schema, how many apply to a value when it does.
type fanOut map[*jsonschema.Schema]int

func (f fanOut) of(schema *jsonschema.Schema) int {
	if count, known := f[schema]; known || schema == nil {
		return count
	}
	f[schema] = 0 // The library reports a cycle.
	count := 1
	for _, applied := range sameValue(schema) {
		count = min(count+f.of(applied), maxFanOut+1)
	}
	f[schema] = count
	return count
}

func (f fanOut) bounded(schema *jsonschema.Schema, seen map[*jsonschema.Schema]bool) bool {
	if schema == nil || seen[schema] {
		return true
	}
	seen[schema] = true
	others, _ := schema.AdditionalProperties.(*jsonschema.Schema)
	items, _ := schema.Items.(*jsonschema.Schema)
	below := slices.Concat(sameValue(schema), schema.PrefixItems, slices.Collect(maps.Values(schema.Properties)),
		slices.Collect(maps.Values(schema.PatternProperties)), []*jsonschema.Schema{others, items, schema.Items2020, schema.Contains})
	return f.of(schema) <= maxFanOut && !slices.ContainsFunc(below, func(child *jsonschema.Schema) bool { return !f.bounded(child, seen) })
}

func sameValue(schema *jsonschema.Schema) []*jsonschema.Schema {
	return slices.Concat([]*jsonschema.Schema{schema.Ref, schema.Not, schema.If, schema.Then, schema.Else},
		schema.AllOf, schema.AnyOf, schema.OneOf, slices.Collect(maps.Values(schema.DependentSchemas)))
}
