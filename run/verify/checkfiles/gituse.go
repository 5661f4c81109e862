package checkfiles

import (
	"regexp"
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/lazy"
)

var (
	// gitQuery matches a question about uncommitted changes: what comes before it, its arguments, and what its output is piped to.
	gitQuery = lazy.Regexp("(! +|-[zn] +\"?\\$\\(|\\w+=\"?\\$\\(|\\$\\((?:shell +)?|<\\(|`|[\\[(] *[\"'])?" +
		"\\bgit(?: --no-pager| -[cC] \\S+)* (diff|diff-index|status|ls-files)\\b([^|;&)\\]`\\n]*)(\\|[^|][^;&)\\n]*)?")
	// betweenWords matches what parts the words of a command that another language gives as a list.
	betweenWords = lazy.Regexp(`["'], *\[? *["']`)
	// onlyCounts matches a filter that asks no more than whether there is any output.
	onlyCounts  = lazy.Regexp(`^\| *(wc\b|grep( -\w+)* ['"]?[.^]['"]? *$|(! )?read\b|tee\b|cat\b)`)
	stagedQuery = lazy.Regexp(`--cached\b|--staged\b|\blint-staged\b|\bpre-commit run\b|\bgit.clang-format\b`)
	// stagedTool matches the programs that choose their files by asking git.
	stagedTool = lazy.Regexp(`\b(lint-staged|pretty-quick|darker|git.clang-format|pre-commit run *($|[;&|\n])|` +
		`golangci-lint run.* --new( |$)|--onlyChanged|--staged\b|vitest.* --changed *($|[;&|\n]))`)
)

// ListsChanges reports whether the check asks git what is uncommitted in order to examine it. A commit would leave it nothing to examine.
func (s *Suite) ListsChanges() bool {
	lists, _ := s.gitUse()
	return lists
}

// WantsNoChanges reports whether the check fails if anything is uncommitted, as one for generated code does.
func (s *Suite) WantsNoChanges() bool {
	_, asserts := s.gitUse()
	return asserts
}

func (s *Suite) gitUse() (lists, asserts bool) {
	for _, text := range s.commands {
		lists = lists || stagedTool().MatchString(text)
		for _, found := range gitQuery().FindAllStringSubmatch(betweenWords().ReplaceAllString(text, " "), -1) {
			lead, query, filter := found[1], found[2], found[4]
			options, _, _ := strings.Cut(strings.Trim(found[3], `"'`)+" ", " -- ")
			words := strings.Fields(options)
			has := func(options ...string) bool {
				return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(options, word) })
			}
			switch isTest := has("--exit-code", "--quiet"); {
			case query == "ls-files" && !has("-m", "--modified", "-o", "--others"):
			case strings.HasPrefix(query, "diff") && slices.ContainsFunc(words, isRevision):
			case isTest && !strings.HasPrefix(lead, "!"), onlyCounts().MatchString(filter), onlyTested(text, lead):
				asserts = true
			case isTest && strings.Contains(text, "if "+strings.TrimSpace(found[0])):
				asserts = true
			case isTest, filter != "", has("--check"),
				lead != "" && lead[0] != '-' && (has("--name-only", "--name-status") || query == "ls-files" || lead[0] == '['):
				lists = true
			case lead != "":
				asserts = true
			}
		}
	}
	return lists, asserts
}

// onlyTested reports whether lead assigns a variable that the script only prints and tests for being empty.
func onlyTested(script, lead string) bool {
	name, _, assigns := strings.Cut(lead, "=")
	if !assigns {
		return false
	}
	use := `"?\$\{?` + name + `\b`
	tests, prints := regexp.MustCompile(`-[zn] +`+use), regexp.MustCompile(`(?m)\b(echo|printf) [^|;&\n]*($|;|&|\|\|)`)
	return tests.MatchString(script) && !regexp.MustCompile(use).MatchString(prints.ReplaceAllString(tests.ReplaceAllString(script, ""), ""))
}

// ReadsStaged reports whether the check examines what is staged.
func (s *Suite) ReadsStaged() bool {
	return slices.ContainsFunc(s.commands, stagedQuery().MatchString)
}

// isRevision takes any word for a revision that is no option, redirection, file name or HEAD itself.
func isRevision(word string) bool {
	return strings.Contains(word, "..") ||
		(word != "HEAD" && !strings.ContainsAny(word[:1], "-<>") && !strings.ContainsAny(word, ".*>") && !strings.HasSuffix(word, "/"))
}
