package textcalls

import (
	"slices"
	"strings"
)

// Ending is the block of code or the JSON with which a reply ends.
type Ending struct {
	// Lead is the prose before it.
	Lead, Block string
	// InCode is true if it is fenced or indented.
	InCode bool
}

// EndingOf returns an empty Block for a reply that ends in prose.
func EndingOf(reply string) Ending {
	parts := split(reply)
	if parts.lastBlock != "" {
		return Ending{Lead: parts.prose, Block: parts.lastBlock, InCode: true}
	}
	if !strings.Contains(parts.prose, "{") {
		return Ending{}
	}
	prose := leaks().closers.ReplaceAllString(parts.prose, "") // The JSON may be wrapped in tags of any name.
	if at := trailingJSON(prose); at >= 0 {
		return Ending{Lead: prose[:at], Block: prose[at:]}
	}
	return Ending{}
}

// trailingJSON returns where the object or list at the end of a text starts, or -1. Models get brackets and escapes wrong,
// so it need not be valid.
func trailingJSON(text string) int {
	if !strings.HasSuffix(text, "}") && !strings.HasSuffix(text, "]") {
		return -1
	}
	start, depth, quoted := -1, 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case depth == 0:
			start = -1
			if startsJSON(text[i:]) {
				start, depth = i, 1
			}
		case quoted && c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			if depth--; depth == 0 && strings.Trim(text[i:], "}]") == "" {
				return start
			}
		}
	}
	return start
}

func startsJSON(text string) bool {
	if rest, isList := strings.CutPrefix(text, "["); isList {
		text = strings.TrimLeft(rest, space)
	}
	rest, isObject := strings.CutPrefix(text, "{")
	return isObject && strings.HasPrefix(strings.TrimLeft(rest, space), `"`)
}

// replyParts is a reply as Markdown divides it.
type replyParts struct {
	// prose is what is left without code and quotations.
	prose string
	// lastBlock is the code after the last of the prose.
	lastBlock string
	// tagged says that the language of a block calls it a call.
	tagged bool
}

func split(reply string) (parts replyParts) {
	var prose, block strings.Builder
	opener, inParagraph := "", false
	for line := range strings.Lines(reply) {
		trimmed := strings.TrimSpace(line)
		language := strings.TrimLeft(trimmed, "`~")
		marks := trimmed[:len(trimmed)-len(language)]
		switch {
		case opener != "" && language == "" && strings.HasPrefix(marks, opener):
			opener = ""
		case opener != "":
			block.WriteString(line)
		case len(marks) >= len(fence) && !strings.Contains(language, "`"):
			opener, inParagraph = marks, false
			parts.tagged = parts.tagged || slices.Contains([]string{"tool_call", "tool_code", "tool_use"}, strings.TrimSpace(language))
			block.Reset()
		case trimmed == "" || trimmed[0] == '>':
			inParagraph = false
		case !inParagraph && (strings.HasPrefix(line, "    ") || line[0] == '\t'):
			block.WriteString(trimmed + "\n")
		default:
			block.Reset()
			inParagraph = true
			for i, piece := range strings.Split(strings.TrimRight(line, space), "`") {
				if i%2 == 1 {
					piece = "code"
				}
				prose.WriteString(piece)
			}
			prose.WriteString("\n")
		}
	}
	parts.prose, parts.lastBlock = strings.TrimSpace(prose.String()), strings.TrimSpace(block.String())
	return parts
}
