package attempt

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/run/prompt"
)

// maxMentions bounds the words of one call that are tried as paths.
const maxMentions = 500

// callersInstructions returns --instructions as a part of the system prompt. A judge has instructions of its own.
func (a Attempt) callersInstructions() string {
	if a.System != "" {
		return ""
	}
	return InstructionsSection(a.Spec.Instructions)
}

// InstructionsSection returns what the caller's instructions add to the end of the system prompt.
func InstructionsSection(instructions string) string {
	if instructions == "" {
		return ""
	}
	return "\n\n" + promptText("instructions", instructions)
}

// nestedInstructions returns the instructions of the folders that calls have worked in, unless the model has them.
func (a Attempt) nestedInstructions(ctx context.Context, calls []providers.Part) []string {
	if a.System != "" { // A judge must not take orders from a file that the worker could have written.
		return nil
	}
	var paths []string
	for _, call := range calls {
		paths = append(paths, mentions(call.Arguments)...)
	}
	return a.notInHistory(a.Tree.Library.Nested(ctx, paths)...)
}

// changedInstructions returns a note with the instructions as they are now, if the model was last given others.
// A note keeps the provider's cache and signed reasoning valid, as a new system prompt would not.
func (a Attempt) changedInstructions(ctx context.Context) []string {
	if a.System != "" {
		return nil
	}
	state, now := a.Conversation.State, a.Tree.Library.Standing(ctx)
	note := a.Output.Masker.Mask(prompt.ChangedNote(now))
	known := state.Instructions == digestOf(now)
	if state.Instructions == "" { // An earlier release stored the session.
		known = strings.Contains(state.System, a.Output.Masker.Mask(now))
	}
	for _, message := range a.Conversation.History.Messages {
		if message.Role == providers.User && prompt.IsChangedNote(message.Text()) {
			known = message.Text() == note
		}
	}
	if known {
		return nil
	}
	return []string{note}
}

func digestOf(text string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text))) }

// isLasting reports whether a part is instructions, or a call that loads a skill, a rule or the definitions of tools.
func isLasting(part providers.Part) bool {
	if part.Kind != providers.Call {
		return prompt.IsInstructions(part.Text)
	}
	return part.Name == "find_tools" || prompt.NamesInstructions(part.Arguments)
}

// mentions returns what may be paths in a call's arguments. In a command, a script or a patch, any word may be one.
func mentions(arguments string) (paths []string) {
	var values map[string]any
	_ = json.Unmarshal([]byte(arguments), &values) // The call has failed for the same reason.

	dir := "" // where the relative paths start
	for _, key := range []string{"path", "file_path", "dir", "cwd", "workdir"} {
		if path, _ := values[key].(string); path != "" {
			paths = append(paths, path)
			if !strings.HasSuffix(key, "path") {
				dir = path
			}
		}
	}
	for _, key := range []string{"command", "cmd", "code", "patch", "input"} {
		text, _ := values[key].(string)
		words := strings.FieldsFunc(text, func(c rune) bool { return strings.ContainsRune(" \t\r\n;&|<>()'\"=,:", c) })
		for i, word := range words {
			moves := i > 0 && slices.Contains([]string{"cd", "pushd", "-C"}, words[i-1])
			if len(paths) >= maxMentions || strings.HasPrefix(word, "$") || !moves && !strings.ContainsAny(word, "/.") {
				continue
			}
			// A move may have ended with its subshell, so a word is tried from both folders.
			paths = append(paths, word)
			if dir != "" && !filepath.IsAbs(word) {
				word = filepath.Join(dir, word)
				paths = append(paths, word)
			}
			if moves {
				dir = word
			}
		}
	}
	return paths
}

// notInHistory leaves out the texts that the model can still see. Asking the history makes that hold after a resume or a compaction.
func (a Attempt) notInHistory(texts ...string) []string {
	return slices.DeleteFunc(texts, func(text string) bool {
		text = a.Output.Masker.Mask(text)
		return strings.Contains(a.Conversation.State.System, text) ||
			slices.ContainsFunc(a.Conversation.History.Messages,
				func(m *providers.Message) bool { return m.Role == providers.User && m.Text() == text })
	})
}
