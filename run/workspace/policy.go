package workspace

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/errand/errand/schemas"
)

const separator = string(filepath.Separator)

// policy says which paths are closed and which are open. Its paths are absolute and have no symbolic links.
type policy struct {
	dir, given, home string
	denied           []denyRule
	private          paths
	settings         paths
	readable         paths        // outside the workspace, or closed by default
	writable         paths        // outside the workspace
	deniedOutside    func() paths // what --deny-path matches outside the workspace
	credentials      func() paths
}

type denyRule struct{ flag, glob string }

type paths []string

// holder returns the first of ps that is path or holds it, or "".
func (ps paths) holder(path string) string {
	for _, dir := range ps {
		if _, inside := below(dir, path); inside {
			return dir
		}
	}
	return ""
}

func (ps paths) hold(path string) bool { return ps.holder(path) != "" }

// within returns those of ps that are dir or lie in it.
func (ps paths) within(dir string) paths {
	return slices.DeleteFunc(slices.Clone(ps), func(path string) bool { return !paths{dir}.hold(path) })
}

func samePath(a, b string) bool {
	return a == b || runtime.GOOS != "linux" && strings.EqualFold(a, b)
}

func newPolicy(dir string, env environment, options Options) (*policy, error) {
	p := &policy{dir: dir, given: options.Dir, home: env.home()}
	permissions := options.Permissions
	p.private = p.resolveAll(options.Private)
	p.settings = append(p.resolveAll(options.Settings), filepath.Join(dir, "errand.yaml"), filepath.Join(dir, ".errand"))
	p.writable = p.resolveAll(permissions.AllowWrite)
	p.readable = slices.Concat(p.resolveAll(permissions.AllowRead), p.resolveAll(options.Readable), p.writable)
	p.credentials = sync.OnceValue(func() paths { return credentialPaths(p, env) })
	p.deniedOutside = sync.OnceValue(p.findDeniedOutside)
	for _, glob := range permissions.DenyPaths {
		rule := denyRule{glob, p.anchor(glob)}
		if strings.TrimSpace(glob) == "" || !doublestar.ValidatePattern(rule.glob) {
			return nil, schemas.Setup("bad_flag", "--deny-path %q is not a valid glob", glob).Fix("write it like 'secrets/**' or '*.pem'")
		}
		if err := CheckOneGlob("--deny-path", glob); err != nil {
			return nil, err
		}
		p.denied = append(p.denied, rule)
	}
	return p, nil
}

// CheckOneGlob refuses a comma-separated list, which as one glob would match nothing and so guard nothing.
func CheckOneGlob(flag, glob string) error {
	depth := 0
	for _, c := range strings.ReplaceAll(glob, `\,`, "") {
		switch {
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		case c == ',' && depth == 0:
			return schemas.Setup("bad_flag", "%s takes one glob, and %q looks like a list", flag, glob).
				Fix(`repeat %s for each, or write \, for a comma in a name`, flag)
		}
	}
	return nil
}

func (p *policy) findDeniedOutside() (found paths) {
	for _, rule := range p.denied {
		if base, _ := doublestar.SplitPattern(rule.glob); !(paths{p.dir}).hold(filepath.FromSlash(base)) {
			matches, _ := doublestar.FilepathGlob(strings.TrimSuffix(rule.glob, "/**"), doublestar.WithNoFollow())
			found = append(found, matches...)
		}
	}
	return found
}

// anchor turns a glob into one for absolute paths. As in .gitignore, a bare name matches at any depth of the workspace.
func (p *policy) anchor(glob string) string {
	glob = strings.TrimSuffix(strings.TrimSuffix(filepath.ToSlash(glob), "/"), "/**/*")
	if !strings.Contains(glob, "/") && glob != "~" {
		glob = "**/" + glob
	}
	base, pattern := doublestar.SplitPattern(glob)
	base = resolve(p.abs(base))
	if !strings.ContainsAny(pattern, `*?[{\`) {
		base, pattern = resolve(filepath.Join(base, pattern)), ""
	}
	escape := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`)
	return strings.TrimSuffix(strings.TrimSuffix(escape.Replace(filepath.ToSlash(base)), "/")+"/"+pattern, "/")
}

func (p *policy) abs(path string) string {
	if rest, ok := strings.CutPrefix(path+"/", "~/"); ok && p.home != "" {
		path = filepath.Join(p.home, rest)
	}
	if !filepath.IsAbs(path) {
		return filepath.Join(p.dir, path)
	}
	path = filepath.Clean(path)
	if rel, inside := below(p.given, path); inside && p.given != p.dir {
		return filepath.Join(p.dir, rel)
	}
	return path
}

func (p *policy) resolveAll(list []string) (resolved paths) {
	for _, path := range list {
		if path != "" {
			resolved = append(resolved, resolve(p.abs(path)))
		}
	}
	return resolved
}

// resolve follows the symbolic links in an absolute path, also when its end, or the end of a link, does not exist yet.
func resolve(path string) string {
	rest := ""
	for hops := 0; hops < 40; {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			return filepath.Join(resolved, rest)
		}
		parent := filepath.Dir(path)
		if target, err := os.Readlink(path); err == nil {
			if !filepath.IsAbs(target) {
				parent, _ = filepath.EvalSymlinks(parent) // exists, since the link does
				target = filepath.Join(parent, target)
			}
			path, hops = filepath.Clean(target), hops+1
		} else if parent == path {
			break
		} else {
			path, rest = parent, filepath.Join(filepath.Base(path), rest)
		}
	}
	return filepath.Join(path, rest)
}

// deniedByFlag applies --deny-path, which holds in every mode.
func (p *policy) deniedByFlag(path string) *refusal {
	for _, rule := range p.denied {
		glob, name := rule.glob, filepath.ToSlash(path)
		if runtime.GOOS != "linux" {
			glob, name = strings.ToLower(glob), strings.ToLower(name)
		}
		if doublestar.MatchUnvalidated(glob, name) || doublestar.MatchUnvalidated(glob+"/**", name) {
			return &refusal{"the user closed this path", "a run without --deny-path " + quote(rule.flag)}
		}
	}
	return nil
}

// closed says why a path may be neither read nor written, or returns nil.
func (p *policy) closed(path string, isDir bool) *refusal {
	if r := p.deniedByFlag(path); r != nil {
		return r
	}
	if dir := p.private.holder(path); dir != "" && !p.reopened(dir, path) {
		return &refusal{"it is private to errand", flagFull}
	}
	if dir := p.credentials().holder(path); dir != "" && !p.reopened(dir, path) {
		return &refusal{"it holds credentials", "--allow-read " + quote(path)}
	}
	if !isDir && isEnvFile(filepath.Base(path)) && !p.reopened(path, path) {
		return &refusal{".env files hold secrets", "--allow-read " + quote(path)}
	}
	if dir := gitFolder(path); dir != "" && !p.reopened(dir, path) {
		return &refusal{"file tools stay out of .git; use git itself", flagFull}
	}
	return nil
}

// reopened reports whether path is opened from within the closed folder. Opening the home folder leaves ~/.ssh closed.
func (p *policy) reopened(closed, path string) bool {
	return p.opened().within(closed).hold(path)
}

func (p *policy) opened() paths { return append(paths{p.dir}, p.readable...) }

// gitFolder returns the first .git on the way to path, or "".
func gitFolder(path string) string {
	for start, end := 0, 0; start < len(path); start = end + 1 {
		name, _, _ := strings.Cut(path[start:], separator)
		if end = start + len(name); strings.EqualFold(name, ".git") {
			return path[:end]
		}
	}
	return ""
}

func isEnvFile(name string) bool {
	if len(name) < 4 || !strings.EqualFold(name[:4], ".env") || len(name) > 4 && name[4] != '.' {
		return false
	}
	for word := range strings.SplitSeq(strings.ToLower(name), ".") {
		switch word {
		case "example", "sample", "template", "dist", "defaults", "schema":
			return false
		}
	}
	return true
}

// credentialPaths lists where well-known programs keep their keys.
func credentialPaths(p *policy, env environment) paths {
	list := paths{"/etc/shadow", "/etc/gshadow", "/etc/ssl/private", "/run/secrets"}
	add := func(base, names string) {
		if !filepath.IsAbs(base) {
			return
		}
		base = resolve(filepath.Clean(base))
		for name := range strings.FieldsSeq(names) {
			path := filepath.Join(base, name)
			if first, _, _ := strings.Cut(name, "/"); exists(filepath.Join(base, first)) {
				path = resolve(path)
			}
			if !slices.Contains(list, path) && !strings.HasPrefix(path, "/dev/") { // a history file may be a link to /dev/null
				list = append(list, path)
			}
		}
	}
	const inConfig = "gcloud gh hub glab-cli git/credentials github-copilot op rclone sops containers/auth.json google-chrome chromium"
	if p.home != "" {
		add(p.home, `.ssh .gnupg .aws .azure .kube .docker/config.json .netrc .git-credentials .npmrc .pypirc .pgpass .my.cnf
			.vault-token .password-store .terraform.d/credentials.tfrc.json .cargo/credentials .cargo/credentials.toml .gem/credentials
			.cache/huggingface/token .local/share/keyrings .claude .claude.json .codex .gemini .mozilla .bash_history .zsh_history
			.env Library/Keychains`)
		add(filepath.Join(p.home, ".config"), inConfig)
	}
	add(env.get("XDG_CONFIG_HOME"), inConfig)
	for _, name := range []string{"GOOGLE_APPLICATION_CREDENTIALS", "AWS_SHARED_CREDENTIALS_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE", "KUBECONFIG"} {
		if !slices.Contains(env.passed, name) {
			add(env.get(name), ".")
		}
	}
	return list
}

// quote writes a word so that a shell reads it back unchanged.
func quote(word string) string {
	if word != "" && !strings.ContainsAny(word, " \t\n\"'`$\\|&;<>()*?[]{}~#!") {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
