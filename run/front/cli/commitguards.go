package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand/errand/run"
	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/internal/text"
	"github.com/errand/errand/run/workspace/git"
	"github.com/errand/errand/schemas"
)

const (
	// maxConflictBytes is the size of the largest file that is searched for conflict markers.
	maxConflictBytes = 64 << 20
	// scanBytes is how much of a diff is searched for secrets at a time.
	scanBytes = 4 << 20
)

// refuseConflicts fails if an unmerged file still has its markers, because staging it would count as resolving it.
func refuseConflicts(ctx context.Context, top string) error {
	unmerged, err := listFiles(ctx, top, "--unmerged")
	for i, entry := range unmerged { // A file has an entry for each side.
		_, unmerged[i], _ = strings.Cut(entry, "\t")
	}
	marked := slices.DeleteFunc(slices.Compact(unmerged), func(name string) bool {
		return !strings.Contains("\n"+files.ReadText(filepath.Join(top, name), maxConflictBytes), "\n<<<<<<<")
	})
	if len(marked) == 0 {
		return err
	}
	return schemas.Fail(schemas.Blocked, "conflict", "nothing was committed, because these files have unresolved conflicts: %s",
		text.List(marked, 20)).
		Fix("resolve them, and run this again")
}

// refuseSecrets fails if the staged changes add a known secret. One that they also remove has only been moved.
func refuseSecrets(ctx context.Context, j *run.Job, top string) error {
	diff := git.Command(ctx, top, "diff", "--cached", "--text", "--no-color", "--no-renames", "--no-prefix", "--unified=0")
	pipe, err := diff.StdoutPipe()
	if err := cmp.Or(err, diff.Start()); err != nil {
		return schemas.Setup("git", "git diff: %v", err)
	}
	// Both have an entry for added lines and one for removed lines. found maps each secret to a file.
	pending, found, file := map[byte][]byte{}, map[byte]map[string]string{'+': {}, '-': {}}, ""
	search := func() {
		for sign, content := range pending {
			for _, name := range j.Tree.Workspace.Masker().Known(content) {
				found[sign][name] = file
			}
		}
		clear(pending)
	}
	for lines := bufio.NewReader(pipe); ; {
		line, _ := lines.ReadBytes('\n') // Wait reports a failure.
		if len(line) == 0 {
			break
		}
		if names, isHeader := bytes.CutPrefix(bytes.TrimSpace(line), []byte("diff --git ")); isHeader && line[0] == 'd' {
			search()
			file = string(names[:len(names)/2])
		} else if sign := line[0]; found[sign] != nil {
			pending[sign] = append(pending[sign], line[1:]...)
			if len(pending[sign]) > scanBytes {
				search()
			}
		}
	}
	search()
	if err := diff.Wait(); err != nil {
		return schemas.Setup("git", "git diff: %v", err)
	}
	for name, file := range found['+'] {
		if _, moved := found['-'][name]; !moved {
			return schemas.Fail(schemas.VerifyFailed, "secret_in_changes",
				"nothing was committed, because the changes write the value of %s to %s", name, file).
				Fix("take it out of that file; if the file is meant to hold it, have git ignore the file and run git rm --cached on it")
		}
	}
	return nil
}

func listFiles(ctx context.Context, top string, options ...string) ([]string, error) {
	listed, err := git.Command(ctx, top, append([]string{"ls-files", "-z"}, options...)...).Output()
	if err != nil {
		return nil, schemas.Setup("git", "git ls-files: %v", err)
	}
	return git.Items(string(listed)), nil
}
