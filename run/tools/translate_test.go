package tools

import (
	"strings"
	"testing"
)

func TestOtherAgentsCalls(t *testing.T) {
	b := newBench(t, nil)
	for given, want := range map[string]string{
		`Read {"file_path":"a","offset":2}`:                                               `read {"offset":2,"path":"a"}`,
		`functions.read_file {"filePath":"a","start_line":"3","end_line":5}`:              `read {"limit":3,"offset":"3","path":"a"}`,
		`str_replace_based_edit_tool {"command":"view","path":"a","view_range":[2,-1]}`:   `read {"offset":2,"path":"a"}`,
		`str_replace_editor {"command":"create","path":"a","file_text":"x"}`:              `write {"content":"x","path":"a"}`,
		`str_replace_editor {"command":"insert","path":"a","insert_line":1,"new_str":""}`: `text_edit {"insert_line":1,"new_text":"","path":"a"}`,
		`MultiEdit {"file_path":"a","edits":[{"old_string":"1","new_string":"2"}]}`:       `text_edit {"edits":[{"new_text":"2","old_text":"1"}],"path":"a"}`,
		`Grep {"pattern":"x","-i":true,"-n":true,"-C":2,"output_mode":"content"}`:         `grep {"context":2,"pattern":"(?i)x"}`,
		`Bash {"command":"ls","timeout":60000,"run_in_background":false}`:                 `bash {"command":"ls","timeout":60}`,
		`shell {"command":["bash","-lc","ls | wc"],"workdir":".","timeout_ms":1500}`:      `bash {"command":"ls | wc","timeout":1.5}`,
		`shell {"command":["echo","a; rm b"]}`:                                            `bash {"command":"echo 'a; rm b'"}`,
		`exec_command {"cmd":"ls","workdir":"/a b; c","yield_time_ms":1}`:                 `bash {"command":"cd '/a b; c' || exit\nls"}`,
		`git {"args":"commit -m 'a b' *.go"}`:                                             `git {"args":["commit","-m","a b","*.go"]}`,
		"apply_patch *** Begin Patch":                                                     `apply_patch {"input":"*** Begin Patch"}`,
		`Grep {"pattern":"x","-A":3,"-B":1,"type":"py"}`:                                  `grep {"context":3,"glob":"*.{py,pyi}","pattern":"x"}`,
		`Grep {"pattern":"x","-B":2}`:                                                     `grep {"context":2,"pattern":"x"}`,
		// These have no clear meaning, or need no change.
		`bash {"timeout": 3600, "command": "ls"}`:       "",
		`git {"args":"log $(id)"}`:                      "",
		`grep {"pattern":"x","type":"nosuch"}`:          "",
		`git {"args":"log > a"}`:                        "",
		`read {"file_path":"a","path":"b"}`:             "",
		`bash {"command":"a","run_in_background":true}`: "",
		`str_replace_editor {"command":"undo_edit"}`:    "",
		`server__read {"file_path":"a"}`:                "",
		`read {"path":`:                                 "",
	} {
		name, arguments, _ := strings.Cut(given, " ")
		name, arguments = b.Translate(name, arguments)
		if got := name + " " + arguments; got != want && (want != "" || got != given) {
			t.Errorf("%s:\n got %s\nwant %s", given, got, want)
		}
	}
}

func FuzzTranslate(f *testing.F) {
	f.Add("Read", `{"view_range":[1,2],"":1}`)
	f.Add("shell", `{"command":["a"],"workdir":"b"}`)
	f.Add("git", `{"args":"a 'b'"}`)
	f.Add("bash", "cd a && apply_patch <<E && b\n*** Begin Patch\nE")
	b := newBench(f, nil)
	f.Fuzz(func(t *testing.T, name, arguments string) {
		own, translated := b.Translate(name, arguments)
		if _, builtIn := otherToolNames[own]; !builtIn && (own != name || translated != arguments) {
			t.Errorf("a call of no built-in tool became %s %s", own, translated)
		}
		if found, err := findShellPatch(arguments); found != nil && (err != nil || found.patch == "") {
			t.Errorf("got %+v and %v", found, err)
		}
	})
}
