package git

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

const stashRef = "refs/stash"

// SetRefs has git give refs the values that Refs would return for them. An empty value deletes one.
// If was holds a name, that ref must still have the value given there.
func SetRefs(ctx context.Context, dir, reason string, values, was map[string]string) (err error) {
	var deletions, updates string // One transaction cannot replace the branch a by the branch a/b.
	var links [][]string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		value := values[name]
		old, checked := was[name]
		if checked && old == "" {
			old = strings.Repeat("0", len(value))
		} else if !isID(old) {
			old = ""
		}
		switch target, symbolic := strings.CutPrefix(value, "ref: "); {
		case symbolic && strings.HasPrefix(target, "refs/"):
			links = append(links, []string{"symbolic-ref", "-m", reason, "--", name, target})
		case value == "":
			deletions += "option no-deref\x00delete " + name + "\x00" + old + "\x00"
		case isID(value):
			updates += "option no-deref\x00update " + name + "\x00" + value + "\x00" + old + "\x00"
		}
	}
	for _, input := range []string{deletions, updates} {
		if input != "" {
			if _, err := ask(ctx, dir, input, "update-ref", "-m", reason, "-z", "--stdin"); err != nil {
				return err
			}
		}
	}
	for _, args := range links {
		_, failure := ask(ctx, dir, "", args...)
		err = errors.Join(err, failure)
	}
	return err
}

// StashEntries splits a value of Stashes. Each entry is an id and a message.
func StashEntries(stashes string) []string {
	return strings.FieldsFunc(stashes, func(r rune) bool { return r == '\n' })
}

// ChangeStashes returns the stashes now, with the change that leads from one list to another. What others stashed meanwhile stays.
func ChangeStashes(now, from, to string) string {
	present, before, after := StashEntries(now), StashEntries(from), StashEntries(to)
	var older, newer []string
	for _, entry := range after {
		if slices.Contains(present, entry) || !slices.Contains(before, entry) {
			older = append(older, entry)
		}
	}
	for _, entry := range present {
		if !slices.Contains(before, entry) && !slices.Contains(after, entry) {
			newer = append(newer, entry)
		}
	}
	return strings.Join(append(older, newer...), "\n")
}

// SetStashes has git turn the stashes now into the wanted ones. An entry that stays is never off the list, even for a moment.
func SetStashes(ctx context.Context, dir, now, wanted string) (err error) {
	list, want := StashEntries(now), StashEntries(wanted)
	git := func(args ...string) {
		if err == nil {
			_, err = ask(ctx, dir, "", args...)
		}
	}
	drop := func(i int) {
		if len(list) == 1 {
			git("update-ref", "-d", stashRef)
		} else {
			git("reflog", "delete", "--updateref", "--rewrite", fmt.Sprintf("%s@{%d}", stashRef, len(list)-1-i))
		}
		list = slices.Delete(list, i, i+1)
	}
	for i, entry := range slices.Backward(list) {
		if !slices.Contains(want, entry) {
			drop(i)
		}
	}
	if len(list) == 0 && len(want) > 0 { // The log may have outlived its ref.
		git("update-ref", "-d", stashRef)
	}
	same := 0
	for same < min(len(list), len(want)) && list[same] == want[same] {
		same++
	}
	// Git adds only at the top, so the entries above a gap are added again and then taken from their old place.
	misplaced := len(list) - same
	for _, entry := range want[same:] {
		id, message, _ := strings.Cut(entry, " ")
		if !isID(id) {
			continue
		}
		if last := len(list) - 1; last >= 0 && strings.HasPrefix(list[last], id) { // Git would not add it a second time.
			misplaced = max(0, min(misplaced, last-same))
			continue
		}
		git("update-ref", "--create-reflog", "-m", message+" ", stashRef, id)
		list = append(list, entry)
	}
	for range misplaced {
		drop(same)
	}
	return err
}
