package changes

import (
	"bufio"
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/workspace/git"
)

const (
	maxHeldPacks = 100
	// Files with loose objects are copied while there are about this many of those or fewer, since git gc can prune them.
	maxLooseObjects = 5000
)

// storedInGit returns those of the files whose exact bytes git can give back later, so that they need no copy.
func (r *repository) storedInGit(ctx context.Context, places []place) []place {
	places = slices.DeleteFunc(places, func(p place) bool { return p.IsLink() || !r.index.Describes(p.indexed, p.Stamp) })
	if len(places) == 0 {
		return nil
	}
	lineEndings, rewritten, err := r.conversions(ctx)
	if err != nil {
		return nil
	}
	var loose map[string]bool
	if r.kept == nil {
		loose = r.looseObjects()
		r.holdPacks()
	}
	places = slices.DeleteFunc(places, func(p place) bool {
		return loose[p.indexed.Object()] || slices.ContainsFunc(rewritten, func(glob string) bool {
			matched, err := path.Match(glob, strings.ToLower(p.Name))
			return matched || err != nil
		})
	})
	if lineEndings {
		places = r.storedAtFullSize(ctx, places)
	}
	return places
}

// conversions says whether git may have changed line endings on the way to its store, and gives
// lower-case globs for at least the names of all files that it may have changed in other ways.
func (r *repository) conversions(ctx context.Context) (lineEndings bool, rewritten []string, err error) {
	settings, err := git.Command(ctx, r.Top, "config", "--get-regexp", `^core\.(autocrlf|attributesfile)$`).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); err != nil && (!ok || exit.ExitCode() != 1) { // 1: neither is set
		return false, nil, err
	}
	home, _ := os.UserHomeDir()
	sources := []string{
		filepath.Join(r.Common, "info", "attributes"), filepath.Join(r.Top, ".gitattributes"), "/etc/gitattributes",
		filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "git", "attributes"),
	}
	for line := range strings.Lines(string(settings)) {
		if key, value, _ := strings.Cut(strings.TrimSpace(line), " "); key == "core.autocrlf" {
			lineEndings = lineEndings || value != "false"
		} else {
			sources = append(sources, files.Join(r.Top, strings.Replace(value, "~/", home+"/", 1)))
		}
	}
	for _, e := range r.index.Entries {
		if strings.HasSuffix(e.Path, "/.gitattributes") {
			sources = append(sources, filepath.Join(r.Top, e.Path))
		}
	}
	for _, source := range sources {
		endings, globs := convertingAttributes(git.ReadFile(source))
		lineEndings, rewritten = lineEndings || endings, append(rewritten, globs...)
	}
	slices.Sort(rewritten)
	return lineEndings, slices.Compact(rewritten), nil
}

func convertingAttributes(text string) (lineEndings bool, rewritten []string) {
	for line := range strings.Lines(strings.ToLower(strings.TrimPrefix(text, "\uFEFF"))) {
		fields := strings.Fields(line)
		if len(fields) == 0 || fields[0][0] == '#' {
			continue
		}
		glob := path.Base(fields[0])
		if strings.ContainsAny(fields[0], `"[\`) {
			glob = "*" // a macro, or a pattern that git reads differently
		}
		for _, attribute := range fields[1:] {
			switch name, _, _ := strings.Cut(attribute, "="); name {
			case "text", "eol", "crlf":
				lineEndings = true
			case "filter", "ident", "working-tree-encoding":
				rewritten = append(rewritten, glob)
			}
		}
	}
	return lineEndings, rewritten
}

// storedAtFullSize leaves the files that lost no carriage return on the way to git's store.
func (r *repository) storedAtFullSize(ctx context.Context, places []place) (whole []place) {
	if r.catFile(ctx, "--batch-check", places, false, func(p place, size int64, _ *bufio.Reader) error {
		if size == p.Size {
			whole = append(whole, p)
		}
		return nil
	}) != nil {
		return nil
	}
	return whole
}

// looseObjects returns the ids of objects outside packs, or nothing if there are too many.
func (r *repository) looseObjects() map[string]bool {
	loose := map[string]bool{}
	for i := range 256 {
		first := hex.EncodeToString([]byte{byte(i)})
		names, _ := os.ReadDir(filepath.Join(r.Common, "objects", first))
		for _, name := range names {
			id, _ := hex.DecodeString(first + name.Name())
			loose[string(id)] = true
		}
		if len(loose) > maxLooseObjects {
			return nil
		}
	}
	return loose
}

func (r *repository) holdPacks() {
	dir := filepath.Join(r.Common, "objects", "pack")
	names, _ := os.ReadDir(dir)
	for _, name := range names {
		if kind := filepath.Ext(name.Name()); (kind == ".pack" || kind == ".idx") && name.Type().IsRegular() && len(r.packs) < 2*maxHeldPacks {
			if file, err := os.Open(filepath.Join(dir, name.Name())); err == nil {
				r.packs = append(r.packs, file)
			}
		}
	}
}
