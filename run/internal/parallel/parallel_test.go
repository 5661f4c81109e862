package parallel

import (
	"errors"
	"io"
	"strings"
	"sync/atomic"
	"testing"
)

func TestJobsThatAddJobsAllRun(t *testing.T) {
	var leaves atomic.Int64
	var branch func(g *Group, depth int)
	branch = func(g *Group, depth int) {
		if g.Count(1); depth == 0 {
			leaves.Add(1)
			return
		}
		for range 3 {
			g.Go(func() { branch(g, depth-1) })
		}
	}
	if err := RunAfter(t.Context(), 10, func(g *Group) { branch(g, 6) }); err != nil || leaves.Load() != 729 {
		t.Errorf("%d leaves, %v", leaves.Load(), err)
	}
}

func TestErrorsAndPanicsReachTheCaller(t *testing.T) {
	if err := Each(t.Context(), []error{nil, io.EOF}, func(err error) error { return err }); !errors.Is(err, io.EOF) {
		t.Errorf("got %v", err)
	}
	if err := Each(t.Context(), []string{"boom"}, func(s string) error { panic(s) }); err == nil || !strings.Contains(err.Error(), "boom") {
		t.Errorf("got %v", err)
	}
}
