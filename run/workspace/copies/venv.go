package copies

import (
	"path/filepath"
	"regexp"
	"strings"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/workspace/git"
)

// maxScriptBytes is above any launcher or path file, and below any program.
const maxScriptBytes = 256 << 10

// namesItsProject reports whether a file is one in which a Python virtual environment keeps absolute
// paths: an editable install, or a launcher. Left as they are, tests in a copy would import the original.
func namesItsProject(file source) bool {
	dir, name := filepath.Split(file.path)
	switch folder := filepath.Base(dir); {
	case file.Size > maxScriptBytes:
		return false
	case folder == "site-packages":
		return strings.HasSuffix(name, ".pth") || strings.HasSuffix(name, ".egg-link") || strings.Contains(name, "_editable_")
	case folder == "bin":
		_, err := files.Lstat(filepath.Join(dir, "..", "pyvenv.cfg"))
		return err == nil && !strings.Contains(git.ReadFile(file.path), "\x00")
	}
	return false
}

// repoint replaces the original's path with the copy's, but not the start of a longer name.
func (m *mirror) repoint(text string) string {
	original := regexp.MustCompile(regexp.QuoteMeta(m.from) + `([/'"\s]|$)`)
	return original.ReplaceAllString(text, strings.ReplaceAll(m.to, "$", "$$")+"${1}")
}
