package workflow

import (
	"strings"
	"testing"
)

// FuzzSplitDiff takes any text as a new file. No part may pass the limit, and the parts together must hold all of the text.
func FuzzSplitDiff(f *testing.F) {
	f.Add("one\ndiff --git a/x b/x\n@@ -1 +1 @@", uint16(700))
	f.Add("a line that never ends é", uint16(2000))
	f.Fuzz(func(t *testing.T, text string, times uint16) {
		if text == "" || len(text) > 100 || times == 0 || strings.ContainsRune(text, 0) {
			return
		}
		const header = "diff --git a/f b/f\n"
		added := "+" + strings.ReplaceAll(strings.Repeat(text, int(times)), "\n", "\n+") + "\n"
		diff := header + "@@ -0,0 +1 @@\n" + added
		var joined strings.Builder
		for _, part := range splitDiff(diff, "", minPartBytes) {
			body, headed := strings.CutPrefix(part, header)
			if joined.WriteString(body); !headed || len(part) > minPartBytes {
				t.Fatalf("a part has %d bytes, and starts with %.30q", len(part), part)
			}
		}
		_, whole := numberLines(strings.TrimPrefix(diff, "diff --git "), "")
		if strings.ReplaceAll(joined.String(), "\n", "") != strings.ReplaceAll(whole, "\n", "") || len(whole) < len(added) {
			t.Error("the parts do not add up to the diff")
		}
	})
}
