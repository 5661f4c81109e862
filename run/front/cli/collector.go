package cli

import (
	"os"
	"runtime"
	"runtime/debug"
)

// delayFirstCollection has Go collect garbage first at 8 MB and not at 4, unless GOGC is set. Starting up takes about 4 MB,
// so a short run then ends without a collection, whose own tables take more memory than it would free.
func delayFirstCollection() {
	if os.Getenv("GOGC") == "" {
		usual := debug.SetGCPercent(200)
		runtime.AddCleanup(new([64]byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
	}
}
