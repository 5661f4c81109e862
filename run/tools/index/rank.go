package index

import (
	"cmp"
	"math"
	"path"
	"slices"
	"strings"
)

const stopWords = "a an and are as at be by do does for from how in is it of on or that the this to we what when where which with"

// What a word of the query is worth in each place, before its rarity counts.
const (
	textWeight   = 1
	folderWeight = 1.5
	symbolWeight = 2.5
	nameWeight   = 3
	testDiscount = 0.6
)

func termsOf(query string) (terms []word) {
	var dull []word
	eachWord(stopWords, func(w word) { dull = append(dull, w) })
	eachWord(query, func(w word) {
		if !slices.Contains(dull, w) && !slices.Contains(terms, w) && len(terms) < 64 {
			terms = append(terms, w)
		}
	})
	return terms
}

// rank orders the files that hold any term. Rare terms count for more, and so do much-imported files.
func rank(files []*file, terms []word, importers func(*file) int) []*file {
	weights := make([]float64, len(files)*len(terms))
	holders := make([]int, len(terms))
	for i, f := range files {
		row := weights[i*len(terms):][:len(terms)]
		weigh(f, terms, row)
		for t, weight := range row {
			if weight > 0 {
				holders[t]++
			}
		}
	}
	scores := map[*file]float64{}
	for i, f := range files {
		score := 0.0
		for t, weight := range weights[i*len(terms):][:len(terms)] {
			if weight > 0 {
				score += weight * math.Log1p(float64(len(files))/float64(holders[t]))
			}
		}
		if score == 0 {
			continue
		}
		if isTest(f.path) {
			score *= testDiscount
		}
		// A long file holds many words by chance.
		scores[f] = score * (1 + 0.04*math.Log1p(float64(importers(f)))) / (1 + 0.15*math.Log1p(float64(len(f.words))/2000))
	}
	ranked := slices.DeleteFunc(slices.Clone(files), func(f *file) bool { return scores[f] == 0 })
	slices.SortStableFunc(ranked, func(a, b *file) int { return cmp.Compare(scores[b], scores[a]) })
	return ranked
}

func weigh(f *file, terms []word, weights []float64) {
	folder, name := path.Split(f.path)
	for t, term := range terms {
		if f.words.has(term | inSymbol) {
			weights[t] = symbolWeight
		} else if f.words.has(term) {
			weights[t] = textWeight
		}
	}
	credit := func(text string, weight float64) {
		var credited uint64
		eachWord(text, func(w word) {
			if t := slices.Index(terms, w); t >= 0 && credited&(1<<t) == 0 {
				weights[t] += weight
				credited |= 1 << t
			}
		})
	}
	credit(folder, folderWeight)
	credit(strings.TrimSuffix(name, path.Ext(name)), nameWeight)
}

func isTest(path string) bool {
	path = "/" + path
	return slices.ContainsFunc([]string{"_test.", "/test_", ".test.", ".spec.", "Test.java", "/test/", "/tests/", "/__tests__/", "/testdata/"},
		func(mark string) bool { return strings.Contains(path, mark) })
}

func matchCount(name string, terms []word) (count int) {
	eachWord(name, func(w word) {
		if slices.Contains(terms, w) {
			count++
		}
	})
	return count
}
