package plugins

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/run/tools/codemode"
	"github.com/errand/errand/schemas"
)

// Paths returns the user's plugins, then the project's. One never replaces another, so a project cannot lift a user's veto.
func Paths(settings *config.Settings) (paths []string, err error) {
	if settings.Isolated {
		return nil, nil
	}
	if dir := settings.InConfigDir("plugins"); dir != "" {
		paths, err = Find(dir)
	}
	trusted := settings.ProjectPlugins
	if err != nil || len(trusted) == 0 {
		return paths, err
	}
	var own []string
	for _, dir := range settings.Folders() {
		found, err := Find(filepath.Join(dir, ".errand", "plugins"))
		if err != nil {
			return nil, err
		}
		own = append(own, found...)
	}
	for _, path := range own {
		if !slices.Contains(trusted, path) && !slices.Contains(trusted, filepath.Join(path, entryFile)) {
			return nil, schemas.Setup("untrusted", "the plugin %s appeared after the project was trusted", path).
				Fix("read it, then run errand trust")
		}
	}
	return append(paths, own...), nil
}

// Load starts the user's and the project's Starlark plugins. stop ends them.
func Load(ctx context.Context, settings *config.Settings, host codemode.Host, warn func(string)) (loaded Set, stop func(), err error) {
	var scripts []*Script
	stopAll := func() {
		for _, script := range scripts {
			script.Close()
		}
	}
	defer func() {
		if err != nil {
			stopAll()
		}
	}()
	paths, err := Paths(settings)
	if err != nil {
		return nil, nil, err
	}
	for _, path := range paths {
		source, err := Read(path)
		if err != nil {
			return nil, nil, err
		}
		script, err := Start(ctx, source, host, warn)
		if err != nil {
			return nil, nil, err
		}
		scripts, loaded = append(scripts, script), append(loaded, script.Plugin)
	}
	return loaded, stopAll, nil
}

// Tools returns the tools that the plugins add.
func (s Set) Tools() (tools []*loop.Tool) {
	for _, plugin := range s {
		tools = append(tools, plugin.Tools...)
	}
	return tools
}
