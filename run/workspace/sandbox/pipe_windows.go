package sandbox

import "os"

// readReady is never needed here: pipes have no deadlines, so a read ends only at the end of the pipe.
func readReady(*os.File, []byte) int { return 0 }
