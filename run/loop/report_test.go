package loop

import "testing"

func TestAShortAnswerBeforeASignOff(t *testing.T) {
	for _, c := range [][3]string{
		{"The port is 8443.", "All done!", "The port is 8443.\n\nAll done!"},
		{"The port is 8443.", "8443", "8443"},
		{"The port is 8443.", "DONE", "DONE"},
		{"Let me run the tests.", "Done.", "Done."},
		{"Running the tests.", "Done.", "Done."},
	} {
		var r report
		r.saw(c[0])
		if r.saw(c[1]); r.with(c[1]) != c[2] {
			t.Errorf("%q and %q gave %q", c[0], c[1], r.with(c[1]))
		}
	}
}
