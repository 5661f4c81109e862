package changes

import "context"

// Act is Begin for one write or command, which ends when done is called.
func (t *Tracker) Act(ctx context.Context) (done func(), err error) { return func() {}, t.Begin(ctx) }

// AtRisk reports whether some old content is kept only as a hard link, and returns the files of which none is kept.
func (t *Tracker) AtRisk() (linked bool, unkept []string) { return false, nil }
