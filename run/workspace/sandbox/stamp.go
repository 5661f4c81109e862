package sandbox

import "github.com/errand/errand/run/internal/files"

// stamp is a file's stamp, with whether a further change would have shown in it.
type stamp struct {
	files.Stamp
	settled bool
}

func stampOf(path string) (_ stamp, present bool) {
	seen, err := files.Lstat(path)
	return stamp{seen, err == nil && seen.SettledBy(files.Clock())}, err == nil
}

// same reports whether the file is sure not to have changed since earlier.
func (s stamp) same(earlier stamp) bool { return earlier.settled && s == earlier }
