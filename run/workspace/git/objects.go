package git

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/errand/errand/run/internal/files"
)

// fetchObjects gives r every object that only a copy of it has. They go through a pack, because git then names each by its real content.
func (r Repository) fetchObjects(ctx context.Context, copied Repository) error {
	objects := filepath.Join(copied.Common, "objects")
	candidates, err := r.objectsInNewFiles(ctx, objects)
	if err != nil || candidates == "" {
		return err
	}
	answers, err := ask(ctx, r.Dir, candidates, "cat-file", "--batch-check=%(objectname)")
	var wanted strings.Builder
	for line := range strings.Lines(answers) {
		if id, missing := strings.CutSuffix(line, " missing\n"); missing {
			wanted.WriteString(id + "\n")
		}
	}
	if err != nil || wanted.Len() == 0 {
		return err
	}
	source, sink := io.Pipe()
	pack := Command(ctx, r.Top, "pack-objects", "--stdout", "-q")
	pack.Env, pack.Stdout = append(pack.Env, "GIT_ALTERNATE_OBJECT_DIRECTORIES="+strconv.Quote(objects)), sink
	packed := make(chan error, 1)
	go func() {
		packed <- finish(pack, strings.NewReader(wanted.String()))
		sink.Close()
	}()
	err = finish(Command(ctx, r.Top, "unpack-objects", "-q"), source)
	source.Close()
	return errors.Join(<-packed, err)
}

// objectsInNewFiles lists the ids, one a line, in those files of a folder of objects that r does not have.
func (r Repository) objectsInNewFiles(ctx context.Context, objects string) (string, error) {
	var ids strings.Builder
	for _, folder := range files.Entries(objects) {
		for _, file := range files.Entries(filepath.Join(objects, folder.Name())) {
			switch id := folder.Name() + file.Name(); {
			case files.Exists(filepath.Join(r.Common, "objects", folder.Name(), file.Name())):
			case isID(id):
				ids.WriteString(id + "\n")
			case folder.Name() == "pack" && strings.HasSuffix(id, ".idx"):
				listed, err := ask(ctx, r.Dir, ReadFile(objects, "pack", file.Name()), "show-index")
				if err != nil {
					return "", err
				}
				for line := range strings.Lines(listed) {
					ids.WriteString(strings.Fields(line)[1] + "\n")
				}
			}
		}
	}
	return ids.String(), nil
}
