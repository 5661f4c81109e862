package acp

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/errand/errand/persist"
	"github.com/errand/errand/run/internal/text"
	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/schemas"
)

const (
	maxTitleRunes = 120
	// maxShownBytes bounds a diff or a picture, since clients limit their frames too.
	maxShownBytes = 4 << 20
)

// toolCall is a call as the client shows it.
type toolCall struct {
	id        sdk.ToolCallId
	title     string
	kind      loop.Kind
	locations []sdk.ToolCallLocation
	input     json.RawMessage
}

// arguments are those of the built-in tools that say what a call is about.
type arguments struct {
	Path, Pattern, Query, Command, Content string
	Args                                   []string
	Offset                                 int64
	OldText                                string `json:"old_text"`
	NewText                                string `json:"new_text"`
	Edits                                  []arguments
	Job                                    int
}

func argumentsOf(call *schemas.Call) (a arguments) {
	_ = json.Unmarshal(call.Arguments, &a) // The tool says what is wrong with them.
	return a
}

// builtIn returns a built-in tool's kind and the title of a call to it. Any other tool has no kind.
func (f folder) builtIn(name string, a arguments) (loop.Kind, string) {
	path, where := f.shortPath(a.Path), ""
	if path != "." {
		where = " in " + path
	}
	switch name {
	case "read":
		return loop.Read, "Read " + path
	case "write":
		return loop.Edit, "Write " + path
	case "text_edit", "fast_edit":
		return loop.Edit, "Edit " + path
	case "update_knowledge":
		return loop.Edit, "Add to the project's knowledge"
	case "grep":
		return loop.Search, "Search for " + a.Pattern + where
	case "glob":
		return loop.Search, "Find " + a.Pattern + where
	case "project_map":
		return loop.Search, "Map the project" + where + " " + a.Query
	case "bash", "shell": // A workflow's step is called shell.
		if a.Job != 0 {
			return loop.Execute, fmt.Sprint("Job ", a.Job)
		}
		return loop.Execute, a.Command
	case "git":
		return loop.Execute, "git " + strings.Join(a.Args, " ")
	case "starlark_repl":
		return loop.Execute, "Run a script"
	case "web_search":
		return loop.Fetch, "Search the web for " + a.Query
	}
	return "", ""
}

func (f folder) describe(call *schemas.Call) *toolCall {
	a := argumentsOf(call)
	kind, title := f.builtIn(call.Name, a)
	shown := &toolCall{
		title: cmp.Or(shorten(title), shorten(call.Name), "Tool"), kind: cmp.Or(kind, loop.Kind(call.Kind), loop.Other), input: call.Arguments,
	}
	if kind != "" && a.Path != "" {
		shown.locations = []sdk.ToolCallLocation{{Path: f.editorPath(a.Path)}}
		if a.Offset > 0 && a.Offset < 1<<31 {
			shown.locations[0].Line = &a.Offset
		}
	}
	return shown
}

// shorten returns the start of a text, on one line.
func shorten(s string) string {
	return text.Line(s, maxTitleRunes)
}

// register gives a call its id. A model may use one again, which the protocol forbids.
func (v *view) register(key string, call *toolCall) {
	v.mu.Lock()
	defer v.mu.Unlock()
	call.id = sdk.ToolCallId(key)
	if v.uses[key]++; v.uses[key] > 1 {
		call.id = sdk.ToolCallId(fmt.Sprintf("%s#%d", key, v.uses[key]))
	}
	v.open[key], v.talking = call, false
}

func (v *view) startCall(key string, call *toolCall) {
	v.register(key, call)
	v.send(sdk.SessionUpdate{ToolCall: &sdk.SessionUpdateToolCall{
		ToolCallId: call.id, Title: call.title, Kind: sdk.ToolKind(call.kind), Status: sdk.ToolCallStatusInProgress,
		Locations: call.locations, RawInput: call.input,
	}})
}

// openCall returns the call in progress with that key, or nil.
func (v *view) openCall(key string) *toolCall {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.open[key]
}

func (v *view) finishCall(key string, outcome *schemas.Outcome) {
	v.mu.Lock()
	call := v.open[key]
	delete(v.open, key)
	v.mu.Unlock()
	if call == nil {
		return
	}
	update := &sdk.SessionToolCallUpdate{ToolCallId: call.id, Status: sdk.PatchSet(sdk.ToolCallStatusFailed)}
	if outcome.OK {
		update.Status = sdk.PatchSet(sdk.ToolCallStatusCompleted)
	}
	var content []sdk.ToolCallContent
	for _, edit := range outcome.Edits {
		content = append(content, v.diff(edit))
	}
	if outcome.Output != "" {
		content = append(content, verbatim("", outcome.Output))
	}
	if content != nil {
		update.Content = sdk.PatchSet(content)
	}
	v.send(sdk.SessionUpdate{ToolCallUpdate: update})
}

// failOpenCalls ends the calls that have no result, which the client would show as running for ever.
func (v *view) failOpenCalls() {
	v.mu.Lock()
	keys := slices.Sorted(maps.Keys(v.open))
	v.mu.Unlock()
	for _, key := range keys {
		v.finishCall(key, &schemas.Outcome{Output: "The run ended before this call did."})
	}
}

// diff shows an edit: the whole file, or of a large one, the lines from the first change to the last.
func (v *view) diff(edit schemas.Edit) sdk.ToolCallContent {
	before, after := "", edit.After
	if edit.Before != nil {
		before = *edit.Before
	}
	before, after = v.hide(before), v.hide(after)
	if len(before)+len(after) > maxShownBytes {
		before, after = differing(before, after)
	}
	switch {
	case len(before)+len(after) > maxShownBytes:
		return verbatim("",
			fmt.Sprintf("The change to %s is too large to show: %d bytes become %d.", v.shortPath(edit.Path), len(before), len(after)))
	case edit.Before == nil:
		return sdk.ToolDiffContent(v.editorPath(edit.Path), after)
	}
	return sdk.ToolDiffContent(v.editorPath(edit.Path), after, before)
}

// differing drops the whole lines that both texts start and end with.
func differing(before, after string) (string, string) {
	same := 0
	for same < min(len(before), len(after)) && before[same] == after[same] {
		same++
	}
	start := strings.LastIndexByte(before[:same], '\n') + 1
	before, after, same = before[start:], after[start:], 0
	for same < min(len(before), len(after)) && before[len(before)-1-same] == after[len(after)-1-same] {
		same++
	}
	_, end, _ := strings.Cut(before[len(before)-same:], "\n")
	return before[:len(before)-len(end)], after[:len(after)-len(end)]
}

func verbatim(language, text string) sdk.ToolCallContent {
	return sdk.ToolContent(sdk.TextBlock(persist.Fenced(language, text)))
}
