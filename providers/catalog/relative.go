package catalog

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strconv"
	"sync"
)

// modelName is an id taken apart. claude-sonnet-5-6 has the words claude and sonnet, and the version 5, 6.
type modelName struct {
	id      string
	words   []string
	version []int
}

// A size such as 120b is a word, and not a version.
var namePart = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[0-9]+[a-z]\b|[0-9]+|[a-z]+`) })

func parseName(id string) modelName {
	name := modelName{id: id}
	maker, model := path.Split(id)
	for _, part := range namePart().FindAllString(model, -1) {
		if number, err := strconv.Atoi(part); err == nil {
			name.version = append(name.version, number)
		} else if !slices.Contains([]string{"preview", "latest", "exp", "beta"}, part) {
			name.words = append(name.words, maker+part)
		}
	}
	return name
}

// nearestRelative returns the newest of ids that is in the same line as id and not newer than it.
// Without one, it returns the newest of the same family. It returns "" if there is none.
func nearestRelative(id string, ids []string) string {
	wanted := parseName(id)
	if len(wanted.words) == 0 || len(wanted.version) == 0 {
		return ""
	}
	var family, line []modelName
	for _, other := range ids {
		name := parseName(other)
		if len(name.words) == 0 || name.words[0] != wanted.words[0] ||
			len(name.version) == 0 || slices.Compare(name.version, wanted.version) > 0 {
			continue
		}
		family = append(family, name)
		if n := len(name.words); 1 < n && n <= len(wanted.words) && slices.Equal(name.words, wanted.words[:n]) {
			line = append(line, name)
		}
	}
	if len(line) > 0 {
		longest := slices.MaxFunc(line, func(a, b modelName) int { return len(a.words) - len(b.words) })
		family = slices.DeleteFunc(line, func(name modelName) bool { return len(name.words) < len(longest.words) })
	}
	if len(family) == 0 {
		return ""
	}
	// Of two with the same version, the one with the shorter id is the less specialised.
	return slices.MinFunc(family, func(a, b modelName) int {
		return cmp.Or(slices.Compare(b.version, a.version), cmp.Compare(len(a.id), len(b.id)), cmp.Compare(a.id, b.id))
	}).id
}
