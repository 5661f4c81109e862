package auth

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"strings"
	"time"
	"unicode"

	utf "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/errand/errand/providers"
)

// CommandHint says how to fix a key that comes from a command.
const CommandHint = "check that the profile's api_key_command prints a valid key and nothing else"

const (
	commandTimeout = time.Minute
	maxKey         = 64 << 10
)

// KeyCommand gives the key that a shell command prints. It is safe for concurrent use.
type KeyCommand struct {
	command string
	options Options
	// key holds the current key, or "" before the first run. Whoever has taken it out may run the command.
	key chan string
}

// NewKeyCommand returns the source of a command's key. The command first runs when a key is needed.
func NewKeyCommand(command string, options Options) *KeyCommand {
	k := &KeyCommand{command: command, options: options, key: make(chan string, 1)}
	k.key <- ""
	return k
}

// Key returns the current key. It runs the command if there is none yet, or if the current one is the refused one.
func (k *KeyCommand) Key(ctx context.Context, refused string) (key string, err error) {
	select {
	case key = <-k.key:
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
	if key == "" || key == refused {
		key, err = k.run(ctx)
	}
	k.key <- key
	return key, err
}

func (k *KeyCommand) run(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, commandTimeout, fmt.Errorf("it did not finish within %s", commandTimeout))
	defer cancel()
	command := exec.CommandContext(ctx, "/bin/sh", "-c", k.command)
	if runtime.GOOS == "windows" {
		command = exec.CommandContext(ctx, "cmd", "/C", k.command)
	}
	// The command has no sandbox, so it must not pick up programs or settings that the model wrote in the workspace.
	command.Dir = "/"
	var stdout, stderr boundedBuffer
	command.Stdout, command.Stderr, command.WaitDelay = &stdout, &stderr, time.Second
	err := command.Run()
	// A file that was saved on Windows may start with a byte-order mark, or be in UTF-16. The decoder refuses no input.
	key, _, _ := transform.String(utf.BOMOverride(transform.Nop), stdout.data.String())
	key = strings.TrimSpace(key)
	k.options.reportSecrets(key)
	switch {
	case err != nil && !errors.Is(err, exec.ErrWaitDelay): // A helper may leave a daemon behind.
		lines := strings.Split(strings.TrimSpace(stderr.data.String()), "\n")
		err = fmt.Errorf("%w %.500s", cmp.Or(context.Cause(ctx), err), lines[len(lines)-1])
	case key == "":
		err = errors.New("it printed nothing")
	case stdout.data.Len() >= maxKey || strings.ContainsFunc(key, unicode.IsControl):
		err = errors.New("it printed more than one line, or more than 64 KiB")
	default:
		return key, nil
	}
	return "", &providers.Error{
		Failure: providers.Auth, Message: strings.TrimSpace("api_key_command failed: " + err.Error()), Hint: CommandHint,
	}
}

// boundedBuffer keeps the first maxKey bytes that are written to it.
type boundedBuffer struct{ data bytes.Buffer }

func (b *boundedBuffer) Write(data []byte) (int, error) {
	b.data.Write(data[:min(len(data), maxKey-b.data.Len())])
	return len(data), nil
}
