package fold

import (
	"hash/maphash"
	"slices"
	"strings"
)

const (
	// Lines are counted this far ahead of being judged, so that an odd one is also found near the start.
	aheadBytes = 256 << 10
	// A column with more than usualValues values is an id or a measurement, and none of them is odd.
	usualValues = 8
	// A column shows this many odd numbers at most, so that one that drifts cannot fill the result.
	maxOddValues = 50
	maxColumns   = 20_000
)

// column counts the values of the number or the name at one place in lines of one shape.
type column struct {
	lines  int
	values [usualValues]uint64
	counts [usualValues]int
	// shown holds the odd values that have been kept.
	shown []uint64
	sizes sizes
}

// reading is one number or name in a line.
type reading struct {
	column         *column
	value          uint64
	size           size
	duration, name bool
}

func (c *column) count(value uint64) {
	c.lines++
	for i := range c.values {
		if c.counts[i] == 0 || c.values[i] == value {
			c.values[i] = value
			c.counts[i]++
			return
		}
	}
}

// rare is the most lines that a value may have without being a usual one.
func (c *column) rare() int { return max(c.lines/20, 2) }

// isOdd reports whether value is rare, while nine lines in ten have one of a few usual values.
func (c *column) isOdd(value uint64) bool {
	usual := 0
	for i, count := range c.counts {
		if count > c.rare() {
			if c.values[i] == value {
				return false
			}
			usual += count
		}
	}
	return c.lines >= minAlikeRun && usual*10 >= c.lines*9
}

// keeps reports whether a line is to be shown for this reading, and notes that it was.
func (r reading) keeps() bool {
	c, value := r.column, r.value
	switch {
	case c.lines >= minAlikeRun && c.sizes.isOdd(r.size, c.rare()):
		value = uint64(r.size)
		if r.size == negative {
			value = r.value // Each of these is likely to be a fault of its own.
		}
	case !c.isOdd(value):
		return false
	}
	same := 0
	for _, shown := range c.shown {
		if shown == value {
			same++
		}
	}
	if same >= shownAlike || len(c.shown) >= maxOddValues {
		return false
	}
	c.shown = append(c.shown, value)
	return true
}

// countNumbers adds a line's numbers to their columns and to f.readings.
// A column is known by the word that the number is in and the letters before it, so an id of another form does not shift it.
func (f *folder) countNumbers(line string, shape uint64) {
	line = line[:min(len(line), judgedBytes)]
	var word, nth uint64
	label := ""
	for start, end := 0, 0; start < len(line); start = end {
		end = start + 1
		switch c := line[start]; {
		case c == ' ' || c == '\t':
			if start > 0 && line[start-1] != ' ' && line[start-1] != '\t' {
				word, nth, label = word+1, 0, ""
			}
		case isLetter(c):
			for end < len(line) && isLetter(line[end]) {
				end++
			}
			label, nth = line[start:end], 0
		case isDigit(c) || c == '-' && end < len(line) && isDigit(line[end]) && (start == 0 || isSeparator(line[start-1])):
			for end < len(line) && (isDigit(line[end]) || line[end] == '.') {
				end++
			}
			nth++
			unit := strings.TrimPrefix(line[end:], " ")
			r := reading{column: f.column(shape*31 + maphash.String(shapeSeed, label) + word<<16 + nth)}
			r.value, r.duration = maphash.String(shapeSeed, line[start:end]), strings.HasPrefix(line[end:], "s") || strings.HasPrefix(unit, "ms")
			if start == 0 || isSeparator(line[start-1]) { // Digits within a name measure nothing.
				r.size = r.column.sizes.count(line[start:end], r.column.lines == 0)
			}
			r.column.count(r.value)
			f.readings = append(f.readings, r)
		}
	}
}

// countNames does the same for the words that a shape leaves out, such as paths, by their letters.
func (f *folder) countNames(line string, shape uint64) {
	key := ^shape
	for word := range strings.FieldsSeq(line[:min(len(line), judgedBytes)]) {
		key += 1 << 16
		if strings.ContainsAny(word, "/_") {
			r := reading{column: f.column(key), value: outlineOf(word), name: true}
			r.column.count(r.value)
			f.readings = append(f.readings, r)
		}
	}
}

func (f *folder) column(key uint64) *column {
	c := f.columns[key]
	if c == nil {
		if len(f.columns) == maxColumns {
			clear(f.columns)
		}
		c = &column{}
		f.columns[key] = c
	}
	return c
}

// hasOddReading ignores how long a pass or a step of progress took, since that varies by chance, and what a test is called.
func hasOddReading(readings []reading, k kind) bool {
	return slices.ContainsFunc(readings, func(r reading) bool {
		return (k >= ordinary || !r.duration) && (k >= progress || !r.name) && r.keeps()
	})
}
