package workspace

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"github.com/errand/errand/run/workspace/network"
	"github.com/errand/errand/schemas"
)

func (w *Workspace) networkOpen() bool {
	return w.Mode() == schemas.Full || w.options.Permissions.AllowNetwork
}

// Reachable returns the hosts and ports that commands reach, and whether they reach all others too.
func (w *Workspace) Reachable() (named string, all bool) {
	return w.policy.Network.String(), w.networkOpen() || !w.sandbox.Confines(w.Mode())
}

func (w *Workspace) checkURL(ctx context.Context, target string) error {
	address, err := url.Parse(target)
	if err != nil || w.networkOpen() {
		return err
	}
	refusal := w.sandbox.Client().Judge(address)
	if refusal != nil && w.policy.Network == nil {
		refusal.Reason, refusal.Flag = "the network is closed", "--allow-network"
	}
	switch {
	case refusal == nil:
		return nil
	case w.Mode() == schemas.Ask:
		return w.approve(ctx, Approval{Action: ActionNetwork, Target: target}, refusal.Flag)
	}
	return w.refuse(ctx, ActionNetwork, target, refusal.Reason, refusal.Flag)
}

// Transport sends the requests that Check has let through.
func (w *Workspace) Transport() http.RoundTripper { return transport{w} }

type transport struct{ *Workspace }

func (w transport) RoundTrip(request *http.Request) (*http.Response, error) {
	client := w.sandbox.Client()
	if w.networkOpen() || w.Mode() == schemas.Ask && client.Judge(request.URL) != nil { // A person has approved it.
		return http.DefaultTransport.RoundTrip(request)
	}
	response, err := client.RoundTrip(request)
	if r, refused := errors.AsType[*network.Refusal](err); refused {
		err = w.refuse(request.Context(), ActionNetwork, r.Target, r.Reason, r.Flag)
	}
	return response, err
}
