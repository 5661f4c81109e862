package verify

import (
	"cmp"
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/internal/lazy"
	"github.com/errand/errand/run/workspace/walk"
	"github.com/errand/errand/schemas"
)

// cargoOutput is where Cargo builds. Go, Gradle and ccache share their work through errand's caches, and Cargo has no such cache.
const cargoOutput = "target"

var mayRunCargo = lazy.Regexp(`\b(cargo|make|just)\b`)

// shareBuild gives the model's tree what the check has built, before the model builds it all again. A failure only costs that time.
func (c *Checks) shareBuild(ctx context.Context, script string) {
	from, dir := filepath.Join(c.clean.dir(), cargoOutput), c.Workspace.Dir()
	if !mayRunCargo().MatchString(script) || c.Workspace.Mode() == schemas.ReadOnly ||
		!files.Exists(filepath.Join(from, ".rustc_info.json")) || files.Exists(filepath.Join(dir, cargoOutput)) {
		return
	}
	ignored, err := walk.Ignored(ctx, dir, cargoOutput+"/debug")
	set, failure := c.allChanges(ctx, c.Tree)
	if !ignored || cmp.Or(err, failure) != nil {
		return
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return
	}
	defer root.Close()
	err = copyOutputs(ctx, root, from)
	// Cargo goes by times, and the model may have edited a file before the check had built it.
	for _, file := range set.Files {
		if file.After != nil && !file.After.IsLink() {
			err = cmp.Or(err, root.Chtimes(file.Path, time.Time{}, time.Now()))
		}
	}
	if err != nil {
		_ = files.RemoveAllIn(root, cargoOutput) // Half of a build must not pass for the whole.
	}
}

func copyOutputs(ctx context.Context, to *os.Root, from string) error {
	return filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		name, _ := filepath.Rel(filepath.Dir(from), path)
		switch err = cmp.Or(err, ctx.Err()); {
		case err != nil:
			return err
		case entry.IsDir():
			return to.Mkdir(name, 0o755)
		case entry.Type() == fs.ModeSymlink:
			target, err := os.Readlink(path)
			return cmp.Or(err, to.Symlink(target, name))
		case !entry.Type().IsRegular():
			return nil
		}
		source, err := os.Open(path)
		if err != nil {
			return err
		}
		defer source.Close()
		info, _ := source.Stat()
		copied, err := to.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
		if err != nil {
			return err
		}
		_, err = io.Copy(copied, source)
		return cmp.Or(err, copied.Close(), to.Chtimes(name, time.Time{}, info.ModTime()))
	})
}
