package findings

import (
	"encoding/json"
	"io"
	"strings"

	"github.com/errand/errand/schemas"
)

// WriteCodeQuality writes a result as GitLab's code quality report. For a run that did not complete it writes nothing,
// because an empty list would say that the code is clean.
func (c *Checker) WriteCodeQuality(w io.Writer, result *schemas.Result) error {
	if result.Error != nil {
		return nil
	}
	all, err := c.locate(result)
	if err != nil {
		return err
	}
	severities, issues := map[string]string{"error": "major", "warning": "minor", "note": "info"}, []object{}
	for _, f := range all {
		issues = append(issues, object{
			"check_name": "errand/" + ruleID, "fingerprint": f.fingerprint, "severity": severities[f.Severity],
			"description": strings.TrimSuffix(f.Title+": "+f.Body, ": "), // GitLab shows no other text.
			"location":    object{"path": f.Path, "lines": object{"begin": f.Line, "end": f.EndLine}},
		})
	}
	return json.NewEncoder(w).Encode(issues)
}
