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
	for _, file := range s.Files {
		if before, after, err := file.Texts(); err == nil && keepsCRLF(before, after) {
			paths = append(paths, file.Path)
		}
	}
	if paths == nil || s.dir == "" || git.Locate(s.dir).Dir == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), lineEndsWait)
	defer cancel()
	ask := func(args ...string) string {
		said, _ := git.Command(ctx, s.dir, args...).Output() // Without an answer, the bytes stay as they are.
		return string(said)
	}
	automatic := slices.Contains([]string{"true\n", "input\n"}, ask("config", "--type=bool-or-str", "core.autocrlf"))
	converted := map[string]bool{}
	for some := range slices.Chunk(paths, pathsInCommand) {
		states := map[string]string{}
		listed := ask(append(strings.Fields("--literal-pathspecs ls-files -z --eol --cached --others --"), some...)...)
		for entry := range strings.SplitSeq(listed, "\x00") {
			state, path, _ := strings.Cut(entry, "\t")
			states[path] = state
		}
		for _, path := range some {
			converted[path] = converts(cmp.Or(states[path], "i/ w/ attr/"), automatic)
		}
	}
	for _, path := range s.storedAsTheyWere(ctx, converted) {
		delete(converted, path)
	}
	return converted
}

// storedAsTheyWere returns those of the files whose old bytes git has, as it does if they were committed before a rule converted them.
func (s *Set) storedAsTheyWere(ctx context.Context, among map[string]bool) (stored []string) {
	var paths []string
	var ids strings.Builder
	for _, file := range s.Files {
		if among[file.Path] {
			paths = append(paths, file.Path)
			fmt.Fprintf(&ids, "%x\n", objectID(max(s.hashBytes, sha1.Size), file.Before.Size, file.Before.Open()))
		}
	}
	if paths == nil {
		return nil
	}
	command := git.Command(ctx, s.dir, "cat-file", "--batch-check=stored")
	command.Stdin = strings.NewReader(ids.String())
	answers, _ := command.Output() // Without an answer, the rules alone decide.
	for i, answer := range slices.Collect(strings.Lines(string(answers))) {
		if answer == "stored\n" {
			stored = append(stored, paths[i])
		}
	}
	return stored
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
	attribute = strings.TrimSpace(attribute)
	if strings.HasPrefix(attribute, "text=auto") || (attribute == "" && automatic) {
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
