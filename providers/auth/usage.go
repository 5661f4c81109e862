package auth

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/errand/errand/providers/wire"
	"github.com/errand/errand/schemas"
)

// Report is how much of a ChatGPT plan is used.
type Report struct {
	// Raw is the provider's answer as it came.
	Raw        json.RawMessage `json:"-"`
	Email      string          `json:"email"`
	Plan       string          `json:"plan_type"`
	Limit      *Limit          `json:"rate_limit"`
	CodeReview *Limit          `json:"code_review_rate_limit"`
	Additional []struct {
		Name  string `json:"limit_name"`
		Limit *Limit `json:"rate_limit"`
	} `json:"additional_rate_limits"`
	Credits *struct {
		Balance   any  `json:"balance"`
		Unlimited bool `json:"unlimited"`
	} `json:"credits"`
}

// Limit is an allowance over a short and a long window.
type Limit struct {
	Reached   bool    `json:"limit_reached"`
	Primary   *Window `json:"primary_window"`
	Secondary *Window `json:"secondary_window"`
}

// Window is the use of an allowance in one period.
type Window struct {
	UsedPercent  float64 `json:"used_percent"`
	Seconds      float64 `json:"limit_window_seconds"`
	ResetSeconds float64 `json:"reset_after_seconds"`
}

// Usage asks how much of the account's plan is used. Only OpenAI can say.
func Usage(ctx context.Context, provider string, options Options) (*Report, error) {
	if strings.EqualFold(provider, Anthropic) {
		return nil, schemas.Setup("unsupported", "Anthropic does not report an account's usage to other tools").
			Fix("see the usage page of Anthropic's console")
	}
	source, err := NewSource(provider, options)
	if err != nil {
		return nil, err
	}
	address, err := url.Parse(cmp.Or(options.BaseURL, "https://chatgpt.com"))
	if err != nil || address.Host == "" {
		return nil, schemas.Setup("bad_config", "the base URL is not a URL").Fix("write it like https://chatgpt.com/backend-api")
	}
	address.Path = cmp.Or(strings.TrimSuffix(address.Path, "/"), "/backend-api")
	endpoint := &wire.Endpoint{URL: address, Authorize: Bearer(source.Token),
		KeyHint: source.Hint() + ", or see the plan's usage in ChatGPT's settings"}
	report := &Report{}
	if err := endpoint.Get(ctx, "wham/usage", &report.Raw); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(report.Raw, report); err != nil {
		return nil, wire.BadReply("the usage report cannot be read: %v", err)
	}
	return report, nil
}

// String renders the report for people, as whole lines.
func (r *Report) String() string {
	var out strings.Builder
	fmt.Fprintf(&out, "%s, plan: %s\n", cmp.Or(r.Email, "ChatGPT account"), cmp.Or(r.Plan, "unknown"))
	r.Limit.render(&out, "usage")
	r.CodeReview.render(&out, "code review")
	for _, more := range r.Additional {
		more.Limit.render(&out, more.Name)
	}
	switch {
	case r.Credits == nil:
	case r.Credits.Unlimited:
		out.WriteString("credits: unlimited\n")
	case r.Credits.Balance != nil:
		fmt.Fprintf(&out, "credits: %v\n", r.Credits.Balance)
	}
	return out.String()
}

func (l *Limit) render(out *strings.Builder, name string) {
	if l == nil {
		return
	}
	if l.Reached {
		name += " (limit reached)"
	}
	fmt.Fprintf(out, "%s\n", name)
	for _, window := range []*Window{l.Primary, l.Secondary} {
		if window != nil {
			const width = 20
			filled := min(max(int(window.UsedPercent*width/100), 0), width)
			fmt.Fprintf(out, "  %-4s [%-*s] %3.0f%% used, resets in %s\n",
				span(window.Seconds), width, strings.Repeat("#", filled), window.UsedPercent, span(window.ResetSeconds))
		}
	}
}

// span writes a length of time in its largest unit and the next, such as 2d3h.
func span(seconds float64) string {
	minutes := int((time.Duration(seconds)*time.Second + time.Minute - 1) / time.Minute)
	switch hours := minutes / 60; {
	case hours >= 24:
		return strings.Replace(fmt.Sprintf("%dd%dh", hours/24, hours%24), "d0h", "d", 1)
	case hours > 0:
		return strings.Replace(fmt.Sprintf("%dh%dm", hours, minutes%60), "h0m", "h", 1)
	}
	return fmt.Sprintf("%dm", minutes)
}
