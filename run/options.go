// Package run is errand's Go API, and the one place where its parts are put together.
//
// Once runs a single task. Open gives a Session, whose Run takes one task after another on a shared history.
package run

import (
	"io"
	"time"

	"github.com/errand/errand/persist"
	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/batches"
	"github.com/errand/errand/providers/retry"
	"github.com/errand/errand/run/attempt"
	"github.com/errand/errand/run/config"
	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/run/output"
	"github.com/errand/errand/run/plugins"
	"github.com/errand/errand/run/spec"
	"github.com/errand/errand/run/verify"
	"github.com/errand/errand/run/workspace"
	"github.com/errand/errand/run/workspace/changes"
	"github.com/errand/errand/run/workspace/copies"
	"github.com/errand/errand/schemas"
)

// Task is one job, with the keys of the task schema.
type Task = schemas.Task

// Plugin is tools and hooks, written in Go.
type Plugin = plugins.Plugin

// Page is what a report shows.
type Page = output.Page

// Options are the caller's choices. The zero value works in the current directory, with the user's settings.
type Options struct {
	// Source says where the workspace and the settings are.
	config.Source
	// Flags are keys of a task that the caller sets itself. They beat a task's own, they may widen
	// permissions, and their paths are relative to the current directory and may lie anywhere.
	Flags Task
	// BaseURL replaces the address of the run's model, and of any other named as TYPE/ID with the same type.
	BaseURL string
	// Setup is a command that runs before the first task, as the caller and with network.
	Setup string
	// Prepare is a command that runs after Setup, with the same rights. Its changes are part of the work.
	Prepare string
	DBPath  string
	// Literal says that prompts are someone else's text, in which /name is no command and /skill:name no skill.
	Literal bool
	// Model, if set, answers in place of a configured model.
	Model providers.Model
	Extensions

	// OnEvent gets each event of each run, in order and one at a time. The run waits for it.
	OnEvent func(schemas.Event)
	// OnChanges gets what each run changed, before its result is final. Its error fails the run.
	OnChanges func(*changes.Set) error
	// Amend may add to each result just before it is final.
	Amend func(*schemas.Result)
	// OnCost gets a run's cost so far, in US dollars, before each step. Its error ends the run.
	// With it, sub-tasks run one at a time.
	OnCost func(spent float64) error
	// Approver is a person who can be asked. With one, the default permission mode is ask.
	Approver workspace.Approver
	// Files are an editor's buffers.
	Files workspace.Files
	// Report renders the page that a task's report key asks for.
	Report func(io.Writer, Page) error
	// Outputs are more files that the caller writes during a run, which are not its changes.
	Outputs []string
	// Started is when the first run's time budget began, if that was before the call.
	Started time.Time
	// GoOn is what hints say about going on from an unfinished run; if empty, they name --resume.
	GoOn string
	// Exiting says that the process exits once the session is closed, which lets it skip some tidying.
	Exiting bool

	Shared
}

// Shared lets many sessions in one process use the same resources. Each field is optional.
type Shared struct {
	// Settings, if set, are used in place of loading Source.
	Settings *config.Settings
	Store    *persist.Store
	// Gate slows every session when a provider limits one.
	Gate *retry.Gate
	// Batches lets sessions that use Anthropic's half-price tier put their requests in the same message batches.
	Batches *batches.Pool
	// Copy is a copy of the workspace to work in, which the caller has made and set up. Runs there are dry runs.
	Copy *copies.Copy
	// Prompts lets sessions that start from the same tree write their system prompt once.
	Prompts *attempt.Prompts
	// Checks lets sessions that start from the same tree run the check on it once.
	Checks *verify.Shared
}

// Extensions add to what a session can do.
type Extensions struct {
	// Tools are offered besides the built-in ones.
	Tools []*loop.Tool
	// MCPServers are started besides those in the settings, as when an editor forwards its own.
	MCPServers map[string]schemas.MCPServer
	// Plugins have the hooks that Starlark plugins have, and come before those.
	Plugins []Plugin
}

func (o *Options) caller() spec.Caller {
	return spec.Caller{
		Flags: o.Flags, BaseURL: o.BaseURL, Setup: o.Setup, Prepare: o.Prepare, DBPath: o.DBPath,
		Attended: o.Approver != nil, Literal: o.Literal,
	}
}
