package workspace

import (
	"runtime"
	"slices"
	"strings"

	"github.com/errand/errand/run/workspace/supervisor"
	"github.com/errand/errand/schemas"
)

type guarantee struct {
	name   string
	holds  bool
	waived bool // by the user's own flag
}

// guarantees judges each promise that docs/safety.md lists.
func (w *Workspace) guarantees(mode schemas.Mode) []guarantee {
	const abiTruncate = 3 // before it, Landlock lets a command empty any file that its user may write
	level := w.levelFor(mode)
	confined, covered := level != supervisor.None, level == supervisor.Namespaces || level == supervisor.Seatbelt
	exposed := func(path string) bool {
		return (paths{w.dir}.hold(path) || w.policy.writable.hold(path) && !slices.Contains(w.policy.writable, path)) && exists(path)
	}
	network := w.options.Permissions.AllowNetwork
	return []guarantee{
		{name: "writes_confined", holds: covered || confined && w.box.abi >= abiTruncate},
		{name: "network_closed", holds: confined && !network, waived: network},
		{name: "secret_variables_removed", holds: true},
		{name: "credentials_hidden", holds: covered || confined && !slices.ContainsFunc(slices.Concat(w.policy.credentials(), w.policy.private), exposed)},
		{name: "workspace_secrets_hidden", holds: covered && !w.partlySurveyed.Load()},
		{name: "settings_kept", holds: confined},
		{name: "settings_read_only", holds: covered || confined && mode == schemas.ReadOnly},
		{name: "no_survivors", holds: runtime.GOOS == "linux"},
	}
}

// Sandbox returns the level at which commands run, and the guarantees that hold. Until the sandbox has been started,
// the level is what the system's settings promise.
func (w *Workspace) Sandbox() schemas.Sandbox {
	mode := w.Mode()
	sandbox := schemas.Sandbox{Level: w.levelFor(mode)}
	for _, g := range w.guarantees(mode) {
		if g.holds {
			sandbox.Guarantees = append(sandbox.Guarantees, g.name)
		}
	}
	return sandbox
}

// requireSandbox starts the sandbox, since only that shows that it works, and fails unless every guarantee holds.
func (w *Workspace) requireSandbox() error {
	w.box.mu.Lock()
	defer w.box.mu.Unlock()
	mode := w.Mode()
	if _, err := w.ensureSandbox(mode); err != nil {
		return schemas.Setup("sandbox_unavailable", "--require-sandbox: %v", err).Fix("check the temp folder and the limits on processes")
	}
	var missing []string
	for _, g := range w.guarantees(mode) {
		if !g.holds && !g.waived {
			missing = append(missing, g.name)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	err := schemas.Setup("sandbox_unavailable", "--require-sandbox: the sandbox level is %s, which lacks %s", w.levelFor(mode), strings.Join(missing, ", "))
	if w.box.lowered != nil {
		err.Message += " (" + w.box.lowered.Error() + ")"
	}
	return err.Fix("run on Linux with user namespaces, without --permissions full or ERRAND_SANDBOX; or drop --require-sandbox")
}
