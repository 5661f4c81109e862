package interpreter

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"time"

	"go.starlark.net/lib/math"
	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"
)

// call is one call of a function that is written in Go.
type call struct {
	thread *starlark.Thread
	name   string
	args   starlark.Tuple
	kwargs []starlark.Tuple
}

type function func(call) (starlark.Value, error)

func (c call) unpack(pairs ...any) error {
	return starlark.UnpackArgs(c.name, c.args, c.kwargs, pairs...)
}

func builtin(name string, f function) *starlark.Builtin {
	return starlark.NewBuiltin(name,
		func(thread *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
			return f(call{thread, name, args, kwargs})
		})
}

func builtins(functions map[string]function) starlark.StringDict {
	values := starlark.StringDict{}
	for name, f := range functions {
		values[name] = builtin(name, f)
	}
	return values
}

func nativeModules() map[string]starlark.StringDict {
	return map[string]starlark.StringDict{
		"math": math.Module.Members,
		"json": builtins(map[string]function{"dumps": dumps, "dump": dump, "loads": loads, "load": load}),
		"base64": builtins(map[string]function{
			"b64encode": func(c call) (starlark.Value, error) {
				var data content
				err := c.unpack("s", &data)
				return starlark.Bytes(base64.StdEncoding.EncodeToString([]byte(data))), err
			},
			"b64decode": func(c call) (starlark.Value, error) {
				var text content
				if err := c.unpack("s", &text); err != nil {
					return nil, err
				}
				data, err := base64.StdEncoding.DecodeString(string(text))
				return starlark.Bytes(data), err
			},
		}),
	}
}

func (s *session) scriptBuiltins() starlark.StringDict {
	functions := map[string]function{
		"open": s.open, "catch": s.catch, "struct": makeStruct, extendName: s.extend,
		sliceName: func(c call) (starlark.Value, error) { return slicer{c.args[0], s}, nil },
		typesName: func(c call) (starlark.Value, error) { return withTypeNames(c.args[0]), nil },
		echoName: func(c call) (starlark.Value, error) {
			if text, ok := starlark.AsString(c.args[0]); ok {
				s.parent.print(text + "\n")
			} else if c.args[0] != starlark.None {
				s.parent.print(represent(c.args[0]) + "\n")
			}
			return starlark.None, nil
		},
	}
	maps.Copy(functions, pythonBuiltins())
	for _, name := range []string{"print", "sum", "round", "view_file", "isinstance", "map", "filter", "pow", "divmod", "hex", "oct", "bin"} {
		functions[name] = func(c call) (starlark.Value, error) {
			members, err := s.members(c.thread, "methods")
			if err != nil {
				return nil, err
			}
			return starlark.Call(c.thread, members["builtin_"+name], c.args, c.kwargs)
		}
	}
	values := builtins(functions)
	values["str"] = stringType{builtin("str", toString), s}
	return values
}

// libraryBuiltins are what the modules in modules/ are written on.
func (s *session) libraryBuiltins() starlark.StringDict {
	started := time.Now()
	values := builtins(map[string]function{
		"_host": s.host, "_open": s.open, "_encode": encode, "_decode": decode, "_sleep": s.sleep, "_regexp": compileRegexp,
		"_match_object": s.makeMatch, "_named": makeNamedTuple, "_generate": s.generate, "_split_time": splitTime, "_join_time": joinTime,
		"_write": func(c call) (starlark.Value, error) {
			s.parent.print(string(c.args[0].(starlark.String)))
			return starlark.None, nil
		},
		"_now":           func(call) (starlark.Value, error) { return starlark.MakeInt64(time.Now().UnixNano()), nil },
		"_elapsed":       func(call) (starlark.Value, error) { return starlark.MakeInt64(int64(time.Since(started))), nil },
		"_headers":       func(c call) (starlark.Value, error) { return headers{c.args[0].(*starlark.Dict)}, nil },
		"_callable_dict": func(c call) (starlark.Value, error) { return callableDict{c.args[0].(*starlark.Dict)}, nil },
	})
	for name, id := range map[string]func() int{
		"pid": os.Getpid, "ppid": os.Getppid, "uid": os.Getuid, "euid": os.Geteuid, "gid": os.Getgid, "egid": os.Getegid,
	} {
		values["_get"+name] = builtin("get"+name, func(c call) (starlark.Value, error) { return starlark.MakeInt(id()), c.unpack() })
	}
	values["_type_names"], values["_path"] = s.builtins[typesName], &module{s, "os.path"}
	return values
}

// content is an argument that may be a string or bytes.
type content string

func (c *content) Unpack(value starlark.Value) error {
	text, ok := textOf(value)
	if !ok {
		return errors.New("got " + value.Type() + ", want string or bytes")
	}
	*c = content(text)
	return nil
}

// host is _host(op, *blobs, **arguments). It returns the reply's value, followed in a tuple by its blobs if it has any.
func (s *session) host(c call) (starlark.Value, error) {
	arguments := starlark.NewDict(len(c.kwargs))
	for _, pair := range c.kwargs {
		_ = arguments.SetKey(pair[0], pair[1]) // A new dict takes any string as a key.
	}
	encoded, err := toJSON(c.thread, arguments)
	if err != nil {
		return nil, err
	}
	var blobs [][]byte
	for _, arg := range c.args[1:] {
		var blob content
		if err := blob.Unpack(arg); err != nil {
			return nil, err
		}
		blobs = append(blobs, []byte(blob))
	}
	if err := s.save(); err != nil {
		return nil, err
	}
	reply, err := s.parent.ask(string(c.args[0].(starlark.String)), json.RawMessage(encoded), blobs...)
	if err != nil {
		return nil, err
	}
	value, err := fromJSON(c.thread, reply.Value)
	if len(reply.Blobs) == 0 {
		return value, err
	}
	all := starlark.Tuple{value}
	for _, blob := range reply.Blobs {
		all = append(all, starlark.Bytes(blob))
	}
	return all, err
}

// catch stands in for try: it returns (value, None) or (None, message). A timeout cannot be caught.
func (s *session) catch(c call) (starlark.Value, error) {
	if len(c.args) == 0 {
		return nil, errors.New("catch: missing the function to call")
	}
	value, err := starlark.Call(c.thread, c.args[0], c.args[1:], c.kwargs)
	switch {
	case err == nil:
		return starlark.Tuple{value, starlark.None}, nil
	case s.parent.current.Load().isCancelled():
		return nil, err
	}
	return starlark.Tuple{starlark.None, starlark.String(reason(err))}, nil
}

func makeStruct(c call) (starlark.Value, error) {
	return starlarkstruct.Make(c.thread, nil, c.args, c.kwargs)
}
