// Package conversation holds a history with what must be remembered about it, and keeps both in the session store.
package conversation

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/errand/errand/persist"
	"github.com/errand/errand/providers"
	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/run/models"
	"github.com/errand/errand/run/spec"
	"github.com/errand/errand/run/undo"
	"github.com/errand/errand/run/workspace/secret"
	"github.com/errand/errand/schemas"
)

const (
	// The end of a run waits this long for a locked store, ordinarily and after a signal.
	flushWait            = 10 * time.Second
	flushWaitInterrupted = 500 * time.Millisecond
	// openWait is how long a locked store may hold up the first request.
	openWait = time.Second
)

// Conversation is one history. The zero value is an empty one that is not stored.
type Conversation struct {
	History loop.History
	State   persist.State
	// Inputs are the texts that the history names as files.
	Inputs []Input
	// SystemFiles went into the system prompt, if this process wrote it.
	SystemFiles []string
	// Summarized is true once --from-summary has had its effect.
	Summarized bool

	spec      spec.Spec
	masker    *secret.Masker
	warn      func(string)
	journal   *persist.Journal // It is nil if nothing is stored.
	storePath string
	opening   sync.WaitGroup
	// name is the one that the caller chose, or "".
	name string
	// resumed is true until a run has taken over from the one that the store holds.
	resumed bool
	run     currentRun
	// forkOf is the ID of the conversation that this one is a fork of.
	forkOf string
}

// Open starts the conversation that a Spec asks for, or resumes one. If store is nil, it opens the Spec's own.
func Open(ctx context.Context, s spec.Spec, store *persist.Store, masker *secret.Masker, warn func(string)) (*Conversation, error) {
	c := &Conversation{spec: s, masker: masker, warn: warn, name: s.SessionName}
	noStore := s.DBPath == "" && store == nil
	c.storePath = s.DBPath
	if store != nil {
		c.storePath = store.Path()
	}
	if !noStore && !s.NoSession {
		c.recoverKilled(ctx, store)
	}
	switch {
	case s.Resume != "" && noStore:
		return nil, schemas.Setup("store", "there is no home folder to find sessions in").Fix("pass --db-path")
	case s.Resume != "":
		if err := c.resume(ctx, persist.NewJournal(store, s.DBPath, s.Dir)); err != nil {
			return nil, err
		}
		c.takeBackHalfApplied(ctx)
	case s.NoSession:
	case noStore:
		warn("the session is not stored, as there is no home folder; pass --db-path or --no-session")
	default:
		c.journal = persist.NewJournal(store, s.DBPath, s.Dir)
		c.History.Journal = c.journal
		// The store opens while the rest gets ready. If it fails, the journal tries again and reports that.
		c.opening.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, openWait)
			defer cancel()
			_, _ = c.journal.Store(ctx)
		})
	}
	// Paths that the settings close are not remembered, so that a change to the settings takes effect.
	given := s.DenyPath[len(s.Settings.Permissions.DenyPaths):]
	c.State.DenyPaths = slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.State.DenyPaths, given))))
	return c, nil
}

// Session returns the conversation's record, which is zero if nothing is stored.
func (c *Conversation) Session() (session persist.Session) {
	if c.journal != nil {
		session, _ = c.journal.Session()
	}
	return session
}

// ID returns the session's id, or "".
func (c *Conversation) ID() string { return cmp.Or(c.forkOf, c.Session().ID) }

// LeafID returns the id of the newest message that is stored, or "".
func (c *Conversation) LeafID() string {
	if c.journal == nil {
		return ""
	}
	return fmt.Sprint(c.journal.Head())
}

// Messages returns the history, with a result for any call that a killed run left open.
func (c *Conversation) Messages() []*providers.Message {
	c.opening.Wait()
	c.History.Mend()
	return slices.Clip(c.History.Messages)
}

// Clear has the model start from an empty history. The old messages stay in the store.
func (c *Conversation) Clear() {
	c.Messages()
	c.Inputs = nil
	c.storeInputs()
	c.History.Restart(nil, nil)
	c.State.System, c.State.Planning, c.State.Undone = "", false, false
}

// Model returns the model that the conversation used last.
func (c *Conversation) Model() models.Previous {
	return models.Previous{Name: c.State.Model, AtBaseURL: c.State.Addressed}
}

// SetModel records the model in use. The system prompt and the thinking level belong to one model, so a change drops them.
func (c *Conversation) SetModel(model models.Previous) {
	if !c.isWith(model.Name) {
		c.State.System, c.State.Thinking = "", ""
	}
	c.State.Model, c.State.Addressed = model.Name, model.AtBaseURL
}

func (c *Conversation) isWith(model string) bool {
	return c.State.Model == "" || c.State.Model == model
}

// Thinking returns a model's reasoning level: the one that the run asks for, or else the conversation's, or else the settings'.
func (c *Conversation) Thinking(s spec.Spec, model string) string {
	if s.SetBy("thinking") >= spec.Task || !c.isWith(model) {
		return s.Thinking
	}
	return cmp.Or(c.State.Thinking, s.Thinking)
}

// Rename gives the session a new name.
func (c *Conversation) Rename(ctx context.Context, name string) error {
	if err := persist.CheckName(name); err != nil || c.journal == nil {
		return err
	}
	c.name = name
	c.journal.Label(name, c.Session().Title)
	_, err := c.Save(ctx)
	return err
}

// Save stores the state and whatever else is waiting. It returns the session's id if it is in the store.
func (c *Conversation) Save(ctx context.Context) (id *string, err error) {
	if c.journal == nil {
		return nil, nil
	}
	limit := flushWait
	if ctx.Err() != nil {
		limit, ctx = flushWaitInterrupted, context.WithoutCancel(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	c.opening.Wait()
	c.journal.SetState(c.State)
	err = c.journal.Flush(ctx)
	session, stored := c.journal.Session()
	if !stored {
		return nil, err
	}
	if keep := c.spec.Settings.Context.MaxSessions; err == nil && keep > 0 {
		store, _ := c.journal.Store(ctx)
		err = undo.Prune(ctx, store, c.spec.Settings, c.spec.Dir, keep)
	}
	return &session.ID, err
}

// Undo takes back the changes of the conversation's latest run that has any, and lists them.
func (c *Conversation) Undo(ctx context.Context) (none undo.Outcome, _ error) {
	if c.journal == nil {
		return none, schemas.Setup("no_changes", "this session is not stored, so it has nothing to undo")
	}
	c.opening.Wait()
	store, err := c.journal.Store(ctx)
	if err != nil {
		return none, err
	}
	past, err := undo.Last(ctx, store, c.spec.Settings, c.ID())
	if err != nil {
		return none, err
	}
	undone, err := past.Undo(ctx)
	if err != nil {
		return none, err
	}
	c.State.Undone, c.State.Unchecked = true, max(0, c.State.Unchecked-1)
	return undone, nil
}

// Close releases the store. exiting says that the process ends next.
func (c *Conversation) Close(exiting bool) error {
	if c.journal == nil {
		return nil
	}
	c.opening.Wait()
	// A store at a path of the caller's choosing is always left as one file, which can be copied or cached.
	return c.journal.Close(exiting && c.spec.DBPath == c.spec.Settings.InConfigDir(config.StoreName))
}
