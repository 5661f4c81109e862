package index

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/outline"
	"github.com/errand/errand/run/internal/text"
)

// How much of each list is shown.
const (
	shownFolders     = 60
	shownNames       = 12
	shownFiles       = 15
	shownSymbols     = 8
	shownImporters   = 40
	shownDefinitions = 300
)

// ErrNotIndexed says that a path is ignored, empty or outside the index's root.
var ErrNotIndexed = errors.New("no files there are indexed")

// Map describes the file or folder at place, which is "." or a path below the root with slashes.
// With a query, it ranks a folder's files instead.
func (ix *Index) Map(ctx context.Context, place, query string) (string, error) {
	all, err := ix.refresh(ctx)
	if err != nil {
		return "", err
	}
	prefix := strings.TrimPrefix(place+"/", "./")
	files := slices.DeleteFunc(slices.Clone(all), func(f *file) bool { return f.path != place && !strings.HasPrefix(f.path, prefix) })
	if len(files) == 0 {
		return "", ErrNotIndexed
	}
	g, err := newGraph(ctx, all)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	if slices.ContainsFunc(all, (*file).outdated) {
		out.WriteString("[Some files could not be read yet; another call may show more.]\n")
	}
	switch {
	case files[0].path == place:
		ix.describeFile(ctx, &out, g, files[0])
	case strings.TrimSpace(query) != "":
		describeRanked(&out, g, files, termsOf(query))
	default:
		describeFolder(&out, g, files, prefix)
	}
	return strings.TrimSuffix(out.String(), "\n"), nil
}

func (ix *Index) describeFile(ctx context.Context, out *strings.Builder, g *graph, f *file) {
	source, _ := ix.source.Text(ctx, ix.abs(f.path))
	parsed := outline.Parse(ctx, f.path, source)
	fmt.Fprintf(out, "%s: %d definitions\n", f.path, len(parsed.Symbols))
	for _, symbol := range parsed.Symbols[:min(len(parsed.Symbols), shownDefinitions)] {
		// What follows "=" may be a secret, and a cut secret could no longer be masked.
		signature := symbol.Signature
		if len(signature) > 200 {
			signature = signature[:strings.IndexAny(signature[:200]+"=", "=\"'`")] + "…"
		}
		fmt.Fprintf(out, "%d-%d %s: %s\n", symbol.Line, symbol.EndLine, symbol.Name, signature)
	}
	if len(parsed.Symbols) > shownDefinitions {
		out.WriteString("[More follow; grep finds them.]\n")
	}
	var inside, outside []string
	for _, name := range parsed.Imports {
		if unit := g.resolve(f, name); unit == "" {
			outside = append(outside, name)
		} else if unit != f.path && !slices.Contains(inside, unit) {
			inside = append(inside, unit)
		}
	}
	writeList(out, "Imports: ", append(inside, outside...), shownImporters)
	writeList(out, "Imported by: ", g.importersOf(f), shownImporters)
}

func describeRanked(out *strings.Builder, g *graph, files []*file, terms []word) {
	ranked := rank(files, terms, g.countImporters)
	if len(ranked) == 0 {
		out.WriteString("No file matches the query. Try other words, or grep.")
		return
	}
	fmt.Fprintf(out, "The best %d of %d matching files, with symbol:line\n", min(len(ranked), shownFiles), len(ranked))
	for _, f := range ranked[:min(len(ranked), shownFiles)] {
		fmt.Fprintln(out, f.path)
		writeList(out, "  ", symbolsOf(f, terms), shownSymbols)
		writeList(out, "  imported by ", g.importersOf(f), 3)
	}
}

// symbolsOf lists a file's symbols as name:line, those that match the terms best first, then the outermost.
func symbolsOf(f *file, terms []word) (symbols []string) {
	merit := map[string]int{}
	for entry := range lines(f.symbols) {
		line, name, _ := strings.Cut(entry, " ")
		symbols = append(symbols, name+":"+line)
		merit[name+":"+line] = 8*matchCount(outline.Leaf(name), terms) + 2*matchCount(name, terms) - strings.Count(name, ".")
	}
	slices.SortStableFunc(symbols, func(a, b string) int { return merit[b] - merit[a] })
	return symbols
}

func describeFolder(out *strings.Builder, g *graph, files []*file, prefix string) {
	counts := map[string]int{}
	for _, f := range files {
		counts[string(f.language)]++
	}
	delete(counts, "")
	summary := []string{fmt.Sprintf("%d files", len(files))}
	for _, language := range byCount(counts) {
		summary = append(summary, fmt.Sprintf("%d %s", counts[language], language))
	}
	writeList(out, "", summary, len(summary))
	writeList(out, "Frameworks: ", frameworks(files), shownNames)
	writeTree(out, files, prefix)

	key := slices.DeleteFunc(slices.Clone(files), func(f *file) bool {
		return f.symbols == "" || isTest(f.path) || testDataFolder(f.path[len(prefix):]) != ""
	})
	slices.SortStableFunc(key, func(a, b *file) int {
		return cmp.Or(g.countImporters(b)-g.countImporters(a), len(b.symbols)-len(a.symbols))
	})
	if len(key) > 0 {
		out.WriteString("Key files, the most imported first, with symbol:line\n")
	}
	// All files of a Go package have the same importers, and one package should not fill the list.
	shown, perPackage := 0, map[string]int{}
	for _, f := range key {
		unit := cmp.Or(packageOf(f), f.path)
		if perPackage[unit]++; shown < shownFiles && (perPackage[unit] <= 2 || len(key) <= shownFiles) {
			shown++
			writeList(out, fmt.Sprintf("%s (%d): ", f.path, g.countImporters(f)), symbolsOf(f, nil), shownSymbols)
		}
	}
}

// writeTree lists folders with their files, as deep as there is room for. Source comes first, so that test data cannot crowd it out.
func writeTree(out *strings.Builder, files []*file, prefix string) {
	names, totals, sources := map[string][]string{}, map[string]int{}, map[string]int{}
	for _, isSource := range []bool{true, false} {
		for _, f := range files {
			dir, name := path.Split(f.path[len(prefix):])
			data := testDataFolder(dir)
			if isSource != (f.language != "" && data == "") {
				continue
			}
			dir = cmp.Or(data, dir)
			if data == "" {
				names[dir] = append(names[dir], name)
			}
			for more := true; more; dir, _ = path.Split(strings.TrimSuffix(dir, "/")) {
				if totals[dir]++; isSource {
					sources[dir]++
				}
				more = dir != ""
			}
		}
	}
	folders := slices.SortedFunc(maps.Keys(totals), func(a, b string) int {
		return cmp.Or(min(strings.Count(a, "/"), 2)-min(strings.Count(b, "/"), 2),
			sources[b]-sources[a], totals[b]-totals[a], strings.Compare(a, b))
	})
	shown := folders[:min(len(folders), shownFolders)]
	slices.Sort(shown)
	room := max(shownNames*shownFolders/4/len(shown), 3)
	for _, dir := range shown {
		label := fmt.Sprintf("%s (%d)", cmp.Or(prefix+dir, "./"), totals[dir])
		switch {
		case len(names[dir]) == 0:
			fmt.Fprintln(out, label)
		case sources[dir] == 0 && len(names[dir]) > shownNames:
			writeList(out, label+": ", names[dir], 3)
		default:
			writeList(out, label+": ", names[dir], room)
		}
	}
	if hidden := len(folders) - len(shown); hidden > 0 {
		fmt.Fprintf(out, "[%d more folders; give a path to look inside one.]\n", hidden)
	}
}

// testDataFolder returns the outermost folder of test data that holds dir, or "".
func testDataFolder(dir string) string {
	end := 0
	for name := range strings.SplitAfterSeq(dir, "/") {
		end += len(name)
		if slices.Contains([]string{"testdata/", "fixtures/", "__fixtures__/", "__snapshots__/", "corpus/", "corpora/"}, name) {
			return dir[:end]
		}
	}
	return ""
}

func writeList(out *strings.Builder, label string, items []string, limit int) {
	if len(items) > 0 {
		fmt.Fprintln(out, label+text.List(items, limit))
	}
}
