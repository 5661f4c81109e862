//go:build !linux

package cli

// HideArguments does nothing here.
func HideArguments() {}
