package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/goccy/go-yaml/ast"
	"github.com/tailscale/hujson"
)

// serversFile is where other agents keep a project's MCP servers.
const serversFile = ".mcp.json"

// readServers reads a file in that form as settings. It leaves out the keys that only those agents know.
func readServers(path string) (_ *Document, text []byte, err error) {
	var file struct {
		Servers map[string]map[string]any `json:"mcpServers"`
	}
	text, err = ReadText(path, MaxFileBytes)
	standard := slices.Clone(text)
	if err == nil {
		standard, err = hujson.Standardize(standard)
	}
	if err == nil {
		decoder := json.NewDecoder(bytes.NewReader(standard))
		decoder.UseNumber() // A number must reach keepServerNumbers as it is written.
		err = decoder.Decode(&file)
	}
	if _, misshapen := errors.AsType[*json.UnmarshalTypeError](err); misshapen || err == nil && file.Servers == nil {
		err = errors.New(`it must be like {"mcpServers": {"NAME": {"command": "PROGRAM"}}}`)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	maps.DeleteFunc(file.Servers, func(_ string, server map[string]any) bool { return server["disabled"] == true })
	for _, server := range file.Servers {
		maps.DeleteFunc(server, func(key string, _ any) bool {
			return !slices.Contains([]string{"type", "command", "args", "env", "url", "headers", "optional", "enabledTools", "disabledTools"}, key)
		})
		if server["type"] == "streamable-http" || server["type"] == nil && server["url"] != nil {
			server["type"] = "http"
		}
	}
	standard, _ = json.Marshal(file)
	path, _ = filepath.Abs(path)
	document, err := ParseYAML(path, standard)
	return document, text, err
}

// keepServerNumbers turns the numbers that are passed to an MCP server into text, so that 3.10 does not become 3.1, nor 0644 become 420.
func keepServerNumbers(root ast.Node) {
	asText := func(node *ast.Node) {
		if kind := (*node).Type(); kind == ast.FloatType || kind == ast.IntegerType {
			*node = ast.String((*node).GetToken())
		}
	}
	for _, servers := range valuesOf(root, "mcpServers") {
		for _, passed := range valuesOf(servers, "args", "env", "headers") {
			switch passed := passed.(type) {
			case *ast.SequenceNode:
				for i := range passed.Values {
					asText(&passed.Values[i])
				}
			case *ast.MappingNode:
				for _, pair := range passed.Values {
					asText(&pair.Value)
				}
			}
		}
	}
}

// valuesOf returns the values of some keys, at any depth.
func valuesOf(root ast.Node, keys ...string) (values []ast.Node) {
	for _, node := range ast.Filter(ast.MappingValueType, root) {
		if pair := node.(*ast.MappingValueNode); slices.Contains(keys, pair.Key.GetToken().Value) {
			values = append(values, pair.Value)
		}
	}
	return values
}
