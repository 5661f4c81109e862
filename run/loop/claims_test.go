package loop

import "testing"

func TestAnnouncedSteps(t *testing.T) {
	for reply, want := range map[string]bool{
		"I see the cause. Now let me change the heading:":     true,
		"The bug is in parse.go, so I’ll fix it now.":         true,
		"Found it.\n\nNext, I will run the tests...":          true,
		"Now fixing calc.py:":                                 true,
		"Let's look at the config.":                           true,
		"Let me check if the file exists:":                    true,
		"I need to update the imports first.":                 true,
		"Fixed the heading. Let me know if you want more.":    false,
		"I'll leave the docs as they are.":                    false,
		"I'll add tests if you want them.":                    false,
		"Let me explain. The function returns the median.":    false,
		"The tablet has 8 GB.":                                false,
		"Suggested text:\n```\nI will fix it tomorrow.\n```":  false,
		"The function lets callers choose a limit.":           false,
		"I should mention that the build is slow on Windows.": false,
	} {
		if announcesStep(reply) != want {
			t.Errorf("%q: want %v", reply, want)
		}
	}
}

func TestClaimsOfWork(t *testing.T) {
	for reply, want := range map[string]bool{
		"I set x to 2.": true, "Fixed f0.": true, "The file has been updated.": true, "All tests now pass.": true, "Done.": true, "The bug is fixed.": true, "x is now 2.": true,
		"Two tests fail: a and b.": false, "There is no such file.": false, "I could not change it.": false, "No match was found.": false,
	} {
		if claimsWork(reply) != want {
			t.Errorf("%q: want %v", reply, want)
		}
	}
}
