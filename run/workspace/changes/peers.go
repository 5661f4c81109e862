package changes

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand/errand/run/internal/files"
)

// Runs in one workspace read each other's periods. One that ends leaves its own with those that go on.

// periods returns the run's periods, with those of its peers.
func (r *record) periods() periods {
	if r == nil {
		return periods{}
	}
	ps, workspace := readPeriods(filepath.Join(r.dir, activityName), cmp.Or(r.killedAt, math.MaxInt64))
	ended, _ := readPeriods(filepath.Join(r.dir, peersName), 0)
	ps.peers = ended.all
	r.eachPeer(workspace, func(_ string, theirs []period) { ps.peers = append(ps.peers, theirs...) })
	ps.peers = slices.DeleteFunc(ps.peers, func(peer period) bool {
		return !slices.ContainsFunc(ps.all, func(own period) bool { return own.start <= peer.end && peer.start <= own.end })
	})
	return ps
}

// lastPeriods returns the periods in the record dir. One that is open lasts until just after the latest heartbeat.
func lastPeriods(dir string) (all []period, workspace string) {
	file := filepath.Join(dir, activityName)
	lastBeat, _ := files.Lstat(file)
	ps, workspace := readPeriods(file, lastBeat.Changed+int64(lastWrites))
	return ps.all, workspace
}

func (r *record) eachPeer(workspace string, visit func(dir string, theirs []period)) {
	if r.listed == "" || workspace == "" {
		return
	}
	for _, entry := range files.Entries(filepath.Dir(r.listed)) {
		if dir := filepath.Join(filepath.Dir(r.listed), entry.Name()); dir != r.listed {
			if theirs, at := lastPeriods(dir); at != "" && (files.Within(at, workspace) || files.Within(workspace, at)) {
				visit(dir, theirs)
			}
		}
	}
}

func (r *record) tellPeers() {
	own, workspace := lastPeriods(r.dir)
	r.eachPeer(workspace, func(dir string, _ []period) {
		var lines strings.Builder
		for _, p := range own {
			words := strings.Join(slices.Collect(maps.Keys(p.words)), " ")
			fmt.Fprintln(&lines, signStart, p.start, "\n"+signWords, words, "\n"+signEnd, p.end)
		}
		if file, err := os.OpenFile(filepath.Join(dir, peersName), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err == nil {
			_, _ = file.WriteString(lines.String()) // The peer may just have ended.
			file.Close()
		}
	})
}
