package schemas

import (
	"encoding/json"
	"fmt"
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
	var doubling []string
	for i := range 40 {
		doubling = append(doubling, fmt.Sprintf(`"a%d":{"allOf":[{"$ref":"#/$defs/a%d"},{"$ref":"#/$defs/a%[2]d"}]}`, i, i+1))
	}
	for schema, want := range map[string]string{
		`{"items":{"$ref":"#/$defs/a0"},"$defs":{"a40":{},` + strings.Join(doubling, ",") + "}}": "apply more than",
		strings.Repeat(`{"not":`, 5000) + "{}" + strings.Repeat("}", 5000):                       "nested more than",
		`{"title":"` + strings.Repeat("a", MaxSchemaBytes) + `"}`:                                "larger than",
		`{"$ref":"file:///etc/hostname"}`:                                                        "only to itself",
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
