package loop

import (
	"fmt"
	"slices"
	"strings"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/run/internal/lazy"
)

const (
	// A runaway is at least leastRepeats copies of a piece of up to maxPieceBytes, in a row.
	leastRepeats, maxPieceBytes = 8, 4096
	// It fills at least cutRunawayBytes of a reply that was cut off. One that ended by itself may have meant to repeat more.
	cutRunawayBytes, wholeRunawayBytes = 2000, 16_000
	// The text is searched by a probe of probeBytes, every probeStride bytes.
	probeBytes, probeStride = 64, 512
)

// trimRunaways shortens what a reply repeats without end, because a model that is sent such text goes on with it.
// It reports whether there was any.
func trimRunaways(reply *providers.Reply) (found bool) {
	least, cutOff := wholeRunawayBytes, reply.Stop == providers.StopLength
	if cutOff {
		least = cutRunawayBytes
	}
	for i := range reply.Message.Parts {
		part := &reply.Message.Parts[i]
		written := &part.Text
		if part.Kind == providers.Call && cutOff { // It will not run.
			written = &part.Arguments
		} else if part.Kind == providers.Reasoning && part.Native != nil { // A signature holds only for the whole.
			continue
		}
		if shorter := withoutRepeats(*written, least); len(shorter) < len(*written) {
			*written, found = shorter, true
		}
	}
	return found
}

// itemNumber matches what counts the items of a list, as in "12. Check" or "Step 12: Check".
var itemNumber = lazy.Regexp(`(?m)^[ \t#*-]*(?:\pL+ )?(\d+)[.):*]+ +\pL`)

// withoutRepeats replaces all but the first two copies in each run of least bytes or more with their number.
// Items of a list are copies if only their numbers differ.
func withoutRepeats(text string, least int) string {
	if len(text) < least {
		return text
	}
	plain, inText := withoutItemNumbers(text)
	var out strings.Builder
	done := 0
	for at := 0; at+probeBytes < len(plain); at += probeStride {
		start, end, period := runAround(plain[done:], at-done, least)
		if period == 0 {
			continue
		}
		start, end = done+start, done+end
		fmt.Fprintf(&out, "%s[... the same, %d times more ...]\n", text[inText(done):inText(start+2*period)], (end-start)/period-2)
		done, at = end, end
	}
	if done == 0 {
		return text
	}
	return strings.ToValidUTF8(out.String()+text[inText(done):], "")
}

// withoutItemNumbers also returns a function that turns a position in the result into one in the text.
func withoutItemNumbers(text string) (string, func(int) int) {
	var plain strings.Builder
	var places []int
	dropped, done := []int{0}, 0
	for _, match := range itemNumber().FindAllStringSubmatchIndex(text, -1) {
		plain.WriteString(text[done:match[2]])
		done = match[3]
		places, dropped = append(places, plain.Len()), append(dropped, done-plain.Len())
	}
	return plain.String() + text[done:], func(at int) int {
		before, _ := slices.BinarySearch(places, at)
		return at + dropped[before]
	}
}

// runAround returns the run of copies that holds the probe at a position, or a period of 0.
func runAround(text string, at, least int) (start, end, period int) {
	const maxTries = 16 // The probe may occur several times in one copy.
	probe, ahead := text[at:at+probeBytes], text[at:min(len(text), at+maxPieceBytes+probeBytes)]
	for range maxTries {
		next := strings.Index(ahead[period+1:], probe)
		if next < 0 {
			break
		}
		period += next + 1
		for start = at; start > 0 && text[start-1] == text[start-1+period]; {
			start--
		}
		for end = at + period; end < len(text) && text[end] == text[end-period]; {
			end++
		}
		if end-start >= max(least, leastRepeats*period) {
			return start, end, period
		}
	}
	return 0, 0, 0
}
