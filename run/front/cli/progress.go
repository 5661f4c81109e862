package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand/run/internal/text"
	"github.com/errand/errand/schemas"
)

const (
	// backlog is how many writes may wait for a slow stderr. More are dropped: progress never holds up a run.
	backlog   = 4096
	drainWait = time.Second
)

const (
	dim    = "2"
	red    = "31"
	green  = "32"
	yellow = "33"
	cyan   = "36"
)

// progress renders events on stderr for a person.
type progress struct {
	verbose, debug, colour bool
	lines                  chan string
	drained                chan struct{}
	// partial is the model's text or reasoning since its last whole line.
	partial     strings.Builder
	partialKind schemas.EventType
	// candidates each have a progress of their own, whose lines start with its tag.
	candidates map[int]*progress
	tag        string
}

func (a *app) progress() *progress {
	if a.printer.progress == nil {
		p := &progress{
			verbose: a.verbose, debug: a.debug, colour: wantsColour(os.Stderr), lines: make(chan string, backlog), drained: make(chan struct{}),
		}
		p.candidates = map[int]*progress{}
		go func() {
			defer close(p.drained)
			for line := range p.lines {
				_, _ = os.Stderr.WriteString(line) // With stderr closed, the run still goes on.
			}
		}()
		a.printer.progress = p
	}
	return a.printer.progress
}

func wantsColour(file *os.File) bool {
	return os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" && isTerminal(file)
}

func (p *progress) write(text string) {
	select {
	case p.lines <- text:
	default:
	}
}

func (p *progress) close() {
	close(p.lines)
	select {
	case <-p.drained:
	case <-time.After(drainWait):
	}
}

func (p *progress) line(colour, prefix, text string) {
	lines := prefixLines(p.tag+prefix, text)
	if p.colour && colour != "" {
		lines = "\x1b[" + colour + "m" + lines[:len(lines)-1] + "\x1b[0m\n"
	}
	p.write(lines)
}

func (p *progress) show(event schemas.Event) {
	if p.debug {
		text, _ := json.Marshal(event)
		p.line(dim, "debug: ", string(text))
		return
	}
	if number := event.Candidate; number > 0 && p.tag == "" {
		if p.candidates[number] == nil {
			p.candidates[number] = &progress{verbose: p.verbose, colour: p.colour, lines: p.lines, tag: fmt.Sprintf("%d ", number)}
		}
		p.candidates[number].show(event)
		return
	}
	if event.Type != p.partialKind {
		p.say("\n")
	}
	switch event.Type {
	case schemas.Text, schemas.Reasoning:
		p.partialKind = event.Type
		p.say(event.Text)
	case schemas.ToolStarted:
		p.line(cyan, "> ", oneLine(event.Call.Name+" "+gist(event.Call.Arguments), 160))
	case schemas.ToolFinished:
		if p.verbose {
			p.line(dim, "  | ", event.Outcome.Output)
		} else if output := strings.TrimSpace(event.Outcome.Output); !event.Outcome.OK {
			p.line(red, "  failed: ", oneLine(output[strings.LastIndexByte(output, '\n')+1:], 160))
		}
	case schemas.Verified:
		p.showAttention(event.Attention)
		p.showCheck(event.Verification)
	default:
		p.showNews(event)
	}
}

func (p *progress) showNews(event schemas.Event) {
	switch event.Type {
	case schemas.SetUp:
		if event.Setup.Passed {
			took := time.Duration(event.Setup.DurationMS) * time.Millisecond
			p.line(dim, "errand: ", fmt.Sprintf("--%s took %s", event.Setup.Name(), took))
		}
	case schemas.Denied:
		p.line(yellow, "  denied: ",
			oneLine(event.Denial.Action+" "+event.Denial.Target, 120)+" ("+oneLine(event.Denial.Flag, 120)+" would allow it)")
	case schemas.Retry:
		p.line(yellow, "errand: ",
			fmt.Sprintf("retry %d in %s: %s", event.Attempt, time.Duration(event.DelayMS)*time.Millisecond, oneLine(event.Text, 200)))
	case schemas.Fallback:
		p.line(yellow, "errand: ", fmt.Sprintf("going on with %s: %s", event.Model, oneLine(event.Text, 200)))
	case schemas.AttemptStarted:
		p.line(yellow, "errand: ", strings.TrimSuffix(fmt.Sprintf("attempt %d, with %s; %s", event.Attempt, event.Model, event.Text),
			"; "))
	case schemas.RunFinished:
		for i, candidate := range event.Result.Candidates {
			if candidate.Chosen {
				p.line(dim, "errand: ", fmt.Sprintf("kept candidate %d: %s", i+1, oneLine(candidate.Why, 200)))
			}
		}
		p.showAttention(slices.DeleteFunc(slices.Clone(event.Result.Attention), func(item schemas.Attention) bool {
			return item.Kind != schemas.Disagreement
		}))
	case schemas.Judged:
		if event.Judgement.Passed {
			p.line(green, "errand: ", "the judge passed the work")
		} else {
			p.line(red, "errand: ", "the judge rejected the work: "+oneLine(strings.Join(event.Judgement.Reasons, "; "), 400))
		}
	case schemas.Compacted:
		p.line(dim, "errand: ", "compacted the history "+event.Text)
	case schemas.Warning:
		p.line(yellow, "errand: warning: ", event.Text)
	case schemas.Notice:
		if p.verbose {
			p.line(dim, "errand: ", strings.TrimPrefix(event.Text, "[errand] "))
		}
	}
}

func (p *progress) showAttention(items []schemas.Attention) {
	for _, item := range items {
		p.line(yellow, "errand: attention: ", oneLine(item.String(), 300))
	}
}

func (p *progress) showCheck(check *schemas.Verification) {
	colour, output := red, check.Output
	if check.Runs == 0 {
		colour, output = dim, check.Before.Output
	} else if check.Passed {
		colour = green
	}
	p.line(colour, "errand: check ", oneLine(check.Summary(), 500)+": "+oneLine(check.Command, 160))
	if p.verbose && output != "" {
		p.line(dim, "  | ", output)
	}
}

// say shows the model's words a whole line at a time.
func (p *progress) say(piece string) {
	end := strings.LastIndexByte(piece, '\n')
	if end < 0 {
		p.partial.WriteString(piece)
		return
	}
	text := p.partial.String() + piece[:end]
	p.partial.Reset()
	p.partial.WriteString(piece[end+1:])
	switch {
	case strings.TrimSpace(text) == "":
	case p.partialKind == schemas.Text:
		p.line("", "| ", text)
	case p.verbose:
		p.line(dim, "~ ", text)
	}
}

// gist returns the argument that says most about a call.
func gist(arguments json.RawMessage) string {
	var main struct {
		Command, Pattern, Query, Path, Code string
		Args                                []string
	}
	_ = json.Unmarshal(arguments, &main) // Arguments of another shape are shown as they are.
	text := strings.TrimSpace(strings.Join(append(main.Args, main.Command, main.Pattern, main.Query, main.Path, main.Code), " "))
	if text != "" {
		return text
	}
	return string(arguments)
}

func (p *progress) summarize(result *schemas.Result) {
	colour, usage := green, result.Usage
	if check := result.Verification; check == nil || check.Runs == 0 { // Otherwise it came with the check's own line.
		p.showAttention(result.Attention)
	}
	if result.Error != nil {
		colour = red
		p.line(red, "", errorLines(result.Error))
	}
	for _, question := range result.Questions {
		p.line(yellow, "errand: question: ", question)
	}
	if usage.Steps == 0 && result.Error != nil {
		return
	}
	facts := []string{
		text.Count(usage.Steps, "step"), text.Count(usage.ToolCalls, "tool call"), text.Count(len(result.Changes), "file") + " changed",
	}
	switch {
	case usage.Steps+usage.ToolCalls == 0:
		facts = facts[2:]
	case result.Run.Replayed:
		facts = append(facts, "replayed")
	default:
		facts = append(facts, usage.Summary())
	}
	took := (time.Duration(result.Run.DurationMS) * time.Millisecond).String()
	p.line(colour, "errand: ", fmt.Sprintf("%s in %s: %s", result.Status, took, strings.Join(facts, ", ")))
}
