package interpreter

import (
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// namedTuple is a tuple whose items also have names.
type namedTuple struct {
	starlark.Tuple
	names []string
}

func makeNamedTuple(c call) (starlark.Value, error) {
	var tuple namedTuple
	for _, pair := range c.kwargs {
		tuple.names, tuple.Tuple = append(tuple.names, string(pair[0].(starlark.String))), append(tuple.Tuple, pair[1])
	}
	return &tuple, nil
}

func (t *namedTuple) CompareSameType(op syntax.Token, other starlark.Value, depth int) (bool, error) {
	return t.Tuple.CompareSameType(op, other.(*namedTuple).Tuple, depth)
}

func (*namedTuple) Type() string          { return "named tuple" }
func (t *namedTuple) AttrNames() []string { return t.names }

func (t *namedTuple) Attr(name string) (starlark.Value, error) {
	if i := slices.Index(t.names, name); i >= 0 {
		return t.Tuple[i], nil
	}
	return nil, nil
}

// callableDict is os.environ, which works both as a dict and as a function that returns it.
type callableDict struct{ *starlark.Dict }

func (d callableDict) CompareSameType(op syntax.Token, other starlark.Value, depth int) (bool, error) {
	return d.Dict.CompareSameType(op, other.(callableDict).Dict, depth)
}

func (callableDict) Type() string { return "environ" }
func (callableDict) Name() string { return "environ" }

func (d callableDict) CallInternal(*starlark.Thread, starlark.Tuple, []starlark.Tuple) (starlark.Value, error) {
	return d.Dict, nil
}

// generator iterates over what a function returns, until that is None.
type generator struct {
	starlark.Value // the function
	session        *session
}

func (s *session) generate(c call) (starlark.Value, error) { return &generator{c.args[0], s}, nil }

func (*generator) String() string               { return "<generator>" }
func (*generator) Type() string                 { return "generator" }
func (g *generator) Iterate() starlark.Iterator { return g }
func (*generator) Done()                        {}

func (g *generator) Next(into *starlark.Value) bool {
	value, err := starlark.Call(g.session.thread(), g.Value, nil, nil)
	if err != nil {
		g.session.thread().Cancel(reason(err)) // An iterator has no other way to fail.
	}
	*into = value
	return err == nil && value != starlark.None
}

// headers is a dict with lower-case keys, which are found in any case.
type headers struct{ *starlark.Dict }

func (headers) Type() string { return "headers" }

func (h headers) CompareSameType(op syntax.Token, other starlark.Value, depth int) (bool, error) {
	return h.Dict.CompareSameType(op, other.(headers).Dict, depth)
}

func (h headers) Get(key starlark.Value) (starlark.Value, bool, error) {
	name, _ := starlark.AsString(key)
	return h.Dict.Get(starlark.String(strings.ToLower(name)))
}

func (h headers) Attr(name string) (starlark.Value, error) {
	if name != "get" {
		return h.Dict.Attr(name)
	}
	return builtin(name, func(c call) (starlark.Value, error) {
		var key, fallback starlark.Value = starlark.None, starlark.None
		err := c.unpack("key", &key, "default?", &fallback)
		if value, found, _ := h.Get(key); found {
			return value, err
		}
		return fallback, err
	}), nil
}
