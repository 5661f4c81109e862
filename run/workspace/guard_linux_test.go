package workspace

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/errand/errand/run/workspace/sandbox/supervisor"
)

// swapPaths uses a path while another thread keeps changing what it means, and prints whatever secret it gets to read.
func swapPaths([]string) error {
	word := new(atomic.Uint64)
	go func() {
		for i := 0; ; i++ {
			word.Store(uint64(binary.LittleEndian.Uint32([]byte([]string{".env", "open"}[i%2]))))
		}
	}()
	go func() {
		for i := 0; ; i++ {
			_ = os.Remove("link")
			_ = os.Symlink([]string{".", "other"}[i%2], "link")
		}
	}()
	show := func(text []byte) {
		if bytes.Contains(text, []byte("TOKEN")) {
			fmt.Println("LEAKED")
		}
	}
	here := unix.AT_FDCWD
	for began := time.Now(); time.Since(began) < time.Second; {
		if fd, _, errno := unix.Syscall(unix.SYS_OPENAT, uintptr(here), uintptr(unsafe.Pointer(word)), unix.O_RDONLY); errno == 0 {
			text := make([]byte, 64)
			_, _ = unix.Read(int(fd), text)
			unix.Close(int(fd))
			show(text)
		}
		_ = os.Link("link/.env", "linked")
		_ = os.Rename("link/.env", "renamed")
		for _, file := range []string{"link/.env", "linked", "renamed"} {
			text, _ := os.ReadFile(file)
			show(text)
		}
		_, _, _ = os.Truncate("link/.env", 0), os.Remove("link/.env"), os.Remove("linked")
		_ = os.WriteFile("link/.env", nil, 0o600)
	}
	_, err := os.Stat(".env")
	return err
}

func TestAPathThatChangesDuringACallReachesNoClosedFile(t *testing.T) {
	atBothLevels(t, func(t *testing.T, s confinedSite) {
		s.put(".env", "TOKEN="+envSecret+"\n")
		s.put("open", "open")
		s.put("other/file", "")
		s.open()
		lacks(t, s.succeeds(probe("swap", "paths")), "LEAKED")
		equal(t, s.get(".env"), "TOKEN="+envSecret+"\n")
	})
}

// The broker makes these calls itself where there is a closed file, and no program may notice.
func TestCallsOnFilesMeanTheSameBesideAClosedFile(t *testing.T) {
	t.Parallel()
	scripts := []string{
		"umask 027; : >a; umask 0; : >b; stat -c %a a b",
		"echo one >a; echo two >>a; cat a; : >a; wc -c a; set -C; echo three >a",
		"mkdir d; : >f; cat f/; mv f missing/; mv d/. e; mv d/ e/; rm e; rm -r e/; rm f/; : >missing/x; : >g/; cat ''; cat missing/../f; ls",
		"ln -s target soft; echo made >soft; cat target; ln -s loop loop; cat loop; dd if=soft iflag=nofollow; mv soft moved; readlink moved",
		"mkdir -p d/e; ln -s d/e up; echo x >up/../f; cat d/f; cat up; rm up/; rm up; ls d",
		"echo x >a; ln -s a s; ln a b; ln -P s c; ln -L s d; ln a b; ln missing e; stat -c '%h %F' a c",
		": >a; echo b >b; mv -n a b; cat b; truncate -s 5 a; wc -c a",
		"mkfifo p; (sleep 0.1; echo late >p) & cat p; cat p & sleep 0.1; echo early >p; wait",
		"mkfifo p; timeout 0.2 cat p; (echo kept >p) & sleep 0.2; timeout 9 cat p; timeout 0.2 sh -c ': >p'; echo $?",
		"mkfifo p; (exec 3>p; until [ -e seen ]; do sleep 0.01; done) & exec 4<p; : >seen; cat <&4; exec 4<&-; (: >p) & cat p; exec 5<>p; echo opened",
		"cat <(echo one); echo two | cat /dev/stdin; echo three >/dev/stdout; echo four | tee /dev/stderr >/dev/null; cat /dev/fd/9",
		"echo kept >a; exec 7<a; rm a; cat /dev/fd/7 /proc/self/fd/7",
		"grep -c stack /proc/self/maps; env -i A=b cat /proc/self/environ /proc/thread-self/comm; cmp /proc/self/exe $(which cmp)",
		"cat /proc/$PPID/environ /proc/$PPID/maps /proc/$PPID/fd/0 2>&1 | grep -c denied; grep -c Name /proc/$PPID/status",
		"cat /dev/tty; script -qec 'echo shown >/dev/tty' /dev/null; head -c 4 /dev/zero | wc -c",
		"for i in {1..50}; do cp /bin/true program; ./program; done; for i in {1..20}; do echo $i >>shared & done; wait; wc -l shared",
		"cat ~/closed; echo x >~/new; ln ~/closed a; mv ~/closed a; rm -f ~/closed; truncate -s 0 ~/closed; cat ~/closed/..; ls",
	}
	var outputs [2][]string
	for i := range outputs {
		s := newSite(t)
		s.setenv("ERRAND_SANDBOX=landlock")
		s.put("../home/closed", "CLOSED")
		s.put([]string{"plain", ".env"}[i], "")
		confinedSite{s, supervisor.Landlock, newestABI}.open()
		for _, script := range scripts {
			output := s.run("cd $(mktemp -dp .); " + script).Output
			outputs[i] = append(outputs[i], strings.ReplaceAll(output, s.home, "~"))
		}
	}
	for i, script := range scripts {
		if outputs[0][i] != outputs[1][i] || outputs[0][i] == "" {
			t.Errorf("%s\nprints\n%s\nbut beside a closed file\n%s", script, outputs[0][i], outputs[1][i])
		}
	}
}
