package policy

import (
	_ "embed"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/files"
)

//go:embed home.txt
var homeList string

// Home is what commands may read in a home folder that is otherwise closed.
type Home struct {
	// Open holds toolchains, package stores and settings, and the symbolic links that lead to them.
	Open Paths
	// Settings are the files among them that may hold credentials.
	Settings Paths
}

// ClosesHome reports whether the home folder is closed to commands. It is not if the caller has opened it,
// or if HOME names a folder of the system, as it does for some service accounts.
func (p *Policy) ClosesHome() bool {
	if !filepath.IsAbs(p.Home) {
		return false
	}
	home := files.Real(p.Home)
	system := []string{"/", "/tmp", "/var", "/var/tmp", "/usr", "/usr/sbin", "/usr/bin", "/usr/local", "/bin", "/opt", "/etc", "/dev", "/run"}
	return files.IsDir(home) && !p.Opened().Hold(home) && !slices.Contains(system, home)
}

// InHome looks up what builds need from the home folder.
func (p *Policy) InHome() (found Home) {
	toolchains, settings, _ := strings.Cut(homeList, "[settings]")
	_, toolchains, _ = strings.Cut(toolchains, "[toolchains]")
	home := files.Real(p.Home)
	present := map[string]bool{}
	for _, entry := range files.Entries(home) {
		present[entry.Name()] = true
	}
	expand := func(words string) (paths Paths) {
		for word := range strings.FieldsSeq(words) {
			first, rest, _ := strings.Cut(word, "/")
			if name, isVariable := strings.CutPrefix(word, "$"); isVariable {
				paths = append(paths, filepath.SplitList(p.Env.Get(name))...)
			} else if present[first] {
				paths = append(paths, filepath.Join(home, word))
			}
			if base := p.Env.Get(map[string]string{".config": "XDG_CONFIG_HOME", ".cache": "XDG_CACHE_HOME"}[first]); base != "" {
				paths = append(paths, filepath.Join(base, rest))
			}
		}
		return paths
	}
	configs := expand(settings)
	configs = append(configs, p.namedByGit(configs)...)
	for _, path := range slices.Concat(configs, expand(toolchains), p.programs(home)) {
		if !filepath.IsAbs(path) || !files.Exists(path) {
			continue
		}
		target := files.Real(path)
		if files.Within(target, home) || p.closed(target, true) != nil {
			continue
		}
		found.Open = append(append(found.Open, linksOnTheWay(filepath.Clean(path), 0)...), target)
		if slices.Contains(configs, path) && !files.IsDir(target) {
			found.Settings = append(found.Settings, target)
		}
	}
	found.Open = found.Open.Within(home)
	return found
}

// programs returns the folders of the PATH that lie in the home folder, with the libraries beside them.
// A launcher or a virtual environment may be a link to a program elsewhere, which needs the same.
func (p *Policy) programs(home string) (paths Paths) {
	dirs := slices.DeleteFunc(filepath.SplitList(p.Env.Get("PATH")), func(dir string) bool {
		return !filepath.IsAbs(dir) || !files.Within(home, filepath.Clean(dir)) && !files.Within(p.Home, filepath.Clean(dir))
	})
	links := []string{filepath.Join(p.Dir, ".venv/bin/python"), filepath.Join(p.Dir, "venv/bin/python")}
	for _, dir := range dirs {
		for _, entry := range files.Entries(dir) {
			if entry.Type()&fs.ModeSymlink != 0 {
				links = append(links, filepath.Join(dir, entry.Name()))
			}
		}
	}
	for _, link := range links {
		if target := files.Real(link); files.Within(home, target) && !files.Within(p.Dir, target) {
			paths = append(paths, link)
			if dir := filepath.Dir(target); filepath.Base(dir) == "bin" && !slices.Contains(dirs, dir) {
				dirs = append(dirs, dir)
			}
		}
	}
	for _, dir := range dirs {
		paths = append(paths, dir)
		if prefix := filepath.Dir(files.Real(dir)); filepath.Base(dir) == "bin" && prefix != home && prefix != filepath.Join(home, ".local") {
			for name := range strings.FieldsSeq("lib lib64 libexec include share conf pkg pyvenv.cfg") {
				paths = append(paths, filepath.Join(prefix, name))
			}
		}
	}
	return paths
}

// namedByGit returns the files that git's config includes or points at. Git stops at one that it may not read.
func (p *Policy) namedByGit(settings Paths) (named Paths) {
	configs := slices.DeleteFunc(slices.Clone(settings), func(path string) bool {
		return !strings.Contains(path, "git") && path != p.Env.Get("GIT_CONFIG_GLOBAL")
	})
	for i := 0; i < len(configs); i++ {
		for line := range strings.Lines(files.ReadText(configs[i], maxSecretFileBytes)) {
			key, value, _ := strings.Cut(line, "=")
			value = strings.Trim(value, " \t\r\n\"")
			if strings.HasPrefix(value, "~/") {
				value = p.Abs(value)
			}
			switch path := files.Join(filepath.Dir(configs[i]), value); strings.ToLower(strings.TrimSpace(key)) {
			case "path":
				if !slices.Contains(configs, path) {
					configs, named = append(configs, path), append(named, path)
				}
			case "excludesfile", "attributesfile", "hookspath", "templatedir", "template":
				named = append(named, path)
			}
		}
	}
	return named
}

// linksOnTheWay returns the symbolic links that are followed to reach path.
func linksOnTheWay(path string, depth int) (links Paths) {
	const maxDepth = 16
	if filepath.Dir(path) == path || depth > maxDepth {
		return nil
	}
	links = linksOnTheWay(filepath.Dir(path), depth)
	if target, err := os.Readlink(path); err == nil {
		dir := files.Real(filepath.Dir(path))
		links = append(append(links, filepath.Join(dir, filepath.Base(path))), linksOnTheWay(files.Join(dir, target), depth+1)...)
	}
	return links
}
