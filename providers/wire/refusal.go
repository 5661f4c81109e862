package wire

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/errand/errand/providers"
)

// Refusal is a failed request together with its body, in which the server's message may name a setting.
type Refusal struct {
	failure *providers.Error
	body    Object
	config  *Config
}

func (r *Refusal) Error() string { return r.failure.Error() }
func (r *Refusal) Unwrap() error { return r.failure }

var (
	// listKeys hold the encoded tools and history, and requiredKeys the rest that no request can do without.
	listKeys     = []string{"tools", "system", "messages", "input", "contents"}
	requiredKeys = []string{
		"model", "stream", "instructions", "systemInstruction", "anthropic_version", "continuationToken", "service_tier", "serviceTier",
	}
	limitKeys = []string{"max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens"}
	// nestedKeys are the optional fields of tools, messages and blocks.
	nestedKeys = []string{
		"cache_control", "eager_input_streaming", "strict", "reasoning_content", "reasoning_details", "thinking_blocks", "phase",
	}
	// otherNames are what servers call a setting besides its name.
	otherNames = map[string]string{
		"include": "encrypted", "frequencyPenalty": "penalty", "presencePenalty": "penalty", "thinkingBudget": "budget",
		"reasoning_effort": "thinking|reasoning|effort", "effort": "reasoning",
		"thinkingConfig": "thinking", "tool_choice": "forced tool|forces tool",
	}

	unknownField = pattern(`unknown|unrecogni[sz]ed|unsupported|not support|n't support|` +
		`not (permitted|allowed|accepted)|\bextra\b|unexpected|additional propert|no such`)
	badValue = pattern(`invalid|not (a )?valid|(must|should) be|cannot|can't|may not|incompatible|` +
		`not (enabled|available|compatible)|deprecated|only |expected|out of range|requires|one of`)
	aboutHistory = pattern(`signature|schema|\bblocks?\b|\b(messages|input|contents)(\.|\[)\d`)
	aboutLimit   = pattern(`max(imum)?[ _]?(completion|output|new)?[ _]?tokens|(output|completion) tokens?`)
	// number matches a number that is not part of a name such as claude-3-20240307.
	number      = pattern(`(?:^|[\s\[(=:<>'"])(\d{1,3}(?:,\d{3})+|\d+)\b`)
	windowSize  = pattern(`(?:context (?:length|window|size)|max_model_len)(?: is| of|=)(?: only)? ?(\d[\d,]*)`)
	levelWord   = pattern(`\b(none|minimal|low|medium|high|xhigh|max)\b`)
	wordsOfName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]`) })
)

// setting is an optional field of a request.
type setting struct {
	path  []string
	value any
}

func (s setting) key() string { return s.path[len(s.path)-1] }

// settingsOf lists each object before the fields in it.
func settingsOf(object Object, above []string) (settings []setting) {
	for _, key := range slices.Sorted(maps.Keys(object)) {
		if slices.Contains(listKeys, key) || slices.Contains(requiredKeys, key) {
			continue
		}
		path := append(slices.Clip(above), key)
		// The first only groups other settings, and the others mean nothing without their object.
		if key != "generationConfig" && key != "type" && key != "name" && key != "function" && key != "mode" {
			settings = append(settings, setting{path, object[key]})
		}
		if inner, ok := object[key].(Object); ok {
			settings = append(settings, settingsOf(inner, path)...)
		}
	}
	return settings
}

// Repair changes what the refusal names in every later request, and returns a warning that says so.
// It returns "" if the refusal names nothing that can be changed.
func (r *Refusal) Repair() string {
	repairs := r.config.Repairs
	repairs.mutex.Lock()
	defer repairs.mutex.Unlock()
	settings := settingsOf(r.body, nil)
	done := r.lowerLimit(settings)
	if done == "" && r.failure.Failure == providers.BadRequest {
		done = r.removeNested()
		if done == "" {
			done = r.changeSetting(settings)
		}
	}
	if done == "" {
		return ""
	}
	return fmt.Sprintf("%s refused a request, so from now on %s: %s", r.config.Name, done, r.failure.Message)
}

func (r *Refusal) lowerLimit(settings []setting) string {
	at := slices.IndexFunc(settings, func(s setting) bool { return slices.Contains(limitKeys, s.key()) })
	if at < 0 {
		return ""
	}
	sent, _ := settings[at].value.(int)
	limit := allowedLimit(r.failure, sent)
	const least = 256
	if limit < least || limit >= sent {
		return ""
	}
	r.config.Repairs.limit = min(limit, cmp.Or(r.config.Repairs.limit, limit))
	return fmt.Sprintf("the limit on a reply is %d tokens", limit)
}

// allowedLimit reads the output limit that a refusal allows, or returns 0.
func allowedLimit(failure *providers.Error, sent int) (limit int) {
	_, message, _ := strings.Cut(failure.Message, ": ") // The status before it is a number too.
	parse := func(digits string) int {
		value, _ := strconv.Atoi(strings.ReplaceAll(digits, ",", ""))
		return value
	}
	if match := windowSize().FindStringSubmatch(message); match != nil {
		// Some servers count the limit against the window. No shorter history helps if it takes most of that.
		if window := parse(match[1]); sent > window/2 {
			return window / 4
		}
		return 0
	}
	if !aboutLimit().MatchString(message) || failure.Failure == providers.ContextOverflow && Mentions(message, "context", "input", "prompt") {
		return 0
	}
	for _, match := range number().FindAllStringSubmatch(message, -1) {
		// A gateway may quote the status that it got.
		if value := parse(match[1]); value < sent && (value < 400 || value > 499) {
			limit = max(limit, value)
		}
	}
	if strings.Contains(message, strconv.Itoa(limit)+" (exclusive)") {
		limit--
	}
	return limit
}

func (r *Refusal) removeNested() string {
	if !unknownField().MatchString(r.failure.Message) {
		return ""
	}
	for _, name := range nestedKeys {
		if position(r.failure.Message, name) >= 0 && r.sentNested(name) {
			if repairs := r.config.Repairs; !slices.Contains(repairs.nested, name) {
				repairs.nested = append(repairs.nested, name)
			}
			return name + " is left out"
		}
	}
	return ""
}

func (r *Refusal) sentNested(name string) bool {
	return slices.ContainsFunc(listKeys, func(key string) bool {
		list, _ := r.body[key].(Body)
		sent := bytes.Join(list, nil)
		return !bytes.Equal(without(sent, []string{name}), without(sent, nil))
	})
}

func (r *Refusal) changeSetting(settings []setting) string {
	message := r.failure.Message
	if aboutHistory().MatchString(message) || !unknownField().MatchString(message) && !badValue().MatchString(message) {
		return ""
	}
	refused, ok := named(settings, r.failure)
	if !ok {
		return ""
	}
	repairs, name := r.config.Repairs, strings.Join(refused.path, ".")
	c := change{path: refused.path}
	// A value that is itself a repair is not replaced again, but removed.
	repaired := slices.ContainsFunc(repairs.changes, func(earlier change) bool {
		return earlier.rename == refused.key() || slices.Equal(earlier.path, refused.path) && reflect.DeepEqual(earlier.to, refused.value)
	})
	done := name + " is left out"
	switch text, _ := refused.value.(string); {
	case name == "store" && !Mentions(message, "unknown", "unrecogni", "extra", "unsupported parameter"):
		return "" // A server that knows the field would keep the conversation without it.
	case slices.Contains(limitKeys, refused.key()):
		_, isChat := r.body["messages"]
		if !unknownField().MatchString(message) || name == "max_tokens" && !Mentions(message, "max_completion_tokens") {
			return ""
		} else if isChat && !repaired {
			c.rename = map[string]string{"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}[name]
			done = name + " is sent as " + c.rename
		}
	case name == "thinking" || slices.Contains(levels, strings.ToLower(text)):
		c.from = refused.value
		if to := offeredInstead(message, refused.value); to != nil && !repaired {
			c.to, done = to, fmt.Sprintf("%s is %s", name, JSON(to))
		}
	}
	if !slices.ContainsFunc(repairs.changes, func(earlier change) bool { return reflect.DeepEqual(earlier, c) }) {
		repairs.changes = append(repairs.changes, c)
	}
	return done
}

// offeredInstead returns the kind of thinking, or the nearest of the levels, that a message lists. It returns nil if there is none.
func offeredInstead(message string, refused any) any {
	if thinking, ok := refused.(Object); ok {
		for _, kind := range []string{"between_tools", "adaptive"} {
			if thinking["type"] != kind && Mentions(message, kind) {
				return Object{"type": kind}
			}
		}
		return nil
	}
	level, _ := refused.(string)
	offered := slices.DeleteFunc(levelWord().FindAllString(strings.ToLower(message), -1),
		func(word string) bool { return strings.EqualFold(word, level) })
	if len(offered) == 0 || level == "" {
		return nil
	}
	nearest := nearestLevel(offered, slices.Index(levels, strings.ToLower(level)))
	if level == strings.ToUpper(level) {
		return strings.ToUpper(nearest)
	}
	return nearest
}

// named returns the setting that a refusal is about: the first that it mentions, or a field of that one if it mentions one too.
func named(settings []setting, failure *providers.Error) (setting, bool) {
	for _, locate := range []func(setting) int{
		func(s setting) int { return position("'"+failure.Param+"'", s.key()) },
		func(s setting) int { return position(failure.Message, s.key()) },
		func(s setting) int {
			if level, _ := s.value.(string); slices.Contains(levels, strings.ToLower(level)) {
				return indexOf(failure.Message, `['"\x60]`+level+`['"\x60]`)
			}
			return -1
		},
		func(s setting) int {
			if other := otherNames[s.key()]; other != "" {
				return indexOf(failure.Message, other)
			}
			return -1
		},
	} {
		mentioned := slices.DeleteFunc(slices.Clone(settings), func(s setting) bool { return locate(s) < 0 })
		if len(mentioned) == 0 {
			continue
		}
		first := slices.MinFunc(mentioned, func(a, b setting) int { return locate(a) - locate(b) })
		for _, s := range mentioned {
			// A budget is no use without its thinking, nor thinking without its budget.
			if len(s.path) > len(first.path) && slices.Equal(s.path[:len(first.path)], first.path) && s.key() != "budget_tokens" {
				first = s
			}
		}
		if first.key() == "budget_tokens" {
			return settings[slices.IndexFunc(settings, func(s setting) bool { return s.key() == "thinking" })], true
		}
		return first, true
	}
	return setting{}, false
}

// position returns where a message names a field, in any spelling, or -1. A name that is also an
// ordinary word counts only where the message treats it as a name.
func position(message, name string) int {
	words := wordsOfName().FindAllString(name, -1)
	if len(words) > 1 || name == "temperature" {
		return indexOf(message, `\b`+strings.Join(words, `[ _.]?`)+`\b`)
	}
	return indexOf(message, `(['"\x60.(]|(support|parameter|field|argument|property|supplied)s?:? )`+
		name+`\b|: `+name+`$|\b`+name+`(['"\x60:]|\.\w| (is|are|may|must|cannot|parameter)\b)`)
}

func indexOf(text, expression string) int {
	if span := regexp.MustCompile("(?i)" + expression).FindStringIndex(text); span != nil {
		return span[0]
	}
	return -1
}
