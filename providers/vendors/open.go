package vendors

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/adapt"
	"github.com/errand/errand/providers/anthropic"
	"github.com/errand/errand/providers/catalog"
	"github.com/errand/errand/providers/langchain"
	"github.com/errand/errand/providers/retry"
	"github.com/errand/errand/providers/textcalls"
	"github.com/errand/errand/providers/wire"
	"github.com/errand/errand/schemas"
)

// Options is what opening a model needs from its surroundings.
type Options struct {
	// Getenv reads keys and settings; nil reads the process's environment.
	Getenv func(string) string
	// ConfigDir holds the store of accounts and the updated catalogue.
	ConfigDir string
	// OnSecret, if set, is told each key and token before it is used, from any goroutine.
	OnSecret func(value string)
	// Gate, if set, makes all who share it slow down when one is rate-limited.
	Gate *retry.Gate
	// Economy, if set, asks for the half-price tier. Connection.Economy says whether there is one.
	Economy *Economy
}

func (o *Options) duration(variable string) (time.Duration, error) {
	text := o.Getenv(variable)
	if text == "" {
		return 0, nil
	}
	duration, err := schemas.ParseDuration(text)
	if err != nil {
		return 0, schemas.Setup("bad_config", "%s: %v", variable, err).Fix("correct or unset %s", variable)
	}
	return time.Duration(duration), nil
}

// Connection is a model that is ready to be asked.
type Connection struct {
	providers.Model
	// Profile has its sizes and prices filled in from the catalogue. What is unknown stays zero.
	Profile schemas.Profile
	// Priced says that every reply will have a cost.
	Priced bool
	// NativeSearch says that Request.WebSearch has an effect.
	NativeSearch bool
	// PriceRisesAbove is the size of the largest prompt that gets the model's lowest rates. It is 0 if every prompt
	// does, or if the profile has a window or prices of its own.
	PriceRisesAbove int
	// Economy says that requests ask for the half-price tier.
	Economy bool
	// CacheLife, if set, is how soon a cached prompt expires unless a request with OnlyCache renews it.
	CacheLife time.Duration
	// Address is where requests go, without any credentials. AddressVariable names the variable that it came from, if any.
	Address, AddressVariable string
	// Credential says where the key comes from, and whether it was found.
	Credential string
	// Warnings are what the user should know of the model. The first request reports them too.
	Warnings []string

	vendor vendor
	models catalog.Catalog
	config wire.Config
}

// CheckThinking returns a setup error unless the model takes level as Request.Thinking.
func (c *Connection) CheckThinking(level string) error {
	_, err := c.config.Thinking(level)
	return err
}

// Open checks a profile and returns its model, with retries and pricing. It uses no network.
func Open(profile schemas.Profile, options Options) (*Connection, error) {
	if options.Getenv == nil {
		options.Getenv = os.Getenv
	}
	if options.OnSecret == nil {
		options.OnSecret = func(string) {}
	}
	variable := withBaseURL(&profile, options.Getenv)
	v, err := vendorOf(&profile)
	if err != nil {
		return nil, err
	}
	if err := Check(profile); err != nil {
		return nil, err
	}
	if err := withVertexPlace(&profile, options.Getenv); err != nil {
		return nil, err
	}
	endpoint, err := v.endpoint(&profile, &options, variable)
	if err != nil {
		return nil, err
	}
	delay, err := options.duration("ERRAND_RETRY_DELAY")
	if err != nil {
		return nil, err
	}
	models, unreadable := catalog.Load(options.ConfigDir)
	entry := v.entry(models, &profile)
	prices := pricing{own: profile, listed: entry}
	fill(&profile, entry)
	c := &Connection{Profile: profile, Priced: priced(&profile), vendor: v,
		models: models, Warnings: v.warningsAbout(&profile, &entry, time.Now()),
		Credential:   v.describeCredential(&profile, &options, endpoint),
		NativeSearch: v.format == messagesFormat && v.name != bedrockType && callsTools(&profile),
		Address:      endpoint.URL.Scheme + "://" + endpoint.URL.Host + endpoint.URL.EscapedPath(), AddressVariable: variable,
		config: wire.Config{Endpoint: endpoint, Name: profile.Name(), ID: profile.ID,
			MaxOutput: cmp.Or(profile.GenerationParams.MaxGenerationTokens, profile.MaxOutput),
			Params:    profile.GenerationParams, ThinkingValues: profile.ThinkingValues, Traits: entry.Traits, Repairs: &wire.Repairs{}}}
	if unreadable != nil {
		c.Warnings = append(c.Warnings, "the built-in catalogue is used until errand model update is run again: "+unreadable.Error())
	}
	if prices.own.InputCostPerMillion == nil && prices.own.ContextWindow == 0 {
		c.PriceRisesAbove = entry.PriceRisesAbove(time.Now())
	}
	c.Economy = options.Economy != nil && c.useEconomy(options.Economy, delay)
	model := c.wireModel()
	if c.Economy {
		model = c.withTierWarning(model)
	} else if v.format == messagesFormat && (v.name == bedrockType || strings.Contains(profile.Underlying(), "claude")) {
		c.CacheLife = anthropic.CacheLife
	}
	if ownOllama(v, endpoint) {
		if v.name == "ollama" && !callsTools(&profile) {
			c.Profile.ContextWindow = cmp.Or(profile.ContextWindow, ollamaWindow)
			native := &langchain.Ollama{Config: c.config, Window: c.Profile.ContextWindow}
			native.Endpoint, model = ollamaRoot(endpoint), native
		}
		model = &windowCheck{model: model, root: ollamaRoot(endpoint), id: profile.ID}
	}
	c.Model = c.withWarnings(c.withOwnLevels(wrap(model, prices, retry.Policy{Delay: delay, Gate: options.Gate, CanWait: c.Economy})), &entry)
	return c, nil
}

// withWarnings reports the connection's warnings once, and explains the loss of a retired model.
func (c *Connection) withWarnings(model providers.Model, entry *catalog.Entry) providers.Model {
	var warn sync.Once
	return providers.ModelFunc(func(ctx context.Context, request *providers.Request, progress providers.Notify) (*providers.Reply, error) {
		warn.Do(func() {
			for _, warning := range c.Warnings {
				progress(providers.Progress{Warning: warning})
			}
		})
		reply, err := model.Generate(ctx, request, progress)
		if failure, ok := errors.AsType[*providers.Error](err); ok && failure.Failure == providers.UnknownModel {
			if failure.Hint == wire.HintModelList && (c.vendor.name == bedrockType || c.vendor.name == vertexType) {
				failure.Hint = "check the id in the cloud's console, and that the model is enabled in this region"
			}
			if entry.RetiredBy(time.Now()) {
				failure.Hint = retirement(&c.Profile, entry, time.Now()) + "; " + failure.Hint
			} else if !c.Priced {
				failure.Hint = c.DidYouMean() + failure.Hint
			}
		}
		return reply, err
	})
}

// withOwnLevels lets a model take over from one whose profile has other names for its thinking levels.
func (c *Connection) withOwnLevels(model providers.Model) providers.Model {
	var warn sync.Once
	return providers.ModelFunc(func(ctx context.Context, request *providers.Request, progress providers.Notify) (*providers.Reply, error) {
		if err := c.CheckThinking(request.Thinking); err != nil {
			warn.Do(func() { progress(providers.Progress{Warning: err.Error() + ", so it uses its own"}) })
			own := *request
			own.Thinking, request = "", &own
		}
		return model.Generate(ctx, request, progress)
	})
}

// ownOllama reports whether the server is an Ollama that the user runs. Its cloud reports an overflow.
func ownOllama(v vendor, endpoint *wire.Endpoint) bool {
	return v.name == "ollama" && endpoint.URL.Hostname() != "ollama.com" || v.format == chatFormat && endpoint.URL.Port() == ollamaPort
}

// Wrap gives a model from elsewhere, such as langchain.New, what Open gives its own: retries,
// adapted tools, calls in text if the profile asks for them, and usage priced by the profile.
func Wrap(model providers.Model, profile schemas.Profile) providers.Model {
	return wrap(model, pricing{own: profile}, retry.Policy{})
}

func wrap(model providers.Model, prices pricing, policy retry.Policy) providers.Model {
	profile := &prices.own
	model = textcalls.Thoughts(model)
	if callsTools(profile) {
		model = textcalls.RejectUnparsed(model)
	}
	model = adapt.New(retry.New(model, profile.Name(), policy), profile.Name())
	if !callsTools(profile) {
		model = textcalls.New(model, cmp.Or(textcalls.Format(profile.ToolCallFormat), textcalls.FormatFor(profile.Underlying())))
	}
	return metered(model, prices)
}

func callsTools(profile *schemas.Profile) bool {
	if profile.SupportsToolCalling == nil {
		return profile.ToolCallFormat == ""
	}
	return *profile.SupportsToolCalling
}
