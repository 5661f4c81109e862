package tools

import (
	"hash/maphash"
	"sync"

	"github.com/errand/errand/run/internal/files"
)

// seenFiles remembers each file as the model last read or wrote it, so that it never overwrites
// a change that it has not seen. It looks only at files that the workspace has already opened.
type seenFiles struct {
	mu       sync.Mutex
	seed     maphash.Seed
	versions map[string]version
}

type version struct {
	stamp files.Stamp // It is zero if the file is not on disk.
	sum   uint64      // It is a hash of the content, or 0 if only the stamp is known.
}

// identify returns the one name of a file that links may give several, and its state on disk.
func identify(abs string) (string, files.Stamp) {
	abs = files.Real(abs)
	return abs, stampOf(abs)
}

// stampOf leaves out the change time and the mode, which a new link or a chmod changes while the content stays.
func stampOf(name string) files.Stamp {
	stamp, _ := files.Lstat(name)
	return files.Stamp{Size: stamp.Size, Modified: stamp.Modified, Inode: stamp.Inode}
}

func unchanged(before, now files.Stamp) bool { return before == now && now != files.Stamp{} }

// note records that the model knows the file. Content is nil for one too large to hold.
func (s *seenFiles) note(abs string, content []byte) {
	name, stamp := identify(abs)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.versions == nil {
		s.seed, s.versions = maphash.MakeSeed(), map[string]version{}
	}
	known := version{stamp: stamp}
	if content != nil {
		known.sum = maphash.Bytes(s.seed, content)
	}
	s.versions[name] = known
}

// knows reports whether the model has read or written the file.
func (s *seenFiles) knows(abs string) bool {
	name := files.Real(abs)
	s.mu.Lock()
	defer s.mu.Unlock()
	_, ok := s.versions[name]
	return ok
}

// stale reports whether the file has changed since the model saw it. One that it never saw is not stale.
func (s *seenFiles) stale(abs string, content []byte) bool {
	name, stamp := identify(abs)
	s.mu.Lock()
	defer s.mu.Unlock()
	known, ok := s.versions[name]
	if known.sum != 0 {
		return known.sum != maphash.Bytes(s.seed, content)
	}
	return ok && !unchanged(known.stamp, stamp)
}

// during runs one of the model's commands, and takes what changes meanwhile for the model's own work.
// A file that was stale before stays stale.
func (s *seenFiles) during(command func()) {
	fresh := map[string]files.Stamp{}
	s.mu.Lock()
	for name, known := range s.versions {
		if stamp := stampOf(name); unchanged(known.stamp, stamp) {
			fresh[name] = stamp
		}
	}
	s.mu.Unlock()

	command()

	s.mu.Lock()
	defer s.mu.Unlock()
	for name, before := range fresh {
		if stamp := stampOf(name); stamp == (files.Stamp{}) {
			delete(s.versions, name)
		} else if !unchanged(before, stamp) {
			s.versions[name] = version{stamp: stamp}
		}
	}
}
