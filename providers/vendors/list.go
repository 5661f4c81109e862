package vendors

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/errand/errand/providers/anthropic"
	"github.com/errand/errand/schemas"
)

const maxListPages = 20

// ListModels asks the provider for the ids of its models, and returns them sorted.
func (c *Connection) ListModels(ctx context.Context) ([]string, error) {
	endpoint := *c.config.Endpoint
	path, cursor := "models", ""
	switch {
	case c.vendor.name == vertexType:
		return nil, schemas.Setup("unsupported", "Vertex AI has no list of a project's Claude models").
			Fix("see Model Garden in the Google Cloud console")
	case c.vendor.name == bedrockType:
		return nil, schemas.Setup("unsupported", "Bedrock's runtime has no list of models").Fix("run aws bedrock list-inference-profiles")
	case c.vendor.name == "cloudflare" && c.Profile.BaseURL == "":
		path = "../models/search?per_page=1000"
	case c.vendor.format == messagesFormat:
		path, cursor = "v1/models?limit=1000", "&after_id="
		endpoint.Header = endpoint.Header.Clone()
		endpoint.Header.Set("Anthropic-Version", anthropic.Version)
	case c.vendor.format == geminiFormat:
		path, cursor = "v1beta/models?pageSize=1000", "&pageToken="
	}
	ids, next := []string{}, ""
	for range maxListPages {
		var page struct {
			Data           []struct{ ID string }
			Models, Result []struct{ Name, Slug string }
			NextPageToken  string
			HasMore        bool   `json:"has_more"`
			LastID         string `json:"last_id"`
		}
		if err := endpoint.Get(ctx, path+next, &page); err != nil {
			return nil, err
		}
		for _, model := range page.Data {
			ids = append(ids, model.ID)
		}
		for _, model := range slices.Concat(page.Models, page.Result) {
			ids = append(ids, strings.TrimPrefix(cmp.Or(model.Slug, model.Name), "models/"))
		}
		if page.HasMore {
			page.NextPageToken = page.LastID
		}
		if page.NextPageToken == "" || cursor == "" {
			break
		}
		next = cursor + url.QueryEscape(page.NextPageToken)
	}
	slices.Sort(ids)
	return slices.Compact(slices.DeleteFunc(ids, func(id string) bool { return id == "" })), nil
}
