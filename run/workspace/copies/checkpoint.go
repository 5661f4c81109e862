package copies

import (
	"context"
	"os"

	"github.com/errand/errand/run/internal/files"
)

// checkpoint makes Reset go back to the copy as it stands now, and no longer to the original.
// It keeps that state in the new folder dir.
func (c *Copy) checkpoint(ctx context.Context, dir string) error {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	kept := &Copy{from: c.to, to: files.Real(dir), top: &copied{}}
	if err := kept.Reset(ctx); err != nil {
		return err
	}
	kept.top.swap()
	c.from, c.top, c.excluded, c.prepared = kept.to, kept.top, nil, true
	return nil
}

// swap has the original and the copy change roles, so that what is equal already is not written again.
func (c *copied) swap() {
	if c.original, c.copy = c.copy, c.original; c.copy == (files.Stamp{}) {
		c.original = files.Stamp{} // it was too new for its stamp to be trusted
	}
	for _, entry := range c.inside {
		entry.swap()
	}
}
