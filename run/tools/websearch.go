package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand/run/internal/text"
	"github.com/errand/errand/run/loop"
	"github.com/errand/errand/schemas"
)

const (
	webSearchTimeout = 20 * time.Second
	defaultResults   = 5
	maxExcerptBytes  = 1500
)

type webSearchArguments struct {
	Query string `json:"query"`
}

// webResult has the fields of all three providers.
type webResult struct{ Title, URL, Link, Content, Snippet string }

// WebSearch returns the web_search tool, or a setup error if the settings cannot work.
func (s *Set) WebSearch(settings schemas.WebSearch) (*loop.Tool, error) {
	switch settings.Provider {
	case "tavily", "serper":
		if settings.APIKey == "" {
			return nil, schemas.Setup("bad_config", "web_search has no key for %s", settings.Provider).
				Fix("set %s_API_KEY, or web_search.api_key", strings.ToUpper(settings.Provider))
		}
	case "searxng":
		if settings.BaseURL == "" {
			return nil, schemas.Setup("bad_config", "web_search has no address for searxng").Fix("set web_search.base_url to your instance")
		}
	default:
		return nil, schemas.Setup("bad_config", "unknown web_search provider %q", settings.Provider).Fix("use tavily, serper or searxng")
	}
	s.masker.Add(settings.APIKey)
	return Define("web_search", loop.Fetch, func(ctx context.Context, args webSearchArguments) (loop.Output, error) {
		return s.searchWeb(ctx, settings, s.masker.Mask(strings.TrimSpace(args.Query)))
	}), nil
}

func (s *Set) searchWeb(ctx context.Context, settings schemas.WebSearch, query string) (loop.Output, error) {
	if query == "" {
		return loop.Output{}, errors.New("query is empty")
	}
	count := cmp.Or(settings.MaxResults, defaultResults)
	api := service{name: "the search at " + settings.Provider, header: http.Header{}, timeout: webSearchTimeout}
	var body any
	switch settings.Provider {
	case "tavily":
		api.url = endpoint(cmp.Or(settings.BaseURL, "https://api.tavily.com"), "/search")
		body = map[string]any{"query": query, "max_results": count}
		api.header.Set("Authorization", "Bearer "+settings.APIKey)
	case "serper":
		api.url, body = endpoint(cmp.Or(settings.BaseURL, "https://google.serper.dev"), "/search"), map[string]any{"q": query, "num": count}
		api.header.Set("X-API-KEY", settings.APIKey)
	default:
		api.url = endpoint(settings.BaseURL, "/search") + "?" + url.Values{"q": {query}, "format": {"json"}}.Encode()
	}
	var reply struct {
		Results, Organic []webResult
		Error            any
	}
	err := s.call(ctx, api, body, &reply)
	if failure, ok := errors.AsType[*statusError](err); ok && failure.code == http.StatusForbidden && settings.Provider == "searxng" {
		err = errors.New("SearXNG refused the search (HTTP 403). Its owner must add json to search.formats in its settings")
	}
	if err == nil && reply.Error != nil {
		err = fmt.Errorf("%s failed: %.300s", api.name, fmt.Sprint(reply.Error))
	}
	if err != nil {
		return loop.Output{}, err
	}
	results := slices.Concat(reply.Results, reply.Organic)
	oneLine := func(field string, limit int) string {
		return text.Clip(strings.Join(strings.Fields(s.show(field)), " "), limit)
	}
	var entries []string
	for i, result := range results[:min(len(results), count)] {
		entries = append(entries, fmt.Sprintf("%d. %s\n%s\n%s", i+1, oneLine(result.Title, 200),
			oneLine(cmp.Or(result.URL, result.Link), 1000), oneLine(cmp.Or(result.Content, result.Snippet), maxExcerptBytes)))
	}
	return loop.Output{Text: cmp.Or(text.Clip(strings.Join(entries, "\n\n"), maxOutputBytes), "No results.")}, nil
}
