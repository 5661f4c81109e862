package index

import (
	"encoding/binary"
	"slices"
	"sort"

	"github.com/errand/errand/run/internal/outline"
)

// wordSet is the sorted hashes of a file's words, four bytes each.
type wordSet string

// word is the hash of a stem. Its lowest bit is clear, and set in a wordSet for a word of a symbol's name.
type word uint32

const inSymbol word = 1

func wordsOf(text []byte, symbols []outline.Symbol) wordSet {
	var words []word
	var recent [1 << 11]word // This keeps most repeats out of the sort.
	add := func(w word) {
		if slot := &recent[w>>21]; *slot != w {
			*slot, words = w, append(words, w)
		}
	}
	eachWord(text, add)
	for _, symbol := range symbols {
		eachWord([]byte(outline.Leaf(symbol.Name)), func(w word) { add(w | inSymbol) })
	}
	slices.Sort(words)
	var set []byte
	for _, w := range slices.Compact(words) {
		set = binary.LittleEndian.AppendUint32(set, uint32(w))
	}
	return wordSet(set)
}

func (s wordSet) has(w word) bool {
	at := func(i int) word { return word(uint32At(string(s), 4*i)) }
	i := sort.Search(len(s)/4, func(i int) bool { return at(i) >= w })
	return i < len(s)/4 && at(i) == w
}

// eachWord visits the words of text: each part of camelCase and snake_case names, and such names whole.
func eachWord[Text string | []byte](text Text, visit func(word)) {
	var buffer [64]byte
	name, part := buffer[:0], 0
	endPart := func() {
		if len(name)-part > 1 {
			visit(hashStem(name[part:]))
		}
	}
	for i := 0; i <= len(text); i++ {
		c := byte(' ')
		if i < len(text) {
			c = text[i]
		}
		switch {
		case isUpper(c):
			if i > 0 && (!isUpper(text[i-1]) || i+1 < len(text) && isLower(text[i+1])) {
				endPart()
				part = len(name)
			}
			name = append(name, c-'A'+'a')
		case isLower(c) || len(name) > 0 && '0' <= c && c <= '9':
			name = append(name, c)
		case c == '_':
			endPart()
			part = len(name)
		case len(name) > 0:
			if endPart(); part > 0 {
				visit(hashStem(name))
			}
			name, part = name[:0], 0
		}
	}
}

func isUpper(c byte) bool { return 'A' <= c && c <= 'Z' }
func isLower(c byte) bool { return 'a' <= c && c <= 'z' || c >= 0x80 }

// hashStem gives the common forms of an English word one hash: parse, parser, parsing.
func hashStem(letters []byte) word {
	const shortest = 3
	if n := len(letters); n > shortest && letters[n-1] == 's' && letters[n-2] != 's' {
		letters = letters[:n-1]
	}
	for _, ending := range [...]string{"ing", "ion", "ied", "ie", "er", "or", "ed", "e", "y"} {
		if n := len(letters) - len(ending); n >= shortest && letters[len(letters)-1] == ending[len(ending)-1] && string(letters[n:]) == ending {
			letters = letters[:n]
			break
		}
	}
	hash := word(2166136261) // FNV-1a
	for _, c := range letters {
		hash = (hash ^ word(c)) * 16777619
	}
	return hash << 1
}
