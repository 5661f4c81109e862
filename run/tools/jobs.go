package tools

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/errand/errand/run/internal/fold"
	"github.com/errand/errand/run/internal/lazy"
	"github.com/errand/errand/run/internal/parallel"
	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/run/workspace"
)

// maxJobs is how many commands may run on past their timeouts at once.
const maxJobs = 8

// remoteWait is how long a command must wait to count as polling a job that runs elsewhere, such as a pipeline.
const remoteWait = 10 * time.Second

var waitingWord = lazy.Regexp(`\b(sleep|wait)\b`)

// job is one of the model's commands. The workspace ends it with its other processes, before a check and when it closes.
type job struct {
	script  string
	log     *fold.Log
	started time.Time
	stop    context.CancelFunc

	// done is closed once outcome and err are set.
	done    chan struct{}
	outcome *workspace.Outcome
	err     error
}

// jobs holds the commands that passed their timeouts, until the model has seen them end.
type jobs struct {
	mu       sync.Mutex
	byNumber map[int]*job
	last     int
}

// add returns the job's number, or 0 if too many are running.
func (list *jobs) add(j *job) int {
	list.mu.Lock()
	defer list.mu.Unlock()
	running := 0
	for _, other := range list.byNumber {
		if other.running() {
			running++
		}
	}
	if running == maxJobs {
		return 0
	}
	if list.byNumber == nil {
		list.byNumber = map[int]*job{}
	}
	list.last++
	list.byNumber[list.last] = j
	return list.last
}

func (list *jobs) find(number int) (*job, error) {
	list.mu.Lock()
	defer list.mu.Unlock()
	if j := list.byNumber[number]; j != nil {
		return j, nil
	}
	return nil, fmt.Errorf("there is no job %d. The jobs are %v; one is forgotten once its end has been reported",
		number, slices.Sorted(maps.Keys(list.byNumber)))
}

func (list *jobs) remove(number int) {
	list.mu.Lock()
	defer list.mu.Unlock()
	delete(list.byNumber, number)
}

// runCommand returns when the command ends, or when it passes its timeout and becomes a job.
func (s *Set) runCommand(ctx context.Context, script string, timeout time.Duration) (loop.Output, error) {
	own, stop := context.WithCancel(context.WithoutCancel(ctx))
	j := &job{script: script, log: fold.New(s.w, script, maxCommandBytes), started: time.Now(), stop: stop, done: make(chan struct{})}
	late := make(chan struct{})
	command := workspace.Command{
		Script: script, Rewrite: showPipelineCodes, Keep: j.log, Timeout: timeout, OnTimeout: func() { close(late) },
	}
	go func() {
		defer close(j.done)
		defer parallel.Recover(&j.err)
		s.seen.during(func() { j.outcome, j.err = s.w.Run(own, command) })
	}()
	select {
	case <-j.done:
	case <-ctx.Done():
	case <-late:
		if number := s.jobs.add(j); number > 0 {
			return j.progress(number), nil
		}
		output, _ := j.end()
		output.Text = fold.Join(output.Text, fmt.Sprintf("[It passed its timeout and was stopped, because %d jobs are running.]", maxJobs))
		return output, nil
	}
	output, err := j.end()
	live := j.outcome != nil && j.outcome.Background || time.Since(j.started) >= remoteWait
	output.Waited = live && waitingWord().MatchString(script)
	return output, err
}

func (s *Set) awaitJob(ctx context.Context, number int, timeout time.Duration, stop bool) (loop.Output, error) {
	j, err := s.jobs.find(number)
	if err != nil {
		return loop.Output{}, err
	}
	stop = stop && j.running()
	if !stop {
		select {
		case <-j.done:
		case <-ctx.Done():
		case <-time.After(timeout):
			return j.progress(number), nil
		}
	}
	s.jobs.remove(number)
	output, err := j.end()
	if stop {
		return loop.Output{Text: fold.Join(output.Text, fmt.Sprintf("[Job %d was stopped.]", number))}, nil
	}
	if !output.Failed && err == nil && !strings.HasSuffix(output.Text, succeeded) {
		output.Text = fold.Join(output.Text, succeeded)
	}
	return output, err
}

func (j *job) running() bool {
	select {
	case <-j.done:
		return false
	default:
		return true
	}
}

// progress reports a job that is still running. It counts as a failure, so that the model's verdict cannot rest on it.
func (j *job) progress(number int) loop.Output {
	shown := j.log.Show(false)
	where := ""
	if path, err := j.log.Follow(); err == nil {
		where = " Its output goes to " + path
	}
	return loop.Output{Failed: true, Waited: true, Text: fold.Join(shown, fmt.Sprintf(
		"[Still running after %s, as job %d. Call bash with job=%d to wait for it, and with stop=true as well to end it.%s]",
		time.Since(j.started).Round(100*time.Millisecond), number, number, where))}
}

// end stops the job if it is running, and reports how it ended.
func (j *job) end() (loop.Output, error) {
	j.stop()
	<-j.done
	defer j.log.Close()
	return report(j.outcome, j.log), j.err
}

func showPipelineCodes(script string, inBash bool) string {
	if !inBash {
		return script
	}
	return cmp.Or(fold.WithPipelineCodes(script), script)
}
