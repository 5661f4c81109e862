package eval

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/errand/errand/run"
	"github.com/errand/errand/run/attempt"
	"github.com/errand/errand/run/front/batch"
	"github.com/errand/errand/run/internal/files"
	"github.com/errand/errand/run/plugins"
	"github.com/errand/errand/schemas"
)

// variant is a model with its instructions and flags.
type variant struct {
	ID    string         `json:"variant"`
	Model string         `json:"model"`
	Flags map[string]any `json:"flags"`
}

// describe checks that a model can be used, and returns its variant. An empty name stands for the default model.
func (e *Evaluation) describe(ctx context.Context, model string, ledger *batch.Ledger) (variant, error) {
	// In an empty folder the instructions are the user's own. Those of the repository belong to each task's commit.
	empty, err := files.NewScratch("")
	if err != nil {
		return variant{}, cannotWrite(err)
	}
	defer empty.Remove() //nolint:errcheck // The next run removes what is left.
	options, settings := e.options.Run, *e.options.Run.Settings
	settings.Dir, options.Settings, options.Flags.Model, options.Flags.NoSession = files.Real(empty.Dir), &settings, model, true
	session, err := run.Open(ctx, options)
	if err != nil {
		return variant{}, err
	}
	defer session.Close()
	needs, err := session.Needs(ctx, run.Task{Prompt: "Any task."})
	if err != nil {
		return variant{}, err
	}
	allowed := needs.Spec.Allowed
	if session.Workspace().Sandbox().Level == "none" || allowed.Mode == schemas.Full || allowed.AllowNetwork {
		e.warn("commands have the network or run without a full sandbox, so a model may be able to look up the answers")
	}
	var profiles []string
	for _, connection := range needs.Models {
		profile := connection.Profile
		// Where a model is reached, and what it costs, do not change what it does.
		profile.BaseURL, profile.APIKeyEnv = "", ""
		profile.InputCostPerMillion, profile.OutputCostPerMillion = nil, nil
		profile.CacheReadCostPerMillion, profile.CacheWriteCostPerMillion = nil, nil
		profiles = append(profiles, hashOf(profile, files.ReadText(profile.SystemPromptPath, attempt.MaxPromptBytes)))
		err = cmp.Or(err, ledger.AllowFor(connection))
	}
	slices.Sort(profiles[1:])
	keys, shared := needs.Spec.Task, settings.Config
	keys.Prompt, keys.Model, keys.NoSession, keys.Verify = "", "", false, ""
	shared.Models, shared.DefaultModel = nil, ""
	instructions := strings.ReplaceAll(session.Library().Standing(ctx), settings.ConfigDir, "")
	paths, _ := plugins.Paths(&settings) // A run reports a folder that cannot be read.
	var scripts []string
	for _, path := range paths {
		scripts = append(scripts, files.ReadText(path, attempt.MaxPromptBytes))
	}
	v := variant{ID: hashOf(profiles, keys, shared, instructions, scripts, needs.Spec.Setup)}
	v.Model = cmp.Or(model, needs.Models[0].Profile.Ref)
	text, _ := json.Marshal(keys)
	return v, cmp.Or(err, json.Unmarshal(session.Workspace().Masker().MaskJSON(text), &v.Flags))
}
