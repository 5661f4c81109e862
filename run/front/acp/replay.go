package acp

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/errand/errand/persist"
	"github.com/errand/errand/providers"
	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/schemas"
)

// How errand's own messages to the model begin. The user did not write them, and is not shown them.
const (
	noteStart    = "[errand] "
	summaryStart = noteStart + "Earlier steps were dropped"
)

// replay shows a stored conversation as it was seen at the time: each message once, however often it was compacted.
func (v *view) replay(entries []persist.Entry) {
	var previous []*providers.Message
	edits := map[string][]schemas.Edit{}
	for len(entries) > 0 {
		length := 1 + slices.IndexFunc(entries[1:], func(entry persist.Entry) bool { return entry.Restart })
		if length == 0 {
			length = len(entries)
		}
		var history []*providers.Message
		for _, entry := range entries[:length] {
			if entry.Message != nil {
				history = append(history, entry.Message)
			}
		}
		skip := 0
		if first := entries[0]; first.Message == nil {
			v.paragraph("errand: the history was cleared here")
		} else if first.Restart {
			skip = carriedOver(previous, history)
			v.paragraph("errand: the history was compacted here")
		}
		for _, message := range history[skip:] {
			for _, part := range message.Parts {
				v.replayPart(message.Role, part, edits)
			}
		}
		previous, entries = history, entries[length:]
	}
	v.failOpenCalls()
}

// carriedOver counts the messages that a restarted history began with. Those are the tasks, a summary and the
// latest steps; or for another attempt, the old history's start; or one message that the model wrote for itself.
func carriedOver(previous, history []*providers.Message) int {
	same := func(a, b *providers.Message) bool { return a.Role == b.Role && reflect.DeepEqual(a.Parts, b.Parts) }
	shared := 0
	for shared < min(len(previous), len(history)) && same(previous[shared], history[shared]) {
		shared++
	}
	summary := slices.IndexFunc(history, func(m *providers.Message) bool {
		return m.Role == providers.User && strings.HasPrefix(m.Text(), summaryStart)
	})
	if summary < 0 {
		return max(shared, 1)
	}
	after := history[summary+1:]
	for kept := min(len(previous), len(after)); kept > 0; kept-- {
		if after[0].Role == providers.Assistant && slices.EqualFunc(previous[len(previous)-kept:], after[:kept], same) {
			return summary + 1 + kept
		}
	}
	return max(shared, summary+1)
}

// replayPart shows one part of a message. edits holds what each open call meant to write.
func (v *view) replayPart(role providers.Role, part providers.Part, edits map[string][]schemas.Edit) {
	switch part.Kind {
	case providers.Text:
		if role == providers.Assistant {
			v.paragraph(part.Text)
		} else if part.Text != "" && !strings.HasPrefix(part.Text, noteStart) {
			v.beginTurn()
			v.send(sdk.UpdateUserMessageText(part.Text))
		}
	case providers.Reasoning:
		if part.Text != "" {
			v.send(sdk.UpdateAgentThoughtText(part.Text))
		}
	case providers.File:
		v.beginTurn()
		for _, media := range part.Media {
			v.send(sdk.UpdateUserMessage(mediaBlock(media)))
		}
	case providers.Call:
		call := loop.Describe(part.CallID, part.Name, loop.Other, part.Arguments)
		if part.Name != "finish" {
			v.startCall(call.ID, v.describe(call))
			edits[call.ID] = editsOf(call)
		} else if verdict := (loop.Verdict{}); json.Unmarshal(call.Arguments, &verdict) == nil {
			v.paragraph(verdict.Answer)
			v.showQuestions(verdict.Questions)
		}
	case providers.Result:
		outcome := &schemas.Outcome{OK: !part.Failed, Output: part.Text}
		if outcome.OK {
			outcome.Edits = edits[part.CallID]
		}
		delete(edits, part.CallID)
		v.finishCall(part.CallID, outcome)
	}
}

func (v *view) showQuestions(questions []string) {
	if len(questions) > 0 {
		v.paragraph("- " + strings.Join(questions, "\n- "))
	}
}

// editsOf returns an edit as far as the call's arguments tell it. The file as it was is not in the history.
func editsOf(call *schemas.Call) []schemas.Edit {
	switch a := argumentsOf(call); {
	case call.Name == "write":
		return []schemas.Edit{{Path: a.Path, After: a.Content}}
	case call.Name == "text_edit" && len(a.Edits) > 0:
		var edits []schemas.Edit
		for _, edit := range a.Edits {
			edits = append(edits, schemas.Edit{Path: a.Path, Before: &edit.OldText, After: edit.NewText})
		}
		return edits
	case call.Name == "text_edit" && a.OldText == "":
		return []schemas.Edit{{Path: a.Path, After: a.NewText}}
	case call.Name == "text_edit":
		return []schemas.Edit{{Path: a.Path, Before: &a.OldText, After: a.NewText}}
	}
	return nil
}

func mediaBlock(media providers.Media) sdk.ContentBlock {
	switch class, _, _ := strings.Cut(media.MIME, "/"); {
	case len(media.Data) > maxShownBytes:
	case class == "image":
		return sdk.ImageBlock(base64.StdEncoding.EncodeToString(media.Data), media.MIME)
	case class == "audio":
		return sdk.AudioBlock(base64.StdEncoding.EncodeToString(media.Data), media.MIME)
	}
	return sdk.TextBlock(fmt.Sprintf(" [%s: %s, %d bytes]", media.Name, media.MIME, len(media.Data)))
}
