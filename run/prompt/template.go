package prompt

import (
	"context"
	"encoding/json"
	"os"
	"strings"
	"text/template"
	"time"

	"github.com/Masterminds/sprig/v3"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/workspace"
	"github.com/errand/errand/schemas"
)

const execTimeout = 30 * time.Second

// templateData is what a systemPromptPath template sees: the profile's keys, and these.
type templateData struct {
	*schemas.Profile
	Model  *schemas.Profile
	Skills []Skill
	// Default is errand's own system prompt.
	Default string
}

// render runs a profile's template. Only trusted settings can name one, so its functions act as the user.
func (l *Library) render(ctx context.Context, profile *schemas.Profile, builtIn string) (string, error) {
	source, err := config.ReadText(profile.SystemPromptPath, config.MaxFileBytes)
	if err != nil {
		return "", schemas.Setup("bad_template", "cannot read the system prompt %s: %v", profile.SystemPromptPath, err).
			Fix("systemPromptPath is relative to the settings file that holds it")
	}
	parsed, err := parse(profile.SystemPromptPath, string(source), template.FuncMap{
		"fileExists": func(path string) bool {
			_, err := os.Stat(l.Workspace.Abs(path))
			return err == nil
		},
		"includeFile": func(path string) string { return l.include(ctx, path) },
		"exec": func(command string) string {
			var stdout strings.Builder
			outcome, err := l.Workspace.Run(ctx,
				workspace.Command{Script: command, Origin: workspace.Unconfined, Timeout: execTimeout, Stdout: &stdout})
			if err != nil || outcome.ExitCode != 0 {
				return ""
			}
			return strings.TrimSpace(stdout.String())
		},
	})
	if err != nil {
		return "", err
	}
	return execute(parsed, templateData{profile, profile, l.visibleSkills(), builtIn})
}

func (l *Library) include(ctx context.Context, path string) string {
	path = l.Workspace.Abs(path)
	var content []byte
	if strings.HasPrefix(path, l.Workspace.Dir()+string(os.PathSeparator)) {
		content, _ = l.readGated(ctx, path)
	} else {
		content, _ = config.ReadText(path, config.MaxFileBytes)
	}
	return string(content)
}

// Compaction returns the function that writes the first message after a call to compact_conversation.
// leafID names the last message before it.
func Compaction(block *schemas.Compaction, leafID func() string) (func(json.RawMessage, []*providers.Message) (string, error), error) {
	if _, err := schemas.Compile(block.InputSchema); err != nil {
		return nil, schemas.Setup("bad_config", "compaction.inputSchema: %v", err).Fix("make it a JSON Schema for an object")
	}
	parsed, err := parse("compaction.initialMessageTemplate", block.InitialMessageTemplate, nil)
	if err != nil {
		return nil, err
	}
	return func(arguments json.RawMessage, dialog []*providers.Message) (string, error) {
		data := struct {
			PreviousLeafID, ToolArgumentsJSON, CompactionToolName string
			Dialog                                                []*providers.Message
			ToolArguments                                         map[string]any
		}{leafID(), string(arguments), "compact_conversation", dialog, nil}
		_ = json.Unmarshal(arguments, &data.ToolArguments) // They stay empty if they are not an object.
		message, err := execute(parsed, data)
		if err == nil && message == "" {
			err = schemas.Setup("bad_template", "compaction.initialMessageTemplate gave an empty message").Fix("correct the template")
		}
		return message, err
	}, nil
}

func parse(name, source string, functions template.FuncMap) (*template.Template, error) {
	parsed, err := template.New(name).Funcs(sprig.TxtFuncMap()).Funcs(functions).Parse(strings.ReplaceAll(source, "\r\n", "\n"))
	if err != nil {
		return nil, schemas.Setup("bad_template", "%v", err).Fix("correct the template, which is in Go's text/template syntax")
	}
	return parsed, nil
}

func execute(parsed *template.Template, data any) (string, error) {
	var out strings.Builder
	if err := parsed.Execute(&out, data); err != nil {
		return "", schemas.Setup("bad_template", "%v", err).Fix("correct the template; docs/prompts.md lists its data and functions")
	}
	return strings.TrimSpace(out.String()), nil
}
