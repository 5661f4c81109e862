package fold

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

var (
	// selectors print what the model picked out of their input, wherever that comes from.
	selectors = []string{
		"grep", "egrep", "fgrep", "rg", "ag", "awk", "gawk", "sed", "jq", "yq", "cut", "sort", "uniq", "diff", "comm", "od", "xxd", "hexdump",
	}
	// readers print files or lists. After a pipe they only pass on what came before them.
	readers = []string{
		"cat", "head", "tail", "nl", "tac", "bat", "less", "more", "zcat", "column",
		"paste", "strings", "find", "fd", "tree", "xargs", "sqlite3", "psql", "curl",
	}
	// gitReaders are the subcommands of git that print source or history.
	gitReaders = []string{"diff", "show", "log", "blame", "grep", "cat-file", "ls-files", "ls-tree", "format-patch"}
)

// showsData reports whether a script prints source, a diff or data that it names, as opposed to the report of a program.
func showsData(script string) (found bool) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return false
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.CmdSubst, *syntax.ProcSubst:
			return false
		case *syntax.Stmt:
			if writesToFile(node) {
				return false
			}
			if _, simple := node.Cmd.(*syntax.CallExpr); simple || isPipeline(node) {
				found = found || pipelineShowsData(node)
				return false
			}
		}
		return !found
	})
	return found
}

func pipelineShowsData(statement *syntax.Stmt) bool {
	if isPipeline(statement) {
		pipe := statement.Cmd.(*syntax.BinaryCmd)
		words := wordsOf(pipe.Y)
		passesOn := len(words) > 0 && (words[0] == "tee" || slices.Contains(readers, words[0]) && words[0] != "xargs")
		return !writesToFile(pipe.Y) && (passesOn && pipelineShowsData(pipe.X) || !passesOn && pipelineShowsData(pipe.Y))
	}
	words := wordsOf(statement)
	among := func(names []string) func(string) bool {
		return func(word string) bool { return slices.Contains(names, word) }
	}
	switch {
	case len(words) == 0:
		return false
	case words[0] == "git":
		return slices.ContainsFunc(words, among(gitReaders))
	case words[0] == "sed" && slices.ContainsFunc(words, func(word string) bool { return strings.HasPrefix(word, "-i") }):
		return false
	case slices.Contains(selectors, words[0]):
		return !slices.Contains(words, "-q")
	}
	return slices.Contains(readers, words[0])
}

// wordsOf returns the words of a simple command, with "" for each that has quotes or expansions.
func wordsOf(statement *syntax.Stmt) (words []string) {
	if call, ok := statement.Cmd.(*syntax.CallExpr); ok && len(call.Args) > 0 {
		for _, word := range call.Args {
			words = append(words, word.Lit())
		}
		words[0] = path.Base(words[0])
	}
	return words
}

func isPipeline(statement *syntax.Stmt) bool {
	pipe, ok := statement.Cmd.(*syntax.BinaryCmd)
	return ok && (pipe.Op == syntax.Pipe || pipe.Op == syntax.PipeAll)
}

func writesToFile(statement *syntax.Stmt) bool {
	return slices.ContainsFunc(statement.Redirs, func(r *syntax.Redirect) bool {
		return (r.N == nil || r.N.Value == "1") &&
			slices.Contains([]syntax.RedirOperator{syntax.RdrOut, syntax.AppOut, syntax.RdrAll, syntax.AppAll}, r.Op)
	})
}
