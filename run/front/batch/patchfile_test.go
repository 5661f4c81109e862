package batch

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func FuzzScanPatch(f *testing.F) {
	f.Add("diff --git a/x b/x\ndeleted file mode 100644\nindex 12..00\n@@ -1 +0,0 @@\n-a\r\ndiff --git \"a/y\" \"b/y\"\nnew file mode 120000\nGIT binary patch")
	f.Fuzz(func(t *testing.T, text string) {
		name := filepath.Join(t.TempDir(), "patch")
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		content, err := scanPatch(name)
		if err != nil || content.hash != fmt.Sprintf("%x", sha256.Sum256([]byte(text))) || len(content.adds) > content.headers {
			t.Errorf("got %+v, %v", content, err)
		}
		for path := range content.oldModes {
			if _, named := content.adds[path]; !named {
				t.Errorf("%q has a mode and no header", path)
			}
		}
	})
}
