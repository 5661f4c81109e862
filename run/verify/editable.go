package verify

import (
	"context"
	_ "embed"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/workspace"
)

//go:embed site_packages.py
var listSitePackages string

// withEditableInstalls returns the variables for a copy, with a PYTHONPATH that leads to the copy wherever an environment
// outside the workspace has the original installed as editable. Without it the tests would import the original.
func withEditableInstalls(ctx context.Context, w *workspace.Workspace, copied workspace.Options, programDirs []string) []string {
	if !slices.ContainsFunc([]string{"*.py", "*/*.py", "*/*/*.py", "*/*/pyproject.toml"}, func(pattern string) bool {
		found, _ := fs.Glob(os.DirFS(copied.Dir), pattern)
		return len(found) > 0
	}) {
		return copied.Env
	}
	pythons := []string{"python3", "python"}
	for _, dir := range programDirs {
		if python := filepath.Join(files.Join(copied.Original, dir), "python"); files.Exists(python) && !files.Within(copied.Original, python) {
			pythons = append(pythons, python)
		}
	}
	// --setup has run in w, which may be a copy itself.
	original := regexp.MustCompile(`(?m)(^|['"])(?:` + regexp.QuoteMeta(copied.Original) +
		"|" + regexp.QuoteMeta(w.Dir()) + `)(/[^'"\r\n]*)?(['"]|\r?$)`)
	var dirs []string
	for _, python := range pythons {
		outcome, err := w.Run(ctx, workspace.Command{
			Argv: []string{python, "-E", "-c", listSitePackages}, Dir: "$TMPDIR", Origin: workspace.ByCaller, Timeout: time.Minute,
		})
		if err != nil || outcome.ExitCode != 0 {
			continue
		}
		for folder := range strings.Lines(outcome.Output) {
			entries, _ := os.ReadDir(strings.TrimSpace(folder))
			for _, entry := range entries {
				isFinder := strings.Contains(entry.Name(), "_editable_") && strings.HasSuffix(entry.Name(), ".py")
				if !isFinder && !strings.HasSuffix(entry.Name(), ".pth") {
					continue
				}
				content := files.ReadText(filepath.Join(strings.TrimSpace(folder), entry.Name()), config.MaxFileBytes)
				for _, found := range original.FindAllStringSubmatch(content, -1) {
					dir := filepath.Join(copied.Dir, found[2])
					if isFinder { // It names each package, where a path file names the folder that holds them.
						dir = filepath.Dir(dir)
					}
					if !slices.Contains(dirs, dir) && files.Within(copied.Dir, dir) {
						dirs = append(dirs, dir)
					}
				}
			}
		}
	}
	if dirs == nil {
		return copied.Env
	}
	env := slices.DeleteFunc(slices.Clone(copied.Env), func(variable string) bool { return strings.HasPrefix(variable, "PYTHONPATH=") })
	dirs = append(filepath.SplitList(config.Env(copied.Env).Get("PYTHONPATH")), dirs...)
	return append(env, "PYTHONPATH="+strings.Join(dirs, string(os.PathListSeparator)))
}
