package schemas

import (
	"runtime/debug"
	"sync"
)

// version is set by the release script, with the linker's -X flag.
var version string

// Version returns the version of errand: the release's, else the module's, else "devel".
var Version = sync.OnceValue(func() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
})
