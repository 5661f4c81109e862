// Package serverfile adds MCP servers to a settings file and removes them, keeping its comments and layout.
package serverfile

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/goccy/go-yaml"
	"github.com/gofrs/flock"

	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/schemas"
)

const (
	serversKey = "mcpServers"
	lockWait   = 30 * time.Second
)

// File is a settings file whose top-level MCP servers are being changed. Its other lines stay as they are.
type File struct {
	path, text string
	// values and servers are what the file must mean once it is changed.
	values, servers map[string]any
}

// Edit changes the file at path, which need not exist, in one step. It holds the file lock meanwhile.
func Edit(ctx context.Context, path, lock string, edit func(*File) error) error {
	cannot := func(err error) error {
		return schemas.Setup("output", "cannot change %s: %v", path, err).Fix("check the path and its permissions")
	}
	ctx, cancel := context.WithTimeout(ctx, lockWait)
	defer cancel()
	held := flock.New(lock)
	defer held.Close()
	if err := os.MkdirAll(filepath.Dir(lock), 0o700); err != nil {
		return cannot(err)
	}
	if _, err := held.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return cannot(err)
	}
	text, err := config.ReadText(path, config.MaxFileBytes)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return cannot(err)
	}
	file := &File{path: path, text: strings.ReplaceAll(string(text), "\r\n", "\n")}
	if file.values, file.servers, err = file.meaning(file.text); err != nil {
		return schemas.Setup("bad_config", "%v", err).Fix("correct the file first")
	}
	if err := edit(file); err != nil {
		return err
	}
	if strings.Contains(string(text), "\r\n") {
		file.text = strings.ReplaceAll(file.text, "\n", "\r\n")
	}
	write := func(w io.Writer) error {
		_, err := io.WriteString(w, file.text)
		return err
	}
	// A new file is private, as it may hold a token.
	if err := files.Replace(files.Real(path), 0o600, write); err != nil {
		return cannot(err)
	}
	return nil
}

// meaning returns a text's servers, and its other values.
func (f *File) meaning(text string) (values, servers map[string]any, err error) {
	document, err := config.ParseYAML(f.path, []byte(text))
	if err != nil {
		return nil, nil, err
	}
	values, servers = map[string]any{}, map[string]any{}
	top, isMap := document.Value.(map[string]any)
	listed, hasServers := top[serversKey].(map[string]any)
	if (!isMap && document.Value != nil) || (!hasServers && top[serversKey] != nil) {
		return nil, nil, errors.New(f.path + " and its " + serversKey + " must be mappings")
	}
	maps.Copy(values, top)
	maps.Copy(servers, listed)
	delete(values, serversKey)
	return values, servers, nil
}

// Add adds a server, given as JSON.
func (f *File) Add(name string, server []byte) error {
	if _, taken := f.servers[name]; taken {
		return schemas.Setup("bad_flag", "%s already has a server named %q", f.path, name).Fix("remove it first, or choose another name")
	}
	flow := strconv.Quote(name) + ": " + string(server)
	block, err := yaml.JSONToYAML([]byte("{" + flow + "}"))
	if err != nil {
		return err
	}
	_, added, err := f.meaning(serversKey + ": {" + flow + "}")
	if err != nil {
		return err
	}
	f.servers[name] = added[name]
	lines := f.lines()
	at := findKey(lines, 0, len(lines), serversKey)
	if at < 0 {
		at, lines = len(lines), append(lines, serversKey+":\n")
	}
	lines[at] = strings.Replace(lines[at], " {}", "", 1)
	end, indent := blockEnd(lines, at), "  "
	if first := slices.IndexFunc(lines[at+1:end], isContent); first >= 0 {
		indent = strings.Repeat(" ", indentOf(lines[at+1+first]))
	}
	with := func(entry string) string {
		entry = indent + strings.ReplaceAll(strings.TrimSuffix(entry, "\n"), "\n", "\n"+indent) + "\n"
		return strings.Join(slices.Insert(slices.Clone(lines), end, entry), "")
	}
	return f.settle(with(string(block)), with(flow), f.rewritten())
}

// Remove removes a server.
func (f *File) Remove(name string) error {
	if _, known := f.servers[name]; !known {
		return schemas.Setup("bad_flag", "%s has no server named %q%s", f.path, name, schemas.Suggest(name, slices.Sorted(maps.Keys(f.servers)))).
			Fix("name another file with --project or --config; a profile's server is removed by hand")
	}
	delete(f.servers, name)
	lines := f.lines()
	if top := findKey(lines, 0, len(lines), serversKey); top >= 0 {
		if at := findKey(lines, top+1, blockEnd(lines, top), name); at >= 0 {
			lines = slices.Delete(lines, at, blockEnd(lines, at))
			if len(f.servers) == 0 { // Left empty, the key would mean null.
				lines[top] = strings.Replace(lines[top], ":", ": {}", 1)
			}
		}
	}
	return f.settle(strings.Join(lines, ""), f.rewritten())
}

// settle takes the first text that means what it should.
func (f *File) settle(texts ...string) error {
	for _, text := range texts {
		if values, servers, err := f.meaning(text); err == nil && reflect.DeepEqual(values, f.values) && reflect.DeepEqual(servers, f.servers) {
			f.text = text
			return nil
		}
	}
	return schemas.Setup("bad_config", "%s is written in a way that errand cannot change safely", f.path).
		Fix("edit its %s by hand", serversKey)
}

// rewritten returns the whole file laid out afresh with its comments, for one in flow style, whose entries share lines.
func (f *File) rewritten() string {
	var top yaml.MapSlice
	comments := yaml.CommentMap{}
	if yaml.UnmarshalWithOptions([]byte(f.text), &top, yaml.UseOrderedMap(), yaml.CommentToMap(comments)) != nil {
		return f.text
	}
	top = slices.DeleteFunc(top, func(item yaml.MapItem) bool { return item.Key == serversKey })
	// settle checks the text.
	text, _ := yaml.MarshalWithOptions(append(top, yaml.MapItem{Key: serversKey, Value: f.servers}), yaml.WithComment(comments))
	return string(text)
}

func (f *File) lines() []string {
	if f.text == "" {
		return nil
	}
	return slices.Collect(strings.Lines(strings.TrimSuffix(f.text, "\n") + "\n"))
}

func isContent(line string) bool {
	line = strings.TrimSpace(line)
	return line != "" && line[0] != '#' && line != "---"
}

func indentOf(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }

// findKey returns the line that holds a key of the mapping in lines[from:to], or -1.
func findKey(lines []string, from, to int, key string) int {
	level := -1
	for i := from; i < to; i++ {
		if !isContent(lines[i]) {
			continue
		}
		if level < 0 {
			level = indentOf(lines[i])
		}
		if name, _, _ := strings.Cut(lines[i], ":"); indentOf(lines[i]) == level && strings.Trim(name, ` "'`) == key {
			return i
		}
	}
	return -1
}

// blockEnd returns the line after the last one of the value whose key is on line at.
func blockEnd(lines []string, at int) int {
	end := at + 1
	for i := end; i < len(lines); i++ {
		if isContent(lines[i]) && indentOf(lines[i]) <= indentOf(lines[at]) {
			break
		} else if isContent(lines[i]) {
			end = i + 1
		}
	}
	return end
}
