package textcalls

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/errand/errand/providers"
)

type leakPatterns struct{ mark, payload, named, json *regexp.Regexp }

// Every family of models has a syntax of its own, so these describe what the syntaxes share.
var leaks = sync.OnceValue(func() *leakPatterns {
	const word = `(?:tool[_▁ -]?(?:calls?|use|code|request)|function|invoke|use_\w*tool|python_tag|start_action|\bcall\b)`
	return &leakPatterns{
		// A tag or a special token that speaks of calling, or the recipient of a message.
		mark: regexp.MustCompile(`(?i)<[^<>\s/]{0,30}` + word + `[^<>\n]{0,200}>|` +
			`\[(?:calling |called )?` + word + `[^\[\]\n]{0,200}\]|\bto=functions\.[\w.-]+`),
		// After a mark come more marks, data or a name. A sentence means that the mark is only being talked about.
		payload: regexp.MustCompile(`^\s*(?:[<{\[` + "`" + `]|[\w.:-]+[ \t]*(?:[<{(\[\n]|$)|print\()`),
		// A tool's name as a tag, as a function or after a label.
		named: regexp.MustCompile(`(?m)^[ \t]*(?:<([\w-]+)(?:>\s*[<{]|\s+\w+=")|` +
			`\[?(?:print\()?(?:\w+[.:])*([A-Za-z][\w-]*)(?::\d+)?(?:\(\s*(?:\w+\s*=|\{)|\{\s*"?\w+"?\s*:)|` +
			`Action: *([\w-]+)\s+Action Input:)`),
		json: regexp.MustCompile(`"(?:name|tool|tool_name|function|action|recipient_name)"\s*:\s*"(?:functions\.)?([\w-]+)"`),
	}
})

// Leaked reports whether a reply holds a call that was written as text, in any syntax. A call in code, in a quotation
// or in the middle of a sentence is a sample, unless it is the JSON with which the reply ends.
func Leaked(reply string, tools []providers.Tool) bool {
	if !strings.ContainsAny(reply, "<[{=") && !strings.Contains(reply, "Action Input:") {
		return false // Most answers end here, and the patterns need not be compiled.
	}
	offered := func(match []string) bool {
		name := strings.Join(match[1:], "")
		return slices.ContainsFunc(tools, func(tool providers.Tool) bool { return strings.EqualFold(tool.Name, name) })
	}
	prose, lastBlock, tagged := withoutSamples(reply)
	endsInSyntax := strings.ContainsAny(prose[max(0, len(prose)-1):], ">})]")
	for _, at := range leaks().mark.FindAllStringIndex(prose, -1) {
		mark, after := prose[at[0]:at[1]], prose[at[1]:]
		names := strings.Contains(mark, "=") || mark[0] == '[' && strings.ContainsAny(mark, "{:") && !strings.HasPrefix(after, "(")
		if (names || leaks().payload.MatchString(after)) && (endsInSyntax || startsLine(prose[:at[0]])) {
			return true
		}
	}
	if tagged || slices.ContainsFunc(leaks().named.FindAllStringSubmatch(prose, -1), offered) {
		return true
	}
	if lastBlock == "" && endsInSyntax {
		lastBlock = prose
	}
	hasArguments := slices.ContainsFunc([]string{`"arguments"`, `"parameters"`, `"args"`, `input"`}, func(key string) bool {
		return strings.Contains(lastBlock, key)
	})
	return hasArguments && !strings.Contains(lastBlock, `"properties"`) &&
		slices.ContainsFunc(leaks().json.FindAllStringSubmatch(lastBlock, -1), offered)
}

// withoutSamples returns a reply without its code and quotations, and the block of JSON that it ends with, if any.
// tagged says that the language of a block calls it a call.
func withoutSamples(reply string) (prose, lastBlock string, tagged bool) {
	var kept, block strings.Builder
	opener := ""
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
			opener, tagged = marks, tagged || slices.Contains([]string{"tool_call", "tool_code", "tool_use"}, strings.TrimSpace(language))
			block.Reset()
		case trimmed == "" || trimmed[0] == '>':
		default:
			block.Reset()
			for i, piece := range strings.Split(strings.TrimRight(line, space), "`") {
				if i%2 == 1 {
					piece = "code"
				}
				kept.WriteString(piece)
			}
			kept.WriteString("\n")
		}
	}
	if lastBlock = strings.TrimSpace(block.String()); !strings.HasPrefix(lastBlock, "{") && !strings.HasPrefix(lastBlock, "[") {
		lastBlock = ""
	}
	return strings.TrimSpace(kept.String()), lastBlock, tagged
}
