package catalog

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/renameio/v2/maybe"

	"github.com/errand/errand/schemas"
)

const (
	fetchTimeout = 2 * time.Minute
	maxSource    = 64 << 20
)

// Updated is the outcome of an Update.
type Updated struct {
	Path   string `json:"path"`
	Models int    `json:"models"`
	// Added and Changed count the models that differ from the catalogue in use before.
	Added   int `json:"added"`
	Changed int `json:"changed"`
}

// Update fetches both sources, and writes their table where Load finds it. A failure leaves the earlier table in place.
func Update(ctx context.Context, dir string, getenv func(string) string) (*Updated, error) {
	if dir == "" {
		return nil, schemas.Setup("bad_config", "there is no config folder to keep the catalogue in").Fix("set HOME, and do not pass --isolated")
	}
	var sources [][]byte
	for _, source := range []struct{ variable, address string }{
		{"ERRAND_LITELLM_URL", "https://raw.githubusercontent.com/BerriAI/litellm/main/model_prices_and_context_window.json"},
		{"ERRAND_GENAI_PRICES_URL", "https://genai-prices.pydantic.dev/v1/prices"},
	} {
		data, err := fetch(ctx, cmp.Or(getenv(source.variable), source.address))
		if err != nil {
			return nil, &schemas.Error{
				Status: schemas.ProviderError, Code: "network", Message: "cannot fetch a source of the catalogue: " + err.Error(),
				Hint: "try again later, or name a mirror in " + source.variable,
			}
		}
		sources = append(sources, data)
	}
	table, err := Build(sources[0], sources[1], time.Now())
	if err != nil {
		return nil, &schemas.Error{
			Status: schemas.ProviderError, Code: "bad_reply", Message: err.Error(), Hint: "upgrade errand, or set the model's prices in a profile",
		}
	}
	before, _ := Load(dir) // An unreadable table is about to be replaced.
	updated := compare(before, table)
	updated.Path = filepath.Join(dir, FileName)
	if err = os.MkdirAll(dir, 0o700); err == nil {
		err = maybe.WriteFile(updated.Path, []byte(table), 0o644)
	}
	if err != nil {
		return nil, schemas.Setup("bad_config", "cannot write the catalogue: %v", err).Fix("check that %s can be written", dir)
	}
	return updated, nil
}

func fetch(ctx context.Context, address string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "errand/"+schemas.Version())
	response, err := (&http.Client{Timeout: fetchTimeout}).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered %s", request.URL.Host, response.Status)
	}
	data, err := io.ReadAll(io.LimitReader(response.Body, maxSource+1))
	if len(data) > maxSource {
		return nil, fmt.Errorf("%s sent more than %d MiB", request.URL.Host, maxSource>>20)
	}
	return data, err
}

func compare(before Catalog, table string) *Updated {
	old := map[string]string{}
	for line := range strings.Lines(strings.Join(before, "\n")) {
		if name, row, ok := strings.Cut(line, "\t"); ok && old[name] == "" {
			old[name] = row
		}
	}
	updated := &Updated{}
	for line := range strings.Lines(table) {
		name, row, ok := strings.Cut(line, "\t")
		if !ok {
			continue
		}
		updated.Models++
		if old[name] == "" {
			updated.Added++
		} else if old[name] != row {
			updated.Changed++
		}
	}
	return updated
}
