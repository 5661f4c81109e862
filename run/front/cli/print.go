package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"text/tabwriter"
	"unicode"

	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/internal/text"
	"github.com/errand/errand/schemas"
)

// printer prints a command's result at most once.
type printer struct {
	expected, printed atomic.Bool
	progress          *progress
}

func (p *printer) print(result *schemas.Result, format string) error {
	switch {
	case p.printed.Swap(true):
		return nil
	case format != "text":
		return printJSON(result)
	case result.Answer == "":
		return nil
	case isTerminal(os.Stdout):
		return printText(prefixLines("", result.Answer))
	}
	return printText(strings.TrimSuffix(result.Answer, "\n") + "\n")
}

// finish prints a run's result and takes its exit code.
func (a *app) finish(result *schemas.Result) {
	progress := a.progress()
	if !a.quiet {
		progress.summarize(result)
	} else if result.Error != nil && a.format == "text" {
		progress.write(errorLines(result.Error))
	}
	progress.close()
	a.setExitCode(result.ExitCode, a.printer.print(result, a.format))
}

// setExitCode takes the code of a result, unless the result could not be printed and that failure has a higher one.
func (a *app) setExitCode(code int, printing error) {
	a.exitCode = code
	if printing != nil {
		failure := schemas.NewResult().End(printing)
		printError(failure.Error)
		a.exitCode = max(code, failure.ExitCode)
	}
}

func printJSON(value any) error {
	text, err := marshalJSON(value)
	if err != nil {
		return err
	}
	return printText(string(text))
}

// marshalJSON returns one document: on one line, or indented if stdout is a terminal.
func marshalJSON(value any) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if isTerminal(os.Stdout) {
		encoder.SetIndent("", "  ")
	}
	err := encoder.Encode(value)
	return text.Bytes(), err
}

func printWarning(text string) { fmt.Fprint(os.Stderr, prefixLines("errand: warning: ", text)) }

// printTable prints rows in columns.
func printTable(rows [][]string) error {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i := range row {
			row[i] = oneLine(row[i], 200)
		}
		fmt.Fprintln(table, strings.TrimRight(strings.Join(row, "\t"), "\t"))
	}
	table.Flush()
	return printText(text.String())
}

// withoutControls keeps foreign text from driving a terminal, or from passing for one of a CI runner's log commands.
func withoutControls(text string) string {
	text = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, text)
	return strings.ReplaceAll(strings.ReplaceAll(text, "##[", "## ["), "##vso[", "## vso[")
}

// prefixLines returns text as whole lines, each with the prefix.
func prefixLines(prefix, text string) string {
	return prefix + strings.ReplaceAll(withoutControls(strings.TrimRight(text, "\r\n")), "\n", "\n"+prefix) + "\n"
}

func oneLine(s string, most int) string {
	return text.Line(withoutControls(text.Clip(s, 8*most)), most)
}

func printText(text string) error {
	if _, err := os.Stdout.WriteString(text); err != nil {
		return cannotPrint(err)
	}
	return nil
}

func cannotPrint(err error) error {
	return schemas.Setup("output", "cannot write to stdout: %v", config.Cause(err))
}

func printError(failure *schemas.Error) {
	fmt.Fprint(os.Stderr, errorLines(failure))
}

func errorLines(failure *schemas.Error) string {
	text := prefixLines("errand: error: ", failure.Message)
	if failure.Hint != "" {
		text += prefixLines("errand: hint: ", failure.Hint)
	}
	return text
}
