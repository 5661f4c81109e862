package textcalls

import (
	"context"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/errand/errand/providers"
)

const (
	thinkOpen  = "<think>"
	thinkClose = "</think>"
	// maxHeld bounds the white space that is held back in case a thought follows it.
	maxHeld = 1024
)

// Thoughts returns model with the thoughts that its text starts with as reasoning. A server without
// a reasoning parser leaves them there, in think tags.
func Thoughts(model providers.Model) providers.Model {
	return providers.ModelFunc(func(ctx context.Context, request *providers.Request, progress providers.Notify) (*providers.Reply, error) {
		stream := thoughtStream{progress: progress}
		reply, err := model.Generate(ctx, request, stream.pass)
		if err != nil {
			return nil, err
		}
		stream.release(len(stream.held))
		text := reply.Message.Text()
		if thought := leadingThoughts(text); thought > 0 {
			moveThought(reply.Message, text, thought)
		}
		return reply, nil
	})
}

// leadingThoughts returns the length of the thoughts that text starts with. One that is never closed takes all of it.
func leadingThoughts(text string) int {
	rest := text
	for strings.HasPrefix(strings.TrimLeft(rest, space), thinkOpen) {
		_, rest, _ = strings.Cut(rest, thinkClose)
		rest = strings.TrimLeft(rest, space)
	}
	return len(text) - len(rest)
}

// moveThought turns the first length bytes of a message's text into reasoning.
func moveThought(message *providers.Message, text string, length int) {
	thought := strings.TrimSpace(strings.NewReplacer(thinkOpen, "", thinkClose, "").Replace(text[:length]))
	var parts []providers.Part
	for _, part := range message.Parts {
		if part.Kind == providers.Text && length > 0 {
			if thought != "" {
				parts, thought = append(parts, providers.Part{Kind: providers.Reasoning, Text: thought}), ""
			}
			cut := min(length, len(part.Text))
			part.Text, length = part.Text[cut:], length-cut
			if part.Text == "" {
				continue
			}
		}
		parts = append(parts, part)
	}
	message.Parts = parts
}

// endsSentence tells a closing tag that ends a thought from one that prose mentions, by what is before it.
func endsSentence(before string) bool {
	last, _ := utf8.DecodeLastRuneInString(before)
	return startsLine(before) || strings.ContainsRune(".!?。", last)
}

// thoughtAround returns the length of the thought that an unreadable call at start is part of, or 0.
// The tag may also be inside the call, whose end then follows it with no new call in between.
func thoughtAround(text string, start int, earlier []providers.Part) int {
	inside, rest, closed := strings.Cut(text[start:], thinkClose)
	if !closed || len(earlier) == 0 && !endsSentence(inside) {
		return 0
	}
	before := rest
	if match := grammar().opener.FindStringIndex(rest); match != nil {
		before = rest[:match[0]]
	}
	if slices.ContainsFunc([]string{qwenClose, "}}", "parameter>"}, func(end string) bool { return strings.Contains(before, end) }) {
		return 0
	}
	return len(text) - len(rest)
}

// thoughtStream does to text in flight what leadingThoughts does to the whole.
type thoughtStream struct {
	progress func(providers.Progress)
	// held may be the start of a tag.
	held                       string
	thinking, thought, answers bool
}

func (s *thoughtStream) pass(p providers.Progress) {
	if p.Text == "" || s.answers {
		s.progress(p)
		return
	}
	s.held += p.Text
	for s.advance() {
	}
}

// advance passes on what is certain, and reports whether it went past a tag.
func (s *thoughtStream) advance() bool {
	if s.thinking {
		if end := strings.Index(s.held, thinkClose); end >= 0 {
			s.release(end)
			s.held, s.thinking = s.held[len(thinkClose):], false
			return true
		}
		end := strings.LastIndexByte(s.held, '<')
		if end < 0 || !strings.HasPrefix(thinkClose, s.held[end:]) {
			end = len(s.held)
		}
		s.release(end)
		return false
	}
	start := strings.TrimLeft(s.held, space)
	if rest, opens := strings.CutPrefix(start, thinkOpen); opens {
		s.held, s.thinking, s.thought = rest, true, true
		return true
	}
	if s.thought {
		s.held = start
	}
	s.answers = !strings.HasPrefix(thinkOpen, start) || len(s.held) > maxHeld
	if s.answers {
		s.release(len(s.held))
	}
	return false
}

func (s *thoughtStream) release(length int) {
	text := s.held[:length]
	s.held = s.held[length:]
	switch {
	case text == "":
	case s.thinking:
		s.progress(providers.Progress{Reasoning: text})
	default:
		s.progress(providers.Progress{Text: text})
	}
}
