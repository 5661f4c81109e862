package config

import (
	"slices"

	"github.com/goccy/go-yaml/ast"
)

// keepNumbers turns the numbers that errand only passes on into text, so that 3.10 does not become 3.1, nor 0644 become 420.
func keepNumbers(root ast.Node) {
	passed := pairsNamed(root, "includeHeaders")
	for _, servers := range pairsNamed(root, "mcpServers") {
		passed = append(passed, pairsNamed(servers.Value, "args", "env", "headers")...)
	}
	for _, pair := range passed {
		switch values := pair.Value.(type) {
		case *ast.SequenceNode:
			for i := range values.Values {
				numberToText(&values.Values[i])
			}
		case *ast.MappingNode:
			for _, pair := range values.Values {
				numberToText(&pair.Value)
			}
		}
	}
	// These are the inputs of a workflow and the arguments of a custom command. Deeper down, the names may be a schema's.
	top, _ := root.(*ast.MappingNode)
	for _, list := range pairsNamed(root, "inputs", "args") {
		if top != nil && slices.Contains(top.Values, list) {
			for _, pair := range pairsNamed(list.Value, "default") {
				numberToText(&pair.Value)
			}
		}
	}
}

func numberToText(node *ast.Node) {
	if kind := (*node).Type(); kind == ast.FloatType || kind == ast.IntegerType {
		*node = ast.String((*node).GetToken())
	}
}

// pairsNamed returns the pairs with some keys, at any depth.
func pairsNamed(root ast.Node, keys ...string) (pairs []*ast.MappingValueNode) {
	for _, node := range ast.Filter(ast.MappingValueType, root) {
		if pair := node.(*ast.MappingValueNode); slices.Contains(keys, pair.Key.GetToken().Value) {
			pairs = append(pairs, pair)
		}
	}
	return pairs
}
