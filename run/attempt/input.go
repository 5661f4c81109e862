package attempt

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/internal/wait"
	"github.com/errand/errand/run/prompt"
	"github.com/errand/errand/run/spec"
	"github.com/errand/errand/run/tools"
	"github.com/errand/errand/schemas"
)

// MaxPromptBytes is the size of the largest prompt, with its piped input and attachments.
const MaxPromptBytes = 32 << 20

// ErrNoPrompt is the outcome of a run that was given nothing to do.
var ErrNoPrompt = schemas.Setup("no_prompt", "there is no prompt").
	Fix("pass one as an argument, on stdin or with --prompt-file; errand --help has examples")

// Input reads what a Spec gives the model.
type Input struct {
	Spec spec.Spec
	Tree *Tree
}

// read returns a file that a key names. The caller's own may be anywhere; a task's must be one that the model could read.
func (in Input) read(ctx context.Context, key, path string, limit int) ([]byte, error) {
	open, w := os.Open, in.Tree.Workspace
	if in.Spec.SetBy(key) == spec.Task {
		if _, err := spec.Confine(w.Dir(), key, path); err != nil {
			return nil, err
		}
		open = func(path string) (*os.File, error) { return w.Open(ctx, path) }
	}
	data, err := wait.For(ctx, func() ([]byte, error) { // The caller's may be a pipe.
		file, err := open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		return config.ReadAll(file, limit)
	})
	if err != nil {
		return nil, schemas.Setup("bad_input", "cannot read %s %s: %v", spec.FlagOf(key), path, config.Cause(err)).Fix("check the path")
	}
	return data, nil
}

// ReadText returns the text of the file that a key names.
func (in Input) ReadText(ctx context.Context, key, path string, limit int) ([]byte, error) {
	data, err := in.read(ctx, key, path, limit)
	return decode(data), err
}

func decode(data []byte) []byte {
	text, _ := io.ReadAll(config.Text(bytes.NewReader(data))) // Reading from memory cannot fail.
	return text
}

// Turn returns the task's prompt with its commands expanded, and all that comes with it.
// A conversation that has begun needs no prompt. model is the name that commands may mention.
func (in Input) Turn(ctx context.Context, model string, begun bool) (turn Turn, err error) {
	text := in.Spec.Prompt
	if path := in.Spec.PromptFile; path != "" {
		data, err := in.ReadText(ctx, "prompt_file", path, MaxPromptBytes)
		if err != nil {
			return turn, err
		}
		text = string(data)
	}
	if !in.Spec.Literal {
		if text, err = in.Tree.Library.Expand(ctx, text, model); err != nil {
			return turn, err
		}
	}
	if strings.TrimSpace(text) == "" && len(in.Spec.Given) == 0 {
		if !begun {
			return turn, ErrNoPrompt
		}
		text = prompt.GoOn()
	}
	if turn, err = in.Prompt(ctx, text); err != nil {
		return turn, err
	}
	if in.Spec.Plan {
		turn.Notes = []string{prompt.PlanNote()}
	}
	if in.Spec.Findings {
		turn.AskForFindings(nil)
		return turn, nil
	}
	schema, validator, err := in.outputSchema(ctx)
	turn.Output = validator
	if validator != nil {
		turn.Notes = append(turn.Notes, prompt.OutputNote(schema))
	}
	return turn, err
}

// Prompt returns a turn with text as it is, followed by the piped input and then the attachments.
func (in Input) Prompt(ctx context.Context, text string) (Turn, error) {
	given := slices.Clone(in.Spec.Given)
	for _, path := range in.Spec.Attach {
		data, err := in.read(ctx, "attach", path, MaxPromptBytes)
		if err != nil {
			return Turn{}, err
		}
		attachment, err := Attachment(path, data)
		if err != nil {
			return Turn{}, err
		}
		given = append(given, attachment)
	}
	message, err := Compose(text, given)
	return Turn{Message: message, prompt: text, given: given}, err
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

// Compose joins a prompt and what comes with it into one message.
func Compose(text string, given []schemas.Given) (*providers.Message, error) {
	texts, size := []string{text}, len(text)
	var files []providers.Part
	for _, item := range given {
		size += len(item.Data)
		switch {
		case item.MIME != "":
			files = append(files, providers.Part{
				Kind: providers.File, Media: []providers.Media{{MIME: item.MIME, Name: item.Name, Data: item.Data}},
			})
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
	text = strings.ToValidUTF8(strings.Join(texts, "\n\n"), "\uFFFD")
	if strings.TrimSpace(text) != "" {
		message.Parts = append([]providers.Part{{Kind: providers.Text, Text: text}}, files...)
	}
	return message, nil
}

// outputSchema returns the schema that the task's output must match, compact and compiled, or nil.
func (in Input) outputSchema(ctx context.Context) (source []byte, validator *schemas.Validator, err error) {
	source, name := in.Spec.OutputSchema, "output_schema"
	switch {
	case in.Spec.Plan:
		source = prompt.PlanSchema
	case source == nil:
		return nil, nil, nil
	case json.Unmarshal(source, &name) == nil:
		source, err = in.ReadText(ctx, "output_schema", name, schemas.MaxSchemaBytes)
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
