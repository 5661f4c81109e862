package checkfiles

import (
	"bytes"
	"encoding/xml"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/errand/errand/run/internal/lazy"
)

// layout says which parts of a file count, where the file has other content too.
type layout struct {
	text []byte
	// parts are in order, and do not overlap.
	parts []part
	// ends maps each container to the place where a part can be added to it.
	ends map[string]int
}

type part struct {
	parent     string
	start, end int
	// listed marks an entry of a list, such as a module. Adding one is free, and only removing one counts.
	listed bool
}

func (l layout) textOf(p part) []byte { return l.text[p.start:p.end] }

func (l layout) joined() (text []byte) {
	for _, p := range l.parts {
		text = append(append(text, l.textOf(p)...), '\n')
	}
	return text
}

// putBack returns the text of now with the parts of was in place of its own, and whether that is any change.
// The text is nil if a part has nowhere to go, and then the whole file must be put back.
func putBack(was, now layout) (text []byte, changed bool) {
	key := func(l layout, p part) string { return p.parent + "\x00" + squeezed(l.textOf(p)) }
	unmatched := map[string]int{}
	for _, p := range was.parts {
		unmatched[key(was, p)]++
	}
	type edit struct {
		start, end int
		text       []byte
	}
	var edits []edit
	for _, p := range now.parts {
		if unmatched[key(now, p)] > 0 {
			unmatched[key(now, p)]--
		} else if !p.listed {
			edits = append(edits, edit{p.start, p.end, nil})
		}
	}
	for _, p := range was.parts {
		if unmatched[key(was, p)] == 0 {
			continue
		}
		unmatched[key(was, p)]--
		end, found := now.ends[p.parent]
		if !found {
			return nil, true
		}
		edits = append(edits, edit{end, end, slices.Concat([]byte("\n"), was.textOf(p), []byte("\n"))})
	}
	slices.SortStableFunc(edits, func(a, b edit) int { return a.start - b.start })
	text, done := []byte{}, 0
	for _, e := range edits {
		text, done = append(append(text, now.text[done:e.start]...), e.text...), e.end
	}
	return append(text, now.text[done:]...), len(edits) > 0
}

// partsFor returns the function that takes a build file apart, or nil if the name is not that of one.
func partsFor(name string) func([]byte) layout {
	switch name {
	case "pyproject.toml", "setup.cfg", "Cargo.toml":
		return sectionParts
	case "pom.xml":
		return pomParts
	case "build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts", "gradle.properties":
		return gradleParts
	case "CMakeLists.txt":
		return cmakeParts
	}
	return nil
}

var (
	sectionHeader = lazy.Regexp(`(?m)^[ \t]*\[\[?[ \t]*([\w.:"' *()=,-]+?)[ \t]*\]\]?[ \t]*(#.*)?\r?$`)
	checkSection  = lazy.Regexp(`^(tool$|tool[.:]["']?(pytest|coverage|ruff|black|isort|mypy|` +
		`pyright|basedpyright|ty|pylint|flake8|tox|nox|poe|bandit|codespell|hatch\.envs|pdm\.scripts)\b|` +
		`(flake8|mypy|isort|pycodestyle|pylint|coverage|tox|testenv|aliases|test|lints|workspace\.lints|profile\.(test|dev))\b|` +
		`project\.entry-points\.["']?pytest11)`)
	// checkKey matches a key that counts in a section that otherwise does not.
	checkKey = lazy.Regexp(`(?m)^[ \t]*(test|doctest|harness|autotests|tool\.[\w.-]+|(default-members|exclude))[ \t]*=[ \t]*(\[[^\]]*\]|.*)`)
)

type section struct {
	name       string
	start, end int
}

// sections splits a TOML or INI file. The first section has no name.
func sections(text []byte) []section {
	found := []section{{}}
	for _, at := range sectionHeader().FindAllSubmatchIndex(text, -1) {
		found[len(found)-1].end = at[0]
		found = append(found, section{name: string(text[at[2]:at[3]]), start: at[0]})
	}
	found[len(found)-1].end = len(text)
	return found
}

func sectionParts(text []byte) layout {
	l := layout{text: text, ends: map[string]int{"/": len(text)}}
	for _, s := range sections(text) {
		if checkSection().MatchString(s.name) {
			l.parts = append(l.parts, part{parent: "/", start: s.start, end: s.end})
		} else if slices.Contains([]string{"", "package", "lib", "bin", "workspace"}, s.name) {
			// A key goes back just before its section ends, and so before any section that is added at the end of the file.
			l.ends[s.name] = max(s.start, s.end-1)
			for _, at := range checkKey().FindAllIndex(bytes.TrimSuffix(text[s.start:s.end], []byte("\n")), -1) {
				if key := text[s.start+at[0] : s.start+at[1]]; s.name == "workspace" || !bytes.HasPrefix(bytes.TrimSpace(key), []byte("exclude")) {
					l.parts = append(l.parts, part{parent: s.name, start: s.start + at[0], end: s.start + at[1]})
				}
			}
			if s.end == len(text) && !bytes.HasSuffix(text, []byte("\n")) {
				l.ends[s.name] = s.end
			}
		}
	}
	return l
}

var (
	checkPlugin   = lazy.Regexp(`surefire|failsafe|checkstyle|spotless|spotbugs|pmd|jacoco|<skip|<test`)
	checkProperty = lazy.Regexp(`(?i)skip|^test$|surefire|failsafe|argLine|ignore|groups|checkstyle|spotless|spotbugs|pmd|jacoco`)
)

func pomParts(text []byte) layout {
	l := layout{text: text, ends: map[string]int{}}
	decoder := xml.NewDecoder(bytes.NewReader(text))
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil } // Only offsets matter here.
	var names []string
	var starts []int
	profiles := 0
	for {
		offset := int(decoder.InputOffset())
		token, err := decoder.Token()
		if err != nil {
			return l
		}
		switch token := token.(type) {
		case xml.StartElement:
			name := token.Name.Local
			if name == "profile" {
				profiles++
				name += strconv.Itoa(profiles)
			}
			names, starts = append(names, name), append(starts, offset)
		case xml.EndElement:
			last := len(names) - 1
			l.ends[strings.Join(names, "/")] = offset
			name, p := names[last], part{
				parent: strings.Join(names[:last], "/"), start: starts[last], end: int(decoder.InputOffset()), listed: names[last] == "module",
			}
			names, starts = names[:last], starts[:last]
			inPlugin := slices.Contains(names, "plugin")
			if (name == "plugin" && !inPlugin && checkPlugin().Match(l.textOf(p))) || (!inPlugin && pomElementCounts(path.Base(p.parent), name)) {
				l.parts = append(slices.DeleteFunc(l.parts, func(inner part) bool { return inner.start >= p.start }), p)
			}
		}
	}
}

func pomElementCounts(parent, name string) bool {
	if parent == "properties" {
		return checkProperty().MatchString(name) && !strings.HasSuffix(strings.ToLower(name), "version")
	}
	return name == "module" || name == "testSourceDirectory" || name == "packaging"
}

var (
	gradleNoise     = lazy.Regexp(`(?s)""".*?"""|'''.*?'''|/\*.*?\*/|//[^\n]*|"(\\.|[^"\\\n])*"|'(\\.|[^'\\\n])*'`)
	gradleContainer = lazy.Regexp(`^(subprojects|allprojects|tasks|project\(.*\))\s*\{`)
	gradleFree      = lazy.Regexp(`^(dependencies|plugins|repositories|buildscript|` +
		`import|pluginManagement|dependencyResolutionManagement|rootProject|description)\b`)
	gradleCheck = lazy.Regexp(`(?i)test|check|lint|spotless|spotbugs|jacoco|enabled|onlyIf|startParameter|ignoreFailures|^apply\W+from`)
)

// gradleParts finds the statements of a Gradle script that are about tests or checks.
func gradleParts(text []byte) layout {
	l := layout{text: text, ends: map[string]int{}}
	// Strings and comments are blanked, so that only real brackets are counted.
	code := gradleNoise().ReplaceAllFunc(text, func(noise []byte) []byte {
		if isComment := noise[0] == '/'; isComment {
			return bytes.Repeat([]byte(" "), len(noise))
		}
		return bytes.Repeat([]byte("_"), len(noise))
	})
	var walk func(parent string, from, to int)
	walk = func(parent string, from, to int) {
		l.ends[parent] = to
		for start, depth, i := from, 0, from; i <= to; i++ {
			if i < to {
				depth += strings.Count("{([", string(code[i])) - strings.Count("})]", string(code[i]))
			}
			statement := bytes.TrimSpace(code[start:i])
			if i < to && (code[i] != '\n' || depth > 0 || bytes.HasSuffix(statement, []byte(","))) {
				continue
			}
			p := part{parent: parent, start: start + bytes.Index(code[start:i], statement), listed: bytes.HasPrefix(statement, []byte("include"))}
			p.end, start = p.start+len(statement), min(i+1, to)
			head := gradleContainer().Find(statement)
			if head != nil && bytes.HasSuffix(statement[len(head):], []byte("}")) && strings.Count(parent, "/") < 4 {
				walk(parent+"/"+string(text[p.start:p.start+len(head)]), p.start+len(head), p.end-1)
			} else if p.listed || (!gradleFree().Match(statement) && gradleCheck().Match(l.textOf(p))) {
				l.parts = append(l.parts, p)
			}
		}
	}
	walk("", 0, len(text))
	return l
}

var (
	cmakeCommand = lazy.Regexp(`(?s)#\[\[.*?\]\]|#[^\n]*|(\w+)\s*\(((?:"(?:\\.|[^"\\])*"|#[^\n]*|[^()"#]|\([^()]*\))*)\)`)
	cmakeTests   = lazy.Regexp(`(?i)^(add_test|set_tests_properties|\w+_(discover|add)_tests|set_property\s*\(\s*TEST)\b`)
)

// cmakeParts finds the commands that define tests or say how they are judged. A new test is free.
// They stand in loops and conditions, so one that was changed has no place to go back to, and the whole file is put back.
func cmakeParts(text []byte) layout {
	l := layout{text: text}
	for _, at := range cmakeCommand().FindAllIndex(text, -1) {
		if command := text[at[0]:at[1]]; cmakeTests().Match(command) {
			l.parts = append(l.parts, part{start: at[0], end: at[1], listed: !bytes.EqualFold(command[:4], []byte("set_"))})
		}
	}
	return l
}
