package conversation

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand/persist"
	"github.com/errand/errand/providers"
	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/prompt"
	"github.com/errand/errand/run/spec"
	"github.com/errand/errand/run/undo"
	"github.com/errand/errand/run/workspace"
	"github.com/errand/errand/run/workspace/changes"
	"github.com/errand/errand/schemas"
)

// maxUnfinished is how many unfinished runs in a row are remembered.
const maxUnfinished = 100

// currentRun is what the conversation knows of the run in progress.
type currentRun struct {
	// prompt is the first one given to the model.
	prompt string
	// prompts are all of them.
	prompts []string
	// titled is true if that prompt gave the session its title.
	titled       bool
	restrictions []string
	stepped      bool
	// expected is the prompt that the model is to get.
	expected *providers.Message
}

// StartRun begins a run. Until EndRun, saves stop waiting for a locked store when ctx ends.
// stepped says that the run has steps besides the model's, which resuming would not go back to.
func (c *Conversation) StartRun(ctx context.Context, s spec.Spec, dryRun, stepped bool) {
	c.run = currentRun{restrictions: restrictions(s, dryRun), stepped: stepped}
	if c.journal != nil {
		c.journal.Bind(ctx)
	}
}

// Expect says which prompt the model will get once the run is ready.
func (c *Conversation) Expect(message *providers.Message) { c.run.expected = message }

// SaveExpected stores that prompt before a long wait, so that a run which ends during the wait is still the one to resume.
func (c *Conversation) SaveExpected(ctx context.Context) {
	if c.opening.Wait(); c.journal == nil || c.run.expected == nil {
		return
	}
	c.State.Pending = slices.Clone(c.run.expected.Parts)
	for i, part := range c.State.Pending {
		c.State.Pending[i].Text = c.masker.Mask(part.Text)
	}
	if text := c.masker.Mask(c.run.expected.Text()); c.Session().Name == "" {
		c.journal.Label(cmp.Or(c.name, persist.Name(c.ID(), "", text, nil)), "")
	}
	c.State.Status, c.State.Guards = "", c.run.restrictions
	c.saveNow(ctx, c.State)
}

// StartApplying stores that the changes in a copy are about to move to the workspace.
func (c *Conversation) StartApplying() {
	if c.journal != nil {
		ifKilled := c.State
		ifKilled.Undone, ifKilled.Applying = true, c.State.Unchecked+1
		c.saveNow(context.Background(), ifKilled)
	}
}

// saveNow does not wait long for a locked store. What it could not save goes with the next save.
func (c *Conversation) saveNow(ctx context.Context, state persist.State) {
	ctx, cancel := context.WithTimeout(ctx, openWait)
	defer cancel()
	c.journal.SetState(state)
	_ = c.journal.Flush(ctx)
}

// Prompt returns the run's first prompt, or "" if it has had none.
func (c *Conversation) Prompt() string { return c.run.prompt }

// Task returns what the model has been asked to do: the session's first prompt, and then those of this run.
func (c *Conversation) Task() string {
	var prompts []string
	messages := c.History.Messages
	if len(messages) > 0 && (len(c.run.prompts) == 0 || messages[0].Text() != c.masker.Mask(c.run.prompts[0])) {
		prompts = []string{messages[0].Text()}
	}
	return strings.Join(slices.Compact(append(prompts, c.run.prompts...)), "\n\n")
}

// StartTurn stores that a prompt is about to be answered. It returns what has changed since the model
// was last told, which the system prompt cannot say because it stays the same.
func (c *Conversation) StartTurn(message *providers.Message, mode schemas.Mode, planning, inCopy bool) (news []string) {
	state := &c.State
	if state.Mode != mode {
		news = append(news, prompt.ModeNote(mode))
	}
	if state.Planning && !planning {
		news = append(news, prompt.PlanOverNote())
	}
	if state.Undone {
		news = append(news, prompt.UndoneNote())
	}
	state.Mode, state.Planning, state.Undone, state.Pending = mode, planning, false, nil
	if c.run.prompt == "" && !inCopy && mode != schemas.ReadOnly {
		state.Unfinished = append(state.Unfinished[max(0, len(state.Unfinished)-maxUnfinished):], persist.Period{From: files.Clock()})
	}
	c.run.prompts = append(c.run.prompts, message.Text())
	c.run.prompt = cmp.Or(c.run.prompt, message.Text(), "(media)")
	c.storeTurn(inCopy)
	c.History.Mend()
	return news
}

func (c *Conversation) storeTurn(inCopy bool) {
	state := &c.State
	if c.opening.Wait(); c.journal != nil {
		if title := c.Session().Title; title == "" {
			c.run.titled = true
			c.label(nil)
		} else if c.name != "" {
			c.journal.Label(c.name, title)
		}
		state.Status, state.Guards, state.Stepped = "", c.run.restrictions, c.run.stepped
		ifKilled := *state
		ifKilled.Undone = inCopy // The work in a copy ends with the process.
		c.journal.SetState(ifKilled)
		c.History.OnFinished = func(results []providers.Part) { c.journal.SaveFinished(ifKilled, results) }
	}
}

// label names a new session after its first prompt, and again once it is known what files that changed.
func (c *Conversation) label(changed []changes.File) {
	var paths []string
	for _, file := range changed {
		paths = append(paths, file.Path)
	}
	text := c.masker.Mask(c.run.prompt)
	c.journal.Label(cmp.Or(c.name, persist.Name(c.ID(), prompt.Branch(c.spec.Dir), text, paths)), persist.Title(text))
}

// Ending is how a run ended.
type Ending struct {
	Outcome error
	Usage   schemas.Usage
	Changes *changes.Set
	// Untracked says why Changes is empty though the tree may have changed.
	Untracked error
	// Workspace knows which of the changes hold secrets.
	Workspace *workspace.Workspace
	// InPlace is true if the changes stay in the user's tree, and Gone if no later run will see them.
	InPlace, Gone bool
}

// EndRun saves the session, with the changes if they can be undone. It returns the session's id if it is in the store,
// and whether all was saved.
// A failure to save is a warning, because the run's work stands all the same.
func (c *Conversation) EndRun(ctx context.Context, end Ending) (id *string, saved bool) {
	if c.journal == nil {
		if end.InPlace && end.Changes.ChangedAnything() {
			undo.NoteUnstored(c.spec.Settings, c.spec.Dir)
		}
		return nil, true
	}
	c.journal.Bind(context.Background())
	changed, state := len(end.Changes.Files) > 0, &c.State
	undoable := end.InPlace && (end.Changes.Undoable() || end.Untracked != nil)
	if c.run.prompt == "" && state.Pending == nil && !changed && !undoable && end.Usage.InputTokens == 0 {
		return nil, true
	}
	if undoable {
		encoded, err := undo.Encode(c.spec.Settings, end.Workspace, end.Changes)
		if err = cmp.Or(end.Untracked, err); err != nil {
			c.warn("errand undo cannot take back this run: " + err.Error())
			encoded = undo.Lost(err)
		}
		c.journal.KeepChanges(encoded)
		state.Unchecked++
	}
	if (c.run.titled && changed) || c.Session().Name == "" {
		c.label(end.Changes.Files)
	}
	state.Undone = state.Undone || (changed && end.Gone)
	c.endPeriod()
	if end.Outcome != nil {
		state.Status = schemas.AsError(end.Outcome).Status
	} else if state.Status = schemas.Completed; end.InPlace && !state.Planning {
		state.Unchecked, state.Unfinished = 0, nil
	}
	if state.Usage.ByModel == nil {
		state.Usage = schemas.NewResult().Usage
	}
	state.Usage.Add(end.Usage)
	id, err := c.Save(ctx)
	if err != nil {
		c.warn("the session was not fully saved: " + err.Error())
	}
	if from := c.journal.ForkedFrom(); from != "" {
		c.warn("another run went on with session " + from + " at the same time, so this one was saved as a fork of it")
	}
	return id, err == nil
}

// endPeriod notes that the run in progress has stopped working.
func (c *Conversation) endPeriod() {
	if last := len(c.State.Unfinished) - 1; last >= 0 && c.State.Unfinished[last].To == 0 {
		c.State.Unfinished[last].To = time.Now().UnixNano()
	}
}

// Tracking returns options for the user's own tree. With them the run's changes can be undone, if the conversation is stored.
func (c *Conversation) Tracking(options changes.Options) changes.Options {
	options.InPlace, options.Record = true, c.spec.Settings.InConfigDir(spec.UndoName)
	if c.journal != nil {
		options.ForUndo, options.Owner = true, undo.Owner(c.storePath, c.ID())
	}
	return options
}
