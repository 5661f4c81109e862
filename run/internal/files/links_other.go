//go:build !linux

package files

// hasNoLinks cannot tell here.
func hasNoLinks(string) bool { return false }
