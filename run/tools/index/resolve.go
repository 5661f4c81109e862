package index

import (
	"cmp"
	"path"
	"strings"

	"github.com/errand/errand/run/internal/outline"
)

// A unit is what an import names: a file, or for Go and Java's wildcards a folder, written with a final slash.
func folderUnit(dir string) string { return dir + "/" }

// resolver turns imports into units of the project, by each language's usual rules.
type resolver struct {
	units map[string]bool
	// places says where a name leads: a Go module, crate, package or alias, a Python top-level module, or a Java class or package.
	places map[placeName][]string
}

type placeName struct {
	language outline.Language
	name     string
}

func newResolver(files []*file) *resolver {
	r := &resolver{units: make(map[string]bool, len(files)), places: map[placeName][]string{}}
	for _, f := range files {
		r.units[f.path] = true
	}
	for _, f := range files {
		dir, name := path.Dir(f.path), path.Base(f.path)
		switch f.language {
		case outline.Go:
			r.units[folderUnit(dir)] = true
		case outline.Python:
			r.addPython(dir, name)
		case outline.Java:
			r.add(outline.Java, strings.TrimSuffix(name, ".java"), f.path)
			if !r.units[folderUnit(dir)] {
				r.units[folderUnit(dir)] = true
				r.add(outline.Java, path.Base(dir), folderUnit(dir))
			}
		case "":
			r.addManifest(dir, name, f.imports)
		}
	}
	return r
}

func (r *resolver) add(language outline.Language, name, place string) {
	key := placeName{language, name}
	r.places[key] = append(r.places[key], place)
}

// addPython notes each package that is not inside another, wherever it lies.
func (r *resolver) addPython(dir, name string) {
	if name == "__init__.py" && !r.units[path.Join(dir, "../__init__.py")] {
		r.add(outline.Python, path.Base(dir), path.Dir(dir))
	}
}

func (r *resolver) addManifest(dir, name, entries string) {
	language := outline.Script
	switch name {
	case "go.mod":
		language = outline.Go
	case "Cargo.toml":
		language = outline.Rust
	}
	for entry := range lines(entries) {
		if alias, place, ok := strings.Cut(entry, "\t"); ok {
			r.add(language, alias, path.Join(dir, place))
		}
	}
}

// resolve returns the unit that an import of a file names, or "" if it is outside the project.
func (r *resolver) resolve(from *file, name string) string {
	dir := path.Dir(from.path)
	switch from.language {
	case outline.Go:
		if unit := r.byPrefix(outline.Go, dir, name, func(place string) string { return r.first(place, "/") }); unit != "" {
			return unit
		}
		return r.nearest(outline.Go, "std", dir, func(place string) string { return r.first(path.Join(place, name), "/") })
	case outline.Python:
		return r.python(dir, name)
	case outline.Script:
		if strings.HasPrefix(name, ".") {
			return r.script(path.Join(dir, name))
		}
		return r.byPrefix(outline.Script, dir, name, r.script)
	case outline.Java:
		return r.java(dir, name)
	case outline.Rust:
		return r.rust(from.path, name)
	}
	return ""
}

func (r *resolver) first(stem string, endings ...string) string {
	for _, ending := range endings {
		if stem == "." && len(ending) > 1 && ending[0] == '/' && r.units[ending[1:]] {
			return ending[1:]
		}
		if r.units[stem+ending] {
			return stem + ending
		}
	}
	return ""
}

// nearest tries each place of a name, and of those that give a unit takes the closest to dir.
func (r *resolver) nearest(language outline.Language, name, dir string, try func(place string) string) (best string) {
	bestShared := -1
	for _, place := range r.places[placeName{language, name}] {
		shared := 0
		for shared < min(len(place), len(dir)) && place[shared] == dir[shared] {
			shared++
		}
		if shared <= bestShared {
			continue
		}
		if unit := try(place); unit != "" {
			best, bestShared = unit, shared
		}
	}
	return best
}

// byPrefix resolves a name with slashes through the longest known start of it.
func (r *resolver) byPrefix(language outline.Language, dir, name string, try func(place string) string) string {
	for end := len(name); ; end = max(strings.LastIndexByte(name[:end], '/'), 0) {
		unit := r.nearest(language, name[:end], dir, func(place string) string { return try(path.Join(place, name[end:])) })
		if unit != "" || end == 0 {
			return unit
		}
	}
}

func (r *resolver) script(stem string) string {
	unit := r.first(stem, "", ".ts", ".tsx", ".js", ".jsx", ".d.ts", ".mjs", ".cjs", "/index.ts", "/index.tsx", "/index.js", "/index.jsx")
	if unit != "" {
		return unit
	}
	// TypeScript imports a source by the name of its output.
	if before, ok := strings.CutSuffix(strings.TrimSuffix(stem, "x"), "js"); ok {
		return r.first(before, "ts", "tsx")
	}
	return ""
}

func (r *resolver) python(dir, name string) string {
	dotted := strings.TrimLeft(name, ".")
	module := strings.ReplaceAll(dotted, ".", "/")
	// The last part may be a module, or a name inside one.
	top, _, _ := strings.Cut(dotted, ".")
	under := func(base string) string {
		unit := r.first(path.Join(base, module), ".py", "/__init__.py", ".pyi")
		if unit == "" && (dotted != name || module != dotted) {
			unit = r.first(path.Join(base, path.Dir(module)), ".py", "/__init__.py", ".pyi")
		}
		return unit
	}
	if dots := len(name) - len(dotted); dots > 0 {
		return under(path.Join(dir, strings.Repeat("../", dots-1)))
	}
	for base := dir; ; base = path.Dir(base) {
		if base == "." || !r.units[base+"/__init__.py"] {
			if unit := under(base); unit != "" {
				return unit
			}
		}
		if base == "." {
			break
		}
	}
	return cmp.Or(r.nearest(outline.Python, top, dir, under), under("src"))
}

// java tries the name, and then shorter ones, since an import may name a member or an inner class.
func (r *resolver) java(dir, name string) string {
	for stem := strings.ReplaceAll(strings.TrimSuffix(name, ".*"), ".", "/"); stem != "." && stem != "/"; stem = path.Dir(stem) {
		class, folder := "/"+stem+".java", "/"+stem+"/"
		unit := r.nearest(outline.Java, path.Base(stem), dir, func(place string) string {
			if rooted := "/" + place; strings.HasSuffix(rooted, class) || len(stem)+2 == len(name) && strings.HasSuffix(rooted, folder) {
				return place
			}
			return ""
		})
		if unit != "" {
			return unit
		}
	}
	return ""
}

func (r *resolver) rust(from, name string) string {
	parts, dir := strings.Split(name, "::"), path.Dir(from)
	module := strings.TrimSuffix(from, ".rs") // This folder holds the file's submodules.
	if base := path.Base(module); base == "mod" || base == "lib" || base == "main" {
		module = dir
	}
	deepest := func(base string, parts []string) string {
		for n := len(parts); n > 0; n-- {
			if unit := r.first(path.Join(base, path.Join(parts[:n]...)), ".rs", "/mod.rs"); unit != "" {
				return unit
			}
		}
		return ""
	}
	inside := func(base string) string {
		return cmp.Or(deepest(base, parts[1:]), r.first(base, ".rs", "/mod.rs", "/lib.rs", "/main.rs"))
	}
	switch parts[0] {
	case "crate":
		for dir != "." && r.first(dir, "/lib.rs", "/main.rs") == "" {
			dir = path.Dir(dir)
		}
		return inside(dir)
	case "self":
		// A test, example or binary is a crate's root under any name.
		return cmp.Or(deepest(module, parts[1:]), deepest(dir, parts[1:]))
	case "super":
		for module = path.Dir(module); len(parts) > 1 && parts[1] == "super"; parts = parts[1:] {
			module = path.Dir(module)
		}
		return inside(module)
	}
	return cmp.Or(deepest(module, parts), r.nearest(outline.Rust, parts[0], dir, inside))
}
