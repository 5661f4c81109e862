package changes

import (
	"cmp"
	"context"
	"crypto/sha1"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand/run/workspace/git"
)

const (
	lineEndsWait = time.Minute
	// pathsInCommand keeps a command line short enough for every system.
	pathsInCommand = 100
)

// storedWithLF returns the files whose CRLF git turns into LF as it stores them. git's own patches hold that form,
// and only that form applies to the index. It starts git only if a changed file has a CRLF.
func (s *Set) storedWithLF() map[string]bool {
	var paths []string
	var ids strings.Builder
	for _, file := range s.Files {
		if before, after, err := file.Texts(); err == nil && keepsCRLF(before, after) {
			paths = append(paths, file.Path)
			fmt.Fprintf(&ids, "%x\n", objectID(max(s.hashBytes, sha1.Size), int64(len(before)), strings.NewReader(before)))
		}
	}
	if paths == nil || s.dir == "" || git.Locate(s.dir).Dir == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), lineEndsWait)
	defer cancel()
	ask := func(args ...string) string {
		command := git.Command(ctx, s.dir, args...)
		command.Stdin = strings.NewReader(ids.String())
		said, _ := command.Output() // Without an answer, the bytes stay as they are.
		return string(said)
	}
	automatic := slices.Contains([]string{"true\n", "input\n"}, ask("config", "--type=bool-or-str", "core.autocrlf"))
	converted := map[string]bool{}
	for some := range slices.Chunk(paths, pathsInCommand) {
		states := map[string]string{}
		for entry := range strings.SplitSeq(ask(append(strings.Fields("--literal-pathspecs ls-files -z --eol --cached --others --"), some...)...), "\x00") {
			state, path, _ := strings.Cut(entry, "\t")
			states[path] = state
		}
		for _, path := range some {
			converted[path] = converts(cmp.Or(states[path], "i/ w/ attr/"), automatic)
		}
	}
	// A file may have been stored with CRLF before a rule said otherwise.
	for i, answer := range slices.Collect(strings.Lines(ask("cat-file", "--batch-check=stored"))) {
		if answer == "stored\n" {
			delete(converted, paths[i])
		}
	}
	return converted
}

// keepsCRLF reports a file that has CRLF throughout, before and after. A patch with LF would lose the line ends of any other.
func keepsCRLF(before, after string) bool {
	if crlf := strings.Count(before, "\r\n"); crlf == 0 || crlf != strings.Count(before, "\n") {
		return false
	}
	return strings.Count(after, "\r\n") == strings.Count(after, "\n")
}

// converts reads what git ls-files --eol says of a file, such as "i/lf w/crlf attr/text=auto".
func converts(state string, automatic bool) bool {
	content, attribute, _ := strings.Cut(state, "attr/")
	if attribute = strings.TrimSpace(attribute); strings.HasPrefix(attribute, "text=auto") || (attribute == "" && automatic) {
		return !strings.Contains(content, "i/crlf") && !strings.Contains(content, "i/mixed") && !strings.Contains(content, "-text")
	}
	return strings.HasPrefix(attribute, "text")
}

func (m *Image) withLF() *Image {
	text, err := m.text()
	if m == nil || m.IsLink() || err != nil {
		return m
	}
	data := []byte(strings.ReplaceAll(text, "\r\n", "\n"))
	return &Image{Mode: m.Mode, Size: int64(len(data)), data: data}
}
