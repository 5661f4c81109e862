//go:build unix

package files

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
)

// A reader that lists only what the watcher reports, and the new folders in that, must end with the tree as it is.
func TestAWatcherMissesNoChange(t *testing.T) {
	t.Parallel()
	for seed := range uint64(12) {
		random, top := rand.New(rand.NewPCG(seed, 1)), t.TempDir()
		watcher, known := &Watcher{Content: true, Few: int(seed % 3)}, map[string]string{}
		describe := func(dir string) (text string, below []string) {
			entries, _ := os.ReadDir(dir)
			for _, entry := range entries {
				path := filepath.Join(dir, entry.Name())
				text += entry.Name() + "=" + ReadText(path, 100) + ";"
				if entry.IsDir() {
					below = append(below, path)
				}
			}
			return text, below
		}
		var read, verify func(dir string)
		read = func(dir string) {
			if delete(known, dir); !IsDir(dir) {
				return
			}
			watcher.Add(dir)
			text, below := describe(dir)
			known[dir] = text
			for _, path := range below {
				if _, seen := known[path]; !seen {
					read(path)
				}
			}
		}
		verify = func(dir string) {
			text, below := describe(dir)
			if known[dir] != text {
				t.Fatalf("seed %d: %s has %q, and was last seen with %q", seed, dir, text, known[dir])
			}
			for _, path := range below {
				verify(path)
			}
		}
		anyPath := func() string {
			path := top
			for range 1 + random.IntN(3) {
				path = filepath.Join(path, fmt.Sprint(random.IntN(2)))
			}
			return path
		}
		read(top)
		for step := range 400 {
			// Many of these fail, as when a folder is missing.
			switch random.IntN(8) {
			case 0, 1:
				_ = os.MkdirAll(anyPath(), 0o755)
			case 2, 3:
				_ = os.WriteFile(anyPath()+"/file", fmt.Append(nil, step), 0o644)
			case 4:
				_ = os.Rename(anyPath(), anyPath())
			case 5:
				path := anyPath()
				if held, err := os.Open(path); err == nil { // A folder that is in use outlives its removal.
					t.Cleanup(func() { held.Close() })
				}
				_ = os.RemoveAll(path)
			default:
				for _, dir := range watcher.Changed() {
					read(dir)
				}
				verify(top)
			}
		}
		watcher.Close()
	}
}
