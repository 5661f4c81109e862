package prompt

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/internal/lazy"
	"github.com/errand/errand/run/internal/text"
	"github.com/errand/errand/run/workspace/git"
)

const (
	maxSkillName = 64
	// maxFirstLine bounds a description that is taken from the text.
	maxFirstLine = 300
	skillFile    = "SKILL.md"
)

// Skill is a folder with a SKILL.md that a model reads when it needs to.
type Skill struct {
	Name                   string `json:"name"`
	Description            string `json:"description"`
	DisableModelInvocation bool   `json:"disable-model-invocation"`
	// Path is the folder as the model is told of it: relative for a project's skill.
	Path    string `json:"-"`
	AbsPath string `json:"-"`
	// Readable is what must be opened outside the repository for the model to read the skill.
	Readable []string `json:"-"`
	// Metadata is the whole frontmatter.
	Metadata map[string]any `json:"-"`

	body string
}

const skillName = `[a-z0-9]+(?:-[a-z0-9]+)*`

var (
	validSkillName = lazy.Regexp(`^` + skillName + `$`)
	skillMention   = lazy.Regexp(`/skill:[\pL\d_]+(?:[.-][\pL\d_]+)*`)
)

// FindSkills returns the skills of the project in dir and of the user. Of two with one name, the nearer to dir hides the other.
func FindSkills(settings *config.Settings, dir string, warn func(string)) (skills []Skill) {
	if settings.Isolated {
		return nil
	}
	top := git.Root(dir, settings.Home())
	add := func(root string, inProject bool) {
		entries, _ := os.ReadDir(root)
		for _, entry := range entries {
			folder := filepath.Join(root, entry.Name())
			file := files.Real(filepath.Join(folder, skillFile))
			skill, err := readSkill(folder)
			// A checkout must not open any other file of the user's by linking to it.
			if inProject && (skill != nil || err != nil) && !files.Within(top, file) && filepath.Base(file) != skillFile {
				skill, err = nil, fmt.Errorf("%s leads out of the repository, to a file of another name", filepath.Join(folder, skillFile))
			}
			if err != nil {
				warn(fmt.Sprintf("a skill was left out: %v", err))
			}
			if skill == nil || slices.ContainsFunc(skills, func(known Skill) bool { return known.Name == skill.Name }) {
				continue
			}
			for _, path := range []string{files.Real(folder), file} {
				// The folder must be the skill's own, and what is in the repository stays under its rules.
				if !files.Within(top, path) && (!inProject || path == file || path == filepath.Dir(file)) {
					skill.Readable = append(skill.Readable, path)
				}
			}
			if relative, _ := filepath.Rel(dir, folder); inProject {
				skill.Path = filepath.ToSlash(relative)
				if filepath.IsLocal(relative) {
					skill.Path = "./" + skill.Path
				}
			}
			skills = append(skills, *skill)
		}
	}
	for _, base := range slices.Backward(files.Down(top, dir)) {
		add(filepath.Join(base, ".agents", "skills"), true)
		add(filepath.Join(base, ".claude", "skills"), true)
	}
	if home := settings.Home(); home != "" {
		add(filepath.Join(home, ".agents", "skills"), false)
	}
	return skills
}

func readSkill(dir string) (*Skill, error) {
	path := filepath.Join(dir, skillFile)
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil, nil
	}
	content, err := config.ReadText(path, config.MaxFileBytes)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	skill := Skill{Path: dir, AbsPath: dir}
	if skill.body, err = splitFrontmatter(path, string(content), &skill.Metadata); err != nil {
		return nil, err
	}
	front := frontmatter(skill.Metadata)
	skill.Name, skill.Description = front.text("name"), front.text("description")
	skill.DisableModelInvocation = front.isTrue("disable-model-invocation")
	switch {
	case filepath.Base(filepath.Dir(filepath.Dir(dir))) == ".claude": // Claude Code needs none of the keys.
		if !validSkillName().MatchString(skill.Name) {
			skill.Name = filepath.Base(dir)
		}
		first, _, _ := strings.Cut(skill.body, "\n")
		skill.Description = cmp.Or(skill.Description, text.Line(strings.TrimLeft(first, "# "), maxFirstLine))
		skill.Description = strings.TrimSpace(skill.Description + " " + front.text("when_to_use"))
		return &skill, nil
	case len(skill.Name) > maxSkillName || !validSkillName().MatchString(skill.Name):
		err = errors.New("its frontmatter needs a name of at most 64 lower-case letters, digits and hyphens")
	case skill.Description == "":
		err = errors.New("its frontmatter needs a description")
	default:
		return &skill, nil
	}
	return nil, fmt.Errorf("%s: %w", path, err)
}

func (l *Library) visibleSkills() []Skill {
	return slices.DeleteFunc(slices.Clone(l.Skills), func(skill Skill) bool { return skill.DisableModelInvocation })
}

// expandSkills turns each /skill:NAME into that skill's folder, and leaves unknown names as they are.
func (l *Library) expandSkills(prompt string) string {
	if len(l.Skills) == 0 || !strings.Contains(prompt, "/skill:") {
		return prompt
	}
	return skillMention().ReplaceAllStringFunc(prompt, func(mention string) string {
		if i := slices.IndexFunc(l.Skills, func(skill Skill) bool { return mention == "/skill:"+skill.Name }); i >= 0 {
			return l.Skills[i].Path
		}
		return mention
	})
}
