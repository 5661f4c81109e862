package plugins

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.starlark.net/syntax"

	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/tools/codemode/interpreter"
	"github.com/errand/errand/schemas"
)

const (
	extension = ".star"
	// entryFile is where a plugin that is a folder starts.
	entryFile = "plugin" + extension
	maxFiles  = 200
)

// Source is the code of a Starlark plugin: NAME.star, or a folder NAME with plugin.star and the files that it loads.
type Source struct {
	Name, Path string
	main       string
	files      map[string]string // by slash-separated path
}

// Find returns the path of each plugin in a folder, which need not exist.
func Find(dir string) (paths []string, _ error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, schemas.Setup("plugin_failed", "cannot list the plugins: %v", err).Fix("make that a folder that you can read, or remove it")
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if _, err := os.Stat(filepath.Join(path, entryFile)); entry.Name()[0] != '.' && (err == nil || isCode(path)) {
			paths = append(paths, path)
		}
	}
	return paths, nil
}

// remedy says how to turn a plugin off. Only the user's own can be uninstalled.
func remedy(source *Source) string {
	if filepath.Base(filepath.Dir(filepath.Dir(source.Path))) == ".errand" {
		return "the removal of .errand/plugins/" + filepath.Base(source.Path)
	}
	return "errand plugins uninstall " + source.Name
}

func isCode(path string) bool { return strings.EqualFold(filepath.Ext(path), extension) }

// NameOf returns the name of the plugin at path.
func NameOf(path string) string {
	if isCode(path) {
		path = path[:len(path)-len(extension)]
	}
	return filepath.Base(path)
}

// Read returns the plugin at path. It runs none of it.
func Read(path string) (*Source, error) {
	s := &Source{Name: NameOf(path), Path: path, main: entryFile, files: map[string]string{}}
	if err := s.read(); err != nil {
		return nil, schemas.Setup("plugin_failed", "cannot load the plugin at %s: %v", path, err).
			Fix("a plugin is a Starlark file NAME.star, or a folder that holds %s", entryFile)
	}
	return s, nil
}

func (s *Source) read() error {
	info, err := os.Stat(s.Path)
	if err != nil {
		return errors.Unwrap(err)
	}
	dir, names := s.Path, []string{filepath.Base(s.Path)}
	if !info.IsDir() {
		dir, s.main = filepath.Dir(s.Path), names[0]
	} else if names, err = codeFiles(dir); err != nil {
		return err
	}
	if !slices.Contains(names, s.main) || !isCode(s.main) {
		return errors.New("it is neither a .star file nor a folder with " + entryFile)
	}
	for _, name := range names {
		text, err := config.ReadText(filepath.Join(dir, name), config.MaxFileBytes)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		s.files[name] = string(text)
	}
	_, err = interpreter.Parse(s.main, s.files[s.main])
	return err
}

// codeFiles leaves out links, which in a cloned repository could lead to any file of the user's.
func codeFiles(dir string) (names []string, _ error) {
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && entry.Name()[0] == '.':
			return fs.SkipDir
		case entry.Type().IsRegular() && isCode(name):
			names = append(names, name)
		}
		if len(names) > maxFiles {
			return fmt.Errorf("it has over %d .star files", maxFiles)
		}
		return nil
	})
	return names, err
}

// Summary returns the first line of the plugin's doc string.
func (s *Source) Summary() string {
	file, _ := interpreter.Parse(s.main, s.files[s.main]) // Read has checked it.
	if len(file.Stmts) == 0 {
		return ""
	}
	var text string
	if first, ok := file.Stmts[0].(*syntax.ExprStmt); ok {
		if literal, ok := first.X.(*syntax.Literal); ok {
			text, _ = literal.Value.(string)
		}
	}
	text, _, _ = strings.Cut(strings.TrimSpace(text), "\n")
	return text
}
