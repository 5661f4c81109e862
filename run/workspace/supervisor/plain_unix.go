//go:build unix

package supervisor

import (
	"slices"
	"strings"
	"syscall"
)

// shellWords are bash's builtins and keywords. Some are also programs, which behave differently.
const shellWords = " . : alias bg bind break builtin caller case cd command compgen complete compopt continue coproc declare dirs" +
	" disown do done echo elif else enable esac eval exec exit export false fc fg fi for function getopts hash help history if" +
	" in jobs kill let local logout mapfile popd printf pushd pwd read readarray readonly return select set shift shopt source" +
	" suspend test then time times trap true type typeset ulimit umask unalias unset until wait while "

// withoutShell returns the request that bash would replace itself with, if all that bash would do is to split the script
// at its spaces and search the PATH. Starting bash is a third of the cost of a short command, which is why make does the same.
// It runs in the supervisor because only that sees the files as commands do.
func withoutShell(r Request) (_ Request, ok bool) {
	if len(r.Argv) != 3 || r.Argv[0] != "bash" || r.Argv[1] != "-c" || strings.ContainsFunc(r.Argv[2], meansMore) {
		return r, false
	}
	words := strings.Fields(r.Argv[2])
	if len(words) == 0 || strings.ContainsAny(words[0], "=/%") || words[0][0] == '-' || words[0][0] == '+' ||
		strings.Contains(shellWords, " "+words[0]+" ") {
		return r, false
	}
	search, level := "", "0"
	env := make([]string, 0, len(r.Env)+2)
	for _, variable := range r.Env {
		name, value, _ := strings.Cut(variable, "=")
		switch {
		case strings.HasPrefix(name, "BASH") || slices.Contains([]string{"SHELLOPTS", "EXECIGNORE", "IFS", "SSH_CLIENT", "SSH2_CLIENT"}, name):
			return r, false // start-up files, functions and options
		case name == "PATH":
			search = value
		case name == "SHLVL":
			level = value
			continue
		case name == "_" || name == "PS1" || name == "PS2" || name == "OLDPWD" && syscall.Access(value+"/", 0) != nil:
			continue // bash does not pass these on
		}
		env = append(env, variable)
	}
	for dir := range strings.SplitSeq(search, ":") {
		if !strings.HasPrefix(dir, "/") {
			break
		}
		// If the first match turns out not to be a program, its start fails, and bash takes over.
		if path := dir + "/" + words[0]; syscall.Access(path, 0) == nil {
			return Request{Path: path, Argv: words, Env: append(env, "SHLVL="+level, "_="+path), Dir: r.Dir}, true
		}
	}
	return r, false
}

// meansMore reports whether a character could be more to bash than itself or a gap between words.
func meansMore(c rune) bool {
	return (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && (c < '0' || c > '9') && !strings.ContainsRune(" _-+=./:,@%", c)
}
