package sandbox

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/errand/errand/run/internal/files"
)

// maxMirrored bounds the entries that are looked at in one store. A tool fetches or builds the rest again.
const maxMirrored = 200_000

// treatment says how a file of the user's shows in errand's store. A folder is entered, unless it is skipped or whole.
type treatment int

const (
	skipped treatment = iota
	linked
	copied // The tool rewrites it in place.
	whole  // A folder is linked as one.
	marker // The tool rewrites all that is in and below this file's folder, so that is copied.
)

func linkedIf(condition bool) treatment {
	if condition {
		return linked
	}
	return skipped
}

// mirror adds to a folder in errand's cache what only the user's store has. The sandbox stops a write through a link.
// It works through a root, because commands write there too. A failure only costs a download or a build.
func (b *Sandbox) mirror(from, to string, treat func(name string) treatment) {
	root, err := os.OpenRoot(b.cacheDir())
	if err != nil {
		return
	}
	defer root.Close()
	if files.IsDir(from) && root.MkdirAll(to, 0o700) == nil {
		m := mirroring{b, treat, maxMirrored}
		m.folder(files.Real(from), root, to, false)
	}
}

type mirroring struct {
	*Sandbox
	treat func(name string) treatment
	left  int
}

func (m *mirroring) folder(from string, parent *os.Root, to string, copyAll bool) {
	root, err := parent.OpenRoot(to)
	if err != nil {
		return
	}
	defer root.Close()
	present := map[string]bool{}
	if dir, err := root.Open("."); err == nil {
		names, _ := dir.Readdirnames(-1)
		for _, name := range names {
			present[name] = true
		}
		dir.Close()
	}
	entries := files.Entries(from)
	copyAll = copyAll || slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return m.treat(entry.Name()) == marker })
	for _, entry := range entries {
		name := entry.Name()
		path, how := filepath.Join(from, name), m.treat(name)
		switch m.left--; {
		case m.left < 0:
			return
		case how == skipped || m.policy.DeniedByFlag(path) != nil:
		case entry.IsDir() && how != whole:
			if present[name] || root.Mkdir(name, 0o700) == nil {
				m.folder(path, root, name, copyAll)
			}
		case copyAll && entry.Type().IsRegular():
			copyIfNewer(path, root, name)
		case present[name]:
		case how != copied:
			_ = root.Symlink(path, name)
		case entry.Type().IsRegular():
			_ = files.WriteIn(root, name, []byte(files.ReadText(path, maxListBytes)))
		}
	}
}

func copyIfNewer(from string, root *os.Root, name string) {
	source, err := os.Open(from)
	if err != nil {
		return
	}
	defer source.Close()
	original, _ := source.Stat()
	if own, err := root.Lstat(name); err != nil || !own.Mode().IsRegular() || own.ModTime().Before(original.ModTime()) {
		_ = files.ReplaceIn(root, name, files.DraftFor(name), 0o600, func(draft *os.File) error {
			_, err := io.Copy(draft, source)
			return err
		})
	}
}
