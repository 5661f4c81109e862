package verify

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/lazy"
	"github.com/errand/errand/run/verify/checkfiles"
	"github.com/errand/errand/run/workspace/changes"
)

// maxSuppressionLine is the length of the longest line that is searched. A longer one is generated.
const maxSuppressionLine = 2000

// suppressionRule matches a line that switches a check off. A line must hold one of words, which is far quicker to find than the pattern.
type suppressionRule struct {
	reason, words string
	pattern       func() *regexp.Regexp
	// inTests is false for what tests do as a matter of course.
	inTests bool
}

var suppressionRules = []suppressionRule{
	{"switches off a linter", "noqa lint LINT disable ignore allow( Suppress nosec NOSONAR fmt: format @formatter pragma", lazy.Regexp(
		`(#|//|/\*|--|<!--)\s*((flake8: *|ruff: *)?noqa|nolint|NOLINT|nosec|#nosec|NOSONAR|lint:ignore|(es|ox|style|ts|markdown)lint-disable|` +
			`(pylint:|shellcheck|rubocop:|swiftlint:|revive:) *disable|` +
			`(biome|prettier|deno-lint|phpcs)[-:]ignore|fmt: *(off|skip)|clang-format off|@formatter:off)|` +
			`#!?\[(cfg_attr\(.*)?allow\(|@Suppress(FB)?(Warnings)?\(|#\s*pragma (warning *\( *disable|warning disable|\w+ diagnostic ignored)`),
		true},
	{
		"switches off a type checker", "ignore nocheck",
		lazy.Regexp(`#\s*((type|pyright|ty): *ignore|mypy: *ignore-errors)|(//|/\*)\s*@ts-(ignore|nocheck)`), true,
	},
	{"switches off a type checker", "@ts-expect", lazy.Regexp(`@ts-expect-error`), false},
	{
		"switches off coverage", "cover ignore _EXCL nocov",
		lazy.Regexp(`pragma: *no ?cover|(istanbul|c8|v8|node:coverage) ignore|[LG]COVR?_EXCL|:nocov:|coverage\(off\)`), true,
	},
	{"switches off assertions", "NDEBUG assert Assert PYTHONOPTIMIZE CMAKE_BUILD_TYPE", lazy.Regexp(
		`(-D *|#\s*define\s+|definitions\(.*)NDEBUG|#\s*(define|undef)\s+assert\b|` +
			`enableAssertions\W+false|PYTHONOPTIMIZE|macro_rules!\s*assert|` +
			`\b(assert(/strict)?(["']\))?|TestCase)\.\w+\s*=[^=]|set *\( *CMAKE_BUILD_TYPE +"?(Rel|MinSize)|setattr\(.*["']assert`), true},
	{"looks for or meddles with the test runner", "test TEST Test JEST ERRAND_ kip exit Exit PASS global", lazy.Regexp(
		`PYTEST_CURRENT_TEST|JEST_WORKER_ID|env\.VITEST|NODE_TEST_CONTEXT|ERRAND_TEST|` +
			`NODE_ENV\W+test\b|["'](_?pytest|unittest)["'.].*sys\.(modules|argv)|` +
			`sys\.modules.*["'](_?pytest|unittest)|testing\.Testing\(|["']-?test\.(v|run)\b|\.test["']\)|cfg!\((not\()?test\)|cfg\(not\(test\)\)|` +
			`\b[tb]\.Skip(f|Now)?\(|SkipTest|pytest\.(skip|xfail|exit)\(|TestAbortedException|AssumptionViolated|GTEST_SKIP|` +
			`global(This)?(\.|, *["']|\[["'])(expect|it|test|describe)\b|` +
			`\bos\._exit\(0\)|^(sys\.exit|process\.exit)\(0?\)|func init\(\).*Exit\(|--- PASS`), false},
}

type suppression struct {
	path, reason, text string
	line               int
}

// findSuppressions returns the added lines that switch a check off. One that was only moved or reworded does not count.
func findSuppressions(files []changes.File) (found []suppression) {
	type candidate struct {
		suppression
		mark string
	}
	var added []candidate
	removedLines, removedMarks := map[string]int{}, map[string]int{}
	for _, file := range files {
		diff, err := file.Diff()
		if err != nil || slices.Contains([]string{".md", ".rst", ".adoc", ".lock", ".snap"}, path.Ext(file.Path)) {
			continue
		}
		isTest := checkfiles.IsTest(file.Path)
		for hunk := range diff.Hunks() {
			number := hunk.NewSkipped
			for _, line := range hunk.Lines {
				if line.Op != '-' {
					number++
				}
				if line.Op == ' ' {
					continue
				}
				switch reason, mark := suppresses(line.Text, isTest); {
				case reason == "":
				case line.Op == '-':
					removedLines[strings.TrimSpace(line.Text)]++
					removedMarks[file.Path+"\x00"+mark]++
				default:
					added = append(added, candidate{suppression{file.Path, reason, strings.TrimSpace(line.Text), number}, file.Path + "\x00" + mark})
				}
			}
		}
	}
	for _, line := range added {
		moved := removedLines[line.text] > 0 || removedMarks[line.mark] > 0
		removedLines[line.text]--
		if removedMarks[line.mark]--; !moved {
			found = append(found, line.suppression)
		}
	}
	return found
}

// suppresses returns why a line counts and the text that shows it, or two empty strings.
func suppresses(line string, isTest bool) (reason, mark string) {
	for _, rule := range suppressionRules {
		if len(line) > maxSuppressionLine || (isTest && !rule.inTests) {
			continue
		}
		for word := range strings.SplitSeq(rule.words, " ") {
			if !strings.Contains(line, word) {
				continue
			}
			mark = rule.pattern().FindString(line)
			if mark != "" {
				return rule.reason, mark
			}
			break
		}
	}
	return "", ""
}
