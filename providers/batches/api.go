package batches

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/wire"
)

const (
	path = "v1/messages/batches"
	// A batch whose id was lost is looked for this long before and after the time of its submission, since clocks differ.
	clockMargin = 15 * time.Minute
	maxPages    = 20
	// These bound one call, with its answer.
	callTimeout    = 10 * time.Minute
	maxAnswerBytes = 1 << 30
)

// api makes the calls of the Message Batches API.
type api struct {
	endpoint wire.Endpoint
	header   http.Header
}

type status struct {
	ID               string
	ProcessingStatus string         `json:"processing_status"`
	CreatedAt        time.Time      `json:"created_at"`
	RequestCounts    map[string]int `json:"request_counts"`
}

// call gives each JSON value of the answer to visit.
func call[Value any](ctx context.Context, a *api, method, path string, body wire.Body, visit func(Value)) error {
	ctx, cancel := context.WithTimeoutCause(ctx, callTimeout,
		&providers.Error{
			Failure: providers.Stalled, Retryable: true, Message: a.endpoint.URL.Host + " did not answer within " + callTimeout.String(),
		})
	defer cancel()
	response, err := a.endpoint.Send(ctx, method, path, a.header, body)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	for decoder := json.NewDecoder(io.LimitReader(response.Body, maxAnswerBytes)); ; {
		var value Value
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return a.endpoint.Broken(ctx, err)
		}
		visit(value)
	}
}

func (a *api) create(ctx context.Context, requests []*request) (id string, err error) {
	err = call(ctx, a, http.MethodPost, path, wire.Object{"requests": requests}.Body(), func(created status) { id = created.ID })
	failure, ok := errors.AsType[*providers.Error](err)
	if ok && (failure.HTTPStatus == http.StatusNotFound || failure.HTTPStatus == http.StatusMethodNotAllowed) {
		return "", &providers.Error{Failure: providers.BadRequest, HTTPStatus: failure.HTTPStatus,
			Message: a.endpoint.URL.Host + " has no Message Batches API", Hint: "leave out --economy for this server"}
	}
	if err == nil && id == "" {
		err = wire.BadReply("the provider gave the batch no id")
	}
	return id, err
}

// resultsOf returns nil while the batch is in progress. It ignores the batch's results_url, so that the key goes to no other host.
func (a *api) resultsOf(ctx context.Context, id string) (map[string]result, error) {
	own, ended := path+"/"+url.PathEscape(id), false
	if err := call(ctx, a, http.MethodGet, own, nil, func(s status) { ended = s.ProcessingStatus == "ended" }); err != nil || !ended {
		return nil, err
	}
	type line struct {
		CustomID string `json:"custom_id"`
		Result   result
	}
	results := map[string]result{}
	if err := call(ctx, a, http.MethodGet, own+"/results", nil, func(l line) { results[l.CustomID] = l.Result }); err != nil {
		return nil, err
	}
	return results, nil
}

// createdNear lists the batches that were created at about that time, with that many requests.
func (a *api) createdNear(ctx context.Context, at time.Time, count int) (ids []string, err error) {
	type page struct {
		Data    []status // The newest comes first.
		HasMore bool     `json:"has_more"`
	}
	query, more := "?limit=100", true
	for pages := 0; more && err == nil && pages < maxPages; pages++ {
		more = false
		err = call(ctx, a, http.MethodGet, path+query, nil, func(p page) {
			for _, s := range p.Data {
				requests := 0
				for _, n := range s.RequestCounts {
					requests += n
				}
				if requests == count && s.CreatedAt.Sub(at).Abs() < clockMargin {
					ids = append(ids, s.ID)
				}
				query, more = "?limit=100&after_id="+url.QueryEscape(s.ID), p.HasMore && s.CreatedAt.After(at.Add(-clockMargin))
			}
		})
	}
	// A server that cannot list its batches leaves no choice but to send the request again.
	if failure, ok := errors.AsType[*providers.Error](err); ok && !failure.Retryable && failure.Failure != providers.Auth {
		err = nil
	}
	return ids, err
}
