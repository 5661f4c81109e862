package cli

import (
	"os"
	"strings"
	"unsafe"
)

// HideArguments blanks the prompt, and any other argument of several words, in the list of processes. A command's
// pgrep -f would otherwise find errand by a program that the prompt names, and wait for ever. os.Args keeps its values.
func HideArguments() {
	for i, argument := range os.Args {
		if i > 0 && strings.ContainsAny(argument, " \n") {
			os.Args[i] = strings.Clone(argument)
			clear(unsafe.Slice(unsafe.StringData(argument), len(argument))) // The runtime's strings are the kernel's own copy.
		}
	}
}
