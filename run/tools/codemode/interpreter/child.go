package interpreter

import (
	"bufio"
	"encoding/json"
	"errors"
	"os"
	"os/signal"
	"runtime/debug"
	"runtime/metrics"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"go.starlark.net/starlark"
)

const watchInterval = 5 * time.Millisecond

func init() {
	if len(os.Args) == 2 && os.Args[0] == Name {
		megabytes, _ := strconv.ParseUint(os.Args[1], 10, 32)
		go serve(megabytes << 20) // The goroutine of init is tied to the main thread, which would make every wake-up slow.
		select {}
	}
}

// parent is the interpreter's connection to errand.
type parent struct {
	jobs, replies chan Message
	// current is the job in progress, or the last one.
	current atomic.Pointer[job]

	mu  sync.Mutex
	out *bufio.Writer
}

type job struct {
	thread    *starlark.Thread
	cancelled chan struct{}
}

func (j *job) isCancelled() bool {
	select {
	case <-j.cancelled:
		return true
	default:
		return false
	}
}

func serve(memory uint64) {
	signal.Ignore(os.Interrupt, syscall.SIGTERM) // The parent decides what a signal ends.
	// If the machine runs out of memory, Linux should end this process and not errand.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
	debug.SetMemoryLimit(int64(memory / 4 * 3))
	p := &parent{jobs: make(chan Message), replies: make(chan Message, 1), out: bufio.NewWriterSize(os.Stdout, 64<<10)}
	s := newSession(p)
	go p.listen()
	for message := range p.jobs {
		stop := p.watch(memory)
		done := s.perform(p.current.Load().thread, message)
		stop()
		p.send(done)
	}
}

// listen ends the process when errand has gone, whatever the script is doing.
func (p *parent) listen() {
	for decoder := json.NewDecoder(os.Stdin); ; {
		var message Message
		if decoder.Decode(&message) != nil {
			syscall.Exit(0)
		}
		switch message.Op {
		case Reply:
			p.replies <- message
		case Cancel:
			if job := p.current.Load(); !job.isCancelled() {
				job.thread.Cancel(message.Error)
				close(job.cancelled)
			}
		default:
			p.current.Store(&job{&starlark.Thread{}, make(chan struct{})})
			p.jobs <- message
		}
	}
}

// watch holds a job to the limit of memory, and passes on its output so that little is lost if it is killed.
func (p *parent) watch(limit uint64) (stop func()) {
	ticker, stopped := time.NewTicker(watchInterval), make(chan struct{})
	go func() {
		used := []metrics.Sample{
			{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}, {Name: "/memory/classes/heap/free:bytes"},
		}
		for {
			select {
			case <-stopped:
				return
			case <-ticker.C:
			}
			metrics.Read(used)
			if p.flush(); used[0].Value.Uint64()-used[1].Value.Uint64()-used[2].Value.Uint64() > limit {
				syscall.Exit(ExitMemory)
			}
		}
	}()
	return func() { ticker.Stop(); close(stopped) }
}

func (p *parent) flush() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.out.Flush()
}

func (p *parent) send(message Message) {
	p.mu.Lock()
	defer p.mu.Unlock()
	_ = json.NewEncoder(p.out).Encode(message) // If errand has gone, listen ends the process.
	if message.Op != Print {
		p.out.Flush()
	}
}

func (p *parent) print(text string) {
	for len(text) > 0 {
		n := min(len(text), 1<<20)
		p.send(Message{Op: Print, Blobs: [][]byte{[]byte(text[:n])}})
		text = text[n:]
	}
}

// ask has the parent perform a service.
func (p *parent) ask(op string, value any, blobs ...[]byte) (Message, error) {
	encoded, err := json.Marshal(value)
	if err != nil {
		return Message{}, err
	}
	p.send(Message{Op: op, Value: encoded, Blobs: blobs})
	reply := <-p.replies
	if reply.Error != "" {
		return reply, errors.New(reply.Error)
	}
	return reply, nil
}
