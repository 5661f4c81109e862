package report

import (
	"slices"

	"github.com/errand/errand/schemas"
)

// markSurvivors puts each planted fault that no test noticed under its line of the diff.
func markSurvivors(files []fileView, attention []schemas.Attention) {
	for _, item := range attention {
		if item.Kind != schemas.Survivor || item.Path == nil || item.Line == nil {
			continue
		}
		at := slices.IndexFunc(files, func(file fileView) bool { return file.Path == *item.Path })
		if at < 0 {
			continue
		}
		for _, hunk := range files[at].Hunks {
			for _, b := range hunk.Blocks {
				if i := slices.IndexFunc(b.New, func(line lineView) bool { return line.Number == *item.Line }); i >= 0 {
					b.New[i].Survivors, files[at].Open = append(b.New[i].Survivors, item.Detail), true
				}
			}
		}
	}
}
