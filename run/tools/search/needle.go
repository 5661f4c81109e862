package search

import (
	"bytes"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// commonBytes orders bytes by how often they occur in source code. All others count as rare.
	commonBytes = " et\tasrnio\n0lcd,u.p()fm_=1gh\"/x2bv:yA-TSE{}R3CIw4k6NO*P8MDL5;FV'97B[]U&>GH<qzj"
	// Past this cost, a scan for needles rules out too few lines to pay.
	maxCost = 300
)

// needle is a literal, found by a vectorised scan for its rarest byte.
type needle struct {
	text   []byte
	fold   bool
	rare   byte
	offset int // of rare in text
}

// find returns where the needle next starts, or len(text).
func (n *needle) find(text []byte, from int) int {
	for from+len(n.text) <= len(text) {
		skipped := bytes.IndexByte(text[from+n.offset:], n.rare)
		from += skipped
		if skipped < 0 || from+len(n.text) > len(text) {
			break
		}
		if candidate := text[from : from+len(n.text)]; bytes.Equal(candidate, n.text) || n.fold && bytes.EqualFold(candidate, n.text) {
			return from
		}
		from++
	}
	return len(text)
}

// needlesFor returns literals of which every match holds at least one, or nil if none are worth a scan.
func needlesFor(tree *syntax.Regexp) (best []needle) {
	switch tree.Op {
	case syntax.OpLiteral:
		best = literalNeedles(tree.Rune, tree.Flags&syntax.FoldCase != 0)
	case syntax.OpCapture, syntax.OpPlus:
		best = needlesFor(tree.Sub[0])
	case syntax.OpConcat:
		for _, part := range tree.Sub {
			if needles := needlesFor(part); needles != nil && (best == nil || cost(needles) < cost(best)) {
				best = needles
			}
		}
	case syntax.OpAlternate:
		for _, branch := range tree.Sub {
			needles := needlesFor(branch)
			if needles == nil {
				return nil
			}
			best = append(best, needles...)
		}
	}
	if cost(best) > maxCost {
		return nil
	}
	return best
}

func literalNeedles(runes []rune, fold bool) []needle {
	// Invalid bytes match U+FFFD, and a letter with a case outside ASCII, as k and s have too, has forms that share no byte.
	unscannable := func(r rune) bool {
		return r == utf8.RuneError || fold && (r > unicode.MaxASCII && unicode.SimpleFold(r) != r || strings.ContainsRune("kKsS", r))
	}
	pieces := strings.FieldsFunc(string(runes), unscannable)
	if len(pieces) == 0 {
		return nil
	}
	text := []byte(slices.MaxFunc(pieces, func(a, b string) int { return len(a) - len(b) }))
	if fold {
		text = bytes.ToLower(text)
	}
	rare := slices.MinFunc(text, func(a, b byte) int { return frequency(a) - frequency(b) })
	needles := []needle{{text, fold, rare, bytes.IndexByte(text, rare)}}
	if fold && 'a' <= rare && rare <= 'z' {
		needles = append(needles, needle{text, fold, rare - 'a' + 'A', needles[0].offset})
	}
	return needles
}

// frequency guesses how many of a thousand bytes are b.
func frequency(b byte) int {
	if rank := strings.IndexByte(commonBytes, b); rank >= 0 {
		return 300 / (rank + 4)
	}
	return 2
}

// cost guesses the work of scanning for the needles. Short ones pass many lines on to the regexp.
func cost(needles []needle) (total int) {
	for _, n := range needles {
		total += frequency(n.rare) + frequency(n.rare)*8/(len(n.text)*len(n.text))
	}
	return total
}
