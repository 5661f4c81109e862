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
	// Of a text that does not fit, up to excerptBytes are shown.
	excerptBytes = 30_000
)

// canReadFiles reports whether a model with these tools can get at what errand saves for it.
func canReadFiles(offered []*loop.Tool) bool {
	return slices.ContainsFunc(offered, func(tool *loop.Tool) bool { return tool.Name == "read" || tool.Name == "bash" })
}

// message returns a turn's message, in which each input that is too large has become a file in the attempt's own temp folder.
func (a Attempt) message(turn Turn) (*providers.Message, error) {
	// A token is about four bytes, so a quarter of the window is as many bytes as the window has tokens.
	room := min(maxInlineBytes, cmp.Or(a.Model.Profile.ContextWindow, maxInlineBytes))
	shown := min(excerptBytes, room/2) / max(1, len(turn.given)/2)
	given, changed := slices.Clone(turn.given), false
	for i, item := range given {
		if item.MIME != "" {
			continue
		}
		if len(item.Data) <= max(room, shown) {
			room -= len(item.Data)
			continue
		}
		excerpt := fold.Text(a.Tree.Workspace, a.Output.Masker.Mask(string(item.Data)), shown)
		given[i].Data, changed = []byte(promptText("large_input", len(item.Data), excerpt)), true
		a.Output.Warn(fmt.Sprintf("%s has %d bytes, so the model got an excerpt and a file to search", cmp.Or(item.Name, "the piped input"), len(item.Data)))
	}
	if !changed {
		return turn.Message, nil
	}
	return Compose(turn.prompt, given)
}
