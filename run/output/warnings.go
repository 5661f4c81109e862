package output

import "sync"

// Warnings passes the warnings of a session's parts to the run in progress, or keeps them for the next run.
// The zero value is ready to use.
type Warnings struct {
	mu      sync.Mutex
	run     *Run
	waiting []string
}

// Add reports a warning.
func (w *Warnings) Add(text string) {
	w.mu.Lock()
	run := w.run
	if run == nil {
		w.waiting = append(w.waiting, text)
	}
	w.mu.Unlock()
	if run != nil {
		run.Warn(text)
	}
}

// SendTo gives a run the warnings that are waiting, and all later ones. With nil, later ones wait again.
func (w *Warnings) SendTo(run *Run) {
	w.mu.Lock()
	w.run = run
	w.mu.Unlock()
	for _, text := range w.Take() {
		w.Add(text)
	}
}

// Take returns the warnings that are waiting, and forgets them.
func (w *Warnings) Take() (waiting []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	waiting, w.waiting = w.waiting, nil
	return waiting
}
