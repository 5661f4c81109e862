package secret

import (
	"bytes"
	"io"
)

// Writer masks a stream on its way to w, also where a value spans writes. It holds back only bytes that
// could be the start of a value. Close passes those on, and does not close w.
func (m *Masker) Writer(w io.Writer) io.WriteCloser { return &writer{masker: m, to: w} }

type writer struct {
	masker  *Masker
	to      io.Writer
	held    []byte
	covered int // how much of held belongs to a value whose placeholder has been written
}

func (w *writer) Write(p []byte) (int, error) {
	data := p
	if len(w.held) > 0 {
		w.held = append(w.held, p...)
		data = w.held
	}
	if err := w.pass(data, w.masker.settled(data)); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (w *writer) Close() error { return w.pass(w.held, len(w.held)) }

// pass writes data up to cut, and holds the rest.
func (w *writer) pass(data []byte, cut int) (err error) {
	out, covered := replace(data[:cut], w.masker.find(data), w.covered)
	if len(out) > 0 {
		_, err = w.to.Write(out)
	}
	w.held, w.covered = append(w.held[:0], data[cut:]...), max(0, covered-cut)
	return err
}

// settled returns the length of data without any ending that more bytes could turn into a value.
func (m *Masker) settled(data []byte) int {
	cut := len(data)
	if m == nil {
		return cut
	}
	m.mu.RLock()
	defer m.mu.RUnlock()
	for _, e := range m.entries {
		for at := max(0, len(data)-len(e.value)+1); at < cut; at++ {
			if data[at] == e.value[0] && bytes.HasPrefix(e.value, data[at:]) {
				cut = at
			}
		}
	}
	return cut
}
