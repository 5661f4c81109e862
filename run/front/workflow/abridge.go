package workflow

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/errand/errand/run/internal/lazy"
	"github.com/errand/errand/run/workspace/git"
)

// shownGeneratedBytes is how much of the changes to generated files is still shown.
// A small one, such as a new address in a lock file, may matter.
const shownGeneratedBytes = 3000

var generatedName = lazy.Regexp(`(^|/)([^/]+\.(lock|lockfile|min\.js|min\.css|` +
	`js\.map|css\.map)|[^/]+[.-]lock\.(json|yaml|hcl)|npm-shrinkwrap\.json|` +
	`go\.sum|go\.work\.sum|Package\.resolved|pylock\.toml)$`)

// fileDiff is one file's part of a diff.
type fileDiff struct {
	// path starts at the top of the repository. It is "" if the header leaves it in doubt.
	path          string
	header, hunks string
}

// abridge replaces the lines of generated files, and of files that only moved, with a remark. It returns the former's paths too.
func abridge(ctx context.Context, top, from, diff string) (shorter string, omitted []string) {
	var all []fileDiff
	var paths []string
	for _, text := range strings.Split("\n"+strings.TrimSuffix(diff, "\n"), "\ndiff --git ")[1:] {
		file := readFileDiff(text)
		all = append(all, file)
		if file.path != "" && file.hunks != "" {
			paths = append(paths, file.path)
		}
	}
	noteMoves(all)
	generated, room := generatedAmong(ctx, top, from, paths), shownGeneratedBytes
	var out strings.Builder
	for _, file := range all {
		if generated[file.path] && len(file.hunks) <= room {
			room -= len(file.hunks)
		} else if generated[file.path] {
			omitted = append(omitted, file.path)
			file.hunks = fmt.Sprintf("\n[a generated file: %d added and %d removed lines are not shown]",
				strings.Count(file.hunks, "\n+"), strings.Count(file.hunks, "\n-"))
		}
		out.WriteString("diff --git " + file.header + file.hunks + "\n")
	}
	return out.String(), omitted
}

func readFileDiff(text string) (file fileDiff) {
	file.header, _, _ = strings.Cut(text, "\n@@ ")
	file.hunks = text[len(file.header):]
	names, _, _ := strings.Cut(file.header, "\n")
	if at := strings.LastIndex(names, ` "b/`); at >= 0 {
		quoted, _ := strconv.Unquote(names[at+1:]) // The path stays unknown if this fails.
		file.path = strings.TrimPrefix(quoted, "b/")
	} else if strings.Count(names, " b/") == 1 {
		_, file.path, _ = strings.Cut(names, " b/")
	}
	return file
}

// noteMoves pairs deleted files with new ones of the same content. Git does so itself only once the new one is staged.
func noteMoves(all []fileDiff) {
	content := func(file fileDiff, sign string) [sha256.Size]byte {
		_, lines, _ := strings.Cut(strings.TrimPrefix(file.hunks, "\n"), "\n"+sign)
		return sha256.Sum256([]byte(strings.ReplaceAll(lines, "\n"+sign, "\n")))
	}
	deleted := map[[sha256.Size]byte]*fileDiff{}
	for i, file := range all {
		if file.hunks != "" && strings.Contains(file.header, "\ndeleted file") {
			deleted[content(file, "-")] = &all[i]
		}
	}
	for i, file := range all {
		if len(deleted) == 0 || file.hunks == "" || !strings.Contains(file.header, "\nnew file") {
			continue
		}
		if sum := content(file, "+"); deleted[sum] != nil {
			deleted[sum].hunks = fmt.Sprintf("\n[moved unchanged to %q]", file.path)
			all[i].hunks = fmt.Sprintf("\n[moved unchanged from %q]", deleted[sum].path)
			delete(deleted, sum)
		}
	}
}

// generatedAmong goes by names, and by the attributes and headers from before the changes, so that they cannot hide a file by marking it.
// Whatever git cannot tell is shown.
func generatedAmong(ctx context.Context, top, from string, paths []string) map[string]bool {
	generated := map[string]bool{}
	for _, path := range paths {
		generated[path] = generatedName().MatchString(path)
	}
	const maxArguments = 200
	for some := range slices.Chunk(paths, maxArguments) {
		search := []string{"--literal-pathspecs", "grep", "-z", "-n", "-I", "-E", "--no-color", "--no-column",
			`^[/#*<!; -]+(Code generated .* DO NOT EDIT|@generated)`, from, "--"}
		found, _ := git.Ask(ctx, top, append(search, some...)...)
		for line := range strings.Lines(found) {
			const headerLines = 10
			if fields := strings.Split(strings.TrimPrefix(line, from+":"), "\x00"); len(fields) > 2 {
				number, _ := strconv.Atoi(fields[1])
				generated[fields[0]] = generated[fields[0]] || number <= headerLines
			}
		}
	}
	for fields := attributes(ctx, top, from, paths); len(fields) >= 3; fields = fields[3:] {
		if value := fields[2]; value != "unspecified" {
			generated[fields[0]] = value != "unset" && value != "false"
		}
	}
	return generated
}

// attributes returns a path, a name and a value for each path's linguist-generated at a commit.
// It goes through an index of its own, because check-attr takes a commit only from git 2.40.
func attributes(ctx context.Context, top, commit string, paths []string) []string {
	dir, err := os.MkdirTemp("", "errand-review-")
	if err != nil {
		return nil
	}
	defer os.RemoveAll(dir)
	var said []byte
	for _, args := range [][]string{{"read-tree", commit}, {"check-attr", "--cached", "-z", "--stdin", "linguist-generated"}} {
		command := git.Command(ctx, top, append([]string{"-c", "core.splitIndex=false"}, args...)...)
		command.Env = append(command.Env, "GIT_INDEX_FILE="+filepath.Join(dir, "index"))
		command.Stdin = strings.NewReader(strings.Join(paths, "\x00"))
		if said, err = command.Output(); err != nil {
			return nil
		}
	}
	return strings.Split(string(said), "\x00")
}
