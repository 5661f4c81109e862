package loop

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestWithoutRepeats(t *testing.T) {
	var table strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&table, "| row %d | the same long description of what is in the row, again and again |\n", i)
	}
	for _, piece := range []string{"Checking the file.\n", "é", "and so ", table.String()[:1500]} {
		got := withoutRepeats("Start. "+strings.Repeat(piece, 3000)+"End.", cutRunawayBytes)
		if !strings.HasPrefix(got, "Start. "+piece) || !strings.HasSuffix(got, "times more ...]\nEnd.") || len(got) > 2*len(piece)+60 {
			t.Errorf("%.20q became %.200q", piece, got)
		}
	}
	for _, text := range []string{table.String(), strings.Repeat("-", 300), strings.Repeat(table.String()[:1500], 3)} {
		if withoutRepeats(text, cutRunawayBytes) != text {
			t.Errorf("%.40q was changed", text)
		}
	}
}

func TestNumberedRepeats(t *testing.T) {
	for _, format := range []string{"%d. Let me check the file again.\n", "Step %d: Check it.\n\nIt is fine.\n"} {
		var list strings.Builder
		for i := range 1500 {
			fmt.Fprintf(&list, format, i)
		}
		got := withoutRepeats("7. Start.\n"+list.String()+"9) End.", cutRunawayBytes)
		if !strings.HasPrefix(got, "7. Start.\n"+fmt.Sprintf(format, 0)) || !strings.HasSuffix(got, "1498 times more ...]\n9) End.") {
			t.Errorf("%q became %.300q", format, got)
		}
	}
}

func FuzzWithoutRepeats(f *testing.F) {
	f.Add("a", "é\n", uint16(900))
	f.Fuzz(func(t *testing.T, around, piece string, times uint16) {
		text := strings.ToValidUTF8(around+strings.Repeat(piece, int(times%2000))+around, "")
		if got := withoutRepeats(text, cutRunawayBytes); len(got) > len(text) || !utf8.ValidString(got) {
			t.Errorf("%q became %q", text, got)
		}
	})
}
