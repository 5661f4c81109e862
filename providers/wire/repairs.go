package wire

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"sync"

	"github.com/errand/errand/providers"
)

// Repairs are the changes that one server's refusals have shown every later request to need.
// The zero value has none, and so has a nil pointer.
type Repairs struct {
	mutex   sync.Mutex
	changes []change
	// limit is the highest output limit that the server takes, or 0.
	limit int
	// nested are the fields to remove from each tool, message and block.
	nested []string
}

// change alters one setting of a request.
type change struct {
	path []string
	// from, if set, is the only value that is changed.
	from any
	// With neither a new value nor a new name, the setting is removed.
	to     any
	rename string
}

// OutputLimit returns wanted, or less if the server has refused that much.
func (r *Repairs) OutputLimit(wanted int) int {
	if r == nil {
		return wanted
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.limit > 0 {
		return min(wanted, r.limit)
	}
	return wanted
}

// Send streams the reply to a body, with the repairs made so far. A request that the server
// refuses fails with a *Refusal.
func (c *Config) Send(ctx context.Context, path string, header http.Header, body Object, draft *Draft, read func([]byte) error) error {
	deliver := func() error {
		if c.Deliver != nil {
			return c.Deliver(ctx, path, header, body, draft, read)
		}
		return c.Endpoint.Stream(ctx, path, header, body.Body(), draft, read)
	}
	if c.Repairs == nil {
		return deliver()
	}
	c.Repairs.apply(body)
	err := deliver()
	failure, ok := errors.AsType[*providers.Error](err)
	if ok && (failure.Failure == providers.BadRequest || failure.Failure == providers.ContextOverflow) {
		return &Refusal{failure: failure, body: body, config: c}
	}
	return err
}

func (r *Repairs) apply(body Object) {
	r.mutex.Lock()
	changes, nested := slices.Clone(r.changes), slices.Clone(r.nested)
	r.mutex.Unlock()
	for _, change := range changes {
		change.apply(body, change.path)
	}
	for _, key := range listKeys {
		if list, ok := body[key].(Body); ok && len(nested) > 0 {
			body[key] = Body{without(bytes.Join(list, nil), nested)}
		}
	}
}

func (c *change) apply(object Object, path []string) {
	key := path[0]
	value, present := object[key]
	switch inner, isObject := value.(Object); {
	case len(path) > 1:
		if isObject {
			if c.apply(inner, path[1:]); len(inner) == 0 {
				delete(object, key)
			}
		}
	case !present || c.from != nil && !reflect.DeepEqual(value, c.from):
	case c.to != nil:
		object[key] = c.to
		if replacement, ok := c.to.(Object); ok { // A later change must not alter this one.
			object[key] = maps.Clone(replacement)
		}
	default:
		delete(object, key)
		if c.rename != "" {
			object[c.rename] = value
		}
	}
}

// without removes fields from the items of a list and from their content. Arguments and schemas stay as they are.
func without(list json.RawMessage, names []string) json.RawMessage {
	var items []map[string]json.RawMessage
	if json.Unmarshal(list, &items) != nil {
		return list
	}
	for _, item := range items {
		for _, name := range names {
			delete(item, name)
		}
		if content, ok := item["content"]; ok {
			item["content"] = without(content, names)
		}
	}
	return JSON(items)
}
