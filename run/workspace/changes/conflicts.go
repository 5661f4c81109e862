package changes

import (
	"io/fs"
	"path/filepath"

	"github.com/errand/errand/run/internal/files"
)

// made returns the paths at which the run left something. With a final slash, a path stands for all below it too.
func (s *Set) made() map[string]bool {
	made := map[string]bool{}
	for _, folder := range s.folders {
		made[folder.path] = folder.after != 0
	}
	for _, path := range s.leftovers {
		made[path], made[path+"/"] = true, true
	}
	for _, file := range s.Files {
		made[file.Path] = file.After != nil || made[file.Path]
	}
	return made
}

// standsAsLeft reports whether the file is as the run left it, given what the run made.
func (f File) standsAsLeft(tree survey, made map[string]bool) bool {
	dir := tree.dir
	if obstacle := tree.firstNonFolder(parent(f.Path)); obstacle != "" {
		_, err := files.Lstat(filepath.Join(dir, obstacle))
		return f.After == nil && (err != nil || made[obstacle])
	}
	abs := filepath.Join(dir, f.Path)
	seen, err := files.Lstat(abs)
	switch {
	case f.After != nil:
		return err == nil && seen.Mode == f.After.Mode && f.After.matches(abs, seen)
	case err != nil:
		return true
	case !made[f.Path] || !seen.Mode.IsDir() && !seen.IsSpecial():
		return false
	}
	// A folder took the file's place, and has to go with all that is in it.
	return filepath.WalkDir(abs, func(inside string, item fs.DirEntry, err error) error {
		switch below, _ := relative(dir, inside); {
		case err != nil || !made[below]:
			return fs.ErrExist
		case item.IsDir() && made[below+"/"]:
			return fs.SkipDir
		}
		return nil
	}) == nil
}

// survey looks at each folder of a tree once, so it is for a time in which the tree does not change.
type survey struct {
	dir       string
	obstacles map[string]string
}

func newSurvey(dir string) survey { return survey{dir, map[string]string{"": ""}} }

// firstNonFolder returns the first step on the way to folder that is absent, a link or a file.
func (s survey) firstNonFolder(folder string) string {
	obstacle, known := s.obstacles[folder]
	if known {
		return obstacle
	}
	obstacle = s.firstNonFolder(parent(folder))
	if obstacle == "" {
		if seen, err := files.Lstat(filepath.Join(s.dir, folder)); err != nil || !seen.Mode.IsDir() {
			obstacle = folder
		}
	}
	s.obstacles[folder] = obstacle
	return obstacle
}
