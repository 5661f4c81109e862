package interpreter

import (
	"cmp"
	"embed"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"
	"go.starlark.net/syntax"
)

//go:embed modules/*.star
var sources embed.FS

const (
	// libraryPrefix marks the files of built-in modules, which backtraces leave out.
	libraryPrefix = "library:"
	maxFrames     = 10
)

// session is the state of the interpreter.
type session struct {
	parent *parent
	// builtins are what scripts start with, and library is what the built-in modules see.
	builtins, library, globals starlark.StringDict
	modules                    map[string]starlark.StringDict
	files                      map[string]string
	unsaved                    []*file
}

// readyModules are those that need no load.
func readyModules() []string {
	return []string{"os", "glob", "re", "json", "math", "base64", "subprocess", "requests", "shutil", "signal", "tempfile", "time", "tools"}
}

func newSession(p *parent) *session {
	s := &session{parent: p, modules: nativeModules(), builtins: maps.Clone(starlark.Universe)}
	maps.Copy(s.builtins, s.scriptBuiltins())
	for _, name := range readyModules() {
		s.builtins[name] = &module{s, name}
	}
	s.library, s.globals = maps.Clone(s.builtins), maps.Clone(s.builtins)
	maps.Copy(s.library, s.libraryBuiltins())
	s.globals[globalsName] = liveGlobals{s.globals}
	return s
}

// perform does a job. Files that it wrote are saved however it ends.
func (s *session) perform(thread *starlark.Thread, job Message) Message {
	thread.Print = func(_ *starlark.Thread, text string) { s.parent.print(text + "\n") }
	thread.Load = s.load
	done := Message{Op: Done}
	var err error
	if job.Op == Run {
		err = s.run(thread, job.Value)
		done.Value, _ = json.Marshal(s.names())
	} else {
		done.Value, err = s.call(thread, job.Value)
	}
	if err != nil {
		done.Error = backtrace(err)
	}
	if err := s.save(); err != nil {
		done.Error = strings.TrimSpace(done.Error + "\nError: " + err.Error())
	}
	return done
}

func (s *session) run(thread *starlark.Thread, encoded []byte) error {
	var chunk Chunk
	if err := json.Unmarshal(encoded, &chunk); err != nil {
		return err
	}
	s.files = chunk.Files
	file, err := Parse(chunk.Name, chunk.Code)
	if err != nil {
		return err
	}
	echoLastValue(file)
	extendTypes(file)
	file.Stmts = assignLive(file.Stmts)
	program, err := starlark.FileProgram(file, func(string) bool { return true })
	if err == nil {
		_, err = program.Init(thread, s.globals)
	}
	return err
}

func (s *session) call(thread *starlark.Thread, encoded []byte) ([]byte, error) {
	var invocation Invocation
	if err := json.Unmarshal(encoded, &invocation); err != nil {
		return nil, err
	}
	arguments, err := fromJSON(thread, invocation.Arguments)
	if err != nil {
		return nil, err
	}
	function := cmp.Or(s.globals[invocation.Function], starlark.Value(starlark.None))
	result, err := starlark.Call(thread, function, slices.Collect(arguments.(*starlark.List).Elements()), nil)
	if err != nil {
		return nil, err
	}
	return toJSON(thread, result)
}

// names returns the globals that scripts have defined.
func (s *session) names() []string {
	return slices.DeleteFunc(s.globals.Keys(), func(name string) bool { return s.builtins.Has(name) || name == globalsName })
}

// load gives load("os.star", "os") the module, and load("os.star", "listdir") its member.
func (s *session) load(thread *starlark.Thread, path string) (starlark.StringDict, error) {
	if code, own := s.files[path]; own {
		return s.evaluate(thread, path, code, s.builtins)
	}
	name := strings.TrimSuffix(path, ".star")
	members, err := s.members(thread, name)
	members = maps.Clone(members)
	if err == nil {
		members[strings.TrimPrefix(name, "os.")] = &module{s, name}
	}
	return members, err
}

func (s *session) members(thread *starlark.Thread, name string) (starlark.StringDict, error) {
	if members, loaded := s.modules[name]; loaded {
		return members, nil
	}
	if members := s.modules[libraryPrefix+name]; members != nil {
		return members, nil
	}
	code, err := sources.ReadFile("modules/" + name + ".star")
	if err != nil {
		return nil, errors.New("there is no such module")
	}
	return s.evaluate(thread, libraryPrefix+name, string(code), s.library)
}

// evaluate runs a module's file once.
func (s *session) evaluate(thread *starlark.Thread, name, code string, predeclared starlark.StringDict) (starlark.StringDict, error) {
	if members, seen := s.modules[name]; seen && members == nil {
		return nil, errors.New("the files load each other in a circle")
	} else if seen {
		return members, nil
	}
	file, err := Parse(name, code)
	if err != nil {
		return nil, err
	}
	extendTypes(file)
	program, err := starlark.FileProgram(file, predeclared.Has)
	if err != nil {
		return nil, err
	}
	s.modules[name] = nil
	members, err := program.Init(thread, predeclared)
	s.modules[name] = members
	if err != nil {
		delete(s.modules, name)
	}
	return members, err
}

func (s *session) thread() *starlark.Thread { return s.parent.current.Load().thread }

// module is a built-in module, which loads on first use.
type module struct {
	session *session
	name    string
}

func (m *module) String() string        { return "<module " + m.name + ">" }
func (m *module) Type() string          { return "module " + m.name }
func (m *module) Freeze()               {}
func (m *module) Truth() starlark.Bool  { return true }
func (m *module) Hash() (uint32, error) { return starlark.String(m.name).Hash() }

func (m *module) Attr(name string) (starlark.Value, error) {
	members, err := m.session.members(m.session.thread(), m.name)
	if fallback := members["_getattr"]; fallback != nil && !members.Has(name) {
		return starlark.Call(m.session.thread(), fallback, starlark.Tuple{starlark.String(name)}, nil)
	}
	if strings.HasPrefix(name, "_") {
		return nil, err
	}
	return members[name], err
}

func (m *module) AttrNames() []string {
	members, _ := m.session.members(m.session.thread(), m.name) // Attr reports the error.
	return slices.DeleteFunc(members.Keys(), func(name string) bool { return name[0] == '_' })
}

// object returns a value with the given attributes.
func object(kind string, attributes starlark.StringDict) starlark.Value {
	return starlarkstruct.FromStringDict(starlark.String(kind), attributes)
}

// backtrace says where in the script an error arose.
func backtrace(err error) string {
	if bad, ok := errors.AsType[syntax.Error](err); ok {
		return "Syntax error: " + bad.Error()
	}
	failure, ok := errors.AsType[*starlark.EvalError](err)
	if !ok {
		return "Error: " + err.Error()
	}
	frames := slices.DeleteFunc(failure.CallStack, func(frame starlark.CallFrame) bool {
		return frame.Pos.Line == 0 || strings.HasPrefix(frame.Pos.Filename(), libraryPrefix)
	})
	return frames[max(0, len(frames)-maxFrames):].String() + "Error: " + reason(failure)
}

func reason(err error) string {
	text := strings.TrimPrefix(strings.TrimPrefix(err.Error(), "fail: "), "Starlark computation cancelled: ")
	if name, unset := strings.CutPrefix(text, "internal error: predeclared variable "); unset {
		name = strings.TrimSuffix(name, " is uninitialized")
		return "undefined: " + name + undefinedHint(name)
	}
	return text
}
