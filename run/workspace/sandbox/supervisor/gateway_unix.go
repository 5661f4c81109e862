//go:build unix

package supervisor

import (
	"errors"
	"os"
	"strconv"
	"syscall"
)

// These answer a destination. Any other code is the errno with which the connection fails.
const (
	routeTaken = 0
	routeLeft  = -1
)

// destination is where a command wants to connect. The address is in hexadecimal, because a message cannot hold a NUL.
type destination struct {
	ip   string
	port int
}

func (d *destination) fields() []any { return []any{&d.ip, &d.port} }

func hexOf(bytes []byte) (text string) {
	for _, b := range bytes {
		text += strconv.FormatUint(0x100|uint64(b), 16)[1:]
	}
	return text
}

// answerRoutes serves the supervisor's questions, and returns when it hangs up.
func answerRoutes(control *os.File, route Route) {
	for {
		_, fds, err := receiveFiles(control)
		if err != nil {
			return
		}
		go answerRoute(pollable(fds[0]), route)
	}
}

func answerRoute(link *os.File, route Route) {
	var to destination
	if receive(link, &to) != nil {
		link.Close()
		return
	}
	var ip [16]byte
	for i := range ip {
		b, _ := strconv.ParseUint(to.ip[2*i:2*i+2], 16, 8)
		ip[i] = byte(b)
	}
	serve, err := route(ip, uint16(to.port))
	answer := Exit{Code: routeTaken}
	if errno, known := errors.AsType[syscall.Errno](err); known {
		answer.Code = int(errno)
	} else if err != nil {
		answer.Code = int(syscall.ENETUNREACH)
	} else if serve == nil {
		answer.Code = routeLeft
	}
	var socket *os.File
	if send(link, &answer) == nil && serve != nil {
		if _, fds, err := receiveFiles(link); err == nil {
			socket = os.NewFile(uintptr(fds[0]), "socket")
		}
	}
	if link.Close(); serve != nil {
		serve(socket)
	}
}
