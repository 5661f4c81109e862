package supervisor

import (
	"errors"
	"slices"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Opening a named pipe waits for its other end. A thread that waited in the kernel would go on standing for a caller who has
// been killed, and take the next message. So the broker opens without waiting, and looks again until both ends are there.

// pipePause is the time between two looks. An open by another command brings one at once.
const pipePause = 10 * time.Millisecond

// waitingOpens are the calls that wait for the other end of a named pipe.
type waitingOpens struct {
	mu    sync.Mutex
	looks []func() (answered bool)
}

// look answers the calls that can be, and then adds one unless it is nil.
func (w *waitingOpens) look(added func() bool) (waiting bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if added != nil {
		w.looks = append(w.looks, added)
	}
	w.looks = slices.DeleteFunc(w.looks, func(look func() bool) bool { return look() })
	return len(w.looks) > 0
}

// openPipe opens a named pipe for a call, with open, which must not wait.
func (b broker) openPipe(c *call, at place, flags int, open func(file string, flags int) (int, error)) (uintptr, error) {
	b.pipes.look(nil) // This forgets the callers that have gone.
	fd, err := open(at.held(), flags|unix.O_NONBLOCK)
	if flags&unix.O_NONBLOCK != 0 || err != nil && !errors.Is(err, unix.ENXIO) {
		b.pipes.look(nil)
		return b.handOver(c, fd, flags, err)
	}
	if at.handle, err = unix.FcntlInt(uintptr(at.handle), unix.F_DUPFD_CLOEXEC, 0); err != nil {
		return 0, errors.Join(err, unix.Close(fd))
	}
	b.pipes.look(func() (answered bool) {
		_, gone := b.ioctl(unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&c.id))
		if fd < 0 && gone == nil { // The sandbox's rules have passed this already, and only a reader was missing.
			fd, _ = unix.Open(at.held(), flags&unix.O_ACCMODE|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
		}
		if gone == nil && (fd < 0 || flags&unix.O_ACCMODE == unix.O_RDONLY && !hasHadWriter(fd)) {
			return false
		}
		if at.close(); fd >= 0 {
			_ = unix.SetNonblock(fd, false) // It cannot fail on an open pipe.
			number, err := b.handOver(c, fd, flags, nil)
			b.answer(c, number, err)
		}
		return true
	})
	go func() {
		for b.pipes.look(nil) {
			time.Sleep(pipePause)
		}
	}()
	return 0, errAnswered
}

// hasHadWriter reports whether a pipe has data, has a writer, or has lost one since it was opened.
func hasHadWriter(fd int) bool {
	var scratch [2]int
	if unix.Pipe2(scratch[:], unix.O_CLOEXEC) != nil {
		return false
	}
	defer unix.Close(scratch[0])
	defer unix.Close(scratch[1])
	// Unlike a read, this takes nothing out. It finds the end of the data only if there is no writer.
	copied, _ := unix.Tee(fd, scratch[1], 1, unix.SPLICE_F_NONBLOCK)
	hungUp, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd)}}, 0)
	return copied != 0 || hungUp > 0
}
