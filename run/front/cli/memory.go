package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"

	"github.com/errand/errand/run/front/cli/resident"
)

// smallHeap is the live heap below which a collection costs more than the memory that it frees is worth.
const smallHeap = 4 << 20

// tuneMemory fits the process to a short life. Start-up alone nearly fills the heap that Go's first
// collection waits for, so collections are put off while the heap is small, and a short run needs none.
func tuneMemory() {
	if os.Getenv("GOGC") == "" {
		restoreOnceGrown(debug.SetGCPercent(400))
	}
	resident.Release()
}

// restoreOnceGrown looks at the heap after each collection, until it is no longer small.
func restoreOnceGrown(percent int) {
	runtime.AddCleanup(new(*int), func(percent int) {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		if metrics.Read(live); live[0].Value.Uint64() < smallHeap {
			restoreOnceGrown(percent)
		} else {
			debug.SetGCPercent(percent)
		}
	}, percent)
}
