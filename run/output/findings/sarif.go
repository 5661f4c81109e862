package findings

import (
	"encoding/json"
	"io"
	"net/url"
	"strings"

	"github.com/errand/errand/schemas"
)

type object = map[string]any

const ruleID = "review"

// WriteSARIF writes a result as SARIF 2.1.0. The log of a run that did not complete has no list of results,
// because an empty one would say that the code is clean.
func (c *Checker) WriteSARIF(w io.Writer, result *schemas.Result) error {
	invocation := object{"executionSuccessful": result.Error == nil, "exitCode": result.ExitCode}
	run := object{"invocations": []object{invocation}, "tool": object{"driver": object{
		"name": "errand", "version": result.Run.Version,
		"rules": []object{{"id": ruleID, "shortDescription": object{"text": "A fault that a model found"}}},
	}}}
	if result.Error != nil {
		invocation["toolExecutionNotifications"] = []object{{"level": "error", "message": message(result.Error.Message)}}
	} else {
		all, err := c.locate(result)
		if err != nil {
			return err
		}
		results := []object{}
		for _, f := range all {
			results = append(results, sarifResult(f))
		}
		run["results"] = results
	}
	return json.NewEncoder(w).Encode(object{
		"$schema": "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
		"version": "2.1.0", "runs": []object{run},
	})
}

func sarifResult(f located) object {
	// A colon in the first part of a path would make that part a scheme.
	file := object{"uri": strings.ReplaceAll((&url.URL{Path: f.Path}).EscapedPath(), ":", "%3A")}
	region := object{"startLine": f.Line, "endLine": f.EndLine}
	result := object{
		"ruleId": ruleID, "ruleIndex": 0, "level": f.Severity, "message": message(f.Title + "\n\n" + f.Body),
		"locations":           []object{{"physicalLocation": object{"artifactLocation": file, "region": region}}},
		"partialFingerprints": object{"errandLine/v1": f.fingerprint},
	}
	if f.Suggestion != nil {
		// A region of whole lines leaves out the last line's end.
		replacement := object{"deletedRegion": region, "insertedContent": object{"text": strings.TrimRight(*f.Suggestion, "\r\n")}}
		if *f.Suggestion == "" && !f.unended {
			// The line's end has to go too, or a blank line would stay.
			replacement["deletedRegion"] = object{"startLine": f.Line, "startColumn": 1, "endLine": f.EndLine + 1, "endColumn": 1}
		}
		result["fixes"] = []object{{"artifactChanges": []object{{"artifactLocation": file, "replacements": []object{replacement}}}}}
	}
	return result
}

// message keeps text from being read as SARIF's placeholders or links.
func message(text string) object {
	return object{"text": strings.NewReplacer("{", "{{", "}", "}}", "](", "] (").Replace(strings.TrimSpace(text))}
}
