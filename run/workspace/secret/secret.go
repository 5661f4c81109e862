// Package secret replaces known secret values in text with placeholders such as [masked:API_KEY].
package secret

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/errand/errand/run/internal/lazy"
	"github.com/errand/errand/schemas"
)

// PlaceholderStart is how every placeholder begins.
const PlaceholderStart = "[masked:"

// The search looks at gram bytes once in every stride, which finds each value of minLength or more
// at a cost that does not grow with the number of values.
const (
	minLength = 6
	gram      = 4
	stride    = minLength - gram + 1
)

// Masker holds secret values. It is safe for concurrent use, and a nil Masker masks nothing.
type Masker struct {
	mu        sync.RWMutex
	entries   []*entry
	taken     map[string]bool // values and placeholders
	disclosed map[string]bool // values that the model wrote itself
	public    func(word string) bool
	tracked   func(value string) bool
	grams     map[uint32][]gramPlace
	maybe     [1 << 10]uint64 // a bit for the hash of each key of grams
}

type entry struct {
	value                 []byte // what is searched for: the secret, with what stands before and after it
	before, secret, after string
	placeholder           string
	discovered            bool // known only by its shape
}

// gramPlace says that a gram stands at offset in an entry's value.
type gramPlace struct {
	*entry
	offset int
}

type match struct {
	*entry
	start, end int
}

// New returns a Masker that knows no values.
func New() *Masker {
	return &Masker{taken: map[string]bool{}, disclosed: map[string]bool{}, grams: map[uint32][]gramPlace{}}
}

// Add records secrets that have no name. It ignores values too short or plain to be secrets.
func (m *Masker) Add(values ...string) {
	for _, value := range values {
		m.AddNamed("SECRET", value)
	}
}

// AddNamed is Add for the value of a variable, whose name then shows in the placeholder.
func (m *Masker) AddNamed(name, value string) {
	m.add(name, value, false)
	m.addHeaders(name, value)
}

// SetPublic gives the masker a way to tell that a word is in plain sight anyway, as the name of a folder is.
// A password that is such a word is masked only where it is given as one, since it would garble every path and import.
func (m *Masker) SetPublic(public func(word string) bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.public = public
}

// SetTracked gives the masker a way to tell that the project's history held a value before the run. Only the first call counts.
func (m *Masker) SetTracked(tracked func(value string) bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.tracked == nil {
		m.tracked = tracked
	}
}

func (m *Masker) add(name, value string, discovered bool) {
	value = strings.TrimSpace(value)
	if m == nil || plain(value) {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case discovered && (m.disclosed[value] || len(m.entries) >= maxDiscovered):
	case !discovered && m.public != nil && identifier(value) && m.public(value):
		placeholder := m.placeholder(name)
		for _, form := range [][2]string{{name + "="}, {name + `="`}, {name + "='"}, {name + ": "}, {":", "@"}, {"assword="}} {
			m.insert(entry{before: form[0], secret: value, after: form[1], placeholder: placeholder})
		}
	default:
		m.insert(entry{secret: value, placeholder: m.placeholder(name), discovered: discovered})
		// Tools number and prefix lines, so a key of several lines seldom appears in one piece.
		for line := range strings.Lines(value) {
			line = strings.TrimSpace(line)
			if len(line) >= 16 && !strings.HasPrefix(line, "-----") {
				m.insert(entry{secret: line, placeholder: m.placeholder(name), discovered: discovered})
			}
		}
	}
}

// maxDiscovered keeps a dump of tokens from slowing all later masking.
const maxDiscovered = 20_000

// placeholder returns one that is not in use.
func (m *Masker) placeholder(name string) string {
	if placeholder := PlaceholderStart + name + "]"; !m.taken[placeholder] {
		return placeholder
	}
	return PlaceholderStart + name + "#" + strconv.Itoa(len(m.entries)+1) + "]"
}

func (m *Masker) insert(e entry) {
	value := e.before + e.secret + e.after
	if m.taken[value] {
		return
	}
	e.value = []byte(value)
	m.taken[value], m.taken[e.placeholder] = true, true
	m.entries = append(m.entries, &e)
	for offset := range stride {
		key := binary.LittleEndian.Uint32(e.value[offset:])
		m.grams[key] = append(m.grams[key], gramPlace{&e, offset})
		m.maybe[hash(key)/64] |= 1 << (hash(key) % 64)
	}
}

func hash(key uint32) uint32 { return key * 2654435761 >> 16 }

// find returns every occurrence of a value, by position and then longest first.
func (m *Masker) find(data []byte) (found []match) {
	if m == nil {
		return nil
	}
	m.mu.RLock()
	defer m.mu.RUnlock()
	if len(m.entries) == 0 {
		return nil
	}
	for at := 0; at+gram <= len(data); at += stride {
		key := binary.LittleEndian.Uint32(data[at:])
		if m.maybe[hash(key)/64]&(1<<(hash(key)%64)) == 0 {
			continue
		}
		for _, s := range m.grams[key] {
			if start := at - s.offset; start >= 0 && bytes.HasPrefix(data[start:], s.value) {
				found = append(found, match{s.entry, start, start + len(s.value)})
			}
		}
	}
	slices.SortFunc(found, func(a, b match) int { return cmp.Or(a.start-b.start, b.end-a.end) })
	return found
}

// replace masks data, of which the first covered bytes belong to a value that is already masked.
// It also returns where the last masked value ends, which may lie past the end of data.
func replace(data []byte, found []match, covered int) ([]byte, int) {
	if len(found) == 0 {
		return data[min(covered, len(data)):], covered
	}
	out := make([]byte, 0, len(data))
	for _, f := range found {
		if f.start < len(data) && f.end > covered {
			out = append(out, data[min(covered, f.start):f.start]...)
			out, covered = append(out, f.before+f.placeholder+f.after...), f.end
		}
	}
	return append(out, data[min(covered, len(data)):]...), covered
}

// Mask returns text with a placeholder in place of each known value.
func (m *Masker) Mask(text string) string {
	data := []byte(text)
	found := m.find(data)
	if len(found) == 0 {
		return text
	}
	data, _ = replace(data, found, 0)
	return string(data)
}

// MaskError returns the outcome that err stands for, with its message and hint masked. For nil it returns nil.
func (m *Masker) MaskError(err error) error {
	if err == nil {
		return nil
	}
	failure := *schemas.AsError(err)
	failure.Message, failure.Hint = m.Mask(failure.Message), m.Mask(failure.Hint)
	return &failure
}

// MaskJSON masks the strings of a JSON text, however they are escaped, and leaves all other bytes alone.
func (m *Masker) MaskJSON(data []byte) []byte {
	var out []byte
	copied := 0
	for start := 0; start < len(data); start++ {
		if data[start] != '"' {
			continue
		}
		end := start + 1
		for ; end < len(data) && data[end] != '"'; end++ {
			if data[end] == '\\' {
				end++
			}
		}
		end = min(end+1, len(data))
		if masked := m.maskLiteral(data[start:end]); masked != nil {
			out, copied = append(append(out, data[copied:start]...), masked...), end
		}
		start = end - 1
	}
	if out == nil {
		return data
	}
	return append(out, data[copied:]...)
}

// maskLiteral returns the masked form of a quoted JSON string, or nil if it holds no secret.
func (m *Masker) maskLiteral(literal []byte) []byte {
	var text string
	if bytes.IndexByte(literal, '\\') < 0 || json.Unmarshal(literal, &text) != nil {
		found := m.find(literal)
		if len(found) == 0 {
			return nil
		}
		masked, _ := replace(literal, found, 0)
		return masked
	}
	masked := m.Mask(text)
	if masked == text {
		return nil
	}
	quoted, _ := json.Marshal(masked) // A string always encodes.
	return quoted
}

// Restore puts values back in place of their placeholders, for text that is about to replace original in a file.
// Only values that original holds come back, so a placeholder cannot carry a secret into another file.
func (m *Masker) Restore(text string, original []byte) string {
	if !strings.Contains(text, PlaceholderStart) {
		return text
	}
	var pairs []string
	for _, f := range m.find(original) {
		if !slices.Contains(pairs, f.placeholder) {
			pairs = append(pairs, f.placeholder, f.secret)
		}
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// Blank is Mask for a settings file that a program will read, where a placeholder's brackets would break a URL.
func (m *Masker) Blank(text string) string {
	masked := m.Mask(text)
	if masked == text {
		return text
	}
	return placeholderPattern().ReplaceAllString(masked, "masked")
}

var placeholderPattern = lazy.Regexp(`\[masked:[^\]]*\]`)

// Known returns the placeholders of the secrets in data that came from variables, settings or files that hold secrets.
// It leaves out what Discover found, which may as well be a test's made-up token, and what git tracks already.
func (m *Masker) Known(data []byte) (placeholders []string) {
	judged := map[string]bool{}
	for _, f := range m.find(data) {
		if f.discovered || judged[f.placeholder] {
			continue
		}
		m.mu.RLock()
		tracked := m.tracked
		m.mu.RUnlock()
		judged[f.placeholder] = true
		if tracked == nil || !tracked(f.secret) {
			placeholders = append(placeholders, f.placeholder)
		}
	}
	return placeholders
}

// PlaceholderIn returns a placeholder in a script that stands for a secret, or "". Backslashes, which sed needs, do not hide one.
func (m *Masker) PlaceholderIn(script string) string {
	if !strings.Contains(script, PlaceholderStart) {
		return ""
	}
	m.mu.RLock()
	defer m.mu.RUnlock()
	for _, placeholder := range placeholderPattern().FindAllString(strings.ReplaceAll(script, `\`, ""), -1) {
		if m.taken[placeholder] {
			return placeholder
		}
	}
	return ""
}
