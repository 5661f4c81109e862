// Package models chooses a run's models and connects them, with their fallbacks, the plugins' hooks, and recording or replay.
package models

import (
	"cmp"
	"slices"
	"strings"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/batches"
	"github.com/errand/errand/providers/catalog"
	"github.com/errand/errand/providers/retry"
	"github.com/errand/errand/providers/vendors"
	"github.com/errand/errand/run/config"
	"github.com/errand/errand/schemas"
)

// Chooser finds the profile that a name stands for. Its methods never change it.
type Chooser struct {
	Settings *config.Settings
	// BaseURL is the address that the caller gave for its own model.
	BaseURL string
	// CallersModel is the name that the caller gave together with BaseURL, or "" for the default.
	CallersModel string
	// Custom, if set, answers when no model is named.
	Custom providers.Model
	Gate   *retry.Gate
	// Batches, if set, is shared with other sessions.
	Batches *batches.Pool
	// OnSecret is told of each key and token.
	OnSecret func(string)

	// baseURLOwner records which model BaseURL belongs to once another has been chosen, so that no other model's key is sent there.
	baseURLOwner *schemas.Profile
	// economy is set in the Chooser of a run that asks for the half-price tier.
	economy *vendors.Economy
}

// Previous is the model that a session used last.
type Previous struct {
	Name string
	// AtBaseURL is true if it was reached at an address that the caller gave.
	AtBaseURL bool
}

const customType = "custom"

// Main chooses a run's model: the one named, or else the session's previous one, or else the default.
func (c Chooser) Main(name string, previous Previous) (schemas.Profile, error) {
	if c.Custom != nil && name == "" {
		return schemas.Profile{Ref: customType, Type: customType, ID: "model"}, nil
	}
	if _, err := c.lookUp(previous.Name); cmp.Or(name, c.Settings.Env.Get("ERRAND_MODEL")) == "" && err == nil {
		if previous.AtBaseURL && c.BaseURL == "" {
			return schemas.Profile{}, schemas.Setup("no_model", "the session's model, %s, was reached through --base-url", previous.Name).
				Fix("give --base-url again, or choose a model with --model")
		}
		name = previous.Name
		if !previous.AtBaseURL {
			c = c.withOwner()
		}
	}
	profile, err := c.namedOrDefault(name)
	if owner := c.baseURLOwner; err == nil && owner != nil && profile.Ref != owner.Ref {
		return c.Other(profile.Ref, *owner)
	}
	profile.BaseURL = cmp.Or(c.BaseURL, profile.BaseURL)
	return profile, err
}

// Switch chooses another main model for a session that is open, and returns the Chooser to use from then on.
func (c Chooser) Switch(name string, previous Previous) (Chooser, schemas.Profile, error) {
	c = c.withOwner()
	profile, err := c.Main(name, previous)
	c.baseURLOwner = cmp.Or(c.baseURLOwner, new(profile))
	return c, profile, err
}

func (c Chooser) withOwner() Chooser {
	if own, err := c.namedOrDefault(c.CallersModel); err == nil && c.baseURLOwner == nil {
		c.baseURLOwner = &own
	}
	return c
}

// Other finds a model to use beside main. It shares main's base URL only if it is named as TYPE/ID with main's type.
func (c Chooser) Other(name string, main schemas.Profile) (schemas.Profile, error) {
	profile, err := c.lookUp(name)
	if !slices.Contains(c.Settings.Refs(), name) && profile.Type == main.Type {
		profile.BaseURL = c.BaseURL
	}
	return profile, err
}

// Used returns what a session should remember of a model that it uses.
func (c Chooser) Used(profile schemas.Profile) Previous {
	return Previous{Name: profile.Ref, AtBaseURL: c.BaseURL != "" && profile.BaseURL == c.BaseURL}
}

func (c Chooser) namedOrDefault(name string) (schemas.Profile, error) {
	settings := c.Settings
	name = cmp.Or(name, settings.Env.Get("ERRAND_MODEL"), settings.DefaultModel)
	if name == "" && len(settings.Models) > 0 {
		name = settings.Models[0].Ref
	}
	if name == "" {
		return vendors.Default(settings.Env.Get)
	}
	return c.lookUp(name)
}

func (c Chooser) lookUp(name string) (schemas.Profile, error) {
	if profile, found, err := c.Settings.Profile(name); found {
		return profile, err
	}
	if strings.Contains(name, "/") {
		return vendors.Parse(name)
	}
	failure := schemas.Setup("unknown_model", "no profile is named %q%s", name, schemas.Suggest(name, c.Settings.Refs()))
	if name != "" && schemas.Nearest(name, c.Settings.Refs()) == "" {
		models, _ := catalog.Load(c.Settings.ConfigDir) // The built-in table will do for a hint.
		if near := vendors.NearestModel(models, name); near != "" {
			return schemas.Profile{}, failure.Fix("did you mean %s? Name a model as TYPE/ID, or a profile from errand model list", near)
		}
	}
	return schemas.Profile{}, failure.Fix("name a profile from errand model list, or a model as TYPE/ID, such as anthropic/claude-sonnet-5-6")
}

// Describe returns the profile with its sizes and prices filled in from the catalogue. It needs no key.
func (c Chooser) Describe(profile schemas.Profile) schemas.Profile {
	models, _ := catalog.Load(c.Settings.ConfigDir) // Connect warns of a table that cannot be read.
	return vendors.DescribeIn(models, profile)
}

// Connect returns a profile's model. It checks the profile and its key, and sends nothing.
func (c Chooser) Connect(profile schemas.Profile) (*vendors.Connection, error) {
	if c.Custom != nil && profile.Type == customType {
		return &vendors.Connection{Model: vendors.Wrap(c.Custom, profile), Profile: profile}, nil
	}
	return vendors.Open(profile, vendors.Options{
		Getenv: c.Settings.Env.Get, ConfigDir: c.Settings.ConfigDir, Gate: c.Gate, OnSecret: c.OnSecret, Economy: c.economy,
	})
}
