package secret

import (
	_ "embed"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/errand/errand/run/internal/lazy"
)

//go:generate go run rules_gen.go
//go:embed rules.txt
var rulesText string

// The shortest and the longest token that the rules are tried on.
const minToken, maxToken = 16, 4096

// rule recognises one vendor's tokens. Its pattern is compiled only once a keyword has been seen.
type rule struct {
	name    string
	entropy float64
	pattern func() *regexp.Regexp
}

type keyword struct {
	text string
	rule *rule
}

// keywords holds the rules' keywords, in lower case, by a hash of their first two bytes.
var keywords = sync.OnceValue(func() *[1024][]keyword {
	var table [1024][]keyword
	for line := range strings.Lines(rulesText) {
		if fields := strings.Split(strings.TrimRight(line, "\r\n"), "\t"); len(fields) == 4 {
			r := &rule{name: strings.ToUpper(strings.ReplaceAll(fields[0], "-", "_")), pattern: lazy.Regexp(fields[3])}
			r.entropy, _ = strconv.ParseFloat(fields[2], 64) // A rule without one takes any token.
			for text := range strings.FieldsSeq(fields[1]) {
				table[pairHash(text)] = append(table[pairHash(text)], keyword{text, r})
			}
		}
	}
	return &table
})

func pairHash(text string) int { return int(text[0]&31)<<5 | int(text[1]&31) }

func inToken(c rune) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '-' <= c && c <= ':' || strings.ContainsRune("_+=~@", c)
}

// tokens reports each well-known token in text, with the name of its kind.
func tokens(text string, found func(name, value string)) {
	for run := range strings.FieldsFuncSeq(text, func(c rune) bool { return !inToken(c) }) {
		if len(run) < minToken || len(run) > maxToken {
			continue
		}
		folded, table := strings.ToLower(run), keywords()
		var tried []*rule
		for at := range len(run) - 1 {
			for _, k := range table[pairHash(folded[at:])] {
				// Two letters occur in many words, so they count only at the start of one.
				inWord := len(k.text) == 2 && k.text[1] != '~' && at > 0 && strings.IndexByte(lower+digits, folded[at-1]) >= 0
				if !inWord && strings.HasPrefix(folded[at:], k.text) && !slices.Contains(tried, k.rule) {
					tried = append(tried, k.rule)
					k.rule.apply(run, found)
				}
			}
		}
	}
}

func (r *rule) apply(run string, found func(name, value string)) {
	for _, match := range r.pattern().FindAllStringSubmatch(run, -1) {
		value := match[0]
		if len(match) > 1 && len(match[1]) >= minToken {
			value = match[1]
		}
		if entropy(value) >= r.entropy && !strings.Contains(value, "EXAMPLE") {
			found(r.name, value)
		}
	}
}

// entropy returns the bits for each byte of text, by Shannon's measure.
func entropy(text string) (bits float64) {
	var counts [256]int
	for i := range len(text) {
		counts[text[i]]++
	}
	for _, count := range counts {
		if share := float64(count) / float64(len(text)); count > 0 {
			bits -= share * math.Log2(share)
		}
	}
	return bits
}
