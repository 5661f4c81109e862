package attempt

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/errand/errand/persist"
	"github.com/errand/errand/providers"
	"github.com/errand/errand/run/conversation"
	"github.com/errand/errand/run/internal/fold"
	"github.com/errand/errand/run/loop"
)

const (
	// Piped or attached text goes into the prompt up to maxInlineBytes in all, or up to a quarter of the model's window.
	maxInlineBytes = 200_000
	// Of a text that does not fit, up to excerptBytes are shown. Many texts share that room.
	excerptBytes, leastExcerptBytes = 30_000, 1000
)

// canReadFiles reports whether a model with these tools can get at what errand saves for it.
func canReadFiles(offered []*loop.Tool) bool {
	return slices.ContainsFunc(offered, func(tool *loop.Tool) bool { return tool.Name == "read" || tool.Name == "bash" })
}

// message returns a turn's message, in which each input that is too large has become a file in the attempt's own temp folder.
func (a Attempt) message(turn Turn) (*providers.Message, error) {
	// A token is about four bytes, so a quarter of the window is as many bytes as the window has tokens.
	room := min(maxInlineBytes, cmp.Or(a.Model.Profile.ContextWindow, maxInlineBytes))
	shown := max(min(excerptBytes, room/2)/max(1, len(turn.given)/2), leastExcerptBytes)
	prompt, given, changed := turn.prompt, slices.Clone(turn.given), false
	shorten := func(name, content string, limit int) string {
		changed = true
		a.Output.Warn(fmt.Sprintf("%s has %d bytes, so the model got an excerpt and a file to search", name, len(content)))
		masked := a.Output.Masker.Mask(content)
		// The excerpt names the same file, and says so if there is none.
		if path, err := fold.Save(a.Tree.Workspace, masked); err == nil {
			a.Conversation.KeepInput(conversation.Input{Input: persist.Input{Path: path, Text: masked}, Dir: filepath.Dir(path)})
		}
		return promptText("large_input", len(content), fold.Text(a.Tree.Workspace, masked, limit))
	}
	// Any line of the prompt itself may be an instruction, so it is cut only where it would all but fill the window.
	if window := a.Model.Profile.ContextWindow; window > 0 && len(prompt) > max(3*window, maxInlineBytes) {
		prompt = shorten("the prompt", prompt, shown)
	}
	for i, item := range given {
		if item.MIME != "" {
			continue
		}
		if len(item.Data) <= max(room, shown) {
			room -= len(item.Data)
			continue
		}
		given[i].Data = []byte(shorten(cmp.Or(item.Name, "the piped input"), string(item.Data), shown))
	}
	if !changed {
		return turn.Message, nil
	}
	return Compose(prompt, given)
}

// restoreInputs puts the large inputs of earlier runs in the attempt's temp folder, and returns what the model must be told of them.
func (a Attempt) restoreInputs() (news []string) {
	for i := range a.Conversation.Inputs {
		input := &a.Conversation.Inputs[i]
		dir, err := a.Tree.Workspace.TempDir()
		if err == nil && dir == input.Dir {
			continue
		}
		input.Dir = dir
		path, err := "", fmt.Errorf("a session keeps only %d MiB of such input", persist.MaxInputBytes>>20)
		if input.Text != "" {
			path, err = fold.Save(a.Tree.Workspace, a.Output.Masker.Mask(input.Text))
		}
		if err == nil {
			news = append(news, promptText("input_moved", input.Path, path))
			continue
		}
		a.Output.Warn(
			fmt.Sprintf("a large input of an earlier run is gone (%v), so the model has only its excerpt; give it again if it is needed", err))
		news = append(news, promptText("input_gone", input.Path))
	}
	return news
}
