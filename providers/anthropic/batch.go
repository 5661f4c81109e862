package anthropic

import (
	"context"
	"net/http"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/batches"
	"github.com/errand/errand/providers/wire"
)

// ViaBatches returns a delivery that sends each request as part of a message batch.
func ViaBatches(client *batches.Client) wire.Delivery {
	return func(ctx context.Context, _ string, header http.Header, body wire.Object, draft *wire.Draft, read func([]byte) error) error {
		delete(body, "stream")
		whole, err := client.Send(ctx, header, body.Body().Bytes(), func(warning string) { draft.Report(providers.Progress{Warning: warning}) })
		if err != nil {
			return err
		}
		draft.Billing.Tier = "batch" // The usage names the tier too, and what it says replaces this.
		return readWhole(whole, read)
	}
}
