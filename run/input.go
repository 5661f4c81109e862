package run

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/prompt"
	"github.com/errand/errand/run/tools"
	"github.com/errand/errand/schemas"
)

var (
	taskSchema  = schemas.Committed("task")
	errNoPrompt = schemas.Setup("no_prompt", "there is no prompt").
			Fix("pass one as an argument, on stdin or with --prompt-file; errand --help has examples")
)

// ParseTask reads one task from JSON.
func ParseTask(data []byte) (task Task, err error) {
	if err = taskSchema().CheckJSON(data); err == nil {
		if err = json.Unmarshal(data, &task); err != nil { // a whole number written as 5.0 is valid, and is written plainly again
			var value any
			_ = json.Unmarshal(data, &value)
			plain, _ := json.Marshal(value)
			err = json.Unmarshal(plain, &task)
		}
	}
	if err != nil {
		var named struct{ ID string }
		_ = json.Unmarshal(data, &named) // the result of a bad task still carries its id, if it has one
		return Task{ID: named.ID}, schemas.Setup("bad_task", "the task is not valid: %v", err).
			Fix("errand schema task describes its keys; an endpoint, setup and settings are for the caller's flags")
	}
	return task, nil
}

// read returns a file that a key names. The caller's own may be anywhere; a task's must be one that the model could read.
func (j *Job) read(ctx context.Context, key, path string, callers bool, limit int) (data []byte, err error) {
	open := os.Open
	if !callers {
		if _, err := confine(j.session.workspace.Dir(), key, path); err != nil {
			return nil, err
		}
		open = func(path string) (*os.File, error) { return j.session.workspace.Open(ctx, path) }
	}
	data, err = Await(ctx, func() ([]byte, error) { // the caller's may be a pipe
		file, err := open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		return config.ReadAll(file, limit)
	})
	if err != nil {
		return nil, schemas.Setup("bad_input", "cannot read --%s %s: %v", strings.ReplaceAll(key, "_", "-"), path, config.Cause(err)).
			Fix("check the path")
	}
	return data, nil
}

// Await returns what a read gives, or leaves the read behind when ctx ends.
func Await(ctx context.Context, read func() ([]byte, error)) ([]byte, error) {
	var data []byte
	done := make(chan error, 1)
	go func() {
		var err error
		data, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return data, err
	case <-ctx.Done():
		return nil, interruption(ctx)
	}
}

func (j *Job) readText(ctx context.Context, key, path string, callers bool, limit int) ([]byte, error) {
	data, err := j.read(ctx, key, path, callers, limit)
	if err != nil {
		return nil, err
	}
	return decode(data), nil
}

func decode(data []byte) []byte {
	text, _ := io.ReadAll(config.Text(bytes.NewReader(data))) // bytes in memory always read
	return text
}

// taskMessage returns the task's prompt with its commands expanded, and all that comes with it.
func (j *Job) taskMessage(ctx context.Context) (*providers.Message, error) {
	s, task := j.session, j.Task
	text := task.Prompt
	if task.PromptFile != "" {
		if text != "" {
			return nil, schemas.Setup("bad_flag", "there is both a prompt and a prompt file").Fix("give one, and pass more text with --attach")
		}
		data, err := j.readText(ctx, "prompt_file", task.PromptFile, s.options.Flags.PromptFile != "", MaxPromptBytes)
		if err != nil {
			return nil, err
		}
		text = string(data)
	}
	text, err := s.library.Expand(ctx, text, *j.Result.Config.Model)
	if err != nil {
		return nil, err
	}
	given, err := j.given(ctx)
	if err != nil {
		return nil, err
	}
	if strings.TrimSpace(text) == "" && len(task.Given) == 0 {
		if len(s.history.Messages) == 0 {
			return nil, errNoPrompt
		}
		text = prompt.GoOn()
	}
	return compose(text, given)
}

// given returns what comes with the prompt: piped input, then the attachments.
func (j *Job) given(ctx context.Context) ([]schemas.Given, error) {
	given := j.Task.Given
	for _, path := range j.Task.Attach {
		data, err := j.read(ctx, "attach", path, j.session.options.Flags.Attach != nil, MaxPromptBytes)
		if err != nil {
			return nil, err
		}
		attachment, err := Attachment(path, data)
		if err != nil {
			return nil, err
		}
		given = append(given, attachment)
	}
	return given, nil
}

// Attachment returns content as text or as media, judged by its bytes.
func Attachment(name string, data []byte) (schemas.Given, error) {
	if media, ok := tools.Sniff(name, data); ok {
		return schemas.Given{Name: name, MIME: media.MIME, Data: media.Data}, nil
	}
	text := decode(data)
	if bytes.IndexByte(text, 0) >= 0 {
		return schemas.Given{}, schemas.Setup("bad_input", "%s is not text, nor a whole image, PDF, sound or video", name).
			Fix("convert it, or name its path in the prompt")
	}
	return schemas.Given{Name: name, Data: text}, nil
}

func compose(text string, given []schemas.Given) (*providers.Message, error) {
	texts, size := []string{text}, len(text)
	var files []providers.Part
	for _, item := range given {
		size += len(item.Data)
		switch {
		case item.MIME != "":
			files = append(files, providers.Part{Kind: providers.File, Media: []providers.Media{{MIME: item.MIME, Name: item.Name, Data: item.Data}}})
		case item.Name != "":
			texts = append(texts, fmt.Sprintf("<file name=%q>\n%s\n</file>", item.Name, bytes.TrimSuffix(item.Data, []byte("\n"))))
		default:
			texts = append(texts, string(item.Data))
		}
	}
	if size > MaxPromptBytes {
		return nil, schemas.Setup("bad_input", "the prompt and its attachments are larger than the limit of %d MiB", MaxPromptBytes>>20).
			Fix("put large input in a file in the workspace, and name its path in the prompt")
	}
	if text == "" {
		texts = texts[1:]
	}
	message := &providers.Message{Role: providers.User, Parts: files}
	if text = strings.ToValidUTF8(strings.Join(texts, "\n\n"), "\uFFFD"); strings.TrimSpace(text) != "" {
		message.Parts = append([]providers.Part{{Kind: providers.Text, Text: text}}, files...)
	}
	return message, nil
}

// outputSchema returns the schema that the task's output must match, compact and compiled, or nil.
func (j *Job) outputSchema(ctx context.Context) (source []byte, validator *schemas.Validator, err error) {
	source, name := j.Task.OutputSchema, "output_schema"
	switch {
	case j.Task.Plan && source != nil:
		return nil, nil, schemas.Setup("bad_flag", "--plan has an output of its own").Fix("leave out --plan or --output-schema")
	case j.Task.Plan:
		source = prompt.PlanSchema
	case source == nil:
		return nil, nil, nil
	case json.Unmarshal(source, &name) == nil:
		source, err = j.readText(ctx, "output_schema", name, j.session.options.Flags.OutputSchema != nil, schemas.MaxSchemaBytes)
		if err != nil {
			return nil, nil, err
		}
	}
	var compact bytes.Buffer
	validator, err = schemas.Compile(source)
	if err == nil && schemas.Vacuous(source) {
		err = errors.New(`it has no keyword such as "type" or "properties" at its top, so it would accept anything`)
	}
	if err == nil {
		err = json.Compact(&compact, source)
	}
	if err != nil {
		return nil, nil, schemas.Setup("bad_schema", "%s is not a usable JSON Schema: %v", name, err).Fix("correct the schema")
	}
	return compact.Bytes(), validator, nil
}
