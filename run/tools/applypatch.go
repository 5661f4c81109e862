package tools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/run/tools/patch"
	"github.com/errand/errand/run/tools/splice"
	"github.com/errand/errand/schemas"
)

const maxPatchBytes = 1 << 20

// Veto is asked before a call of a tool, and stops it by returning an error.
type Veto = func(ctx context.Context, name string, arguments json.RawMessage) error

type vetoKey struct{}

// WithVeto returns a context in which each file that a patch changes is put to veto as a call of write.
// A plugin that protects paths then need not read patches.
func WithVeto(ctx context.Context, veto Veto) context.Context {
	return context.WithValue(ctx, vetoKey{}, veto)
}

type patchArguments struct {
	Input string `json:"input"`
}

// ApplyPatch returns the tool with which OpenAI's models were trained to edit.
func (s *Set) ApplyPatch() *loop.Tool {
	return Define("apply_patch", loop.Edit, func(ctx context.Context, args patchArguments) (loop.Output, error) {
		return s.applyPatch(ctx, "", args.Input)
	})
}

// patched is a file as it was, and what a patch makes of it.
type patched struct {
	*draft
	text    string
	present bool
	// movedFrom is the file whose encoding and mode a new one gets.
	movedFrom *draft
}

// patchPlan holds the files that a patch touches, in the order in which it names them.
type patchPlan struct {
	set   *Set
	dir   string
	files []*patched
}

// applyPatch writes nothing unless every hunk fits and every file may be written. Its paths are relative to dir.
func (s *Set) applyPatch(ctx context.Context, dir, text string) (loop.Output, error) {
	if len(text) > maxPatchBytes {
		return loop.Output{}, fmt.Errorf("a patch may have %d MiB; split it", maxPatchBytes>>20)
	}
	changes, err := patch.Parse(text)
	plan := &patchPlan{set: s, dir: dir}
	for i := 0; err == nil && i < len(changes); i++ {
		err = plan.add(ctx, changes[i])
	}
	if veto, _ := ctx.Value(vetoKey{}).(Veto); veto != nil {
		for i := 0; err == nil && i < len(plan.files); i++ {
			arguments, _ := json.Marshal(writeArguments{Path: plan.files[i].name, Content: plan.files[i].text})
			err = veto(ctx, "write", arguments)
		}
	}
	if err != nil {
		return loop.Output{Text: "No file was changed."}, err
	}
	return plan.write(ctx)
}

func (p *patchPlan) file(ctx context.Context, path string) (*patched, error) {
	if p.dir != "" && path != "" && !filepath.IsAbs(path) {
		path = filepath.Join(p.dir, path)
	}
	if at := slices.IndexFunc(p.files, func(file *patched) bool { return file.abs == p.set.w.Abs(path) }); at >= 0 {
		return p.files[at], nil
	}
	d, err := p.set.loadFresh(ctx, path)
	if err == nil {
		err = p.set.w.CheckWrite(ctx, path)
	}
	if err != nil {
		return nil, err
	}
	p.files = append(p.files, &patched{draft: d, text: d.Text, present: d.exists})
	return p.files[len(p.files)-1], nil
}

func (p *patchPlan) add(ctx context.Context, change patch.File) error {
	file, err := p.file(ctx, change.Path)
	switch {
	case err != nil:
		return err
	case change.Action == patch.Add && file.present && (file.text != "" || file.notText != nil) && !p.set.seen.knows(file.abs):
		return errExists(file)
	case change.Action == patch.Add:
		file.present = true
		file.text, err = p.set.rewrite(file.draft, change.Content)
		return err
	case !file.present:
		return p.set.missing(ctx, file.abs)
	case change.Action == patch.Delete:
		file.present, file.text = false, ""
		return nil
	case file.notText != nil:
		return p.set.editable(ctx, file.draft)
	}
	file.text, err = p.set.applyHunks(file, change.Hunks)
	if err != nil || change.MoveTo == "" {
		return err
	}
	target, err := p.file(ctx, change.MoveTo)
	if err != nil || target == file {
		return err
	}
	if target.present {
		return errExists(target)
	}
	target.present, target.text, target.movedFrom = true, file.text, file.draft
	file.present, file.text = false, ""
	return nil
}

func errExists(file *patched) error {
	return fmt.Errorf("%s already exists; delete it earlier in the patch to replace it", file.name)
}

func (s *Set) applyHunks(file *patched, hunks []patch.Hunk) (string, error) {
	d, from := *file.draft, 0
	d.Text = file.text
	var addedEnding string
	d.File, addedEnding = d.WithLastEnding()
	for _, hunk := range hunks {
		updated, next, err := s.applyHunk(&d, hunk, from)
		if miss, ok := errors.AsType[*splice.MissError](err); ok {
			err = s.explainMiss(&d, miss)
		}
		if err != nil {
			return "", errors.New(strings.NewReplacer("old_text", "the old text of a change", "new_text", "Its new text").Replace(err.Error()))
		}
		d.Text, from = updated, next
	}
	return strings.TrimSuffix(d.Text, addedEnding), nil
}

// applyHunk changes the first lines that fit after the offset from. It returns the new text, and where in it the next hunk is looked for.
func (s *Set) applyHunk(d *draft, hunk patch.Hunk, from int) (text string, next int, err error) {
	edit := splice.Edit{Old: s.masker.Restore(hunk.Old, []byte(d.Text)), Whole: s.secretsIn(d.Text)}
	if edit.New, err = s.restore(d, hunk.New); err != nil {
		return "", 0, err
	}
	insertAt := len(d.Text)
	for _, line := range hunk.After {
		// Models repeat a heading for each change below it, and name the line that they change in it.
		span, found := d.FindLines(line, from, false)
		if found {
			from, insertAt = span.Start, span.End
		} else if _, earlier := d.FindLines(line, 0, false); !earlier || edit.Old == "" {
			return "", 0, fmt.Errorf("%s has no line %.200q after the earlier changes; @@ may also stand alone", d.name, line)
		}
	}
	if edit.Old == "" {
		if hunk.AtEnd {
			insertAt = len(d.Text)
		}
		text, err = d.InsertLines(insertAt, edit.New, edit.Whole)
		return text, from, err
	}
	var found bool
	edit.Within, found = d.FindLines(edit.Old, from, hunk.AtEnd)
	if !found {
		if _, earlier := d.FindLines(edit.Old, 0, false); earlier {
			return "", 0, fmt.Errorf("the changes to %s must be in the order of their lines, each below its @@ line", d.name)
		}
		return "", 0, d.Miss(edit)
	}
	edited, err := d.Replace(edit)
	return edited.Text, edit.Within.End + len(edited.Text) - len(d.Text), err
}

// write saves files before it removes any, so that a move that fails loses nothing.
func (p *patchPlan) write(ctx context.Context) (all loop.Output, _ error) {
	for _, present := range []bool{true, false} {
		for _, file := range p.files {
			if file.present != present || !present && !file.exists {
				continue
			}
			output, err := p.set.writePatched(ctx, file)
			if err != nil {
				return all, fmt.Errorf("%w. Only the files above, if any, were changed", err)
			}
			all.Text, all.Edits = strings.TrimSpace(all.Text+"\n"+output.Text), append(all.Edits, output.Edits...)
		}
	}
	return all, nil
}

func (s *Set) writePatched(ctx context.Context, file *patched) (loop.Output, error) {
	if !file.present {
		root, rel, err := s.w.Entry(ctx, file.abs)
		if err != nil {
			return loop.Output{}, err
		}
		defer root.Close()
		return loop.Output{Text: "Deleted " + file.name + ".", Edits: []schemas.Edit{{Path: file.abs, Before: &file.Text}}}, root.Remove(rel)
	}
	if file.movedFrom == nil {
		verb := "Created "
		if file.exists {
			verb = "Updated "
		}
		return s.save(ctx, file.draft, file.text, verb+file.name+".")
	}
	target := *file.draft
	target.File = file.movedFrom.File
	target.Text = file.Text
	output, err := s.save(ctx, &target, file.text, "Created "+file.name+" from "+file.movedFrom.name+".")
	if err != nil {
		return output, err
	}
	return output, s.copyMode(ctx, file.movedFrom.abs, file.abs)
}

func (s *Set) copyMode(ctx context.Context, from, to string) error {
	source, err := s.w.Stat(ctx, from)
	if err != nil {
		return nil // It was added by the same patch.
	}
	if target, err := s.w.Stat(ctx, to); err != nil || target.Mode() == source.Mode() { // An editor may not have saved it yet.
		return nil
	}
	root, rel, err := s.w.Root(ctx, to, true)
	if err != nil {
		return err
	}
	defer root.Close()
	return root.Chmod(rel, source.Mode().Perm())
}
