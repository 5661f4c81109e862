package workspace

import (
	"path/filepath"
	"slices"
)

// absences remembers which paths do not exist, by the nearest folder above each that does.
// Most paths to hide are absent, and looking for each before every command would cost more than the rest of its start.
type absences struct {
	folders map[string]string // by path
	stamps  map[string]stamp  // by folder
}

// drop returns those of list that exist.
func (a *absences) drop(list paths) paths {
	if a.folders == nil {
		a.folders, a.stamps = map[string]string{}, map[string]stamp{}
	}
	var changed paths
	for folder, before := range a.stamps {
		if now, _ := stampOf(folder); !now.same(before) || !now.mode.IsDir() {
			a.stamps[folder], changed = now, append(changed, folder)
		}
	}
	return slices.DeleteFunc(list, func(path string) bool {
		if folder, known := a.folders[path]; known && !slices.Contains(changed, folder) {
			return true
		}
		delete(a.folders, path)
		if exists(path) {
			return false
		}
		folder := filepath.Dir(path)
		for !a.stamps[folder].mode.IsDir() && !exists(folder) && folder != filepath.Dir(folder) {
			folder = filepath.Dir(folder)
		}
		if _, known := a.stamps[folder]; !known {
			a.stamps[folder], _ = stampOf(folder)
		}
		a.folders[path] = folder
		return true
	})
}
