package changes

import (
	"hash/fnv"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/errand/errand/run/internal/files"
)

// period is a time in which a run could write, in the nanoseconds of file times.
type period struct {
	start, end int64
	words      map[string]bool // those of its commands and paths, as wordsOf gives them
	// untouched has files that it named and did not change.
	untouched []string
}

func endsWord(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("\"'`;|&<>()=:,", r) }

// wordsOf returns a digest of the last part of each word or path in some texts. A command may hold a secret, so its text is not kept.
func wordsOf(texts ...string) (words []string) {
	for _, text := range texts {
		for word := range strings.FieldsFuncSeq(text, endsWord) {
			sum := fnv.New64a()
			sum.Write([]byte(path.Base(word)))
			words = append(words, strconv.FormatUint(sum.Sum64(), 36))
		}
	}
	return words
}

// names reports whether one of the periods names a file or ref, and also has one of the verbs if there are any.
func names(among []period, name string, verbs ...string) bool {
	words, acts := wordsOf(name), wordsOf(verbs...)
	return slices.ContainsFunc(among, func(p period) bool {
		has := func(word string) bool { return p.words[word] }
		return len(words) > 0 && has(words[len(words)-1]) && (acts == nil || slices.ContainsFunc(acts, has))
	})
}

// periods tell the run's changes from other people's: a file that last changed outside them all was not changed by the run.
type periods struct {
	all     []period
	peers   []period        // those of other runs in the workspace, where they overlap the run's
	claimed map[string]bool // files that are the run's whenever they change
	removed map[string]bool // what went while the run was not acting
	arrived map[string]int  // for a new folder, the number of periods before someone else brought it, or 0 if the run did
	moved   []movedRef      // what became of refs while the run was not acting
}

type movedRef struct{ dir, name, from, to string }

// author is who changed a file.
type author int

const (
	theRun author = iota
	others
	// either means that both may have. The change is listed, but a revert leaves it.
	either
)

func (ps periods) author(file place, begun int64) author {
	// A file from before the run has been moved with its folder, and its own time says nothing.
	before, brought := ps.arrival(file.path())
	if ps.all == nil || file.Changed <= begun && !brought || ps.claimed[file.path()] {
		return theRun
	}
	slack := int64(0)
	if file.Changed%int64(time.Millisecond) == 0 { // The file system rounds times down.
		slack = int64(2 * time.Second)
	}
	begunBy := func(all []period) []period {
		return slices.DeleteFunc(slices.Clone(all), func(p period) bool { return file.Changed < p.start-slack })
	}
	holding := func(all []period) []period {
		return slices.DeleteFunc(begunBy(all), func(p period) bool { return p.end < file.Changed })
	}
	own, peers := holding(ps.all[before:]), holding(ps.peers)
	earlier := slices.DeleteFunc(begunBy(ps.all), func(p period) bool { return slices.Contains(p.untouched, file.path()) })
	switch {
	case len(own) > 0 && (len(peers) == 0 || names(own, file.Name) && !names(peers, file.Name)):
		return theRun
	case names(earlier, file.Name) || len(own) > 0 && !names(peers, file.Name):
		return either
	}
	return others
}

// arrival reports whether someone else brought the nearest new folder at or above a path, and after how many periods.
func (ps periods) arrival(name string) (before int, brought bool) {
	for at := name; at != ""; at = parent(at) {
		if before, known := ps.arrived[at]; known {
			return before, before > 0
		}
	}
	return 0, false
}

func (ps periods) byOthers(file place, begun int64) bool { return ps.author(file, begun) != theRun }

// removedByOthers reports a path that went while the run was not acting, or that only another run named.
func (ps periods) removedByOthers(name string) bool {
	for at := name; at != "" && !ps.claimed[name]; at = parent(at) {
		if ps.removed[at] {
			return true
		}
	}
	return len(ps.peers) > 0 && names(ps.peers, name, "rm", "mv") && !names(ps.all, name)
}

// readPeriods reads what an activity wrote, and the workspace that it was in. A period that has no end lasts until openUntil.
func readPeriods(file string, openUntil int64) (ps periods, workspace string) {
	ps = periods{claimed: map[string]bool{}, removed: map[string]bool{}, arrived: map[string]int{}}
	for line := range strings.Lines(files.ReadText(file, maxStoreBytes)) {
		if !strings.HasSuffix(line, "\n") {
			return periods{}, workspace // A full disk cut a line short, so every change counts as the run's.
		}
		sign, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		text, _ := strconv.Unquote(value)
		moment, _ := strconv.ParseInt(value, 10, 64)
		switch last := len(ps.all) - 1; {
		case sign == signWorkspace:
			workspace = text
		case sign == signClaimed:
			ps.claimed[text] = true
		case sign == signRemoved:
			ps.removed[text] = true
		case sign == signBrought:
			ps.arrived[text] = len(ps.all)
		case sign == signMade:
			ps.arrived[text] = 0
		case sign == signMoved && strings.Count(text, "\x00") == 3:
			parts := strings.Split(text, "\x00")
			ps.moved = append(ps.moved, movedRef{parts[0], parts[1], parts[2], parts[3]})
		case sign == signStart && moment != 0:
			ps.all = append(ps.all, period{start: moment, end: openUntil, words: map[string]bool{}})
		case sign == signEnd && moment != 0 && last >= 0:
			ps.all[last].end = moment
		case sign == signUntouched && last >= 0:
			ps.all[last].untouched = append(ps.all[last].untouched, text)
		case sign == signWords && last >= 0:
			for word := range strings.FieldsSeq(value) {
				ps.all[last].words[word] = true
			}
		default:
			return periods{}, workspace
		}
	}
	return ps, workspace
}
