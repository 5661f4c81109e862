package changes

import (
	"io/fs"
	"os"
	"slices"
	"sync"

	"github.com/errand/errand/run/internal/files"
)

// listable is the permissions that a folder's owner needs to see what is in it.
const listable = 0o500

// opener opens folders that a run has closed to their owner, for as long as they are being compared.
// Otherwise one chmod would hide every change in a folder from the result and from undo.
type opener struct {
	mu     sync.Mutex
	opened []openedFolder
}

type openedFolder struct {
	top, path string
	mode      fs.FileMode
}

// open makes the folder at path below top listable, if its mode says that it is not. Parents must come first.
func (o *opener) open(top, path string, mode fs.FileMode) {
	if mode&listable != listable && chmodIn(top, path, mode|listable) == nil {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.opened = append(o.opened, openedFolder{top, path, mode})
	}
}

func (o *opener) closeAll() {
	for _, folder := range slices.Backward(o.opened) {
		_ = chmodIn(folder.top, folder.path, folder.mode) // It fails only for a folder that has gone.
	}
}

// chmodIn works through a root, because a process of the run's may put a link in the way.
func chmodIn(top, path string, mode fs.FileMode) error {
	root, err := os.OpenRoot(top)
	if err != nil {
		return err
	}
	defer root.Close()
	return root.Chmod(path, mode&files.ModeBits&^fs.ModeType)
}
