package run

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/vendors"
	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/plugins"
	"github.com/errand/errand/schemas"
)

// Plugin is tools and hooks, written in Go.
type Plugin = plugins.Plugin

// ReadPlugin is how the code of a Starlark plugin is read.
func ReadPlugin(path string) ([]byte, error) { return config.ReadText(path, config.MaxFileBytes) }

// pluginPaths returns the user's plugins, then the project's. One never replaces another, so a project cannot lift a user's veto.
func (s *Session) pluginPaths() (paths []string, err error) {
	if s.settings.Isolated {
		return nil, nil
	}
	if dir := s.settings.InConfigDir("plugins"); dir != "" {
		paths, err = plugins.Find(dir)
	}
	trusted := s.settings.ProjectPlugins
	if err != nil || len(trusted) == 0 {
		return paths, err
	}
	own, err := plugins.Find(filepath.Join(s.settings.Dir, ".errand", "plugins"))
	for _, path := range own {
		if !slices.Contains(trusted, path) && !slices.Contains(trusted, filepath.Join(path, "plugin.star")) {
			return nil, schemas.Setup("untrusted", "the plugin %s appeared after the project was trusted", path).Fix("read it, then run errand trust")
		}
	}
	return append(paths, own...), err
}

func (s *Session) loadPlugins(ctx context.Context) error {
	x := &s.extensions
	if x.plugins != nil {
		return nil
	}
	paths, err := s.pluginPaths()
	if err != nil {
		return err
	}
	if job := s.job.Load(); job != nil {
		ctx = job.As(ctx, "plugin")
	}
	loaded := append(plugins.Set{}, s.options.Plugins...)
	for _, path := range paths {
		source, err := plugins.Read(path, ReadPlugin)
		if err != nil {
			return err
		}
		script, err := plugins.Start(ctx, source, s.scriptHost(), s.warn)
		if err != nil {
			return err
		}
		x.scripts, loaded = append(x.scripts, script), append(loaded, script.Plugin)
	}
	x.plugins = loaded
	return nil
}

// extendModel returns the model that the loop talks to.
func (s *Session) extendModel(model providers.Model) providers.Model {
	return &hookedModel{job: s.job.Load(), own: model}
}

// hookedModel puts each request and each reply to the plugins.
type hookedModel struct {
	job *Job
	own providers.Model
	// chosen holds the models that plugins have named.
	chosen map[string]*vendors.Connection
}

func (h *hookedModel) Generate(ctx context.Context, request *providers.Request, progress func(providers.Progress)) (*providers.Reply, error) {
	s := h.job.session
	if err := s.loadPlugins(ctx); err != nil {
		return nil, err
	}
	hooks, model := s.extensions.plugins, h.own
	if len(hooks) == 0 {
		return model.Generate(ctx, request, progress)
	}
	hooked := h.job.As(ctx, "plugin")
	name, err := hooks.Choose(hooked, request)
	if err == nil {
		request, err = hooks.Rewrite(hooked, request)
	}
	if err != nil {
		return nil, err
	}
	if name != "" && !h.job.Result.Run.Replayed {
		connection, err := h.connect(name)
		if err != nil {
			return nil, err
		}
		// It takes the place of the run's model for this request: before the fallbacks, and in the recording.
		defer func(usual providers.Model) { h.job.models.current = usual }(h.job.models.current)
		model = h.job.modelFor(connection).(*hookedModel).own
		request.WebSearch = request.WebSearch && connection.NativeSearch
	}
	reply, err := model.Generate(ctx, request, progress)
	if err == nil {
		hooks.Observe(hooked, reply, s.warn)
	}
	return reply, err
}

// connect refuses a model that has no price if the run has a budget of money.
func (h *hookedModel) connect(name string) (*vendors.Connection, error) {
	if connection := h.chosen[name]; connection != nil {
		return connection, nil
	}
	profile, err := h.job.session.otherProfile(name, h.job.models.main.Profile)
	var connection *vendors.Connection
	if err == nil && profile.Ref == h.job.models.main.Profile.Ref {
		connection = h.job.models.main
	} else if err == nil {
		connection, err = h.job.connectPriced(profile)
	}
	if err != nil {
		failure := *schemas.AsError(err)
		failure.Message = "a plugin chose the model " + name + ": " + failure.Message
		return nil, &failure
	}
	if h.chosen == nil {
		h.chosen = map[string]*vendors.Connection{}
	}
	h.chosen[name] = connection
	return connection, nil
}
