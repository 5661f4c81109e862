//go:build unix

package supervisor

import (
	"slices"
	"strconv"
)

// Leftovers returns what commands with a label have left running. A supervisor that has gone has none.
func (s *Supervisor) Leftovers() (leftovers []Leftover) {
	child, err := s.Spawn(Request{List: true}, nil, nil, nil)
	if err != nil {
		return nil
	}
	child.Stop() // This sets a deadline for the answer.
	exit, _ := child.Wait()
	for items := range slices.Chunk(exit.left, 3) {
		leftovers = append(leftovers, Leftover{PID: items[0], Label: items[1], Listens: items[2] == "true"})
	}
	return leftovers
}

// orphan is a process whose parent has ended.
type orphan struct {
	pid, session int
	arguments    string
	listens      bool
}

func (s *server) listLeftovers() (items []string) {
	orphans := s.orphans()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, o := range orphans {
		label := o.arguments
		if s.sessions[o.session] {
			label = s.labels[o.session]
		}
		if label != "" && s.waiting[o.session] == nil {
			items = append(items, strconv.Itoa(o.pid), label, strconv.FormatBool(o.listens))
		}
	}
	return items
}
