package changes

import (
	"cmp"
	"context"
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
		if before, after, err := file.Texts(); err == nil && (strings.Contains(before, "\r\n") || strings.Contains(after, "\r\n")) {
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
		for entry := range strings.SplitSeq(ask(append(strings.Fields("--literal-pathspecs ls-files -z --eol --cached --others --"), some...)...), "\x00") {
			state, path, _ := strings.Cut(entry, "\t")
			states[path] = state
		}
		for _, path := range some {
			converted[path] = converts(cmp.Or(states[path], "i/ w/ attr/"), automatic)
		}
	}
	return converted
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
