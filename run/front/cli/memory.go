package cli

import (
	"os"
	"runtime"
	"runtime/debug"

	"github.com/errand/errand/run/front/cli/resident"
)

// tuneMemory fits the process to a short life. Start-up alone nearly fills the heap that Go's first
// collection waits for, so that one is put off, and a short run needs none.
func tuneMemory() {
	if os.Getenv("GOGC") == "" {
		usual := debug.SetGCPercent(300)
		runtime.AddCleanup(new(*int), func(percent int) { debug.SetGCPercent(percent) }, usual)
	}
	resident.Release()
}
