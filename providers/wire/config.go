// Package wire holds what the wire formats share: the HTTP transport, the reading of errors, the
// building of request bodies and the assembly of a streamed reply.
package wire

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/catalog"
	"github.com/errand/errand/schemas"
)

// Config is a model as a wire format needs to know it.
type Config struct {
	Endpoint *Endpoint
	// Name is TYPE/ID, the origin of the messages that this model writes.
	Name string
	ID   string
	// MaxOutput is 0 to leave the limit to the server.
	MaxOutput int
	Params    schemas.GenerationParams
	// ThinkingValues are the profile's own levels, which reach the vendor as written.
	ThinkingValues []schemas.ThinkingValue
	catalog.Traits
	// Repairs holds what the server's refusals have shown. Copies of a Config share it.
	Repairs *Repairs
	// Economy asks for the vendor's slower tier.
	Economy bool
	// Deliver, if set, takes the place of a streamed request.
	Deliver Delivery
}

// Delivery sends a body, and hands each event of the reply to read.
type Delivery func(ctx context.Context, path string, header http.Header, body Object, draft *Draft, read func([]byte) error) error

// Wrote reports whether the message's reasoning and native data may go back to this model.
func (c *Config) Wrote(message *providers.Message) bool { return message.Origin == c.Name }

// ToolChoice returns "required", "none", or neither and a tool's name; both are empty to let the
// model choose. A named tool is forced until it has been called, or the run could never end.
func (c *Config) ToolChoice(request *providers.Request) (mode, name string) {
	choice := c.Params.ToolChoice
	switch {
	case len(request.Tools) == 0 || choice == "" || choice == "auto":
		return "", ""
	case choice == "required" || choice == "none":
		return choice, ""
	case !slices.ContainsFunc(request.Tools, func(tool providers.Tool) bool { return tool.Name == choice }):
		return "", ""
	case hasCall(request.Messages, func(call *providers.Part) bool { return call.Name == choice }):
		return "", ""
	}
	return "", ToolName(choice)
}

func hasCall(messages []*providers.Message, matches func(*providers.Part) bool) bool {
	for _, message := range messages {
		for i := range message.Parts {
			if part := &message.Parts[i]; part.Kind == providers.Call && matches(part) {
				return true
			}
		}
	}
	return false
}

// Thinking is how hard a model should reason, in both forms that vendors take.
// The zero value leaves it to the vendor.
type Thinking struct {
	Level  string
	Budget int
	// Off is set when no reasoning is wanted. Level is then the lowest that the model takes.
	Off bool
	// Counted is set when the user gave the budget, and not the level.
	Counted bool
}

// On reports whether reasoning was asked for.
func (t Thinking) On() bool { return t.Level != "" && !t.Off }

// The levels in rising order, and the budget that stands for each.
var (
	levels  = []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"}
	budgets = []int{0, 1024, 2048, 8192, 16384, 24576, 32000}
)

// Thinking reads a level, a number of tokens, or the name of one of the profile's values.
func (c *Config) Thinking(asked string) (Thinking, error) {
	asked = cmp.Or(strings.TrimSpace(asked), string(c.Params.ThinkingBudget))
	choices, verbatim := slices.Clone(levels), asked == string(c.Params.ThinkingBudget)
	for _, value := range c.ThinkingValues {
		choices = append(choices, cmp.Or(value.Name, string(value.Value)))
		if asked != "" && (strings.EqualFold(asked, value.Name) || asked == string(value.Value)) {
			asked, verbatim = string(value.Value), true
			break
		}
	}
	asked = strings.ToLower(asked)
	if asked == "off" || asked == "0" {
		asked = "none"
	}
	rank := slices.Index(levels, asked)
	budget, err := strconv.Atoi(asked)
	var thinking Thinking
	switch {
	case asked == "" || asked == "-1":
	case err == nil && budget > 0:
		rank, _ = slices.BinarySearch(budgets, budget)
		rank = min(max(rank, slices.Index(levels, "low")), slices.Index(levels, "high"))
		thinking = Thinking{Level: nearestLevel(c.Levels, rank), Budget: budget, Counted: true}
	case rank >= 0 && verbatim:
		thinking = Thinking{Level: asked, Budget: budgets[rank], Off: rank == 0}
	case rank >= 0:
		thinking = Thinking{Level: nearestLevel(c.Levels, rank), Budget: budgets[rank], Off: rank == 0}
	case verbatim:
		thinking = Thinking{Level: asked, Budget: budgets[slices.Index(levels, "medium")]}
	default:
		return Thinking{}, schemas.Setup("bad_thinking", "%q is not a thinking level of %s", asked, c.Name).
			Fix("use a number of tokens or one of: %s", strings.Join(choices, ", "))
	}
	if c.NeverReasons() && !verbatim {
		return Thinking{}, nil
	}
	return thinking, nil
}

// nearestLevel returns the highest offered level that is not above rank, else the lowest.
// It turns reasoning off unasked only if nothing else is offered.
func nearestLevel(offered []string, rank int) string {
	if len(offered) == 0 {
		return levels[rank]
	}
	for _, level := range slices.Backward(levels[min(rank, 1) : rank+1]) {
		if slices.Contains(offered, level) {
			return level
		}
	}
	for _, level := range levels[1:] {
		if slices.Contains(offered, level) {
			return level
		}
	}
	return offered[len(offered)-1]
}
