package wire

import (
	"cmp"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/errand/errand/providers"
)

// wrongRegion is OpenAI's code for a request that would leave the region where its data must stay.
const wrongRegion = "data_residency_mismatch"

// errorBody is what an error says, whichever envelope it came in.
type errorBody struct {
	messages []string
	// labels are its codes, types and reasons, in lower case.
	labels           []string
	param, requestID string
	status           int
	delay            time.Duration
}

func readErrorBody(status int, body []byte) *errorBody {
	c := &errorBody{}
	var document any
	if json.Unmarshal(body, &document) == nil {
		c.collect("error", document)
	}
	if len(c.messages) == 0 {
		c.messages = []string{cmp.Or(strings.TrimSpace(string(body)), http.StatusText(status))}
	}
	return c
}

func (c *errorBody) collect(key string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for _, key := range []string{
			"message", "Message", "msg", "error", "error_description", "errors", "detail", "details", "metadata", "raw", "violations",
			"innererror", "code", "status", "status_code", "type", "reason", "error_type", "error_code",
			"quotaId", "retryDelay", "resets_in_seconds", "param", "loc", "request_id",
		} {
			c.collect(key, value[key])
		}
	case []any:
		for _, item := range value {
			c.collect(key, item)
		}
	case float64:
		switch {
		case key == "loc":
		case key == "resets_in_seconds":
			c.delay = seconds(value)
		case 400 <= value && value < 600:
			c.status = int(value)
		default:
			c.labels = append(c.labels, strconv.Itoa(int(value)))
		}
	case string:
		c.collectText(key, value)
	}
}

func (c *errorBody) collectText(key, text string) {
	switch key {
	case "retryDelay":
		c.delay, _ = time.ParseDuration(text)
	case "request_id":
		c.requestID = text
	case "param", "loc": // The last step of a location is the field.
		if text != "None" {
			c.param = text
		}
	case "message", "Message", "msg", "error", "error_description", "errors", "detail", "details", "raw":
		if text != "" && !slices.Contains(c.messages, text) {
			c.messages = append(c.messages, text)
		}
	default:
		c.labels = append(c.labels, strings.ToLower(text))
	}
}

// summary returns the messages, with the field or the image fault that they leave out.
func (c *errorBody) summary() string {
	text := strings.Join(c.messages, ": ")
	for _, label := range c.labels {
		if strings.Contains(label, "image") && !Mentions(text, "image") {
			text += " (" + label + ")"
		}
	}
	if !strings.Contains(text, c.param) {
		text += " (" + c.param + ")"
	}
	return text
}

func (c *errorBody) labelled(labels ...string) bool {
	return slices.ContainsFunc(labels, func(label string) bool { return slices.Contains(c.labels, label) })
}

func (c *errorBody) labelMentions(fragments ...string) bool {
	return Mentions(strings.Join(c.labels, " "), fragments...)
}

func (c *errorBody) says(fragments ...string) bool {
	return Mentions(strings.Join(c.messages, " "), fragments...)
}

// Mentions reports whether text holds one of the lower-case fragments, in any letter case.
func Mentions(text string, fragments ...string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc(fragments, func(fragment string) bool { return strings.Contains(text, fragment) })
}

// pattern returns an expression that ignores case, and is compiled on first use.
func pattern(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("(?i)" + expression) })
}

var (
	// notOverflow matches phrases that share an overflow's words: Go's timeouts, validators' remarks, and the length of a short field.
	notOverflow = pattern(`context (deadline exceeded|cancel+ed)|input should|` +
		`invalid input|string too long\. expected a string with maximum length \d{1,5}\b`)
	// The other three match what an overflow is about, its measure, and the excess.
	overflowSubject = pattern(`context|prompt|input|messages|conversation|sequence|max_model_len|` +
		`max_seq|n_ctx|too many (total )?(text )?tokens|token (limit|count)|current length`)
	overflowMeasure = pattern(`token|length|too long|context[ _]?(window|size|limit)|n_ctx`)
	overflowExcess  = pattern(`exceed|overflow|too (long|large|big|many)|(longer|larger|greater|more) than|is only|only \d|` +
		`not fit|must be <=|must have less|limit is|is full|(maximum|max) (context|prompt|input) (length|size)|reduce the length`)
	unknownModel = pattern(`\b(model|deployment)\b:? ([^\s,]+ ){0,3}(does not exist|doesn't exist|not exist|not found|is not available|` +
		`decommissioned|retired|deprecated and|end of (its )?life|no longer (available|supported)|is not a valid|identifier is invalid)|` +
		`(invalid|unknown|unsupported|no such|not a valid) model(\b[^ ]| name| id|$| [^a-z])|` +
		`no endpoints found for|no healthy deployments|on-demand throughput isn`)
)

// overflow recognises a conversation that is too long by the parts of the message, since every server words it differently.
func (c *errorBody) overflow() bool {
	if c.labelled("1261", "5021") || c.labelMentions("context_length", "context_size", "context_window") ||
		c.says("too large for model with") {
		return true
	}
	text := notOverflow().ReplaceAllString(strings.Join(c.messages, " "), "")
	return overflowSubject().MatchString(text) && overflowMeasure().MatchString(text) && overflowExcess().MatchString(text) &&
		!c.says("per minute", "per min ", "rate limit", "output token limit")
}

func (c *errorBody) tooLarge(status int) bool {
	return status == http.StatusRequestEntityTooLarge || c.labelled("request_too_large") ||
		c.says("payload size exceeds", "payload too large", "entity too large", "body too large",
			"body is too large", "request size exceeds", "exceeds the maximum size",
			"too many images", "too much media", "maximum number of images", "image(s) may be provided")
}

// outOfQuota is true of credit and daily allowances. Gemini words its limits per minute as quota too.
func (c *errorBody) outOfQuota() bool {
	return c.labelled("1113", "1310", "3036") || c.labelMentions("insufficient_quota", "billing", "usage_limit", "budget_exceeded", "perday",
		"current_quota", "credit", "insufficient_balance", "insufficient_funds", "spend_limit", "spending_limit", "hard_limit") ||
		c.says("credit balance is too low", "insufficient balance", "insufficient credit", "insufficient funds",
			"api usage limits", "spend limit", "recharge your account",
			"spending limit", "spending cap", "budget has been exceeded", "exceeded budget",
			"out of credit", "credits are depleted", "used all available credits",
			"have any credits", "no credits", "not enough credits", "billing hard limit", "payment required", "key limit exceeded",
			"exceeds the service quota")
}

// outForTheDay is true of a daily limit that names no time to wait. One that does may be a rolling window, which soon has room again.
func (c *errorBody) outForTheDay() bool {
	return c.says("per day", "per-day", "daily limit", "daily quota") && delayInText(c.summary()) == 0
}

// needsWorkspace is true of Anthropic's answer to a key that reaches several workspaces.
func (c *errorBody) needsWorkspace() bool { return c.says("anthropic-workspace-id") }

// blocked reports whether a content filter declined the request.
func (c *errorBody) blocked() bool {
	return slices.ContainsFunc(c.labels, func(label string) bool { return strings.HasSuffix(label, "_policy") }) ||
		c.labelMentions("policy_violation", "policyviolation", "content_filter", "moderation_blocked") ||
		c.labelled("invalid_prompt") && c.says("policy", "flagged", "safety") || c.says("contentpolicyviolation", "content filtering policy")
}

// impliedStatus is the HTTP status that an error inside a stream stands for.
func (c *errorBody) impliedStatus() int {
	switch {
	case c.status != 0:
		return c.status
	case c.labelled("rate_limit_error", "rate_limit_exceeded", "too_many_requests", "resource_exhausted", "throttlingexception"):
		return http.StatusTooManyRequests
	case c.labelled("authentication_error", "permission_error", "invalid_api_key"):
		return http.StatusUnauthorized
	case c.labelled("not_found_error", "resourcenotfoundexception"):
		return http.StatusNotFound
	case c.labelMentions("invalid", "image", "validationexception"):
		return http.StatusBadRequest
	}
	return http.StatusInternalServerError
}

func (c *errorBody) failure(status int, delayed bool) providers.Failure {
	switch {
	case c.blocked() || c.labelled(wrongRegion):
		return providers.BadRequest
	case c.outOfQuota() || !delayed && (status == http.StatusPaymentRequired || status == http.StatusTooManyRequests && c.outForTheDay()):
		return providers.Quota
	case status == http.StatusTooManyRequests || status == http.StatusPaymentRequired:
		return providers.RateLimit
	case c.overflow() || c.tooLarge(status):
		return providers.ContextOverflow
	case status == http.StatusUnauthorized || status == http.StatusForbidden || c.needsWorkspace() ||
		c.labelled("api_key_invalid") || c.says("incorrect api key", "api key not valid", "invalid api key"):
		return providers.Auth
	case c.labelled("tool_use_failed", "output_parse_failed"):
		return providers.BadReply
	case c.unknownModel(status):
		return providers.UnknownModel
	case status >= 498 && !c.says("--jinja", "input is not supported") ||
		status == http.StatusRequestTimeout || status == http.StatusConflict || status == http.StatusFailedDependency:
		return providers.Unavailable
	}
	return providers.BadRequest
}

func (c *errorBody) unknownModel(status int) bool {
	return c.labelled("model_not_found", "model_decommissioned", "deploymentnotfound", "invalid_model", "unknown_model", "1211") ||
		status == http.StatusNotFound && c.says("model") || status < 500 && unknownModel().MatchString(strings.Join(c.messages, " "))
}
