package tools

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/errand/errand/run/tools/patch"
	"github.com/errand/errand/schemas"
)

// otherToolNames are what other agents call the built-in tools, in the form that plainName gives.
var otherToolNames = map[string][]string{
	"read":      {"read", "readfile", "view", "viewfile", "openfile", "viewimage", "ls", "listdir", "listdirectory", "listfiles"},
	"write":     {"write", "writefile", "writetofile", "createfile", "create"},
	"text_edit": {"textedit", "edit", "editfile", "replace", "strreplace", "searchreplace", "replacestringinfile", "multiedit", "insert"},
	"grep":      {"grep", "grepsearch", "searchfilecontent", "searchfiles", "rg"},
	"glob":      {"glob", "findfiles", "globfilesearch"},
	"bash": {
		"bash", "shell", "exec", "execcommand", "shellcommand", "runshellcommand",
		"runcommand", "executecommand", "executebash", "runterminalcmd", "localshell",
	},
	"git":         {"git"},
	"apply_patch": {"applypatch"},
}

// editorNames are tools whose command argument says whether they view, create or edit a file.
var editorNames = []string{"strreplacebasededittool", "strreplaceeditor", "texteditor"}

var pathNames = []string{"filepath", "absolutepath", "targetfile", "filename", "file", "dirpath", "directory", "targetdirectory"}

// otherArgumentNames are what other agents call each tool's arguments.
// The name "" lists those that ask for nothing that errand would do differently.
var otherArgumentNames = map[string]map[string][]string{
	"read":  {"path": pathNames, "offset": {"startline", "linestart"}, "limit": {"maxlines"}, "end_line": {"lineend"}, "view_range": nil},
	"write": {"path": pathNames, "content": {"contents", "filetext", "text"}},
	"text_edit": {"path": pathNames, "old_text": {"oldstring", "oldstr"}, "new_text": {"newstring", "newstr", "inserttext"},
		"replace_all": {"allowmultiple"}, "insert_line": nil, "": {"instruction"}},
	"grep": {"path": pathNames, "pattern": {"regex", "query"}, "glob": {"include", "includepattern", "filepattern"}, "context": {"c"},
		"ignore_case": {"i", "caseinsensitive"}, "output_mode": nil, "": {"n"},
		"after_context": {"a"}, "before_context": {"b"}, "type": nil},
	"glob": {"path": pathNames, "pattern": {"globpattern", "glob"}},
	"bash": {"command": {"cmd", "script"}, "workdir": {"cwd", "dirpath", "directory", "workingdirectory"}, "timeout_ms": nil,
		"run_in_background": {"isbackground"}, "": {"yieldtimems", "maxoutputtokens", "login"}},
	"git":         {"args": {"arguments", "command"}},
	"apply_patch": {"input": {"patch", "patchtext"}},
}

var withoutSeparators = strings.NewReplacer("_", "", "-", "")

// plainName drops case, separators, and a namespace such as "functions.".
func plainName(name string) string {
	name = name[strings.LastIndexAny(name, ".:")+1:]
	return withoutSeparators.Replace(strings.ToLower(name))
}

// Translate returns a call that was written for another agent's tool as a call of the built-in tool that does the same.
// Whatever has no clear meaning stays as it is, so that the tool refuses it and says why.
func (s *Set) Translate(name, arguments string) (string, string) {
	value, _ := schemas.Decode([]byte(arguments))
	given, _ := value.(map[string]any)
	before, _ := json.Marshal(given)
	args := given
	own := builtInName(name, args)
	if own == "apply_patch" && given == nil && strings.Contains(arguments, patch.Start) { // It was trained as a tool that takes plain text.
		if text, quoted := value.(string); quoted {
			arguments = text
		}
		args = map[string]any{"input": arguments}
	}
	if own == "" {
		return name, arguments
	}
	renameArguments(args, otherArgumentNames[own])
	switch own {
	case "read":
		translateRange(args)
	case "text_edit":
		if edits, ok := args["edits"].([]any); ok {
			for _, edit := range edits {
				inner, _ := edit.(map[string]any)
				renameArguments(inner, otherArgumentNames[own])
			}
		}
	case "grep":
		translateSearch(args)
	case "bash":
		s.translateCommand(name, args)
	case "git":
		if words := literalWords(args["args"]); words != nil {
			args["args"] = words
		}
	}
	for _, option := range []string{"ignore_case", "run_in_background"} {
		if args[option] == false {
			delete(args, option)
		}
	}
	if after, err := json.Marshal(args); err == nil && string(after) != string(before) {
		return own, string(after)
	}
	return own, arguments
}

// builtInName returns the tool that a call is meant for, or "". It takes an editor's command out of args.
func builtInName(name string, args map[string]any) string {
	plain := plainName(name)
	command, _ := args["command"].(string)
	if slices.Contains(editorNames, plain) && slices.Contains([]string{"view", "create", "str_replace", "insert"}, command) {
		delete(args, "command")
		plain = plainName(command)
	}
	for own, others := range otherToolNames {
		if slices.Contains(others, plain) {
			return own
		}
	}
	return ""
}

func renameArguments(args map[string]any, names map[string][]string) {
	for _, given := range slices.Sorted(maps.Keys(args)) {
		plain := plainName(given)
		for own, others := range names {
			if given == own || plain != plainName(own) && !slices.Contains(others, plain) || plain == "" {
				continue
			}
			if _, taken := args[own]; !taken {
				args[own] = args[given]
				delete(args, given)
			}
			delete(args, "")
		}
	}
}

// translateSearch gives the matching lines when only their files are asked for, since the lines name them too.
func translateSearch(args map[string]any) {
	if pattern, ok := args["pattern"].(string); ok && args["ignore_case"] == true {
		args["pattern"], args["ignore_case"] = "(?i)"+pattern, false
	}
	if args["output_mode"] == "count" {
		args["count"] = true
	}
	delete(args, "output_mode")
	// Context is the same on both sides, so the larger side decides.
	for _, side := range []string{"after_context", "before_context"} {
		if numberIn(args[side]) > numberIn(args["context"]) {
			args["context"] = args[side]
		}
		delete(args, side)
	}
	if kind, ok := args["type"].(string); ok && (args["glob"] == nil || args["glob"] == "") {
		if glob := globOfType(strings.ToLower(kind)); glob != "" {
			args["glob"] = glob
			delete(args, "type")
		}
	}
}

// globOfType returns the files that one of ripgrep's types stands for, or "" for a type that is not known.
func globOfType(kind string) string {
	switch kind {
	case "go", "java", "php", "swift", "scala", "lua", "dart", "zig", "sql", "json",
		"toml", "xml", "txt", "csv", "vue", "svelte", "cs", "tsx", "jsx", "proto":
		return "*." + kind
	case "py", "python":
		return "*.{py,pyi}"
	case "js", "javascript":
		return "*.{js,jsx,mjs,cjs,vue}"
	case "ts", "typescript":
		return "*.{ts,tsx,mts,cts}"
	case "rust", "rs":
		return "*.rs"
	case "c":
		return "*.{c,h}"
	case "cpp":
		return "*.{cpp,cc,cxx,hpp,hh,hxx,h,inl}"
	case "csharp":
		return "*.cs"
	case "ruby", "rb":
		return "{*.rb,*.gemspec,*.rake,Gemfile,Rakefile}"
	case "kotlin", "kt":
		return "*.{kt,kts}"
	case "sh":
		return "*.{sh,bash,zsh}"
	case "md", "markdown":
		return "*.{md,markdown,mdx}"
	case "yaml", "yml":
		return "*.{yaml,yml}"
	case "html":
		return "*.{html,htm}"
	case "css":
		return "*.{css,scss}"
	case "tf":
		return "*.{tf,tfvars}"
	}
	return ""
}

// translateRange turns a last line, or a pair of lines that may end in -1, into offset and limit.
func translateRange(args map[string]any) {
	if pair, _ := args["view_range"].([]any); len(pair) == 2 && args["offset"] == nil {
		args["offset"], args["end_line"] = pair[0], pair[1]
		delete(args, "view_range")
	}
	first, last := max(numberIn(args["offset"]), 1), numberIn(args["end_line"])
	if last >= first && args["limit"] == nil {
		args["limit"] = last - first + 1
	} else if last != -1 {
		return
	}
	delete(args, "end_line")
}

// numberIn returns a number that may be quoted, or 0.
func numberIn(value any) float64 {
	text, _ := value.(string)
	number, ok := value.(json.Number)
	if !ok {
		number = json.Number(text)
	}
	parsed, _ := number.Float64()
	return parsed
}

func (s *Set) translateCommand(name string, args map[string]any) {
	if words, ok := args["command"].([]any); ok {
		if script := scriptOf(words); script != "" {
			args["command"] = script
		}
	}
	if milliseconds := numberIn(args["timeout_ms"]); milliseconds > 0 && args["timeout"] == nil {
		args["timeout"] = milliseconds / 1000
		delete(args, "timeout_ms")
	} else if timeout := numberIn(args["timeout"]); timeout >= 1000 && name != "bash" { // Other agents count it in milliseconds.
		args["timeout"] = timeout / 1000
	}
	script, isScript := args["command"].(string)
	dir, isDir := args["workdir"].(string)
	quoted, err := syntax.Quote(s.w.Abs(dir), syntax.LangBash)
	if !isScript || !isDir || err != nil {
		return
	}
	delete(args, "workdir")
	if s.w.Abs(dir) != s.w.Dir() {
		args["command"] = "cd " + quoted + " || exit\n" + script
	}
}

// scriptOf returns a command that was given as a list of words, or "" if they are not all words.
func scriptOf(list []any) string {
	var words, quoted []string
	for _, item := range list {
		word, ok := item.(string)
		safe, err := syntax.Quote(word, syntax.LangBash)
		if !ok || err != nil {
			return ""
		}
		words, quoted = append(words, word), append(quoted, safe)
	}
	if len(words) == 3 && slices.Contains([]string{"bash", "sh", "zsh"}, strings.TrimPrefix(words[0], "/bin/")) &&
		(words[1] == "-c" || words[1] == "-lc") {
		return words[2]
	}
	return strings.Join(quoted, " ")
}

// literalWords splits a command line as a shell would.
// It returns nil for anything else, and for a line that a shell would expand or redirect.
func literalWords(value any) (words []string) {
	line, _ := value.(string)
	file, err := syntax.NewParser().Parse(strings.NewReader(line), "")
	if err != nil || len(file.Stmts) != 1 || len(file.Stmts[0].Redirs) > 0 || strings.HasPrefix(strings.TrimSpace(line), "[") {
		return nil
	}
	return wordsOf(file.Stmts[0])
}
