package fold

import (
	"hash/maphash"
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/lazy"
)

const (
	// Lines are compared by this many words from their start, and by their last.
	comparedWords = 8
	// A place with up to fewWords different words holds a result, such as yes or no, and not a name.
	fewWords = 4
	// Past maxWords different ones, a place counts only those that it knows.
	maxWords    = 64
	maxFamilies = 1000
	// anyName stands for each word that is a number or a name.
	anyName = 1
)

// family counts the words of the passes, or the lines of progress, that have the same leading word or verdict.
// A word such as "Running" makes a line look harmless, and only its likeness to the others shows that it is.
type family struct {
	lines  int
	places [comparedWords + 1]place
}

// place counts the words at one position.
type place struct {
	counts map[uint64]int
	usual  uint64
}

// member is a line as its family counts it.
type member struct {
	family *family
	words  [comparedWords + 1]uint64
}

// join counts a line of that kind in its family.
func (f *folder) join(line string, k kind) *member {
	words := withoutPrefix(strings.Fields(line[:min(len(line), judgedBytes)]))
	for len(words) > 1 && isMeasure(words[len(words)-1]) {
		words = words[:len(words)-1]
	}
	if len(words) == 0 {
		return nil
	}
	m := &member{}
	for i := range min(len(words), comparedWords) {
		m.words[i] = wordValue(words[i])
	}
	m.words[comparedWords] = wordValue(words[len(words)-1])
	key := m.words[0]
	if k != progress && finalVerdict(words) == k {
		key = m.words[comparedWords]
	}
	m.family = f.families[key]
	if m.family == nil {
		if len(f.families) == maxFamilies {
			clear(f.families)
		}
		m.family = &family{}
		f.families[key] = m.family
	}
	m.family.lines++
	for i, word := range m.words {
		m.family.places[i].count(word)
	}
	return m
}

func wordValue(word string) uint64 {
	word = meaningOf(word)
	if word == "" || slices.Contains([]string{"B", "kB", "KB", "MB", "GB", "KiB", "MiB", "bytes", "ms", "s"}, word) {
		return anyName
	}
	return maphash.String(shapeSeed, word)
}

// meaningOf returns what a word says besides names and numbers, or "". That may be a value which is joined to a name,
// as in job_state=lost or test_1...Fail, or a constant such as NOT_FOUND.
func meaningOf(word string) string {
	word = strings.TrimRight(word, ".:,;)")
	for _, joint := range []string{"=", ".."} {
		if at := strings.LastIndex(word, joint); at >= 0 {
			word = word[at+len(joint):]
		}
	}
	if strings.ContainsAny(word, "0123456789/\\.@") || strings.Contains(word, "::") ||
		strings.Contains(word, "_") && word != strings.ToUpper(word) {
		return ""
	}
	return word
}

func (p *place) count(word uint64) {
	if p.counts == nil {
		p.counts = map[uint64]int{}
	}
	if len(p.counts) < maxWords || p.counts[word] > 0 {
		if p.counts[word]++; p.counts[word] > p.counts[p.usual] {
			p.usual = word
		}
	}
}

// standsOut reports whether a line differs from its family in more than its numbers and names.
// A pass says how it ended, so its other words may vary more than those of progress may.
func (m *member) standsOut(k kind) bool {
	lines := m.family.lines
	if lines < minRun {
		return true
	}
	for i, word := range m.words {
		p := &m.family.places[i]
		usual := p.counts[p.usual]
		switch nearlyAll := usual*10 >= lines*9; {
		case word != p.usual && nearlyAll:
			return true
		case k != progress || nearlyAll:
		case len(p.counts) <= fewWords && lines >= minAlikeRun: // With mixed results, nothing tells which is the good one.
			return true
		case word != p.usual && p.usual != anyName && usual*4 >= lines:
			return true
		}
	}
	return false
}

var (
	placeInFile = lazy.Regexp(`[\w-]\.[A-Za-z]\w{0,5}(:\[?\d|\(\d|", line \d)|\w/[\w.-]+\.[A-Za-z]\w{0,5}\b`)
	warning     = lazy.Regexp(`(?i)\bwarn(ing)?\b`)
)

// isFinding reports whether a line points at a file, as a linter's or a compiler's does. Each of those is work to do,
// however alike they are. A log may name files too, but not as a warning.
func (f *folder) isFinding(line string) bool {
	line = line[:min(len(line), judgedBytes)]
	return f.warnsOfFailure(line) && !hasClock(line) ||
		strings.Contains(line, ".") && (!isLogLine(line) || warning().MatchString(line)) && placeInFile().MatchString(line)
}

// warnsOfFailure reports whether a line is a warning from a command that failed. It may be the reason.
func (f *folder) warnsOfFailure(line string) bool {
	return f.failed && !f.data && warning().MatchString(line[:min(len(line), judgedBytes/3)])
}
