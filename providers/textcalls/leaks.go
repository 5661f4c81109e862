package textcalls

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/errand/errand/providers"
)

type leakPatterns struct{ mark, payload, item, named, patch, json, closers *regexp.Regexp }

// Every family of models has a syntax of its own, so these describe what the syntaxes share.
var leaks = sync.OnceValue(func() *leakPatterns {
	const word = `(?:tool[_▁ -]?(?:calls?|use|code|request)|function|invoke|use_\w*tool|python_tag|start_action|\bcall\b)`
	return &leakPatterns{
		// A tag or a special token that speaks of calling, or the recipient of a message.
		mark: regexp.MustCompile(`(?i)<[^<>\s/]{0,30}` + word + `[^<>\n]{0,200}>|` +
			`\[(?:calling |called )?` + word + `[^\[\]\n]{0,200}\]|\bto=functions\.[\w.-]+`),
		// After a mark come more marks, data or a name. A sentence means that the mark is only being talked about.
		payload: regexp.MustCompile(`^\s*(?:[<{\[` + "`" + `]|\w[\w.:-]*[ \t]*(?:[<{(\[\n]|$)|print\()`),
		// A mark that stands apart in an item of a list or in a table is being described.
		item: regexp.MustCompile(`^\s*(?:[-*+|]|\d+[.)])\s(?:.*\s)?$`),
		// A tool's name as a tag, as a function or after a label.
		named: regexp.MustCompile(`(?m)^[ \t]*(?:<([\w-]+)(?:>\s*[<{]|\s+\w+=")|` +
			`\[?(?:print\()?(?:\w+[.:])*([A-Za-z][\w-]*)(?::\d+)?(?:\(\s*(?:\w+\s*=|\{)|\{\s*"?\w+"?\s*:)|` +
			`Action: *([\w-]+)\s+Action Input:)`),
		patch:   regexp.MustCompile(`\*\*\* Begin Patch\s*\n\s*\*\*\* \w+ File:`),
		closers: regexp.MustCompile(`(?:\s*(?:<[^<>]*>|\[[A-Z_/]+\]|\)))+$`),
		json:    regexp.MustCompile(`"(?:name|tool|tool_name|function|action|recipient_name)"\s*:\s*"(?:functions\.)?([\w-]+)"`),
	}
})

// Leaked reports whether a reply holds a call that was written as text, in any syntax but plain JSON.
// A call in code, in a quotation, in a list or in the middle of a sentence is a sample.
func Leaked(reply string, tools []providers.Tool) bool {
	if !strings.ContainsAny(reply, "<[{=") && !strings.Contains(reply, "Action Input:") && !strings.Contains(reply, "*** Begin") {
		return false // Most answers end here, and the patterns need not be compiled.
	}
	parts := split(reply)
	prose := parts.prose
	endsInSyntax := strings.ContainsAny(prose[max(0, len(prose)-1):], ">})]")
	lastData := max(strings.LastIndexAny(prose, "{=("), strings.LastIndex(prose, "</"))
	for _, at := range leaks().mark.FindAllStringIndex(prose, -1) {
		before, mark, after := prose[:at[0]], prose[at[0]:at[1]], prose[at[1]:]
		names := strings.Contains(mark, "=") || mark[0] == '[' && strings.ContainsAny(mark, "{:") && !strings.HasPrefix(after, "(")
		carries := names || (lastData >= at[1] || startsJSON(parts.lastBlock)) && leaks().payload.MatchString(after)
		if carries && (startsLine(before) || endsInSyntax && !leaks().item.MatchString(before[strings.LastIndex(before, "\n")+1:])) {
			return true
		}
	}
	return parts.tagged || leaks().patch.MatchString(prose) || namesTool(leaks().named, prose, tools)
}

// IsCall reports whether a piece of code or data is a call, in any syntax.
func IsCall(block string, tools []providers.Tool) bool {
	hasArguments := slices.ContainsFunc([]string{`"arguments"`, `"parameters"`, `"args"`, `input"`}, func(key string) bool {
		return strings.Contains(block, key)
	})
	return Leaked(block, tools) ||
		hasArguments && startsJSON(block) && !strings.Contains(block, `"properties"`) && namesTool(leaks().json, block, tools)
}

func namesTool(pattern *regexp.Regexp, text string, tools []providers.Tool) bool {
	return slices.ContainsFunc(pattern.FindAllStringSubmatch(text, -1), func(match []string) bool {
		name := strings.Join(match[1:], "")
		return slices.ContainsFunc(tools, func(tool providers.Tool) bool { return strings.EqualFold(tool.Name, name) })
	})
}
