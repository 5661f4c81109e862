package index

import (
	"bytes"
	"context"
	"go/token"
	"path"
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/outline"
	"github.com/errand/errand/run/internal/parallel"
)

// graph says which files import each unit, which is a file or a package.
type graph struct {
	*resolver
	importers map[string][]string
}

func newGraph(ctx context.Context, files []*file) (*graph, error) {
	g := &graph{newResolver(files), map[string][]string{}}
	targets := make([][]string, len(files))
	// Files in one folder have many imports in common, so each batch caches what it has resolved.
	const batch = 256
	err := parallel.Each(ctx, upTo(len(files)/batch+1), func(n int) error {
		answers := map[importKey]string{}
		for i := n * batch; i < min((n+1)*batch, len(files)); i++ {
			targets[i] = g.targets(files[i], answers)
		}
		return nil
	})
	for i, units := range targets {
		for _, unit := range units {
			g.importers[unit] = append(g.importers[unit], files[i].path)
		}
	}
	return g, err
}

// importKey is an import, with all else that decides what it names.
type importKey struct {
	language   outline.Language
	from, name string
}

// targets returns the units of the project that a file imports.
func (r *resolver) targets(f *file, answers map[importKey]string) (units []string) {
	from := path.Dir(f.path)
	if f.language == outline.Rust {
		from = f.path
	}
	for name := range lines(f.imports) {
		unit, known := answers[importKey{f.language, from, name}]
		if !known {
			unit = r.resolve(f, name)
			answers[importKey{f.language, from, name}] = unit
		}
		if unit != "" && unit != f.path {
			units = append(units, unit)
		}
	}
	slices.Sort(units)
	return slices.Compact(units)
}

// importersOf returns the files that import f or the package that it is part of.
func (g *graph) importersOf(f *file) []string {
	return slices.Concat(g.importers[f.path], g.importers[packageOf(f)])
}

func (g *graph) countImporters(f *file) int {
	return len(g.importers[f.path]) + len(g.importers[packageOf(f)])
}

func packageOf(f *file) string {
	if f.language == outline.Java || f.language == outline.Go && !strings.HasSuffix(f.path, "_test.go") {
		return folderUnit(path.Dir(f.path))
	}
	return ""
}

// Users returns, for each of a file's symbols, the other files that can see the file and mention
// the symbol. It parses only the files that mention one, so it is quick without a cache too.
func (ix *Index) Users(ctx context.Context, definer string, symbols []string) (map[string][]string, error) {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	own := &file{path: definer, language: outline.LanguageOf(definer)}
	visible := func(f *file, symbol string) bool {
		return own.language != outline.Go || token.IsExported(outline.Leaf(symbol)) || sharePackage(own, f)
	}
	files, err := ix.list(ctx, func(f *file) bool {
		return isManifest(path.Base(f.path)) ||
			f.language == own.language && slices.ContainsFunc(symbols, func(symbol string) bool { return visible(f, symbol) })
	})
	if err != nil {
		return nil, err
	}
	mentioned := func(f *file, text []byte) []string {
		return slices.DeleteFunc(slices.Clone(symbols), func(symbol string) bool { return !visible(f, symbol) || !mentions(text, symbol) })
	}
	if err := ix.update(ctx, files, func(f *file, text []byte) bool { return f.language == "" || len(mentioned(f, text)) > 0 }); err != nil {
		return nil, err
	}
	resolver, uses := newResolver(files), make([][]string, len(files))
	err = parallel.Each(ctx, upTo(len(files)), func(i int) error {
		if f := files[i]; f.language != "" && f.path != definer && f.stamp != "" && resolver.sees(f, own) {
			text, _ := ix.source.Text(ctx, ix.abs(f.path))
			uses[i] = mentioned(f, text)
		}
		return nil
	})
	users := map[string][]string{}
	for i, symbols := range uses {
		for _, symbol := range symbols {
			users[symbol] = append(users[symbol], files[i].path)
		}
	}
	return users, err
}

// sees reports whether f imports own, shares its package, or imports a file above it that may pass its names on.
func (r *resolver) sees(f, own *file) bool {
	return sharePackage(own, f) || slices.ContainsFunc(r.targets(f, map[importKey]string{}), func(unit string) bool {
		dir, name := path.Split(unit)
		passesOn := strings.HasPrefix(name, "index.") || name == "__init__.py" || name == "mod.rs" || name == "lib.rs"
		return unit == own.path || unit == packageOf(own) || passesOn && strings.HasPrefix(own.path, dir)
	}) || own.language == outline.Rust && strings.HasPrefix(own.path, crateOf(f.path))
}

// crateOf returns the folder of a Rust file's crate, anywhere in which a path can be used without an import.
func crateOf(file string) string {
	if end := strings.LastIndex("/"+file, "/src/"); end >= 0 {
		return file[:end]
	}
	return file
}

func sharePackage(a, b *file) bool {
	name := func(f *file) string { return strings.Replace(path.Dir(f.path), "src/test/java", "src/main/java", 1) }
	return (a.language == outline.Go || a.language == outline.Java) && name(a) == name(b)
}

// mentions reports whether text has a symbol's name as a whole word. A constructor goes by its class.
func mentions(text []byte, symbol string) bool {
	name := []byte(outline.Leaf(strings.TrimSuffix(strings.TrimSuffix(symbol, ".__init__"), ".constructor")))
	inWord := func(i int) bool {
		return 0 <= i && i < len(text) && (isLower(text[i]) || isUpper(text[i]) || text[i] == '_' || '0' <= text[i] && text[i] <= '9')
	}
	for from := 0; from < len(text); from++ {
		skipped := bytes.Index(text[from:], name)
		if skipped < 0 {
			break
		}
		from += skipped
		if !inWord(from-1) && !inWord(from+len(name)) {
			return true
		}
	}
	return false
}

func upTo(count int) []int {
	numbers := make([]int, count)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}
