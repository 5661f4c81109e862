package adapt

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/wire"
)

type object = map[string]any

// maxInlined bounds the schemas that references may add, since a few lines of them can stand for millions.
const maxInlined = 2000

// rootKeywords may not stand at the root of a tool's schema.
var rootKeywords = []string{"$ref", "allOf", "anyOf", "oneOf", "not", "enum", "const"}

// shape returns the tool in a form. A schema that needs no change keeps its bytes.
func shape(tool providers.Tool, form form) (providers.Tool, error) {
	var original object
	decoder := json.NewDecoder(bytes.NewReader(tool.Schema))
	decoder.UseNumber()
	if len(tool.Schema) > 0 && (!json.Valid(tool.Schema) || decoder.Decode(&original) != nil) {
		return tool, errors.New("its schema is not a JSON object")
	}
	if kind, ok := original["type"].(string); ok && kind != "object" {
		return tool, errors.New("its schema does not describe an object")
	}
	r := &resolver{root: original, room: maxInlined}
	schema := r.plainRoot(original)
	if form >= simplified {
		schema = r.simplify(schema)
	}
	if form >= described {
		tool.Description += "\nIts arguments must match this JSON Schema: " + string(wire.JSON(original))
		schema = outline(schema)
	}
	if !reflect.DeepEqual(schema, original) {
		tool.Schema = wire.JSON(schema)
	}
	return tool, nil
}

// outline keeps only the names and simple types of the arguments.
func outline(schema object) object {
	properties := object{}
	for name, value := range asObject(schema["properties"]) {
		switch kind := asObject(value)["type"]; kind {
		case "string", "number", "integer", "boolean", "object":
			properties[name] = object{"type": kind}
		default:
			properties[name] = object{}
		}
	}
	return object{"type": "object", "properties": properties}
}

func asObject(value any) object {
	o, _ := value.(object)
	return o
}

func asList(value any) []any {
	list, _ := value.([]any)
	return list
}

// resolver follows a schema's references to its own parts.
type resolver struct {
	root object
	room int
	// open are the references being followed. Meeting one again is recursion.
	open []string
}

// follow calls visit with a schema in which the reference, if any, is replaced by its target.
// A reference that cannot be followed stands for any value.
func (r *resolver) follow(schema object, visit func(object) object) object {
	if len(r.open) > 0 {
		r.room--
	}
	merged := object{}
	maps.Copy(merged, schema)
	ref, ok := merged["$ref"].(string)
	if !ok {
		return visit(merged)
	}
	delete(merged, "$ref")
	if r.room <= 0 || slices.Contains(r.open, ref) {
		return visit(merged)
	}
	r.open = append(r.open, ref)
	defer func() { r.open = r.open[:len(r.open)-1] }()
	target := object{}
	maps.Copy(target, r.lookUp(ref))
	maps.Copy(target, merged)
	return r.follow(target, visit)
}

func (r *resolver) lookUp(ref string) object {
	steps := strings.Split(ref, "/")
	if steps[0] != "#" {
		return nil
	}
	var node any = r.root
	for _, step := range steps[1:] {
		if at, err := strconv.Atoi(step); err == nil && 0 <= at && at < len(asList(node)) {
			node = asList(node)[at]
		} else {
			node = asObject(node)[strings.NewReplacer("~1", "/", "~0", "~").Replace(step)]
		}
	}
	return asObject(node)
}

// plainRoot returns an object schema with the properties of all the root's branches.
func (r *resolver) plainRoot(schema object) object {
	return r.follow(schema, func(root object) object {
		properties := object{}
		maps.Copy(properties, asObject(root["properties"]))
		required := slices.Clone(asList(root["required"]))
		for _, keyword := range []string{"allOf", "anyOf", "oneOf"} {
			var needs [][]any
			for _, branch := range asList(root[keyword]) {
				flat := r.plainRoot(asObject(branch))
				mergeProperties(properties, asObject(flat["properties"]))
				needs = append(needs, asList(flat["required"]))
			}
			for _, name := range slices.Concat(needs...) {
				optional := keyword != "allOf" && slices.ContainsFunc(needs, func(names []any) bool { return !holds(names, name) })
				if !optional && !holds(required, name) {
					required = append(required, name)
				}
			}
			if keyword != "allOf" && len(needs) > 1 {
				description, _ := root["description"].(string)
				root["description"] = strings.TrimSpace(description + " Give one of these sets of arguments: " + string(wire.JSON(needs)))
			}
		}
		for _, keyword := range rootKeywords {
			delete(root, keyword)
		}
		root["type"], root["properties"] = "object", properties
		if len(required) > 0 {
			root["required"] = required
		}
		return root
	})
}

func holds(list []any, value any) bool {
	return slices.ContainsFunc(list, func(item any) bool { return reflect.DeepEqual(item, value) })
}

func mergeProperties(into, more object) {
	for name, schema := range more {
		known, clash := into[name]
		switch options := asList(asObject(known)["anyOf"]); {
		case !clash:
			into[name] = schema
		case reflect.DeepEqual(known, schema) || holds(options, schema):
		case options != nil && len(asObject(known)) == 1:
			into[name] = object{"anyOf": append(slices.Clip(options), schema)}
		default:
			into[name] = object{"anyOf": []any{known, schema}}
		}
	}
}

// simplify says the same without references, lists of types, oneOf or const.
func (r *resolver) simplify(schema object) object {
	return r.follow(schema, func(s object) object {
		for _, keyword := range []string{"$defs", "definitions", "$schema", "$id", "$comment"} {
			delete(s, keyword)
		}
		if value, ok := s["const"]; ok {
			s["enum"] = []any{value}
			delete(s, "const")
		}
		if s["oneOf"] != nil && s["anyOf"] == nil {
			s["anyOf"] = s["oneOf"]
			delete(s, "oneOf")
		}
		if kinds := asList(s["type"]); kinds != nil && s["anyOf"] == nil {
			s = splitTypes(s, kinds)
		}
		if s["type"] == "array" && s["items"] == nil {
			s["items"] = object{}
		}
		for _, keyword := range slices.Sorted(maps.Keys(s)) {
			s[keyword] = r.simplifyBelow(keyword, s[keyword])
		}
		return s
	})
}

// splitTypes turns a list of types into one branch for each. The first that is not null keeps the
// other keywords, which covers the usual case of one type or null without copying them.
func splitTypes(schema object, kinds []any) object {
	union := object{}
	if description, ok := schema["description"]; ok {
		union["description"] = description
		delete(schema, "description")
	}
	var branches []any
	for _, kind := range kinds {
		branch := object{}
		if kind != "null" && schema != nil {
			branch, schema = schema, nil
		}
		branch["type"] = kind
		branches = append(branches, branch)
	}
	union["anyOf"] = branches
	return union
}

func (r *resolver) simplifyBelow(keyword string, value any) any {
	one := func(value any) any {
		if schema, ok := value.(object); ok {
			return r.simplify(schema)
		}
		return value
	}
	switch keyword {
	case "properties", "patternProperties", "dependentSchemas":
		schemas := object{}
		for _, name := range slices.Sorted(maps.Keys(asObject(value))) {
			schemas[name] = one(asObject(value)[name])
		}
		return schemas
	case "items", "prefixItems", "allOf", "anyOf", "oneOf", "additionalProperties", "propertyNames", "contains", "not", "if", "then", "else":
		list := slices.Clone(asList(value))
		if list == nil {
			return one(value)
		}
		for i := range list {
			list[i] = one(list[i])
		}
		return list
	}
	return value
}
