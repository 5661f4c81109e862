package codemode

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/errand/errand/run/workspace"
)

// run runs a command. Its folder and variables become part of its text, so that the gate and an approver judge all of it.
func (r *request) run(ctx context.Context) (any, error) {
	command := workspace.Command{Script: r.Script, Argv: r.Argv, Stdin: r.data, Timeout: r.timeout(), Limit: 1}
	if r.Script == "" && len(r.Argv) == 0 {
		return nil, errors.New("the command is empty")
	}
	if err := r.askVeto(ctx, "bash", map[string]string{"command": command.String()}); err != nil {
		return nil, err
	}
	words := func(argv ...string) string { return workspace.Command{Argv: argv}.String() }
	if changes := r.changedVariables(); changes != nil {
		if r.Script != "" {
			r.Argv = []string{"bash", "-c", r.Script}
		}
		command.Script, command.Argv = "", slices.Concat([]string{"env"}, changes, r.Argv)
	}
	if dir := r.abs(r.Path); dir != r.Workspace.Dir() {
		if _, err := r.Workspace.Stat(ctx, dir); err != nil {
			return nil, err
		}
		command.Script, command.Argv = words("cd", dir)+" || exit\n"+command.String(), nil
	}
	var stdout, stderr stream
	command.Stdout, command.Stderr = &stdout, &stderr
	if r.Merge { // Only one pipe keeps the order.
		command.Stdout, command.Stderr, command.Limit = nil, nil, maxDataBytes+1
	}
	outcome, err := r.Workspace.Run(ctx, command)
	if err != nil {
		return nil, err
	}
	if r.Merge {
		stdout = stream(outcome.Output)
	}
	switch {
	case outcome.TimedOut:
		return nil, fmt.Errorf("the command timed out after %g seconds", r.Timeout)
	case max(len(stdout), len(stderr)) > maxDataBytes:
		return nil, fmt.Errorf("the command printed over %d MB; send its output to a file", maxDataBytes>>20)
	}
	r.blobs = [][]byte{stdout, stderr}
	return outcome.ExitCode, nil
}

// changedVariables returns the arguments for env that turn the caller's variables into the script's.
func (r *request) changedVariables() (arguments []string) {
	usual := r.environ()
	for _, name := range slices.Sorted(maps.Keys(usual)) {
		if _, kept := r.Variables[name]; !kept {
			arguments = append(arguments, "-u", name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.Variables)) {
		if value, set := usual[name]; !set || value != r.Variables[name] {
			arguments = append(arguments, cmp.Or(name, "_")+"="+r.Variables[name])
		}
	}
	return arguments
}

// stream keeps one byte more than a script may have.
type stream []byte

func (s *stream) Write(data []byte) (int, error) {
	*s = append(*s, data[:min(len(data), maxDataBytes+1-len(*s))]...)
	return len(data), nil
}
