package tools

import (
	"hash/maphash"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
)

// seenFiles remembers each file as the model last read or wrote it, so that it never overwrites
// a change that it has not seen. It looks only at files that the workspace has already opened.
type seenFiles struct {
	mu       sync.Mutex
	seed     maphash.Seed
	versions map[string]version
}

type version struct {
	info fs.FileInfo // nil if the file is not on disk
	sum  uint64      // of the content, or 0 if only info is known
}

// identify returns the one name of a file that links may give several, and its state on disk.
func identify(abs string) (string, fs.FileInfo) {
	if target, err := filepath.EvalSymlinks(abs); err == nil {
		abs = target
	}
	info, _ := os.Stat(abs)
	return abs, info
}

func unchanged(before, now fs.FileInfo) bool {
	return before != nil && now != nil && os.SameFile(before, now) && before.Size() == now.Size() && before.ModTime().Equal(now.ModTime())
}

// note records that the model knows the file. Content is nil for one too large to hold.
func (s *seenFiles) note(abs string, content []byte) {
	name, info := identify(abs)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.versions == nil {
		s.seed, s.versions = maphash.MakeSeed(), map[string]version{}
	}
	known := version{info: info}
	if content != nil {
		known.sum = maphash.Bytes(s.seed, content)
	}
	s.versions[name] = known
}

// stale reports whether the file has changed since the model saw it. One that it never saw is not stale.
func (s *seenFiles) stale(abs string, content []byte) bool {
	name, info := identify(abs)
	s.mu.Lock()
	defer s.mu.Unlock()
	known, ok := s.versions[name]
	if known.sum != 0 {
		return known.sum != maphash.Bytes(s.seed, content)
	}
	return ok && !unchanged(known.info, info)
}

// during runs one of the model's commands, and takes what changes meanwhile for the model's own work.
// A file that was stale before stays stale.
func (s *seenFiles) during(command func()) {
	fresh := map[string]fs.FileInfo{}
	s.mu.Lock()
	for name, known := range s.versions {
		if info, _ := os.Stat(name); unchanged(known.info, info) {
			fresh[name] = info
		}
	}
	s.mu.Unlock()

	command()

	s.mu.Lock()
	defer s.mu.Unlock()
	for name, before := range fresh {
		if info, _ := os.Stat(name); info == nil {
			delete(s.versions, name)
		} else if !unchanged(before, info) {
			s.versions[name] = version{info: info}
		}
	}
}
