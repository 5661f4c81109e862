package sandbox

import (
	_ "embed"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/internal/lazy"
	"github.com/errand/errand/run/workspace/policy"
	"github.com/errand/errand/run/workspace/sandbox/supervisor"
	"github.com/errand/errand/schemas"
)

//go:embed notes.txt
var notes string

// note returns one of the notes, for the end of a command's output.
func note(name string, args ...any) string {
	_, text, _ := strings.Cut("\n"+notes, "\n"+name+": ")
	text, _, _ = strings.Cut(text, "\n")
	return "\n[sandbox: " + fmt.Sprintf(text, args...) + "]\n"
}

// report is note for a cause that the user must hear of too.
func (b *Sandbox) report(name string, args ...any) string {
	text := note(name, args...)
	if b.options.Warn != nil {
		b.options.Warn(strings.Trim(text, "\n[]"))
	}
	return text
}

// SkippedHooks tells the user that a commit was made without hooks, and returns the same for the model.
func (b *Sandbox) SkippedHooks(names []string) string {
	return b.report("hooks", strings.Join(names, ", "))
}

// withheldIn returns a variable that text names and commands do not get, or "".
func (b *Sandbox) withheldIn(text string) string {
	for _, name := range b.policy.Env.Withheld() {
		if strings.Contains(text, name) && regexp.MustCompile(`\b`+regexp.QuoteMeta(strings.ToValidUTF8(name, ""))+`\b`).MatchString(text) {
			return name
		}
	}
	return ""
}

// quotedSource matches a line of source that a compiler shows, by its number or by the marks below it. Its words are not the error's.
var quotedSource = lazy.Regexp(`(?m)^ *\d+ +\| .*$|^.*\r?\n[ \t|]*[~^]*\^[~^]*\r?$`)

// explain returns a note for output that reads like the sandbox's doing.
// The kernel refuses silently, and a model that is not told why would try again.
func (b *Sandbox) explain(outcome *Outcome, s *session, c Command, terms Terms) string {
	const notExecutable = 126 // Shells call this "permission denied" too.
	if path := b.closedPathIn(outcome, s); path != "" {
		return note("home", policy.Quote(path))
	}
	said := outcome.Output
	if outcome.ExitCode != 0 {
		said = quotedSource().ReplaceAllString(said, "")
	}
	output := strings.ToLower(said)
	mentions := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(output, strings.ToLower(phrase)) })
	}
	// Git goes on after some of these, and may exit with 0.
	if path := b.unchangedOutside(outcome.Output, s); path != "" {
		return b.report("outside_checkout", policy.Quote(path), policy.Quote(b.policy.Top))
	}
	switch {
	case mentions("error: unable to unlink old", "warning: unable to unlink") &&
		mentions("device or resource busy", "read-only file system") && s.access != schemas.ReadOnly:
		return b.report("half_checkout")
	case mentions("could not write config file", "update of config-file failed", "unable to write upstream branch") &&
		s.access != schemas.ReadOnly:
		return b.report("git_config")
	case outcome.ExitCode == 0 || outcome.ExitCode == notExecutable:
		return ""
	case mentions("gpg failed to sign", "fatal: failed to write commit object") && mentions("gpg", "key"):
		return b.report("signing")
	}
	if name := b.withheldIn(outcome.Output + "\n" + c.String()); name != "" {
		return b.report("withheld", name)
	}
	if text := b.explainClosedRead(outcome.Output, s, c); text != "" {
		return text
	}
	switch closed := !b.policy.Permissions.AllowNetwork; {
	case closed && mentions("network is unreachable", "could not resolve host", "couldn't resolve host", "failure in name resolution",
		"eai_again", "enetunreach", "dial tcp: lookup", "could not translate host name", "unknownhostexception", "unknown host "),
		b.offline() && mentions("goproxy=off", "enotcached", "offline mode", "--offline", "no_offline",
			"no matching distribution", "network connectivity is disabled", "network was disabled"):
		return note("network")
	case closed && mentions(refusedPhrases...) && portsIn(output) == nil:
		return note("port")
	case !mentions("read-only file system", "device or resource busy") && (s.level == supervisor.Namespaces || !mentions("permission denied")):
		return ""
	case s.access == schemas.ReadOnly:
		return note("read_only")
	}
	return b.explainWrite(output, s, terms)
}

// explainWrite returns the note for a refused write. The output is in lower case.
func (b *Sandbox) explainWrite(output string, s *session, terms Terms) string {
	b.mu.Lock() // Another command may be adding to them.
	closed := s.tree.closed
	b.mu.Unlock()
	for _, path := range closed {
		if name, _ := files.Below(b.policy.Dir, path); name != "" && strings.Contains(output, strings.ToLower(name)) {
			return note("closed_write", policy.Quote(name))
		}
	}
	for _, path := range terms.ReadOnly {
		if strings.Contains(output, strings.ToLower(filepath.Base(path))) {
			return note("unkept", policy.Quote(path))
		}
	}
	for _, path := range b.policy.Writable {
		if !files.Exists(path) && strings.Contains(output, strings.ToLower(path)) {
			return note("missing", policy.Quote(path))
		}
	}
	return note("write")
}

var refusedCheckout = lazy.Regexp(`(?m)(?:error|warning|fatal): ` +
	`(?:unable to (?:unlink(?: old)?|create (?:file|symlink))|cannot create directory at) ` +
	`'?(.+?)'?: (?:Permission denied|Read-only file system)`)

// unchangedOutside returns a file of the repository that git failed to change because it is outside the workspace, or "".
func (b *Sandbox) unchangedOutside(output string, s *session) string {
	if b.policy.Top == b.policy.Dir || s.access == schemas.ReadOnly {
		return ""
	}
	for _, match := range refusedCheckout().FindAllStringSubmatch(output, 100) {
		// Git names the file from the top of the repository, wherever it was started.
		if path := files.Join(b.policy.Top, match[1]); files.Within(b.policy.Top, path) && !s.writable.Hold(filepath.Dir(path)) {
			return path
		}
	}
	return ""
}

// explainClosedRead returns a note if the output names a closed path as refused. Landlock gives reads and writes the same error.
func (b *Sandbox) explainClosedRead(output string, s *session, c Command) string {
	if s.level != supervisor.Landlock {
		return ""
	}
	for line := range strings.Lines(output) {
		if !strings.Contains(strings.ToLower(line), "permission denied") {
			continue
		}
		for word := range strings.FieldsFuncSeq(line, endsPath) {
			if path := files.Join(c.Dir, word); files.Exists(path) && s.unreadable.Hold(files.Real(path)) {
				if refusal := b.policy.Hidden(s.access, files.Real(path), files.IsDir(path)); refusal != nil {
					return note("closed", policy.Quote(word), refusal.Reason, refusal.Flag)
				}
			}
		}
	}
	return ""
}

func endsPath(c rune) bool { return strings.ContainsRune(" \t\n:,()'\"`‘’", c) }

// closedPathIn returns a path in the closed home folder that exists, and that the output reports as missing or refused.
func (b *Sandbox) closedPathIn(outcome *Outcome, s *session) string {
	if s.home == "" || outcome.ExitCode == 0 && !strings.Contains(outcome.Output, b.policy.Home) {
		return ""
	}
	for line := range strings.Lines(outcome.Output) {
		lower := strings.ToLower(line)
		if !slices.ContainsFunc([]string{"no such file", "permission denied", "not found", "enoent", "eacces", "cannot find", "can't open"},
			func(phrase string) bool { return strings.Contains(lower, phrase) }) {
			continue
		}
		for word := range strings.FieldsFuncSeq(line, endsPath) {
			if filepath.IsAbs(word) || strings.HasPrefix(word, "../") {
				if path := files.Real(b.policy.Abs(word)); s.closedInHome(path) && files.Exists(path) && !b.policy.Private.Hold(path) {
					return path
				}
			}
		}
	}
	return ""
}
