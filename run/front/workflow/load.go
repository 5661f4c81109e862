// Package workflow runs a YAML file of prompts, shell commands and conditions as one job, with one budget and one result.
package workflow

import (
	"cmp"
	"context"
	"embed"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/prompt"
	"github.com/errand/errand/schemas"
)

//go:embed builtin
var builtIn embed.FS

const builtInPath = "built-in"

var schema = schemas.Committed("workflow")

// Workflow is a workflow file that has been read and checked.
type Workflow struct {
	schemas.Workflow
	// Path is the file, or "built-in".
	Path string
	// Problem says why it cannot run, or is nil.
	Problem error
}

// List returns the workflows by name. The project's hide the user's, which hide the built-in ones.
func List(ctx context.Context, library *prompt.Library) (workflows []*Workflow) {
	add := func(workflow *Workflow) {
		if !slices.ContainsFunc(workflows, func(known *Workflow) bool { return known.Name == workflow.Name }) {
			workflows = append(workflows, workflow)
		}
	}
	for _, dir := range library.Folders("workflows") {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if extension := strings.ToLower(filepath.Ext(entry.Name())); extension == ".yaml" || extension == ".yml" {
				path := filepath.Join(dir, entry.Name())
				text, err := library.Read(ctx, path)
				add(parse(path, []byte(text), err))
			}
		}
	}
	entries, _ := builtIn.ReadDir("builtin")
	for _, entry := range entries {
		text, err := builtIn.ReadFile("builtin/" + entry.Name())
		workflow := parse(entry.Name(), text, err)
		workflow.Path = builtInPath
		add(workflow)
	}
	slices.SortFunc(workflows, func(a, b *Workflow) int { return strings.Compare(a.Name, b.Name) })
	return workflows
}

// Find returns the workflow of that name, if it can run.
func Find(ctx context.Context, library *prompt.Library, name string) (*Workflow, error) {
	var names []string
	for _, workflow := range List(ctx, library) {
		if workflow.Name == name {
			return workflow, workflow.Problem
		}
		names = append(names, workflow.Name)
	}
	return nil, schemas.Setup("unknown_workflow", "there is no workflow %q%s", name, schemas.Suggest(name, names)).
		Fix("errand workflow list shows them; a file .errand/workflows/NAME.yaml adds one")
}

func parse(path string, text []byte, err error) *Workflow {
	workflow := &Workflow{Path: path}
	var document *config.Document
	if err == nil {
		document, err = config.ParseYAML(path, text)
	}
	if err == nil {
		keys, _ := document.Value.(map[string]any)
		workflow.Name, _ = keys["name"].(string) // A broken file is still found by its name.
		err = document.Decode(schema(), &workflow.Workflow)
	}
	if err == nil {
		err = check(&workflow.Workflow, document)
	}
	workflow.Name = cmp.Or(workflow.Name, strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)))
	if err != nil {
		workflow.Problem = schemas.Setup("bad_workflow", "%v", err).Fix("errand schema workflow describes every key")
	}
	return workflow
}
