package resident

import (
	"strconv"
	"strings"
	"syscall"
	"unsafe"

	// Orders the two: a process that is only a supervisor takes over before it pays for this package.
	_ "github.com/errand/errand/run/workspace/supervisor"
)

// stripe is half of the largest unit in which the kernel caches a file.
const stripe = 1 << 20

// mappings hold the binary's code and its constants, which are never written.
var mappings [2]struct{ start, end uintptr }

// On recent kernels, touching one byte maps the whole cached unit around it, unless that spans two
// mappings. So the binary's are cut into stripes, by advice that changes nothing else. This package
// imports little, so that it does so before the libraries' initialisers have touched them all over.
func init() {
	const constant = "in the read-only data"
	function := Release
	inside := [2]uintptr{**(**uintptr)(unsafe.Pointer(&function)), uintptr(unsafe.Pointer(unsafe.StringData(constant)))}
	for line := range strings.Lines(firstMappings()) {
		bounds, rest, _ := strings.Cut(line, " ")
		from, to, _ := strings.Cut(bounds, "-")
		start, _ := strconv.ParseUint(from, 16, 64)
		end, _ := strconv.ParseUint(to, 16, 64)
		for i, address := range inside {
			if strings.HasPrefix(rest, "r-") && uintptr(start) <= address && address < uintptr(end) {
				mappings[i].start, mappings[i].end = uintptr(start), uintptr(end)
			}
		}
	}
	for _, mapping := range mappings {
		for at := mapping.start&^(2*stripe-1) + stripe/2; at < mapping.end; at += 2 * stripe {
			advise(max(at, mapping.start), min(at+stripe, mapping.end), syscall.MADV_NOHUGEPAGE)
		}
	}
}

func firstMappings() string {
	file, err := syscall.Open("/proc/self/maps", syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer syscall.Close(file)
	var text [1024]byte
	length, _ := syscall.Read(file, text[:])
	return string(text[:max(length, 0)])
}

// Release lets go of the pages that only initialisers have used. Those needed again come back from the kernel's cache.
func Release() {
	for _, mapping := range mappings {
		advise(mapping.start, mapping.end, syscall.MADV_DONTNEED)
	}
}

func advise(start, end uintptr, advice uintptr) {
	if start < end {
		_, _, _ = syscall.RawSyscall(syscall.SYS_MADVISE, start, end-start, advice) // refused, it costs only resident size
	}
}
