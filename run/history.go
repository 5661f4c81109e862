package run

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/errand/errand/persist"
	"github.com/errand/errand/providers"
	"github.com/errand/errand/run/prompt"
	"github.com/errand/errand/schemas"
)

const (
	// How long the end of a run waits for a locked store, ordinarily and after a signal.
	flushWait            = 10 * time.Second
	flushWaitInterrupted = 500 * time.Millisecond
	// openWait is how long the first request may be held up by one.
	openWait = time.Second
)

func (s *Session) openHistory(ctx context.Context, task Task) error {
	name, resume := s.opening.SessionName, s.opening.Resume
	if name != "" {
		if err := persist.CheckName(name); err != nil {
			return err
		}
	}
	if s.opening.NoSession && resume == "" {
		return nil
	}
	path := s.settings.DBPath(s.options.DBPath)
	if path == "" && s.options.Store == nil {
		if resume != "" {
			return schemas.Setup("store", "there is no home folder to find sessions in").Fix("pass --db-path")
		}
		s.warn("the session is not stored, as there is no home folder; pass --db-path or --no-session")
		return nil
	}
	s.journal = persist.NewJournal(s.options.Store, path, s.dir)
	if resume != "" {
		return s.resume(ctx, resume, task.Resume != "" && s.options.Flags.Resume == "")
	}
	s.history.Journal = s.journal

	// The store opens while the rest gets ready. If it fails, the journal tries again and reports that.
	var opening sync.WaitGroup
	opening.Go(func() {
		ctx, cancel := context.WithTimeout(ctx, openWait)
		defer cancel()
		_, _ = s.journal.Store(ctx)
	})
	s.opened = opening.Wait
	return nil
}

func (s *Session) resume(ctx context.Context, ref string, onlyHere bool) (err error) {
	if s.history.Messages, s.state, err = s.journal.Resume(ctx, ref, onlyHere); err != nil {
		return err
	}
	if s.opening.NoSession { // go on from the session, and leave it as it is
		err, s.journal = s.journal.Close(false), nil
		return err
	}
	s.history.Journal = s.journal
	return nil
}

// mendedHistory returns the messages so far, with a result for any call that a killed run left open.
func (s *Session) mendedHistory() []*providers.Message {
	s.history.Mend()
	return slices.Clip(s.history.Messages)
}

func (s *Session) storePaths() []string {
	path := s.settings.DBPath(s.options.DBPath)
	if path == "" {
		return nil
	}
	return []string{path, path + "-wal", path + "-shm", path + "-journal"}
}

// label names a new session after its first prompt, and again once it is known what files that changed.
func (s *Session) label(text string, files []string) {
	if s.journal == nil {
		return
	}
	session, _ := s.journal.Session()
	text = s.masker.Mask(text)
	s.journal.Label(cmp.Or(s.opening.SessionName, persist.Name(session.ID, prompt.Branch(s.dir), text, files)), persist.Title(text))
}

// save stores the state and whatever else is waiting. It returns the session's id if it is in the store.
func (s *Session) save(ctx context.Context) (id *string, err error) {
	if s.journal == nil {
		return nil, nil
	}
	wait := flushWait
	if ctx.Err() != nil {
		wait = flushWaitInterrupted
		ctx = context.WithoutCancel(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	s.opened()
	s.journal.SetState(s.state)
	err = s.journal.Flush(ctx)
	session, stored := s.journal.Session()
	if !stored {
		return nil, err
	}
	if keep := s.settings.Context.MaxSessions; err == nil && keep > 0 {
		store, _ := s.journal.Store(ctx)
		err = store.Prune(ctx, s.dir, keep)
	}
	return &session.ID, err
}

// Save stores the session as it stands, even if nothing has been said in it.
func (s *Session) Save(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, err := s.save(ctx)
	return err
}

// Info is how a session stands.
type Info struct {
	// Session is zero if nothing is stored.
	persist.Session
	// Model is a profile's ref or TYPE/ID, or empty if none has been chosen yet.
	Model, Thinking string
	Mode            schemas.Mode
	// Window is the model's context window in tokens, or 0 if that is not known.
	Window   int
	Messages int
	// Usage is the sum of all its runs.
	Usage schemas.Usage
}

// Info returns how the session stands.
func (s *Session) Info() Info {
	s.mu.Lock()
	defer s.mu.Unlock()
	info := Info{Model: s.state.Model, Thinking: s.thinking(s.options.Flags), Mode: s.mode, Messages: len(s.history.Messages), Usage: s.state.Usage}
	if s.journal != nil {
		info.Session, _ = s.journal.Session()
	}
	if s.agent != nil {
		info.Window = s.agent.profile.ContextWindow
	}
	return info
}

// Rename gives the session a new name.
func (s *Session) Rename(ctx context.Context, name string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := persist.CheckName(name); err != nil || s.journal == nil {
		return err
	}
	session, _ := s.journal.Session()
	s.opening.SessionName = name
	s.journal.Label(name, session.Title)
	_, err := s.save(ctx)
	return err
}

// Clear has the model start from an empty history. The old messages stay in the store.
func (s *Session) Clear() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.opened()
	s.mendedHistory()
	s.history.Restart(nil, nil)
	s.state.System, s.state.Planning, s.state.Undone = "", false, false
	if s.agent != nil {
		for _, tool := range s.agent.tools {
			if tool.Reset != nil {
				tool.Reset()
			}
		}
	}
}
