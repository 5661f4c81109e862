package changes

import (
	"context"
	"os"
)

// Checkpoint makes Reset go back to the copy as it stands now, and no longer to the original.
// It keeps that state in the new folder dir, which is the caller's to remove.
func (w *WorkingCopy) Checkpoint(ctx context.Context, dir string) error {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	kept := &WorkingCopy{from: w.to, to: realPath(dir), top: &copied{}}
	if err := kept.Reset(ctx); err != nil {
		return err
	}
	kept.top.swap()
	w.from, w.top, w.excluded = kept.to, kept.top, nil
	return nil
}

// swap has the original and the copy change roles, so that what is equal already is not written again.
func (c *copied) swap() {
	if c.original, c.copy = c.copy, c.original; c.copy == (stamp{}) {
		c.original = stamp{} // it was too new for its stamp to be trusted
	}
	for _, entry := range c.inside {
		entry.swap()
	}
}
