package patch

import (
	"strings"
	"testing"
)

func FuzzParse(f *testing.F) {
	f.Add("*** Add File: a\n+x\n\n+y\n*** Delete File: b\n*** Update File: c\n*** Move to: d\n@@ class A\n@@ -1 +1 @@ def f\n x\n\n-y\n+z\n*** End of File")
	f.Add("*** Update File: c\n@@\n@@\n*** End of File")
	f.Fuzz(func(t *testing.T, body string) {
		files, err := Parse(Start + "\n" + body + "\n" + end)
		if (err == nil) != (len(files) > 0) {
			t.Fatalf("got %d files and %v", len(files), err)
		}
		for _, file := range files {
			for _, hunk := range file.Hunks {
				if file.Action != Update || hunk.Old+hunk.New == "" || !strings.HasSuffix("\n"+hunk.Old, "\n") || !strings.HasSuffix("\n"+hunk.New, "\n") {
					t.Errorf("%+v is not whole lines of an updated file", hunk)
				}
			}
		}
	})
}
