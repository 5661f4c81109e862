package sandbox

import (
	"runtime"
	"strings"

	"github.com/errand/errand/run/workspace/sandbox/supervisor"
	"github.com/errand/errand/schemas"
)

type guarantee struct {
	name   string
	holds  bool
	waived bool // by the user's own flag
}

// guarantees judges each promise that docs/safety.md lists.
func (b *Sandbox) guarantees(mode schemas.Mode) []guarantee {
	const abiTruncate = 3 // before it, Landlock lets a command empty any file that its user may write
	level := b.levelFor(mode)
	confined, perPath := level != supervisor.None, level == supervisor.Namespaces || level == supervisor.Seatbelt
	network := b.networkOpen()
	return []guarantee{
		{name: "writes_confined", holds: perPath || confined && b.options.ABI >= abiTruncate},
		{name: "network_closed", holds: confined && !network, waived: network},
		{name: "secret_variables_removed", holds: true},
		{name: "credentials_hidden", holds: confined},
		{name: "workspace_secrets_hidden", holds: confined},
		{name: "settings_kept", holds: confined},
		{name: "settings_read_only", holds: perPath || confined && mode == schemas.ReadOnly},
		{name: "no_survivors", holds: runtime.GOOS == "linux"},
	}
}

// Report returns the level at which commands run, and the guarantees that hold. Until the sandbox has been started,
// the level is what the system's settings promise.
func (b *Sandbox) Report(mode schemas.Mode) schemas.Sandbox {
	sandbox := schemas.Sandbox{Level: b.levelFor(mode)}
	for _, g := range b.guarantees(mode) {
		if g.holds {
			sandbox.Guarantees = append(sandbox.Guarantees, g.name)
		}
	}
	return sandbox
}

// Require starts the sandbox, since only that shows that it works, and fails unless every guarantee holds.
func (b *Sandbox) Require(mode schemas.Mode) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if _, err := b.session(mode); err != nil {
		return schemas.Setup("sandbox_unavailable", "--require-sandbox: %v", err).Fix("check the temp folder and the limits on processes")
	}
	var missing []string
	for _, g := range b.guarantees(mode) {
		if !g.holds && !g.waived {
			missing = append(missing, g.name)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	err := schemas.Setup("sandbox_unavailable", "--require-sandbox: the sandbox level is %s, which lacks %s",
		b.levelFor(mode), strings.Join(missing, ", "))
	if b.lowered != nil {
		err.Message += " (" + b.lowered.Error() + ")"
	}
	return err.Fix("run on Linux with user namespaces, without --permissions full or ERRAND_SANDBOX; or drop --require-sandbox")
}
