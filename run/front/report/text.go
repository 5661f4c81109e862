package report

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/errand/errand/run/internal/text"
	"github.com/errand/errand/schemas"
)

// visible spells out what could drive a terminal or make text read as something else: control characters
// other than tab and line feed, marks that reorder text, and bytes that are not UTF-8.
func visible(text string) string {
	var out strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == '\t' || r == '\n' || r >= ' ' && r <= '~':
			out.WriteByte(text[0])
		case r < ' ':
			out.WriteRune(0x2400 + r) // Unicode has a picture for each, such as ␛.
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&out, `\x%02x`, text[0])
		case unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) || r == '\uFEFF' || r == '\u200B':
			fmt.Fprintf(&out, "<U+%04X>", r)
		default:
			out.WriteRune(r)
		}
		text = text[size:]
	}
	return out.String()
}

// oneLine is visible for a name. It spells out line feeds too.
func oneLine(text string) string { return strings.ReplaceAll(visible(text), "\n", "␊") }

func number(n int) string {
	digits := strconv.Itoa(n)
	for i := len(digits) - 3; i > 0 && digits[i-1] != '-'; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return number(n) + " " + noun
}

func cost(tokens schemas.Tokens) string {
	if tokens.CostUSD == nil {
		return "unknown"
	}
	format := "$%.2f"
	if usd := *tokens.CostUSD; usd > 0 && usd < 0.00005 {
		return "< $0.0001"
	} else if usd > 0 && usd < 1 {
		format = "$%.4f"
	}
	if tokens.Estimated {
		format = "≈ " + format
	}
	return fmt.Sprintf(format, *tokens.CostUSD)
}

func duration(ms int64) string {
	switch {
	case ms < 1000:
		return fmt.Sprintf("%d ms", ms)
	case ms < 60_000:
		return fmt.Sprintf("%.1f s", float64(ms)/1000)
	}
	return (time.Duration(ms) * time.Millisecond).Round(time.Second).String()
}

// verdict words a status for people: verify_failed is "Verify failed".
func verdict(status schemas.Status) string {
	words := strings.ReplaceAll(string(status), "_", " ")
	return strings.ToUpper(text.Head(words, 1)) + words[len(text.Head(words, 1)):]
}

// tone is the colour of a status: done, worth resuming, or failed.
func tone(status schemas.Status) string {
	switch status {
	case schemas.Completed:
		return "good"
	case schemas.Blocked, schemas.BudgetExhausted, schemas.Interrupted:
		return "warn"
	}
	return "bad"
}
