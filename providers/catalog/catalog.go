// Package catalog knows the prices, sizes and request rules of public models. It searches its table
// in place, so a run parses only the rows that it uses.
package catalog

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

//go:generate bash generate/run

//go:embed models.tsv
var embedded string

// FileName is the file in the config folder that Update writes.
const FileName = "models.tsv"

// header starts a table. It holds the format's version, and is followed by the table's date.
const header = "# errand catalogue 1, "

// Entry describes a model.
type Entry struct {
	// ContextWindow and MaxOutput are 0 if unknown.
	ContextWindow int `json:"window,omitempty"`
	MaxOutput     int `json:"max_output,omitempty"`
	// Retires is the day on which the vendor's own API stops serving the model, as YYYY-MM-DD.
	Retires string `json:"retires,omitempty"`
	Traits
	// Prices is empty if the price is unknown. The last one whose conditions hold applies.
	Prices []Price `json:"prices,omitempty"`
	// Relative is set for a model that the catalogue lacks. It names the one whose sizes and traits these are.
	Relative string `json:"-"`
}

// Traits are the rules that a model's requests must follow.
type Traits struct {
	// Described is false if nothing is known of the other traits.
	Described  bool `json:"described,omitempty"`
	Reasons    bool `json:"reasons,omitempty"`
	TakesMedia bool `json:"media,omitempty"`
	// Levels are the reasoning levels that it takes. They include none if reasoning can be turned off.
	Levels []string `json:"levels,omitempty"`
	// Adaptive is set for a Claude that takes a level, and NoBudget for one that takes nothing else.
	Adaptive bool `json:"adaptive,omitempty"`
	NoBudget bool `json:"no_budget,omitempty"`
	// ThinksUnasked is set for a Claude that thinks when the request says nothing about thinking.
	ThinksUnasked bool `json:"thinks_unasked,omitempty"`
	// BetweenTools is set for a Claude whose thinking is turned off by between_tools, and not by disabled.
	BetweenTools  bool `json:"between_tools,omitempty"`
	NoSampling    bool `json:"no_sampling,omitempty"`
	NoForcedCalls bool `json:"no_forced_calls,omitempty"`
	// NeedsResponses is set for a model that takes no tools in Chat Completions at its default level.
	NeedsResponses bool `json:"needs_responses,omitempty"`
}

// NeverReasons reports whether the model is known not to reason.
func (t *Traits) NeverReasons() bool { return t.Described && !t.Reasons }

// TextOnly reports whether the model is known to refuse media.
func (t *Traits) TextOnly() bool { return t.Described && !t.TakesMedia }

// RetiredBy reports whether the model is retired on that day.
func (e *Entry) RetiredBy(day time.Time) bool {
	return e.Retires != "" && e.Retires <= day.UTC().Format(time.DateOnly)
}

// Catalog is one or more tables, the newest first. Each line of a table is VENDOR/ID, a tab, and an Entry in JSON.
type Catalog []string

// Embedded returns the catalogue that errand was built with.
func Embedded() Catalog { return Catalog{embedded} }

// Load returns the embedded catalogue, under the table that Update wrote in dir unless that is older.
// It returns the embedded one beside any error.
func Load(dir string) (Catalog, error) {
	if dir == "" {
		return Embedded(), nil
	}
	path := filepath.Join(dir, FileName)
	data, err := os.ReadFile(path)
	updated := Catalog{string(data), embedded}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return Embedded(), nil
	case err != nil:
		return Embedded(), err
	case updated.Date().IsZero():
		return Embedded(), fmt.Errorf("%s is not a catalogue that this version of errand reads", path)
	case updated.Date().Before(Embedded().Date()):
		return Embedded(), nil
	}
	return updated, nil
}

// Date returns the day on which the newest table was made.
func (c Catalog) Date() time.Time {
	line, _, _ := strings.Cut(c[0], "\n")
	day, ok := strings.CutPrefix(strings.TrimSpace(line), header)
	date, err := time.Parse(time.DateOnly, day)
	if !ok || err != nil {
		return time.Time{}
	}
	return date
}

// Find returns a vendor's model, whose id may end in a release date. For a model that is newer than
// the catalogue it returns the sizes and traits of the nearest relative, without a price.
func (c Catalog) Find(vendor, id string) (Entry, bool) {
	id = strings.TrimPrefix(strings.ToLower(id), "models/")
	for _, id := range []string{id, undated(id), undated(id) + "-0", undated(id) + "-latest"} {
		if entry, ok := c.row(vendor, id); ok {
			return entry, true
		}
	}
	// A model with an end date is no guide to a new one.
	var current []string
	for _, table := range c {
		for line := range strings.Lines(table) {
			if rest, ok := strings.CutPrefix(line, vendor+"/"); ok && strings.Contains(rest, `"described"`) && !strings.Contains(rest, `"retires"`) {
				other, _, _ := strings.Cut(rest, "\t")
				current = append(current, other)
			}
		}
	}
	relative := nearestRelative(undated(id), current)
	entry, ok := c.row(vendor, relative)
	if !ok {
		return Entry{}, false
	}
	entry.Prices, entry.Relative = nil, relative
	return entry, true
}

// IDs returns the ids of a vendor's models.
func (c Catalog) IDs(vendor string) (ids []string) {
	for _, table := range c {
		for line := range strings.Lines(table) {
			if rest, ok := strings.CutPrefix(line, vendor+"/"); ok {
				id, _, _ := strings.Cut(rest, "\t")
				ids = append(ids, id)
			}
		}
	}
	return ids
}

func (c Catalog) row(vendor, id string) (entry Entry, found bool) {
	if strings.ContainsAny(id, "\t\n") {
		return Entry{}, false
	}
	for _, table := range c {
		_, rest, _ := strings.Cut(table, "\n"+vendor+"/"+id+"\t")
		line, _, _ := strings.Cut(rest, "\n")
		if json.Unmarshal([]byte(line), &entry) == nil {
			return entry, true
		}
	}
	return Entry{}, false
}

// undated returns the id without the release date at its end.
func undated(id string) string {
	for _, layout := range []string{"-20060102", "@20060102", "-2006-01-02"} {
		if cut := len(id) - len(layout); cut > 0 {
			if _, err := time.Parse(layout, id[cut:]); err == nil {
				return id[:cut]
			}
		}
	}
	return id
}
