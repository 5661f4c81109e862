package run

import (
	"cmp"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/errand/errand/run/config"
	"github.com/errand/errand/schemas"
)

// overlay returns the task with each flag that is set in place of its key. Restrictions add up.
func overlay(flags, task Task) Task {
	merged := flags
	fillZero(reflect.ValueOf(&merged).Elem(), reflect.ValueOf(task))
	merged.Protect = slices.Concat(flags.Protect, task.Protect)
	merged.Given = slices.Concat(flags.Given, task.Given)
	if flags.Prompt != "" || flags.PromptFile != "" {
		merged.Prompt, merged.PromptFile = flags.Prompt, flags.PromptFile
	}
	return merged
}

func fillZero(into, from reflect.Value) {
	for i := range into.NumField() {
		if field := into.Field(i); field.Kind() == reflect.Struct {
			fillZero(field, from.Field(i))
		} else if field.IsZero() {
			field.Set(from.Field(i))
		}
	}
}

// callerPermissions returns what the settings and the flags allow together.
func callerPermissions(options *Options, settings *config.Settings) schemas.Permissions {
	flags, allowed := options.Flags, settings.Permissions
	usual := schemas.Workspace
	if options.Approver != nil {
		usual = schemas.Ask
	}
	allowed.Mode = cmp.Or(flags.Permissions, allowed.Mode, usual)
	allowed.AllowCommands = slices.Concat(allowed.AllowCommands, flags.AllowCommand)
	allowed.AllowRead = slices.Concat(allowed.AllowRead, flags.AllowRead)
	allowed.AllowWrite = slices.Concat(allowed.AllowWrite, flags.AllowWrite)
	allowed.PassEnv = slices.Concat(allowed.PassEnv, flags.PassEnv)
	allowed.DenyPaths = slices.Concat(allowed.DenyPaths, flags.DenyPath)
	allowed.RequireSandbox = allowed.RequireSandbox || flags.RequireSandbox
	if flags.AllowNetwork != nil {
		allowed.AllowNetwork = *flags.AllowNetwork
	}
	if flags.Tools != nil {
		allowed.Tools = flags.Tools
	}
	return allowed
}

// narrow returns the caller's permissions less what the task gives up, and refuses a task that asks for more.
// The mode is left to narrowMode, since it may differ from one task of a session to the next.
func narrow(allowed schemas.Permissions, task Task) (schemas.Permissions, error) {
	for _, list := range []struct {
		key   string
		asked schemas.List
		into  *schemas.List
	}{
		{"allow_command", task.AllowCommand, &allowed.AllowCommands},
		{"allow_read", task.AllowRead, &allowed.AllowRead},
		{"allow_write", task.AllowWrite, &allowed.AllowWrite},
		{"pass_env", task.PassEnv, &allowed.PassEnv},
		{"tools", task.Tools, &allowed.Tools},
	} {
		if list.asked == nil || (list.key == "tools" && allowed.Tools == nil) {
			continue // to name a tool in the permissions is to vouch for it, which only the caller can
		}
		for _, entry := range list.asked {
			if !slices.Contains(*list.into, entry) {
				return allowed, widens(list.key, entry)
			}
		}
		*list.into = list.asked
	}
	if task.AllowNetwork != nil {
		if *task.AllowNetwork && !allowed.AllowNetwork {
			return allowed, widens("allow_network", "true")
		}
		allowed.AllowNetwork = *task.AllowNetwork
	}
	allowed.DenyPaths = slices.Concat(allowed.DenyPaths, task.DenyPath)
	allowed.RequireSandbox = allowed.RequireSandbox || task.RequireSandbox
	return allowed, nil
}

func narrowMode(allowed schemas.Mode, flagged bool, task Task) (schemas.Mode, error) {
	switch {
	case task.Permissions == "":
		return allowed, nil
	case slices.Index(schemas.Modes, task.Permissions) <= slices.Index(schemas.Modes, allowed):
		return task.Permissions, nil
	case flagged:
		return allowed, nil // a flag beats a task's key
	}
	return allowed, widens("permissions", string(task.Permissions))
}

func widens(key, value string) error {
	return schemas.Setup("task_widens", "the task's %s asks for %q, which the caller does not allow", key, value).
		Fix("a task can only narrow permissions; allow it with --%s", strings.ReplaceAll(key, "_", "-"))
}

// confine returns the absolute form of a path that a task names, which need not exist yet.
// It must lie in the workspace dir, links resolved, and not among git's or errand's own files.
func confine(dir, key, path string) (string, error) {
	absolute := filepath.Clean(path)
	if !filepath.IsAbs(path) {
		absolute = filepath.Join(dir, path)
	}
	resolved, err := resolve(absolute)
	relative, _ := filepath.Rel(dir, resolved)
	reserved := slices.ContainsFunc(strings.Split(strings.ToLower(filepath.ToSlash(relative)), "/"), func(name string) bool {
		return name == ".git" || name == "errand.yaml" || name == "errand.yml" || (name == ".errand" && key != "replay")
	})
	if err != nil || !filepath.IsLocal(relative) || reserved {
		return "", schemas.Setup("task_widens", "the task's %s names %q, which is not an ordinary path inside the workspace", key, path).
			Fix("use a path inside the workspace, or pass it as --%s", strings.ReplaceAll(key, "_", "-"))
	}
	return resolved, nil
}

// resolve follows the links in as much of an absolute path as exists. It fails on a dangling link.
func resolve(path string) (string, error) {
	if _, err := os.Lstat(path); err == nil || path == filepath.Dir(path) {
		return filepath.EvalSymlinks(path)
	}
	parent, err := resolve(filepath.Dir(path))
	return filepath.Join(parent, filepath.Base(path)), err
}

// taskDir returns the folder that a task works in.
func taskDir(settings *config.Settings, flags, task Task, allowed schemas.Permissions) (string, error) {
	if task.Cwd == "" {
		return settings.Dir, nil
	}
	dir, err := confine(settings.Dir, "cwd", task.Cwd)
	if err != nil {
		return "", err
	}
	// The caller's globs start at its own workspace, and would miss from another folder.
	if dir != settings.Dir && len(allowed.DenyPaths)+len(flags.Protect)+len(settings.Protect) > 0 {
		return "", schemas.Setup("task_widens", "a task cannot set cwd when the caller denies or protects paths").Fix("pass the folder as --cwd")
	}
	return config.ResolveDir(dir)
}

// sessionKeys names the keys of a task that can only take effect as a session opens.
func sessionKeys(task Task) (keys []string) {
	for key, set := range map[string]bool{
		"allow_command": task.AllowCommand != nil, "allow_network": task.AllowNetwork != nil, "allow_read": task.AllowRead != nil,
		"allow_write": task.AllowWrite != nil, "pass_env": task.PassEnv != nil, "deny_path": task.DenyPath != nil,
		"tools": task.Tools != nil, "require_sandbox": task.RequireSandbox, "cwd": task.Cwd != "", "dry_run": task.DryRun,
		"resume": task.Resume != "", "no_session": task.NoSession, "session_name": task.SessionName != "",
	} {
		if set {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}
