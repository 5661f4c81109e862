package prompt

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/errand/errand/run/config"
)

const maxSkillName = 64

// Skill is a folder with a SKILL.md that a model reads when it needs to.
type Skill struct {
	Name                   string `json:"name"`
	Description            string `json:"description"`
	DisableModelInvocation bool   `json:"disable-model-invocation"`
	// Path is the folder as the model is told of it: relative for a project's skill.
	Path    string `json:"-"`
	AbsPath string `json:"-"`
	// Metadata is the whole frontmatter.
	Metadata map[string]any `json:"-"`
}

const skillName = `[a-z0-9]+(?:-[a-z0-9]+)*`

var (
	validSkillName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^` + skillName + `$`) })
	skillMention   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`/skill:` + skillName) })
)

// FindSkills returns the skills of the project in dir and of the user. A project's hides a user's of the same name.
func FindSkills(settings *config.Settings, dir string, warn func(string)) (skills []Skill) {
	if settings.Isolated {
		return nil
	}
	for _, base := range []string{dir, settings.Home()} {
		if base == "" {
			continue
		}
		root := filepath.Join(base, ".agents", "skills")
		entries, _ := os.ReadDir(root)
		for _, entry := range entries {
			skill, err := readSkill(filepath.Join(root, entry.Name()))
			if err != nil {
				warn(fmt.Sprintf("a skill was left out: %v", err))
			}
			if skill == nil || slices.ContainsFunc(skills, func(known Skill) bool { return known.Name == skill.Name }) {
				continue
			}
			if base == dir {
				skill.Path = "./.agents/skills/" + entry.Name()
			}
			skills = append(skills, *skill)
		}
	}
	return skills
}

func readSkill(dir string) (*Skill, error) {
	path := filepath.Join(dir, "SKILL.md")
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil, nil
	}
	content, err := config.ReadText(path, config.MaxFileBytes)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	skill := Skill{Path: dir, AbsPath: dir}
	if _, err := splitFrontmatter(path, string(content), &skill, &skill.Metadata); err != nil {
		return nil, err
	}
	skill.Description = strings.Join(strings.Fields(skill.Description), " ")
	switch {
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
