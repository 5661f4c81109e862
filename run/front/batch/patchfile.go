package batch

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/errand/errand/run/config"
	"github.com/errand/errand/schemas"
)

// maxHeaderBytes is more than the first line of a file's patch can take.
const maxHeaderBytes = 64 << 10

// patchContent is what can be known of a patch without git.
type patchContent struct {
	hash  string
	empty bool
	// adds has each path, from the top of the repository, and whether the patch adds that file.
	adds map[string]bool
	// deletes has the paths at which the patch leaves nothing.
	deletes map[string]bool
	// oldModes has the mode of each file that the patch deletes, or replaces with one of another kind.
	oldModes map[string]string
	// exact has each path whose content changes. It is true if the part is binary or holds a CRLF, and so was not converted to LF.
	exact map[string]bool
	// headers counts the parts of the patch, and originals are the ids of the versions that they start from.
	headers   int
	originals []string
}

// scanPatch reads a patch as a batch writes it, in which both names in a header are the same.
func scanPatch(name string) (patchContent, error) {
	file, err := os.Open(name)
	if err != nil {
		return patchContent{}, err
	}
	defer file.Close()
	content := patchContent{
		empty: true, adds: map[string]bool{}, deletes: map[string]bool{}, oldModes: map[string]string{}, exact: map[string]bool{},
	}
	sum, path, opened := sha256.New(), "", ""
	lines := bufio.NewReaderSize(io.TeeReader(file, sum), maxHeaderBytes)
	for midLine := false; ; {
		line, err := lines.ReadSlice('\n')
		partial := errors.Is(err, bufio.ErrBufferFull)
		if errors.Is(err, io.EOF) && len(line) == 0 {
			content.hash = hex.EncodeToString(sum.Sum(nil))
			return content, nil
		} else if err != nil && !partial && !errors.Is(err, io.EOF) {
			return patchContent{}, err
		}
		line, content.empty = bytes.TrimSuffix(line, []byte("\n")), false
		if bytes.HasSuffix(line, []byte("\r")) || string(line) == "GIT binary patch" {
			content.exact[path] = true
		} else if bytes.HasPrefix(line, []byte("@@ ")) && !content.exact[path] {
			content.exact[path] = false
		}
		if opened != "" {
			mode, deletes := bytes.CutPrefix(line, []byte("deleted file mode "))
			content.deletes[opened] = deletes
			if deletes {
				content.oldModes[opened] = string(mode)
			}
			content.adds[opened], opened = bytes.HasPrefix(line, []byte("new file ")), ""
		}
		if names, isHeader := bytes.CutPrefix(line, []byte("diff --git ")); isHeader && !midLine {
			path = string(names[:len(names)/2])
			if unquoted, err := strconv.Unquote(path); err == nil {
				path = unquoted
			}
			path = strings.TrimPrefix(path, "a/")
			// A file that becomes a link has a second header, and is not new.
			if _, seen := content.adds[path]; !seen {
				content.adds[path], opened = false, path
			}
			delete(content.deletes, path)
			content.headers++
		}
		if ids, isIndex := bytes.CutPrefix(line, []byte("index ")); isIndex && !midLine {
			if id, _, _ := strings.Cut(string(ids), ".."); strings.Trim(id, "0") != "" && strings.Trim(id, "0123456789abcdef") == "" {
				content.originals = append(content.originals, id)
			}
		}
		midLine = partial
	}
}

// belongsTo reports whether this is the patch that was written with a result. Without a hash, only the paths can tell.
func (c patchContent) belongsTo(result changed) bool {
	if result.Run.PatchHash != "" {
		return c.hash == result.Run.PatchHash
	}
	var listed []string
	for _, change := range result.Changes {
		listed = append(listed, "/"+change.Path)
	}
	slices.Sort(listed)
	paths := slices.Sorted(maps.Keys(c.adds))
	if len(paths) == 0 || len(paths) != len(listed) {
		return false
	}
	// A result's paths start at the task's cwd, which may lie below the top of the repository.
	cwd := strings.TrimSuffix("/"+paths[0], listed[0])
	return slices.EqualFunc(paths, listed, func(path, change string) bool { return "/"+path == cwd+change })
}

func (p *patch) unreadable(err error) error {
	return schemas.Setup("bad_input", "cannot read the patch %s: %v", p.file, config.Cause(err)).Fix("check the file")
}

func (p *patch) mismatch() error {
	return schemas.Setup("patch_mismatch", "nothing was applied, because %s is not the patch that the task %q left with this result",
		p.file, p.id).
		Fix("name the batch's own folder with --patch-dir, and keep its line ends as they were; " +
			"if the patch was overwritten, run the task again with a new --out and --patch-dir")
}

// checkUnchanged notices a batch that wrote over the patch after it was first read.
func (p *patch) checkUnchanged() error {
	now, err := scanPatch(p.file)
	if err != nil {
		return p.unreadable(err)
	}
	if now.hash != p.hash {
		return p.mismatch()
	}
	return nil
}
