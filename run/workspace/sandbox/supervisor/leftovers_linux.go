package supervisor

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
)

// orphans returns the supervisor's children, since it adopts orphans.
func (s *server) orphans() (orphans []orphan) {
	if !s.busy() {
		return nil
	}
	children, sockets := childrenByParent(), listeningSockets()
	for _, p := range children[os.Getpid()] {
		arguments, _ := os.ReadFile("/proc/" + strconv.Itoa(p.pid) + "/cmdline")
		o := orphan{pid: p.pid, session: p.session, arguments: strings.TrimSpace(strings.ReplaceAll(string(arguments), "\x00", " "))}
		for family := []process{p}; len(family) > 0 && !o.listens; family = family[1:] {
			o.listens = holdsSocket(family[0].pid, sockets)
			family = append(family, children[family[0].pid]...)
			delete(children, family[0].pid)
		}
		orphans = append(orphans, o)
	}
	return orphans
}

// listeningSockets returns the sockets that wait for clients, as the links in a process's fd folder name them.
func listeningSockets() map[string]bool {
	const stateColumn = 3
	sockets := map[string]bool{}
	for _, table := range []struct {
		name, listening string
		inodeColumn     int
	}{{"tcp", "0A", 9}, {"tcp6", "0A", 9}, {"unix", "00010000", 6}} {
		rows, _ := os.ReadFile("/proc/self/net/" + table.name) // A kernel may lack a family.
		for row := range strings.Lines(string(rows)) {
			if fields := strings.Fields(row); len(fields) > table.inodeColumn && fields[stateColumn] == table.listening {
				sockets["socket:["+fields[table.inodeColumn]+"]"] = true
			}
		}
	}
	return sockets
}

// holdsSocket takes a process that hides its files for a holder, because that is what agents for keys do.
func holdsSocket(pid int, sockets map[string]bool) bool {
	dir := "/proc/" + strconv.Itoa(pid) + "/fd/"
	if _, err := os.Readlink(dir + "0"); errors.Is(err, os.ErrPermission) {
		return true
	}
	return slices.ContainsFunc(names(dir), func(fd string) bool {
		target, _ := os.Readlink(dir + fd)
		return sockets[target]
	})
}
