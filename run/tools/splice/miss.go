package splice

import (
	"iter"
	"slices"
	"strings"
	"unicode"
)

// How much of the old text is compared with the file, to bound the work.
const (
	comparedLines = 60
	comparedBytes = 400
)

// MissError says that the old text is not in the file.
type MissError struct {
	// Closest holds the file's lines that are most like it, from number Line on; it may be empty.
	Closest []string
	Line    int
	// Applied says that the new text is there already.
	Applied bool
}

func (*MissError) Error() string { return "old_text was not found" }

func (f File) explainMiss(edit Edit) error {
	scope := unix(f.Text[edit.Within.Start:edit.Within.End])
	miss := &MissError{
		Applied: len(strings.TrimSpace(edit.New)) > 8 && !strings.Contains(edit.Old, edit.New) && strings.Contains(scope, edit.New),
	}
	lines := strings.Split(strings.TrimSuffix(scope, "\n"), "\n")
	wanted := strings.Split(strings.Trim(edit.Old, "\n"), "\n")
	if start, ok := closest(lines, wanted[:min(len(wanted), comparedLines)]); ok {
		miss.Closest, miss.Line = lines[start:min(start+len(wanted)+1, len(lines))], f.lineOf(edit.Within.Start)+start
	}
	return miss
}

// closest returns where the run of lines starts that shares the most with wanted.
// Each shared trigram votes for the start that would line its two lines up.
func closest(lines, wanted []string) (start int, ok bool) {
	holders := map[string][]int{}
	sizes := make([]int, len(wanted))
	for i, line := range wanted {
		for gram := range trigrams(line) {
			if sizes[i]++; !slices.Contains(holders[gram], i) {
				holders[gram] = append(holders[gram], i)
			}
		}
	}
	votes, shared := make([]float64, len(lines)), make([]int, len(wanted))
	for n, line := range lines {
		clear(shared)
		size := 0
		for gram := range trigrams(line) {
			size++
			for _, i := range holders[gram] {
				shared[i]++
			}
		}
		for i, count := range shared[:min(len(shared), n+1)] {
			if likeness := float64(2*min(count, sizes[i])) / float64(size+sizes[i]+1); likeness > 0.2 {
				votes[n-i] += likeness * likeness
			}
		}
	}
	best := slices.Max(votes)
	return slices.Index(votes, best), best > 0
}

func trigrams(line string) iter.Seq[string] {
	line = strings.TrimFunc(line, unicode.IsSpace)
	line = " " + strings.ToLower(line[:min(len(line), comparedBytes)]) + " "
	return func(yield func(string) bool) {
		for i := range len(line) - 2 {
			if !yield(line[i : i+3]) {
				return
			}
		}
	}
}
