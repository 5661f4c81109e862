package schemas

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestEveryStatusGivesAValidResultAndOnlyOneExitsWithZero(t *testing.T) {
	validator := Committed("result")()
	for status := range exitCodes {
		result := NewResult()
		if status == Completed {
			result.End(nil)
		} else {
			result.End(Fail(status, "code", "message"))
		}
		text, _ := json.Marshal(result)
		if err := validator.CheckJSON(text); err != nil || (result.ExitCode == 0) != (status == Completed) {
			t.Errorf("%s: exit %d, %v", status, result.ExitCode, err)
		}
	}
}

func TestSchemasPastTheLimitsAreRefused(t *testing.T) {
	for schema, want := range map[string]string{
		strings.Repeat(`{"not":`, 5000) + "{}" + strings.Repeat("}", 5000): "nested more than",
		`{"title":"` + strings.Repeat("a", MaxSchemaBytes) + `"}`:          "larger than",
		`{"$ref":"file:///etc/hostname"}`:                                  "only to itself",
	} {
		if _, err := Compile([]byte(schema)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestNearest(t *testing.T) {
	choices := []string{"run", "batch", "undo", "model", "max_steps"}
	for word, want := range map[string]string{"rnu": "run", "bacth": "batch", "maxSteps": "max_steps", "hello": "", "fix": "", "r": ""} {
		if got := Nearest(word, choices); got != want {
			t.Errorf("%s: got %q", word, got)
		}
	}
}
