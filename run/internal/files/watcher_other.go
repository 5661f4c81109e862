//go:build !linux

package files

// notifier watches nothing, because only Linux can say at once what has changed up to now.
type notifier struct{}

func (notifier) add(string, bool) bool { return false }
func (notifier) drain(func(string))    {}
func (notifier) close()                {}

// SameClock reports whether the times of the files in one folder can be compared with those in another.
func SameClock(a, b string) bool { return sameDevice(a, b) }
