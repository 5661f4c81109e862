package attempt

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/run/tools/fold"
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
		return promptText("large_input", len(content), fold.Text(a.Tree.Workspace, a.Output.Masker.Mask(content), limit))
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
