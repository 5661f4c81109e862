package mutants

import (
	"strings"

	"github.com/errand/errand/run/internal/lazy"
	"github.com/errand/errand/run/internal/outline"
	"github.com/errand/errand/run/workspace/changes"
)

// block is a run of changed lines. Its spans count lines, from 0.
type block struct {
	old, now span
	removed  string
}

func blocksOf(before, after string) (blocks []block) {
	for hunk := range changes.Compare(before, after).Hunks() {
		old, now := hunk.OldSkipped, hunk.NewSkipped
		for lines := hunk.Lines; len(lines) > 0; {
			if lines[0].Op == ' ' {
				old, now, lines = old+1, now+1, lines[1:]
				continue
			}
			b := block{old: span{start: old}, now: span{start: now}}
			var removed strings.Builder
			for ; len(lines) > 0 && lines[0].Op == '-'; old, lines = old+1, lines[1:] {
				removed.WriteString(lines[0].Text)
			}
			for ; len(lines) > 0 && lines[0].Op == '+'; lines = lines[1:] {
				now++
			}
			b.old.end, b.now.end, b.removed = old, now, removed.String()
			blocks = append(blocks, b)
		}
	}
	return blocks
}

var definition = lazy.Regexp(`(?m)^\s*((pub|export|default|async|public|private|protected|static)\S*\s+)*` +
	`(def|func|fn|function|class|interface|type|struct|enum|trait|impl|import|__all__|__version__)\b`)

// texts takes both versions' lines, without what is quiet.
func (b block) texts(old, now []string) (removed, added string) {
	return strings.Join(old[b.old.start:b.old.end], ""), strings.Join(now[b.now.start:b.now.end], "")
}

// altersCode reports whether the block does more than add definitions, or change quotes, commas and what is left of a quiet type.
func (b block) altersCode(old, now []string) bool {
	removed, added := b.texts(old, now)
	plain := strings.NewReplacer("'", `"`, ",", "", ";", "", "(", "", ")", "", ":", "", "->", "")
	return plain.Replace(squeezed(removed)) != plain.Replace(squeezed(added)) &&
		(squeezed(removed) != "" || !definition().MatchString(added))
}

func (b block) isWorthTakingBack(path string, old, now []string) bool {
	removed, added := b.texts(old, now)
	if outline.LanguageOf(path) == "" {
		return squeezed(removed) != squeezed(added)
	}
	// Taken back alone, a definition shows only whether it is used.
	return b.altersCode(old, now) && !definition().MatchString(removed+"\n"+added)
}

var quietLine = lazy.Regexp(`^(//|/\*|\*( |/|$)|--( |$)|#($|[ #!]|include\b)|;;|% |(import|using|require|require_relative) )`)

// readLines finds what is quiet in a language that has no parser here.
func (s *scan) readLines() {
	start, open := 0, 0
	for line := range strings.Lines(s.source) {
		code := strings.TrimSpace(line)
		logs := open > 0 || isLogging(code)
		if logs { // The call may go on over more lines.
			open = max(0, open+strings.Count(code, "(")-strings.Count(code, ")"))
		}
		if strings.HasSuffix(code, ";") {
			open = 0
		}
		if logs || quietLine().MatchString(code) {
			s.quiet = append(s.quiet, span{start, start + len(line)})
		}
		start += len(line)
	}
}
