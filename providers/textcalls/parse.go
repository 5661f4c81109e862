package textcalls

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/wire"
)

const (
	dsmlTag = `[｜|]DSML[｜|]`
	space   = " \t\r\n"
)

type patterns struct {
	// opener finds whatever starts a call, or starts code, a quote or a thought in which a call is only a sample.
	opener                                         *regexp.Regexp
	function, parameter, functionEnd               *regexp.Regexp
	invoke, dsmlParameter, dsmlValueEnd, invokeEnd *regexp.Regexp
}

var grammar = sync.OnceValue(func() *patterns {
	return &patterns{
		opener: regexp.MustCompile("```+[ \t]*tool_call\\b|(?m:^[ \t]*(?:```+|~~~+))|``[^\n]+?``|`[^`\n]+`|" +
			qwenOpen + `|</?think>|(?m:^[ \t]*(?:[-*+] +|\d+[.)] +)?>)|<function=|<` + dsmlTag +
			`(?:function_calls>|tool_calls>|invoke\b)|(?m:^` + resultOpen + ` name=)`),
		function:      regexp.MustCompile(`^\s*<function=([^>\s]+)>`),
		parameter:     regexp.MustCompile(`^\s*<parameter=([^>\s]+)>`),
		functionEnd:   regexp.MustCompile(`^\s*(?:</function>(?:\s*` + qwenClose + `)?|` + qwenClose + `)`),
		invoke:        regexp.MustCompile(`^(?:<` + dsmlTag + `\w+_calls>)?\s*<` + dsmlTag + `invoke\s+name="([^"]*)"\s*>`),
		dsmlParameter: regexp.MustCompile(`^\s*<` + dsmlTag + `parameter\s+name="([^"]*)"(?:\s+string="(\w+)")?\s*>`),
		dsmlValueEnd:  regexp.MustCompile(`</?` + dsmlTag + `parameter>`),
		invokeEnd:     regexp.MustCompile(`^\s*</` + dsmlTag + `invoke>(?:\s*</` + dsmlTag + `\w+_calls>)?`),
	}
})

// call is a call as written. A value is JSON, or text that the tool's schema may give another type.
type call struct {
	name   string
	values map[string]value
}

type value struct {
	json json.RawMessage
	text string
	// guess says that text is to be read as JSON unless the schema wants a string.
	guess bool
}

// parse splits a reply into its prose and its calls. They start after its first thought bytes, which are
// reasoning whose opening tag was in the chat template.
func parse(text string, tools []providers.Tool) (thought int, prose string, calls []providers.Part) {
	for {
		prose, calls, length := scan(text[thought:], tools)
		if length == 0 {
			return thought, prose, calls
		}
		thought = len(text) - len(strings.TrimLeft(text[thought+length:], space))
	}
}

// scan returns the prose and the calls in text, or else the length of a thought that it starts with. After
// a call that cannot be read, no more are: where it ends is unknown, and later calls may depend on it.
func scan(text string, tools []providers.Tool) (_ string, calls []providers.Part, thought int) {
	if lacksOnlyItsMarks(text, tools) {
		return "", []providers.Part{malformed(text, errors.New("it lacks the marks around it"))}, 0
	}
	var prose strings.Builder
	for at := 0; ; {
		match := grammar().opener.FindStringIndex(text[at:])
		if match == nil {
			return prose.String() + text[at:], calls, 0
		}
		start, end := at+match[0], at+match[1]
		opener := strings.TrimSpace(text[start:end])
		switch {
		case opener == thinkClose && (endsSentence(text[:start]) || len(calls) > 0 && !strings.HasPrefix(text[end:], " ")):
			return "", nil, end
		case opener == thinkClose && len(calls) > 0: // The tag may be only a mention, and the calls may be meant.
			return "", []providers.Part{malformed(text, errors.New("it comes before "+thinkClose+", so it may be only a thought"))}, 0
		case strings.HasPrefix(opener, resultOpen): // The model imagines a result, so what follows rests on nothing.
			thought = thoughtAround(text, start, calls)
			if len(calls) == 0 {
				calls = append(calls, malformed(text[start:], errors.New("it is a made-up result, not a call")))
			}
			return prose.String() + text[at:start], calls, thought
		}
		read := readerFor(opener)
		if read == nil {
			end += quotedLength(opener, text[:start], text[end:])
			prose.WriteString(text[at:end])
			at = end
			continue
		}
		prose.WriteString(text[at:start])
		written, rest, err := read(text[start:], end-start)
		if err != nil {
			return prose.String(), append(calls, malformed(text[start:], err)), thoughtAround(text, start, calls)
		}
		calls = append(calls, providers.Part{
			Kind: providers.Call, CallID: wire.NewCallID(), Name: written.name, Arguments: written.arguments(tools),
		})
		at = len(text) - len(strings.TrimLeft(rest, space))
	}
}

// readerFor returns the reader of the call that opener starts, or nil. A reader gets the text from
// the opener on, and the opener's length.
func readerFor(opener string) func(text string, opener int) (call, string, error) {
	switch {
	case strings.HasPrefix(opener, fence) && strings.HasSuffix(opener, "tool_call"):
		return func(text string, n int) (call, string, error) {
			written, rest, err := readJSON(text[n:], fence)
			return written, strings.TrimLeft(rest, "`"), err
		}
	case opener == qwenOpen:
		return func(text string, n int) (call, string, error) {
			if grammar().function.MatchString(text[n:]) {
				return readHermes(text[n:])
			}
			return readJSON(text[n:], qwenClose)
		}
	case opener == "<function=":
		return func(text string, _ int) (call, string, error) { return readHermes(text) }
	case opener[0] == '<' && strings.Contains(opener, "DSML"):
		return func(text string, _ int) (call, string, error) { return readDSML(text) }
	}
	return nil
}

// quotedLength returns how much of text is inside the code, quote or thought that opener starts, if it starts one.
func quotedLength(opener, before, text string) (length int) {
	switch {
	case opener == thinkOpen:
		if _, rest, closed := strings.Cut(text, thinkClose); closed {
			return len(text) - len(rest)
		}
	case opener != thinkClose && strings.HasSuffix(opener, ">") && startsLine(before):
		line, _, _ := strings.Cut(text, "\n")
		line, _, _ = strings.Cut(line, thinkClose)
		return len(line)
	}
	if strings.Trim(opener, "`~") != "" {
		return 0
	}
	for line := range strings.Lines(text) {
		first := length == 0
		length += len(line)
		line = strings.TrimSpace(line)
		if first && strings.HasSuffix(line, opener) || strings.HasPrefix(line, opener) && strings.Trim(line, "`~") == "" {
			break
		}
	}
	return length
}

func startsLine(before string) bool {
	before = strings.TrimRight(before, " \t")
	return before == "" || strings.HasSuffix(before, "\n")
}

// lacksOnlyItsMarks reports whether the whole reply is a tool's call as plain JSON. That never
// runs, but taking it for the final answer would report work as done that never began.
func lacksOnlyItsMarks(text string, tools []providers.Tool) bool {
	written, rest, err := readJSON(strings.TrimPrefix(strings.Trim(text, space+"`"), "json"), "")
	return err == nil && rest == "" && len(written.values) > 0 &&
		slices.ContainsFunc(tools, func(tool providers.Tool) bool { return tool.Name == written.name })
}

func malformed(text string, problem error) providers.Part {
	return providers.Part{Kind: providers.Call, CallID: wire.NewCallID(), Name: Malformed,
		Arguments: string(wire.JSON(mistake{Problem: problem.Error(), Text: text}))}
}

func readJSON(text, closer string) (call, string, error) {
	var fields map[string]json.RawMessage
	decoder := json.NewDecoder(strings.NewReader(text))
	if err := decoder.Decode(&fields); err != nil {
		return call{}, "", fmt.Errorf("it is not one valid JSON object (%w)", err)
	}
	written := call{values: map[string]value{}}
	if json.Unmarshal(fields["name"], &written.name) != nil || written.name == "" {
		return call{}, "", errors.New(`it has no "name" that says which tool to call`)
	}
	raw := fields["arguments"]
	if raw == nil {
		raw = fields["parameters"]
	}
	var quoted string
	if json.Unmarshal(raw, &quoted) == nil && quoted != "" {
		raw = json.RawMessage(quoted)
	}
	var arguments map[string]json.RawMessage
	if raw == nil && len(fields) > 1 || raw != nil && json.Unmarshal(raw, &arguments) != nil {
		return call{}, "", errors.New(`its arguments are not an object under "arguments"`)
	}
	for name, argument := range arguments {
		if argument[0] == '"' && json.Unmarshal(argument, &quoted) == nil {
			written.values[name] = value{text: quoted}
		} else {
			written.values[name] = value{json: argument}
		}
	}
	rest, closed := strings.CutPrefix(strings.TrimLeft(text[decoder.InputOffset():], space), closer)
	if !closed && rest != "" && !strings.HasPrefix(rest, qwenOpen) {
		return call{}, "", fmt.Errorf("%s must follow its one JSON object", closer)
	}
	return written, rest, nil
}

// take removes a match from the start of text, and returns its groups.
func take(pattern *regexp.Regexp, text *string) []string {
	match := pattern.FindStringSubmatch(*text)
	if match != nil {
		*text = (*text)[len(match[0]):]
	}
	return match
}

func readHermes(text string) (call, string, error) {
	head := take(grammar().function, &text)
	if head == nil {
		return call{}, "", errors.New("it does not name a function")
	}
	written := call{name: head[1], values: map[string]value{}}
	for take(grammar().functionEnd, &text) == nil {
		parameter := take(grammar().parameter, &text)
		content, rest, closed := strings.Cut(text, "</parameter>")
		if parameter == nil || !closed {
			return call{}, "", errors.New("a parameter or the function is not closed")
		}
		// One line break on each side belongs to the tags. All other white space is the value's.
		written.values[parameter[1]] = value{text: strings.TrimSuffix(strings.TrimPrefix(content, "\n"), "\n"), guess: true}
		text = rest
	}
	return written, text, nil
}

func readDSML(text string) (call, string, error) {
	head := take(grammar().invoke, &text)
	if head == nil {
		return call{}, "", errors.New("it has no invoke tag with a name")
	}
	written := call{name: head[1], values: map[string]value{}}
	for take(grammar().invokeEnd, &text) == nil {
		parameter := take(grammar().dsmlParameter, &text)
		end := grammar().dsmlValueEnd.FindStringIndex(text)
		if parameter == nil || end == nil {
			return call{}, "", errors.New("a parameter or the invoke tag is not closed")
		}
		written.values[parameter[1]] = value{text: text[:end[0]], guess: parameter[2] != "true"}
		text = text[end[1]:]
	}
	return written, text, nil
}
