package runners

import (
	"cmp"
	"encoding/xml"
	"io"
	"slices"
	"strings"

	"github.com/errand/errand/run/config"
)

func readJUnitGlobs(w *Watch) (found []*tally) {
	for _, pattern := range w.JUnit {
		found = append(found, w.written([]string{"."}, pattern, readJUnit)...)
	}
	return found
}

// readJUnit reads JUnit XML, in the dialects that runners write. Of a file that is cut off, it keeps the whole cases.
func readJUnit(source io.Reader) *tally {
	return readTestCases(source, func(junitCase) bool { return true })
}

type junitCase struct {
	suite, class, name string
	// status is GoogleTest's and CTest's word on whether the test ran.
	status  string
	outcome Outcome
}

func readTestCases(source io.Reader, keep func(junitCase) bool) *tally {
	found, decoder := &tally{}, xml.NewDecoder(config.Text(source))
	decoder.Strict = false
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil } // Text has decoded it.
	var current junitCase
	for {
		token, err := decoder.RawToken()
		if err != nil {
			return found
		}
		switch token := token.(type) {
		case xml.StartElement:
			current.start(token)
		case xml.EndElement:
			if token.Name.Local == "testcase" && current.outcome != Absent && keep(current) {
				found.add(current.test(), current.outcome)
			}
		}
	}
}

func (c *junitCase) start(element xml.StartElement) {
	value := func(name string) string {
		if at := slices.IndexFunc(element.Attr, func(attribute xml.Attr) bool { return attribute.Name.Local == name }); at >= 0 {
			return element.Attr[at].Value
		}
		return ""
	}
	switch element.Name.Local {
	case "testsuite":
		c.suite = value("name")
	case "testcase":
		*c = junitCase{suite: c.suite, class: value("classname"), name: value("name"), status: value("status"), outcome: Passed}
		if c.status == "notrun" || c.status == "disabled" {
			c.outcome = Skipped
		}
	case "failure", "error":
		c.outcome = Failed
		if value("message") == "collection failure" { // pytest gives the module as the name.
			c.class, c.name = strings.TrimPrefix(c.class+"."+c.name, "."), ""
		}
	case "skipped":
		if c.outcome != Failed {
			c.outcome = Skipped
		}
	}
}

func (c junitCase) test() Test {
	suite := cmp.Or(c.class, c.suite)
	// Maven and Gradle have these names for a class whose own setup failed.
	if c.outcome == Failed && slices.Contains([]string{c.class, "initializationError", "classMethod", "executionError"}, c.name) &&
		c.class != "" && c.status == "" {
		return Test{Suite: suite}
	}
	name := strings.TrimSuffix(c.name, "()")
	if at := strings.IndexByte(name, '['); at > 0 && strings.HasSuffix(name, "]") {
		return Test{suite, name[:at], name[at:]}
	}
	return Test{Suite: suite, Name: name}
}
