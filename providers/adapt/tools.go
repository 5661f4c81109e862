package adapt

import (
	"bytes"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/wire"
)

// form is how a tool is offered. Each refusal moves it to the next. Whatever the form, the caller
// checks arguments against the tool's own schema.
type form int

const (
	asWritten  form = iota // with only its root made a plain object
	simplified             // the same meaning in the most common keywords
	described              // the schema moves into the description
	leftOut
)

// toolPlan is the forms learnt so far. It is replaced, never changed.
type toolPlan struct {
	// forms is keyed by name and schema, since tasks that share a model may differ in either.
	forms  map[string]form
	latest providers.ToolMemo[offer]
}

type offer struct {
	tools    []providers.Tool
	warnings []string
}

func key(tool providers.Tool) string { return tool.Name + string(tool.Schema) }

func (p *toolPlan) offer(tools []providers.Tool) offer {
	return p.latest.Get(tools, func(tools []providers.Tool) (o offer) {
		for _, tool := range tools {
			form := p.forms[key(tool)]
			shaped, err := shape(tool, form)
			switch {
			case err != nil:
				o.warnings = append(o.warnings, fmt.Sprintf("the tool %s was left out: %v", tool.Name, err))
				continue
			case form == leftOut:
				o.warnings = append(o.warnings, fmt.Sprintf("the tool %s was left out: the provider refuses its schema", tool.Name))
				continue
			case form == described:
				o.warnings = append(o.warnings, fmt.Sprintf("the provider refuses the schema of the tool %s, so its description holds it", tool.Name))
			}
			o.tools = append(o.tools, shaped)
		}
		return o
	})
}

// after returns the plan to try after a refusal, or nil if the refusal is not about a schema or nothing is left to try.
func (p *toolPlan) after(failure *providers.Error, tools []providers.Tool) *toolPlan {
	if failure.Failure != providers.BadRequest {
		return nil
	}
	refusal := failure.Message
	named := namedTools(refusal, p.offer(tools).tools)
	if !wire.Mentions(refusal, "schema", "function_declarations", "$ref", "$defs", "oneof", "anyof", "allof") &&
		(len(named) == 0 || !wire.Mentions(refusal, "parameters")) {
		return nil
	}
	// A refusal names only the first bad schema, so all are simplified at once.
	next := p.advance(tools, func(tool providers.Tool, now form) form {
		before, _ := shape(tool, asWritten)
		after, _ := shape(tool, simplified)
		if now == asWritten && !bytes.Equal(before.Schema, after.Schema) {
			return simplified
		}
		return now
	})
	if next != nil {
		return next
	}
	return p.advance(tools, func(tool providers.Tool, now form) form {
		if slices.Contains(named, tool.Name) || len(named) == 0 && unusual(tool.Schema) {
			return min(max(now+1, described), leftOut)
		}
		return now
	})
}

func (p *toolPlan) advance(tools []providers.Tool, step func(providers.Tool, form) form) *toolPlan {
	forms := map[string]form{}
	maps.Copy(forms, p.forms)
	for _, tool := range tools {
		if next := step(tool, forms[key(tool)]); next != asWritten {
			forms[key(tool)] = next
		}
	}
	if maps.Equal(forms, p.forms) {
		return nil
	}
	return &toolPlan{forms: forms}
}

func unusual(schema []byte) bool {
	return wire.Mentions(string(schema), `"$ref"`, `"oneof"`, `"anyof"`, `"allof"`, `"not"`, `"if"`, `"patternproperties"`, `"prefixitems"`)
}

var positionPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:tools\[0]\.function_?[dD]eclarations|tools)[.\[](\d+)`)
})

// namedTools returns the offered tools that a refusal points at, by position or by name.
func namedTools(refusal string, offered []providers.Tool) (names []string) {
	for _, match := range positionPattern().FindAllStringSubmatch(refusal, -1) {
		if at, err := strconv.Atoi(match[1]); err == nil && at < len(offered) {
			names = append(names, offered[at].Name)
		}
	}
	if names != nil {
		return names
	}
	for _, tool := range offered {
		// A short name such as read may be an ordinary word of the message.
		name := wire.ToolName(tool.Name)
		before := `(?:['"\x60]|function |tool )`
		if strings.Contains(name, "__") {
			before = `(?:^|[^\w-])`
		}
		if strings.Contains(refusal, name) && regexp.MustCompile(before+name+`(?:$|[^\w-])`).MatchString(refusal) {
			names = append(names, tool.Name)
		}
	}
	return names
}
