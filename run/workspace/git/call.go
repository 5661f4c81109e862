package git

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// The options that the git tool takes. None writes a file, reads one outside the repository, runs a program, or
// changes the shape of a patch. Only a list of what is allowed can hold, because git also takes abbreviations.
// One that ends in = has a value, which may be the next argument. One that ends in ? may have a value attached.
const (
	diffOptions = `-p -u -s -w -b -R -W -a -U? -M? -C? -S= -G= --patch --no-patch --unified? --stat? --numstat --shortstat --dirstat? --summary
		--compact-summary --patch-with-stat --raw --name-only --name-status --diff-filter= --find-renames? --find-copies? --no-renames
		--full-index --minimal --patience --histogram --diff-algorithm= --ignore-all-space --ignore-space-change --ignore-space-at-eol
		--ignore-cr-at-eol --ignore-blank-lines --function-context --abbrev? --text --pickaxe-regex --no-color --no-ext-diff --no-textconv
		--quiet `
	logOptions = diffOptions +
		`-n= -i -E -F -m -c -g --cc --max-count= --skip= --oneline --pretty? --format? --date= --abbrev-commit --no-abbrev-commit
		--decorate? --no-decorate --all --branches? --tags? --remotes? --not --since= --after= --until= --before= --author= --committer= --grep=
		--all-match --invert-grep --regexp-ignore-case --merges --no-merges --first-parent --follow --reverse --topo-order --date-order
		--left-right --cherry-pick --ancestry-path --full-history --parents --relative-date --walk-reflogs --no-walk --no-notes `
)

func optionsOf(name string) string {
	switch name {
	case "status":
		return "-s -b -u? --short --long --branch --porcelain? --untracked-files? --ignored? --show-stash --no-renames"
	case "diff":
		return diffOptions + "--cached --staged --merge-base --exit-code"
	case "show":
		return logOptions
	case "log":
		return logOptions + "--graph"
	case "add":
		return "-A -u -N -n -v -f --all --update --intent-to-add --dry-run --verbose --force --renormalize"
	case "commit":
		return `-a -m= -q -s -n -o --all --message= --quiet --signoff --no-verify --only --amend --no-edit --allow-empty --author= --date=
			--fixup= --reset-author --no-gpg-sign --dry-run`
	}
	return ""
}

// Call is a checked use of the git tool.
type Call struct {
	Name     string
	Options  []string // with their values
	Operands []string // revisions or paths
	Paths    []string // after --
	seen     []string // the names of Options
	divided  bool
}

// Parse checks the arguments of the git tool. Its errors are written for the model.
func Parse(args []string) (Call, error) {
	if len(args) > 0 && args[0] == "--no-pager" {
		args = args[1:]
	}
	if len(args) == 0 || optionsOf(args[0]) == "" {
		return Call{}, errors.New("the first argument must be status, diff, log, show, add or commit; for anything else use the shell")
	}
	call, known := Call{Name: args[0]}, strings.Fields(optionsOf(args[0]))
	for rest := args[1:]; len(rest) > 0; rest = rest[1:] {
		arg := rest[0]
		if arg == "--" {
			call.Paths, call.divided = rest[1:], true
			break
		}
		if !strings.HasPrefix(arg, "-") {
			call.Operands = append(call.Operands, arg)
			continue
		}
		names, needsValue := parseOption(arg, known)
		if names == nil {
			return Call{}, fmt.Errorf("the git tool does not take %s with %s; leave it out, or use the shell", arg, call.Name)
		}
		call.Options, call.seen = append(call.Options, arg), append(call.seen, names...)
		if needsValue {
			rest = rest[1:]
			if len(rest) == 0 {
				return Call{}, fmt.Errorf("%s needs a value", arg)
			}
			call.Options = append(call.Options, rest[0])
		}
	}
	if call.has("--graph") && call.has("-p", "-u", "-U", "-c", "--cc", "--patch", "--unified", "--patch-with-stat") {
		return Call{}, errors.New("the git tool does not take --graph together with patches; ask for them apart")
	}
	if call.Name == "commit" && !call.has("-m", "--message", "--no-edit", "--fixup", "--dry-run") {
		return Call{}, errors.New("commit needs a message: pass -m and the text")
	}
	return call, nil
}

// parseOption returns the options in one argument, or nil if any is unknown, and whether the next argument is a value.
func parseOption(arg string, known []string) (names []string, needsValue bool) {
	has := func(option string) bool { return slices.Contains(known, option) }
	if strings.HasPrefix(arg, "--") {
		name, _, attached := strings.Cut(arg, "=")
		if has(name+"=") || has(name+"?") || has(arg) || arg == "--color=never" {
			return []string{name}, has(name+"=") && !attached
		}
		return nil, false
	}
	if len(arg) > 1 && has("-n=") && strings.Trim(arg[1:], "0123456789") == "" {
		return []string{"-n"}, false
	}
	for i := 1; i < len(arg); i++ {
		name := "-" + arg[i:i+1]
		names = append(names, name)
		if has(name+"=") || has(name+"?") {
			return names, has(name+"=") && i == len(arg)-1
		} else if !has(name) {
			return nil, false
		}
	}
	return names, false
}

func (c Call) has(options ...string) bool {
	return slices.ContainsFunc(options, func(option string) bool { return slices.Contains(c.seen, option) })
}

// Changes reports whether the call writes to the repository.
func (c Call) Changes() bool { return c.Name == "add" || c.Name == "commit" }

// Selects reports whether a call of add names anything to add.
func (c Call) Selects() bool {
	return len(c.Operands)+len(c.Paths) > 0 || c.has("-A", "--all", "-u", "--update")
}

// Args returns the arguments for git, with options that keep patches in the form that PatchFilter reads, whatever the config says.
func (c Call) Args() []string {
	args := []string{"-c", "color.ui=never", "-c", "core.quotePath=false", "-c", "diff.suppressBlankEmpty=false", c.Name}
	if c.Name != "status" && !c.Changes() {
		args = append(args, "--no-color", "--no-relative", "--src-prefix=a/", "--dst-prefix=b/")
	}
	args = slices.Concat(args, c.Options, c.Operands)
	if c.divided {
		args = append(append(args, "--"), c.Paths...)
	}
	return args
}
