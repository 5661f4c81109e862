package batch

import (
	"cmp"
	"context"
	"encoding/json"
	"os"

	"github.com/errand/errand/providers/vendors"
	"github.com/errand/errand/run"
	"github.com/errand/errand/schemas"
)

// Ledger is a batch's file of results and its total cost, for a caller whose tasks are no lines of a file.
type Ledger struct {
	results *resultsFile
	cost    *costLimit
}

// OpenLedger claims a shard's tasks in the file at path until Close. limit is in US dollars, or 0 for none.
func OpenLedger(path string, shard Shard, limit float64) (*Ledger, error) {
	results, err := openResults(path, shard)
	return &Ledger{results, newCostLimit(limit)}, err
}

// Close releases the file.
func (l *Ledger) Close() error { return l.results.close() }

// Has reports whether a task is the shard's.
func (s Shard) Has(id string) bool { return s.has(keyOf(id)) }

// ReadResults visits each result in a file.
func ReadResults(path string, visit func(*schemas.Result), warn func(string)) error {
	file, err := os.Open(path)
	if err != nil {
		return schemas.Setup("bad_results", "cannot read the results: %v", err).Fix("check the file's permissions")
	}
	defer file.Close()
	var unread error
	err = scanResults(file, isDamaged, func(_ outcome, at place) {
		var result schemas.Result
		line, err := readLine([]*os.File{file}, at)
		if err = cmp.Or(err, json.Unmarshal(line, &result)); err != nil {
			unread = schemas.Setup("bad_results", "cannot read a result in %s: %v", path, err).Fix("remove its line")
		} else {
			visit(&result)
		}
	}, warn)
	return cmp.Or(err, unread)
}

// AllowFor notes a model that a task may ask, and refuses one whose cost could not be held to the limit.
func (l *Ledger) AllowFor(model *vendors.Connection) error { return l.cost.allowFor(model) }

// AddEarlier counts what an earlier run spent. Call it before any task starts.
func (l *Ledger) AddEarlier(usage schemas.Usage) { l.cost.addEarlier(usage) }

// Do runs a task within the total cost, unless starting ends first, and keeps its result. Its error is a reason to start no more.
func (l *Ledger) Do(ctx, starting context.Context, options run.Options, do func(run.Options) *schemas.Result) (*schemas.Result, error) {
	spending, err := l.cost.open(starting)
	if err != nil {
		return nil, err
	}
	defer spending.close()
	if starting.Err() != nil {
		return nil, nil
	}
	if l.cost.limit > 0 {
		options.OnCost = func(float64) error { return spending.ask(ctx) }
	}
	onEvent := options.OnEvent
	options.OnEvent = func(event schemas.Event) {
		if event.Type == schemas.UsageReported && event.Usage.CostUSD != nil {
			spending.pay(*event.Usage.CostUSD)
		}
		if onEvent != nil {
			onEvent(event)
		}
	}
	result := do(options)
	_, err = l.results.append(result)
	if wait := options.Gate.Refusing(); err == nil && wait > 0 && result.Status == schemas.ProviderError {
		return result, result.Error
	}
	return result, cmp.Or(err, commonFailure(run.Task{}, result.Error))
}
