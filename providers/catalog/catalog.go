// Package catalog knows the prices and sizes of public models. It searches an embedded table in
// place, so it costs nothing at start-up.
package catalog

import (
	_ "embed"
	"strconv"
	"strings"
	"time"
)

//go:generate sh -c "go -C generate run . > models.tsv"

//go:embed models.tsv
var table string

// Entry describes a model.
type Entry struct {
	ContextWindow, MaxOutput int
	// Prices are in US dollars for a million tokens, and nil if unknown.
	Input, Output, CacheRead, CacheWrite *float64
	Reasons, TakesMedia                  bool
	// Levels are the reasoning levels that it takes.
	Levels []string
}

// Find returns a vendor's model, whose id may end in a release date.
func Find(vendor, id string) (Entry, bool) {
	for _, id := range []string{id, undated(id)} {
		if _, rest, found := strings.Cut(table, "\n"+vendor+"/"+id+"\t"); found && !strings.ContainsAny(id, "\t\n") {
			row, _, _ := strings.Cut(rest, "\n")
			return parse(strings.Split(strings.TrimSuffix(row, "\r"), "\t")), true
		}
	}
	return Entry{}, false
}

func undated(id string) string {
	for _, layout := range []string{"-20060102", "@20060102", "-2006-01-02"} {
		if cut := len(id) - len(layout); cut > 0 {
			if _, err := time.Parse(layout, id[cut:]); err == nil {
				return id[:cut]
			}
		}
	}
	return strings.TrimPrefix(strings.TrimSuffix(id, "-0"), "models/")
}

func parse(fields []string) Entry {
	entry := Entry{Input: price(fields[2]), Output: price(fields[3]), CacheRead: price(fields[4]), CacheWrite: price(fields[5]),
		Reasons: fields[6] == "true", TakesMedia: fields[7] == "true"}
	entry.ContextWindow, _ = strconv.Atoi(fields[0])
	entry.MaxOutput, _ = strconv.Atoi(fields[1])
	if fields[8] != "" {
		entry.Levels = strings.Split(fields[8], ",")
	}
	return entry
}

func price(field string) *float64 {
	dollars, err := strconv.ParseFloat(field, 64)
	if err != nil {
		return nil
	}
	return &dollars
}
