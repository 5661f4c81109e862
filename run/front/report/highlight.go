package report

import (
	"archive/zip"
	_ "embed"
	"go/token"
	"io/fs"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/alecthomas/chroma/v2"
)

// Importing chroma's lexers package would add over 4 ms to the start of every run, so its grammars are packed here instead.
//
//go:generate go run grammars_gen.go
//go:embed grammars.zip
var grammars string

var lexers = sync.OnceValue(func() *chroma.LexerRegistry {
	registry := chroma.NewLexerRegistry()
	registry.Register(chroma.MustNewLexer(&chroma.Config{Name: "Go", Filenames: []string{"*.go"}}, goRules))
	archive, _ := zip.NewReader(strings.NewReader(grammars), int64(len(grammars))) // A test opens every grammar.
	names, _ := fs.Glob(archive, "*.xml")
	for _, name := range names {
		registry.Register(chroma.MustNewXMLLexer(archive, name))
	}
	return registry
})

// goRules is a grammar for Go. Chroma's own is written in Go, so it cannot be packed with the others.
func goRules() chroma.Rules {
	var keywords []string
	for keyword := token.BREAK; keyword.IsKeyword(); keyword++ {
		keywords = append(keywords, keyword.String())
	}
	return chroma.Rules{"root": {
		{Pattern: `//.*|/\*(?s:.*?)\*/`, Type: chroma.Comment},
		{Pattern: "`[^`]*`" + `|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])+'`, Type: chroma.LiteralString},
		{Pattern: chroma.Words(``, `\b`, keywords...), Type: chroma.Keyword},
		{Pattern: `(?:any|bool|byte|error|rune|string|u?int\d*|uintptr|float\d+|nil|true|false|iota)\b`, Type: chroma.KeywordType},
		{Pattern: `\d[\w.]*`, Type: chroma.LiteralNumber},
		{Pattern: `\w+(?=\()`, Type: chroma.NameFunction},
		{Pattern: `\w+|\s+|.`, Type: chroma.Text},
	}}
}

// span is a piece of a line, with its class in the style sheet, if it has one.
type span struct{ class, text string }

// highlighter colours text until its time is up. Grammars are regular expressions, and some text is slow to match.
type highlighter struct {
	deadline time.Time
	byName   map[string]chroma.Lexer
}

func newHighlighter() *highlighter {
	return &highlighter{time.Now().Add(3 * time.Second), map[string]chroma.Lexer{}}
}

func (h *highlighter) lexer(file string) chroma.Lexer {
	name := path.Base(file)
	lexer, known := h.byName[name]
	if !known && time.Now().Before(h.deadline) {
		lexer = lexers().Match(name)
		h.byName[name] = lexer
	}
	return lexer
}

// colour splits each line into spans. The lines have no line feed.
func (h *highlighter) colour(lexer chroma.Lexer, lines []string) [][]span {
	coloured := h.tokenise(lexer, lines)
	for i, line := range lines {
		var text strings.Builder
		for _, s := range coloured[i] {
			text.WriteString(s.text)
		}
		if text.String() != line { // Whatever a grammar does, the page shows the file's own text.
			coloured[i] = []span{{text: line}}
		}
	}
	return coloured
}

func (h *highlighter) tokenise(lexer chroma.Lexer, lines []string) (coloured [][]span) {
	coloured = make([][]span, len(lines))
	if lexer == nil || time.Now().After(h.deadline) {
		return coloured
	}
	defer func() {
		if recover() != nil { // A fault in a grammar makes chroma panic. The lines are then shown without colour.
			coloured = make([][]span, len(lines))
		}
	}()
	next, err := lexer.Tokenise(&chroma.TokeniseOptions{State: "root"}, strings.Join(lines, "\n")+"\n")
	for at := 0; err == nil && at < len(lines) && time.Now().Before(h.deadline); {
		token := next()
		if token == chroma.EOF {
			break
		}
		for piece := range strings.Lines(token.Value) {
			text, ends := strings.CutSuffix(piece, "\n")
			if line, class := coloured[at], classOf(token.Type); len(line) > 0 && line[len(line)-1].class == class {
				line[len(line)-1].text += text
			} else if text != "" {
				coloured[at] = append(line, span{class, text})
			}
			if ends {
				if at++; at == len(lines) {
					break
				}
			}
		}
	}
	return coloured
}

func classOf(kind chroma.TokenType) string {
	switch {
	case kind == chroma.KeywordType || kind == chroma.KeywordConstant ||
		kind.InSubCategory(chroma.LiteralNumber) || kind.InSubCategory(chroma.NameBuiltin):
		return "n"
	case kind.InCategory(chroma.Keyword) || kind == chroma.OperatorWord || kind == chroma.CommentPreproc:
		return "k"
	case kind.InCategory(chroma.Comment):
		return "c"
	case kind.InSubCategory(chroma.LiteralString):
		return "s"
	case kind.InSubCategory(chroma.NameFunction) || kind == chroma.NameClass || kind == chroma.NameTag || kind == chroma.NameDecorator:
		return "f"
	}
	return ""
}
