package interpreter

import (
	"testing"

	"go.starlark.net/starlark"
)

// Each parser ends, and never panics, whatever it is given.
func FuzzParsers(f *testing.F) {
	for _, seed := range []string{`(?P<a>[]\w]{,2})(?P=a) # \`, "%(a)5.2f %", "def f(): json.load(x % 2)\nfor a, [b] in c: load('m', 'n')", "é.load\r.load", "a[1:] = type(b) in (int, [str])"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		translated := translation{rest: text, flags: verbose | asciiOnly, names: starlark.NewDict(0)}
		if translated.run(); translated.groups < translated.names.Len() {
			t.Errorf("%q has more names than groups", text)
		}
		if quoted := starlark.String(text); represent(quoted) != quoted.String() {
			t.Errorf("%q was taken for a number", text)
		}
		_, _ = interpolate(text, starlark.Tuple{starlark.MakeInt(1), starlark.String("a")})
		if file, err := Parse("fuzz", text); err == nil {
			extendTypes(file)
			file.Stmts = assignLive(file.Stmts)
			_, _ = starlark.FileProgram(file, func(string) bool { return true })
		}
	})
}
