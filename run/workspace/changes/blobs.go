package changes

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/workspace/git"
)

// objectID returns git's name for the content, or "" if that cannot be read.
func objectID(hashBytes int, size int64, content io.Reader) string {
	hash := git.NewHash(hashBytes)
	fmt.Fprintf(hash, "blob %d\x00", size)
	buffer := buffers.Get().(*[bufferBytes]byte)
	defer buffers.Put(buffer)
	if _, err := io.CopyBuffer(hash, content, buffer[:]); err != nil {
		return ""
	}
	return string(hash.Sum(nil))
}

// fetch gives each of the files its image. Only the end of ctx is an error: what git no longer has is Missing.
func (r *repository) fetch(ctx context.Context, places []place, into *store) error {
	var failure error
	for _, fromKept := range []bool{false, true} {
		failure = r.catFile(ctx, "--batch", places, fromKept, func(p place, size int64, out *bufio.Reader) error {
			content := io.LimitReader(out, size)
			image := imageOf(p.Stamp)
			image.Size = size
			if err := into.fill(image, content); err != nil {
				p.image = imageOf(p.Stamp)
				p.image.Missing = err.Error()
			} else if objectID(r.index.HashBytes, size, image.Open()) == p.object {
				p.image = asOnDisk(image, p.Stamp, into)
			}
			_, err := io.Copy(io.Discard, io.MultiReader(content, io.LimitReader(out, 1)))
			return err
		})
		places = slices.DeleteFunc(places, func(p place) bool { return p.image != nil })
		if len(places) == 0 || ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	for _, p := range places {
		p.image = imageOf(p.Stamp)
		p.image.Missing = "no longer in git's store"
		if failure != nil {
			p.image.Missing = "git cat-file: " + failure.Error()
		}
	}
	return nil
}

// asOnDisk covers a file checked out under line-ending settings that were gone when the run began.
// git only ever drops a carriage return before a line feed, so the size proves that each line had one.
func asOnDisk(blob *Image, file files.Stamp, into *store) *Image {
	if blob.Size == file.Size {
		return blob
	}
	image := imageOf(file)
	text, err := blob.text()
	text = strings.ReplaceAll(text, "\n", "\r\n")
	if err != nil || int64(len(text)) != file.Size || into.fill(image, strings.NewReader(text)) != nil {
		image.Missing = "git stored it in another form"
	}
	return image
}

// catFile asks git for the files' objects, and calls found for each that exists.
func (r *repository) catFile(
	ctx context.Context, mode string, places []place, fromKept bool, found func(p place, size int64, out *bufio.Reader) error,
) error {
	dir, err := os.MkdirTemp("", "errand-objects-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := r.standIn(dir, fromKept); err != nil {
		return err
	}
	var ids []byte
	for _, p := range places {
		ids = append(hex.AppendEncode(ids, []byte(p.objectID())), '\n')
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	command := git.Command(ctx, dir, "--git-dir=.", "cat-file", "--buffer", mode+"=%(objectsize)")
	command.Stdin = bytes.NewReader(ids)
	pipe, err := command.StdoutPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		return err
	}
	out := bufio.NewReaderSize(pipe, bufferBytes)
	for i := 0; i < len(places) && err == nil; i++ {
		var line string
		line, err = out.ReadString('\n')
		if size, missing := strconv.ParseInt(strings.TrimSpace(line), 10, 64); err == nil && missing == nil {
			err = found(places[i], size, out)
		}
	}
	if err != nil {
		stop()
	}
	return errors.Join(err, command.Wait())
}

// standIn makes dir a bare repository that reads r's objects. Nothing that the run did to r's
// config or refs can then affect git, and neither can r's belonging to another user.
func (r *repository) standIn(dir string, withKept bool) error {
	places := map[string]io.Reader{
		"HEAD":                    strings.NewReader("ref: refs/heads/main\n"),
		"refs/.keep":              strings.NewReader(""),
		"objects/info/alternates": strings.NewReader(filepath.Join(r.Common, "objects") + "\n"),
	}
	if r.index.HashBytes == sha256.Size {
		places["config"] = strings.NewReader("[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n")
	}
	if withKept {
		for _, pack := range r.packs {
			places["objects/pack/"+filepath.Base(pack.Name())] = io.NewSectionReader(pack, 0, math.MaxInt64)
		}
		if err := r.linkKeptObjects(dir, places); err != nil {
			return err
		}
	}
	return writeFiles(dir, places)
}

func writeFiles(dir string, places map[string]io.Reader) error {
	for name, content := range places {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		file, err := os.Create(path)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	return nil
}

// objectID returns the id under which git has the file. A baseline that was read from disk has no index.
func (e *entry) objectID() string {
	if e.indexed != nil {
		return e.indexed.Object()
	}
	return e.object
}

// linkKeptObjects gives a stand-in the objects that a baseline for undo has kept. The small ones are added to toWrite.
func (r *repository) linkKeptObjects(dir string, toWrite map[string]io.Reader) (err error) {
	if r.kept == nil || r.kept.top.find("objects").inside() == nil {
		return nil
	}
	err = os.MkdirAll(filepath.Join(dir, "objects", "pack"), 0o700)
	r.kept.top.find("objects").folder.each(func(f *folder, e *entry) {
		switch name := f.path + e.Name; {
		case e.image == nil || strings.HasPrefix(name, "objects/info/"):
		case e.image.file != "" && f.path == "objects/pack/":
			err = errors.Join(err, os.Symlink(e.image.file, filepath.Join(dir, name)))
		default:
			toWrite[name] = e.image.Open()
		}
	})
	return err
}
