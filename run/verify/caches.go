package verify

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand/errand/persist"
	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/workspace"
)

// cacheFilter gives a check the build caches without what was written to them while the model worked.
// The caches stay shared and warm: the check gets a folder of links to the entries that are older.
type cacheFilter struct {
	dir     string
	periods []persist.Period
}

func inAny(periods []persist.Period, moment int64) bool {
	return slices.ContainsFunc(periods, func(period persist.Period) bool { return period.From <= moment && moment <= period.To })
}

// apply points options at a filtered view that it builds in the empty folder scratch.
// In a private view nothing that the check writes reaches the shared caches, where the model could read it.
func (f cacheFilter) apply(options *workspace.Options, scratch string, private bool) error {
	if !files.IsDir(f.dir) {
		return nil
	}
	options.CacheDir = scratch
	options.Env = slices.Clone(options.Env)
	for i, variable := range options.Env {
		if rest, inCache := strings.CutPrefix(variable, "VIRTUAL_ENV="+f.dir); inCache {
			options.Env[i] = "VIRTUAL_ENV=" + filepath.Join(scratch, filepath.Base(f.dir), rest)
		}
	}
	allowed := &options.Permissions
	if private {
		allowed.AllowRead = append(slices.Clone(allowed.AllowRead), f.dir)
	} else {
		allowed.AllowWrite = append(slices.Clone(allowed.AllowWrite), f.dir)
	}
	_, err := f.link(files.Real(f.dir), filepath.Join(scratch, filepath.Base(f.dir)), private, true)
	return err
}

// link fills the folder to with the old entries of from. If all of them are old it makes nothing, and reports that one link will do.
func (f cacheFilter) link(from, to string, private, top bool) (whole bool, err error) {
	entries, _ := files.List(from) // Another run may have removed it.
	whole = !private && !top
	var old []files.Entry
	for _, e := range entries {
		isOld := !inAny(f.periods, e.Changed)
		if source, target := filepath.Join(from, e.Name), filepath.Join(to, e.Name); e.Mode.IsDir() {
			// Gradle takes a result for corrupt if an empty folder is missing from it.
			if isOld && private && len(files.Entries(source)) == 0 {
				isOld, err = false, os.MkdirAll(target, 0o700)
			} else if !isOld || len(files.Entries(source)) > 0 {
				isOld, err = f.link(source, target, private, false)
			}
			if err != nil {
				return false, err
			}
		}
		whole = whole && isOld
		if isOld {
			old = append(old, e)
		}
	}
	if whole {
		return len(entries) > 0, nil // An empty one that comes here is new.
	}
	if len(old) == 0 && !top { // A package manager would take an empty folder for a package that it has unpacked.
		return false, nil
	}
	err = os.MkdirAll(to, 0o700)
	for _, e := range old {
		source, target := filepath.Join(from, e.Name), filepath.Join(to, e.Name)
		// Gradle opens its locks and indexes for writing, even to read them.
		extension := filepath.Ext(e.Name)
		if private && e.Mode.IsRegular() && (extension == ".lock" || extension == ".bin" || extension == ".properties") {
			content, _ := os.ReadFile(source)
			err = errors.Join(err, os.WriteFile(target, content, 0o600))
		} else {
			err = errors.Join(err, os.Symlink(source, target))
		}
	}
	return false, err
}
