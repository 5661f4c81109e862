package tools

import "testing"

func TestAStandInForTheRestOfAFileIsRefused(t *testing.T) {
	const old = "a\nb\nc\nd\ne\n// ... other methods are in b.go\n"
	for line, refused := range map[string]bool{
		"# ... rest of the file unchanged ...":               true,
		"// ... existing code ...":                           true,
		"/* remaining functions stay the same */":            true,
		"<!-- rest of the document -->":                      true,
		"... (other tests omitted)":                          true,
		"    # ...":                                          true,
		"[Lines 1-2000 of 9000. Continue with offset=2001.]": true,
		"// ... other methods are in b.go":                   false,
		"// The rest of the request is parsed later.":        false,
		"    ...":                       false,
		"...":                           true,
		"const rest = [...others]":      false,
		"# Returns the list unchanged.": false,
	} {
		if err := checkWhole(old, "a\n"+line+"\n"); (err != nil) != refused {
			t.Errorf("%q: %v", line, err)
		}
	}
	if err := checkWhole(old, old+"// ... existing code ...\n"); err != nil {
		t.Errorf("nothing is lost, and yet: %v", err)
	}
}
