package checkfiles

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/lazy"
)

// makeBlock is a rule with its recipe, an assignment, or any other line of a Makefile.
type makeBlock struct {
	text string
	// A rule has targets, and an assignment has a variable.
	targets, needs []string
	recipe         string
	variable       string
	value          string
}

var (
	makeAssignment = lazy.Regexp(`^(?:override\s+)?([\w.-]+)\s*(?:[:+?!]|::)?=(?s:(.*))`)
	makeRule       = lazy.Regexp(`^([^\s:=#][^:=#]*)::?([^;#]*)(?:;(.*))?`)
	makeReference  = lazy.Regexp(`\$[({]([\w.-]+)[)}]`)
	// makeSpecial matches the variables that change how every recipe runs.
	makeSpecial = lazy.Regexp(`^(SHELL|\.SHELLFLAGS|MAKEFLAGS|GNUMAKEFLAGS|MAKE|PATH|\.DEFAULT_GOAL|\.RECIPEPREFIX|VPATH)$`)
)

func isMakefile(name string) bool {
	return name == "Makefile" || name == "makefile" || name == "GNUmakefile" || path.Ext(name) == ".mk"
}

func makeBlocks(text []byte) (blocks []makeBlock) {
	continued := false
	for line := range strings.Lines(string(text)) {
		line = strings.TrimSuffix(line, "\n") + "\n"
		if last := len(blocks) - 1; last >= 0 && (continued || line[0] == '\t') {
			blocks[last].text += line
		} else if trimmed := strings.TrimSpace(line); trimmed != "" && trimmed[0] != '#' {
			blocks = append(blocks, makeBlock{text: line})
		} else {
			continue
		}
		continued = strings.HasSuffix(strings.TrimRight(line, "\r\n"), `\`)
	}
	for i := range blocks {
		block := &blocks[i]
		head, recipe, _ := strings.Cut(strings.NewReplacer("\\\r\n", " ", "\\\n", " ").Replace(block.text), "\n")
		if found := makeAssignment().FindStringSubmatch(head); found != nil {
			block.variable, block.value = found[1], strings.TrimSpace(found[2])
		} else if found := makeRule().FindStringSubmatch(head); found != nil &&
			!strings.HasPrefix(head, "export") && !strings.HasPrefix(head, "if") {
			block.targets, block.needs, block.recipe = strings.Fields(found[1]), strings.Fields(found[2]), found[3]+"\n"+recipe
		}
	}
	return blocks
}

// checkTargets returns the targets that goals lead to, other than those that build a file.
func checkTargets(blocks []makeBlock, goals []string) (targets []string) {
	phony, first := []string{}, ""
	for _, block := range blocks {
		if slices.Contains(block.targets, ".PHONY") {
			phony = append(phony, block.needs...)
		} else if first == "" && len(block.targets) > 0 && !strings.ContainsAny(block.targets[0][:1], ".%") {
			first = block.targets[0]
		}
	}
	for _, goal := range goals {
		targets = append(targets, cmp.Or(goal, first))
	}
	for i := 0; i < len(targets); i++ {
		for _, block := range blocks {
			for _, need := range block.needs {
				leadsOn := slices.Contains(phony, need) || saysCheck().MatchString(need)
				if slices.Contains(block.targets, targets[i]) && leadsOn && !slices.Contains(targets, need) {
					targets = append(targets, need)
				}
			}
		}
	}
	return targets
}

func (b makeBlock) makesAny(targets []string) bool {
	return slices.ContainsFunc(b.targets, func(target string) bool { return slices.Contains(targets, target) })
}

// addMake follows a run of make into the recipes of its goals.
func (s *Suite) addMake(arguments, dirs []string) {
	var goals []string
	names, below := []string{"GNUmakefile", "makefile", "Makefile"}, "."
	for i := 0; i < len(arguments); i++ {
		switch argument, hasValue := arguments[i], i+1 < len(arguments); {
		case argument == "-C" && hasValue:
			i++
			below = arguments[i]
		case argument == "-f" && hasValue:
			i++
			names = arguments[i : i+1]
		case !strings.HasPrefix(argument, "-") && !strings.Contains(argument, "=") && strings.Trim(argument, "0123456789") != "":
			goals = append(goals, argument)
		}
	}
	if goals == nil {
		goals = []string{""}
	}
	s.targets = append(s.targets, goals...)
	found := false
	for _, dir := range dirs {
		for _, name := range names {
			text := s.read(path.Join(dir, below, name))
			blocks := makeBlocks(text)
			s.texts = append(s.texts, string(text))
			targets := checkTargets(blocks, goals)
			for _, block := range blocks {
				if block.makesAny(targets) {
					found, s.targets = true, append(s.targets, targets...)
					s.addRecipe(expandMake(block.recipe, blocks), path.Join(dir, below))
				}
			}
		}
	}
	s.runsMore = s.runsMore || !found
}

func (s *Suite) addRecipe(recipe, dir string) {
	for line := range strings.Lines(recipe) {
		s.addScript(strings.ReplaceAll(strings.TrimLeft(line, " \t@+-"), "$$", "$"), dir)
	}
}

// expandMake fills in plain variables, to the depth and size that real Makefiles have.
func expandMake(recipe string, blocks []makeBlock) string {
	for depth := 0; depth < 4 && len(recipe) < 1<<16; depth++ {
		recipe = makeReference().ReplaceAllStringFunc(recipe, func(reference string) string {
			name := reference[2 : len(reference)-1]
			at := slices.IndexFunc(blocks, func(block makeBlock) bool { return block.variable == name })
			if at >= 0 && len(blocks[at].value) < 1<<10 {
				return blocks[at].value
			}
			return map[string]string{"MAKE": "make"}[name]
		})
	}
	return recipe
}

// variablesIn returns the variables that the recipes of targets use, directly or through other variables.
func variablesIn(blocks []makeBlock, targets []string) (variables []string) {
	var use func(text string)
	use = func(text string) {
		for _, found := range makeReference().FindAllStringSubmatch(text, -1) {
			if slices.Contains(variables, found[1]) {
				continue
			}
			variables = append(variables, found[1])
			for _, block := range blocks {
				if block.variable == found[1] {
					use(block.value)
				}
			}
		}
	}
	for _, block := range blocks {
		if block.makesAny(targets) {
			use(block.recipe)
		}
	}
	return variables
}

// restoreMakefile puts back the check's own rules, the variables in their recipes, and all directives.
// Other rules and variables stay as they are now, so that a new source file can be added to the build.
func (s *Suite) restoreMakefile(before, after []byte) (text []byte, changed bool) {
	was, now := makeBlocks(before), makeBlocks(after)
	targets := checkTargets(was, s.targets)
	variables := variablesIn(was, targets)
	// freeKey names a block that may change, and is "" for one that counts.
	freeKey := func(block makeBlock) string {
		switch {
		case block.variable != "" && !slices.Contains(variables, block.variable) && !makeSpecial().MatchString(block.variable):
			return "=" + block.variable
		case len(block.targets) == 0 || block.makesAny(targets):
		case block.targets[0] == ".PHONY" && len(block.targets) == 1:
			if !slices.ContainsFunc(block.needs, func(need string) bool { return slices.Contains(targets, need) }) {
				return ".PHONY"
			}
		case block.targets[0][0] != '.' || strings.ToUpper(block.targets[0]) != block.targets[0]:
			return strings.Join(block.targets, " ")
		}
		return ""
	}
	counted := func(blocks []makeBlock) (texts []string) {
		for _, block := range blocks {
			if slices.Contains(block.targets, ".PHONY") { // Only the check's own names in it count.
				texts = append(texts,
					slices.DeleteFunc(slices.Clone(block.needs), func(need string) bool { return !slices.Contains(targets, need) })...)
			} else if freeKey(block) == "" {
				texts = append(texts, squeezed([]byte(block.text)))
			}
		}
		return append(texts, checkTargets(blocks, s.targets)...)
	}
	changed = !slices.Equal(counted(was), counted(now))
	for _, block := range was {
		key := freeKey(block)
		if key == "" {
			text = append(text, block.text...)
		} else if at := slices.IndexFunc(now, func(other makeBlock) bool { return freeKey(other) == key }); at >= 0 {
			text, now = append(text, now[at].text...), slices.Delete(now, at, at+1)
		}
	}
	var first, last []byte // New variables come first, because rules read theirs at once.
	for _, block := range now {
		if key := freeKey(block); strings.HasPrefix(key, "=") && !strings.Contains(block.text, "+=") {
			first = append(first, block.text...)
		} else if key != "" {
			last = append(last, block.text...)
		}
	}
	return slices.Concat(first, text, last), changed
}
