package persist

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/errand/errand/schemas"
)

const (
	nameWords    = 4
	autoNameSize = 40
	maxNameSize  = 200
	titleRunes   = 80
	// promptBytes is how much of a prompt is read for its name and title.
	promptBytes = 2000
)

const stopWords = " a about all an and any are as at be but by can could do does feat feature for from go has have head how i if in " +
	"into is it its js main make master md me my need not of on or our please py should so some src that the their then there " +
	"these this to ts txt up use want was we what when which why will with would you your "

// Name makes a session's name from its most telling words, and the start of its id to tell it from others.
func Name(id, branch, prompt string, files []string) string {
	var words []string
	weights := map[string]int{}
	weigh := func(text string, weight int) {
		found := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
		for i, word := range found {
			if len(word) < 2 || len(word) > 20 || strings.Contains(stopWords, " "+word+" ") || slices.Index(found, word) < i {
				continue
			}
			if weights[word] == 0 {
				words = append(words, word)
			}
			weights[word] += weight
		}
	}
	weigh(branch, 3)
	for _, file := range files[:min(len(files), 20)] {
		weigh(strings.TrimSuffix(path.Base(file), path.Ext(file)), 2)
	}
	weigh(prompt[:min(len(prompt), promptBytes)], 1)
	slices.SortStableFunc(words, func(a, b string) int { return weights[b] - weights[a] })

	suffix := "-" + id[:4]
	words = words[:min(len(words), nameWords)]
	for len(strings.Join(words, "-"))+len(suffix) > autoNameSize {
		words = words[:len(words)-1]
	}
	return cmp.Or(strings.Join(words, "-"), "session") + suffix
}

// Title returns the start of a prompt, on one line.
func Title(prompt string) string {
	words := strings.FieldsFunc(strings.ToValidUTF8(prompt[:min(len(prompt), promptBytes)], ""), func(r rune) bool {
		return unicode.IsSpace(r) || unicode.IsControl(r)
	})
	title := []rune(strings.Join(words, " "))
	if len(title) > titleRunes {
		return string(title[:titleRunes-1]) + "…"
	}
	return string(title)
}

// CheckName refuses a name that --resume could not find again.
func CheckName(name string) error {
	if strings.TrimSpace(name) == "" || name == "latest" || len(name) > maxNameSize || strings.ContainsFunc(name, unicode.IsControl) {
		return schemas.Setup("bad_session_name", "%.60q cannot name a session", name).
			Fix("use one line of at most %d bytes, other than \"latest\"", maxNameSize)
	}
	return nil
}
