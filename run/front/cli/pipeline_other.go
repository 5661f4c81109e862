//go:build !linux

package cli

import "os"

// Only Linux tells who is at the other end of a pipe, or what file is behind a descriptor.

func writerIsInPipeline() bool { return false }

func pathOf(*os.File) string { return "" }
