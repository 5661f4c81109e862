package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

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
		decoder.UseNumber() // A number must reach keepNumbers as it is written.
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
