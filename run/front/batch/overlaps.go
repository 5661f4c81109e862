package batch

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/internal/text"
	"github.com/errand/errand/schemas"
)

// maxOverlaps is how many paths the summary lists, and how many ids for each.
const maxOverlaps = 100

// changed is what a result says of its patch.
type changed struct {
	Status  schemas.Status   `json:"status"`
	Changes []schemas.Change `json:"changes"`
	Run     struct {
		Cwd        string `json:"cwd"`
		Repository string `json:"repository"`
		PatchHash  string `json:"patch_hash"`
	} `json:"run"`
}

// findOverlaps puts in the summary the files that more than one completed task changed, with paths from dir.
func (b *Batch) findOverlaps(results []*os.File, dir string) error {
	byPath := map[string]*schemas.Overlap{}
	err := b.eachLine(results, func(id string, line []byte) error {
		var result changed
		if line == nil || json.Unmarshal(line, &result) != nil || result.Status != schemas.Completed {
			return nil //nolint:nilerr // Only a completed result counts.
		}
		for _, change := range result.Changes {
			path := filepath.Join(result.Run.Cwd, change.Path)
			if below, inside := files.Below(dir, path); inside {
				path = filepath.ToSlash(below)
			}
			if byPath[path] == nil {
				byPath[path] = &schemas.Overlap{Path: path}
			}
			if overlap := byPath[path]; overlap.Tasks < maxOverlaps {
				overlap.IDs = append(overlap.IDs, id)
			}
			byPath[path].Tasks++
		}
		return nil
	})
	maps.DeleteFunc(byPath, func(_ string, overlap *schemas.Overlap) bool { return overlap.Tasks == 1 })
	paths := slices.Sorted(maps.Keys(byPath))
	if len(paths) > 0 {
		b.tally.warn(fmt.Sprintf("more than one task changed %s; errand batch apply merges their patches, and names those that conflict",
			text.List(paths, 3)))
	}
	b.tally.update(func() {
		for _, path := range paths[:min(len(paths), maxOverlaps)] {
			b.tally.summary.Overlaps = append(b.tally.summary.Overlaps, *byPath[path])
		}
	})
	return err
}
