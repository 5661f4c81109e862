package fold

import (
	"hash/maphash"
	"slices"
	"strings"
	"unicode"
)

// kind is what a line says, judged by its words and not by the program that wrote it.
type kind uint8

const (
	blank kind = iota
	passed
	skipped
	progress
	ordinary
	mention // It has a word such as "error" in passing.
	failure
)

// Only this much of each end of a line is read.
const judgedBytes = 300

func classify(line string) kind {
	if len(line) > 2*judgedBytes {
		line = line[:judgedBytes] + " " + line[len(line)-judgedBytes:]
	}
	var room [32]string
	words := room[:0]
	for word := range strings.FieldsSeq(line) {
		words = append(words, word)
	}
	if len(words) == 0 {
		return blank
	}
	words = withoutPrefix(words)
	severity := severityOf(line)
	// A test's name may hold any word, so its verdict counts for more, unless the line also reports a failure.
	verdict := verdictOf(words)
	switch {
	case verdict == failure || severity == failure:
		return failure
	case verdict != ordinary:
		return verdict
	case severity == ordinary && isProgress(words):
		return progress
	}
	return severity
}

// withoutPrefix drops the time, level and counters that loggers put before a message.
func withoutPrefix(words []string) []string {
	for len(words) > 1 {
		word := words[0]
		bracketed := word[0] == '[' && word[len(word)-1] == ']' || strings.HasSuffix(word, "%]")
		isTime := isDigit(word[0]) && strings.ContainsAny(word, ":-/") && strings.Trim(word, "0123456789:-/.,+TZ") == ""
		isMark := word == "[" || word == "---" || word == "===" || word == ">" ||
			word == "INFO" || word == "go:" || strings.HasPrefix(word, "make[")
		if !bracketed && !isTime && !isMark {
			break
		}
		words = words[1:]
	}
	return words
}

// verdictOf reads the result of one test from either end of its line.
func verdictOf(words []string) kind {
	switch first := words[0]; first {
	case "✓", "✔", "√", "PASS", "PASS:", "PASSED", "OK":
		return passed
	case "ok":
		if len(words) > 1 && !strings.Contains(words[1], "=") {
			return passed
		}
	case "SKIP", "SKIP:", "SKIPPED", "○", "↓":
		return skipped
	case "✗", "✘", "✕", "×", "✖", "●", "E":
		return failure
	case "not":
		if len(words) > 1 && words[1] == "ok" {
			return failure
		}
	case "Tests":
		if strings.Contains(strings.Join(words, " "), "Failures: 0, Errors: 0") {
			return passed
		}
	}
	return finalVerdict(words)
}

func finalVerdict(words []string) kind {
	end := len(words) - 1
	for end > 0 && isMeasure(words[end]) {
		end--
	}
	afterDots := end > 0 && strings.HasSuffix(words[end-1], "..")
	switch last := words[end]; {
	case last == "PASSED" || last == "PASS" || afterDots && (last == "ok" || last == "OK" || last == "Passed" || last == "passed"):
		return passed
	case last == "SKIPPED" || afterDots && (last == "skipped" || last == "ignored"):
		return skipped
	case strings.Trim(last, ".") == "" && strings.HasSuffix(words[len(words)-1], "%]"):
		return passed
	}
	return ordinary
}

// framesTAPResult reports whether a line of the Test Anything Protocol only names or times a test.
// Other comments may be what a test printed, so a name is known by the result that follows it.
func framesTAPResult(line, next string) bool {
	line, next = strings.TrimSpace(line), strings.TrimSpace(next)
	return line == "---" || line == "..." || strings.HasPrefix(line, "duration_ms: ") || strings.HasPrefix(line, "type: '") ||
		strings.HasPrefix(line, "# Subtest: ") || strings.HasPrefix(line, "# ") && strings.HasPrefix(next, "ok ")
}

// isMeasure reports whether a word is part of a duration or a percentage, such as "(0.01s)" or "[ 12%]".
func isMeasure(word string) bool {
	number := strings.TrimRight(strings.Trim(word, "[]()"), "msecµ%")
	return strings.Trim(number, "0123456789.") == "" && (number == "" || isDigit(number[0]))
}

func isProgress(words []string) bool {
	switch first := words[0]; first {
	case "cc", "gcc", "g++", "c++", "clang", "clang++", "ar", "ranlib", "libtool:", "javac":
		return len(words) > 1
	case "RUN", "PAUSE", "CONT", "NAME", "Task", "?", "CC", "CXX", "LD", "AR", "Entering", "Leaving", "downloading",
		"Building", "Built", "Checking", "Collecting", "Compiling", "Copying", "Downloaded", "Downloading", "Extracting", "Fetching",
		"Fresh", "Generating", "Installing", "Linking", "Preparing", "Progress", "Pulling", "Receiving", "Requirement", "Resolving",
		"Running", "Selecting", "Unpacking", "copying", "creating", "checking", "inflating:":
		return len(words) > 1 && !slices.Contains(words, "=")
	case "Setting", "Using":
		return len(words) > 1 && (words[1] == "up" || words[1] == "cached")
	default:
		return first == "[INFO]" || strings.HasPrefix(first, "Get:")
	}
}

// severityOf returns failure, mention or ordinary. It reads whole words, so test_errors and -Werror count for nothing.
func severityOf(line string) kind {
	severity, previous := ordinary, ""
	for start, end := 0, 0; start < len(line); start = end + 1 {
		for end = start; end < len(line) && !isSeparator(line[end]); {
			end++
		}
		word, rest := strings.TrimRight(line[start:end], ".!"), line[end:]
		if word == "" {
			continue
		}
		count := strings.TrimLeft(rest, ":= ")
		none := previous == "0" || previous == "no" ||
			strings.HasPrefix(count, "0") && (len(count) == 1 || isSeparator(count[1]) && count[1] != ':')
		previous = word
		if len(word) < 3 || none {
			continue
		}
		labels := strings.HasPrefix(rest, ":") && !strings.HasPrefix(rest, "::") ||
			strings.HasPrefix(rest, "[E") || strings.HasPrefix(rest, " TS")
		switch word {
		case "FAIL", "FAILED", "FAILURE", "FAILURES", "ERROR", "ERRORS", "ERR", "FATAL", "CRITICAL", "SEVERE", "PANIC", "***",
			"Traceback", "panicked", "Segmentation", "SIGSEGV", "SIGABRT", "Killed", "Aborted", "Caused", "RACE":
			return failure
		case "error", "Error", "fatal", "Fatal", "panic", "failed", "Failed",
			"failure", "Failure", "failures", "Failures", "Exception", "exception":
			if labels || strings.HasSuffix(line[:start], "##[") || strings.HasSuffix(strings.TrimRight(line[:start], `":= `), "level") {
				return failure
			}
			severity = mention
		case "errors", "fail", "fails", "failing", "assertion", "Assertion",
			"undefined", "cannot", "Cannot", "denied", "refused", "timeout", "timed",
			"expected", "Expected", "unexpected", "Unable", "unable", "missing", "invalid", "mismatch", "Fail", "broken":
			severity = mention
		default:
			if (labels || rest == "") && (strings.HasSuffix(word, "Error") || strings.HasSuffix(word, "Exception")) {
				return failure
			}
		}
	}
	return severity
}

// hasLogLevel reports whether one of a line's first words is a level below that of an error.
func hasLogLevel(line string) bool {
	const firstWords = 5
	words := strings.FieldsFunc(line[:min(len(line), judgedBytes/3)], func(r rune) bool { return !unicode.IsLetter(r) })
	return slices.ContainsFunc(words[:min(len(words), firstWords)], func(word string) bool {
		return slices.Contains([]string{"TRACE", "DEBUG", "INFO", "NOTICE", "WARN", "WARNING", "warn", "warning"}, word)
	}) || strings.HasPrefix(line, "[info]") || strings.Contains(line, "level=info")
}

func isSeparator(c byte) bool {
	switch c {
	case ' ', '\t', '\r', ':', ',', ';', '=', '"', '[', ']', '(', ')':
		return true
	}
	return false
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

var shapeSeed = maphash.MakeSeed()

// shapeOf is the same for lines that differ only in numbers and paths. worded is false for a line that has
// fewer than two other words or belongs to a diff, because such a line is probably data.
func shapeOf(line string) (shape uint64, worded bool) {
	plain := 0
	for word := range strings.FieldsSeq(line[:min(len(line), judgedBytes)]) {
		shape *= 31
		if !strings.ContainsAny(word, "0123456789/_") {
			shape += maphash.String(shapeSeed, word)
			plain++
		} else if meaning := meaningOf(word); meaning != "" {
			shape += maphash.String(shapeSeed, meaning)
		}
	}
	return shape, plain >= 2 && line[0] != '+' && (line[0] != '-' || strings.HasPrefix(line, "--- "))
}

// outlineOf stands in for the shape of a line with few words, such as compact JSON.
// It is the same for lines that differ only in runs of letters and digits that hold a digit.
func outlineOf(line string) (outline uint64) {
	line = line[:min(len(line), judgedBytes)]
	for start, end := 0, 0; start < len(line); start = end + 1 {
		plain := true
		for end = start; end < len(line) && (isLetter(line[end]) || isDigit(line[end])); end++ {
			plain = plain && isLetter(line[end])
		}
		if plain && end > start {
			outline = outline*37 + maphash.String(shapeSeed, line[start:end]) + 1
		}
	}
	return outline
}

// isLetter takes every byte outside ASCII for part of a letter.
func isLetter(c byte) bool { return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || c >= 0x80 }

// isLogLine reports whether a line has a level or a time of day.
func isLogLine(line string) bool {
	return hasClock(line) || strings.Contains(line, `"level":`) || hasLogLevel(line)
}

func hasClock(line string) bool {
	for i := 2; i+4 < min(len(line), judgedBytes); i++ {
		if line[i] == ':' && line[i+3] == ':' && isDigit(line[i-1]) && isDigit(line[i+1]) && isDigit(line[i+4]) {
			return true
		}
	}
	return false
}
