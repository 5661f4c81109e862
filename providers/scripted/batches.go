package scripted

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
)

const batchesPath = "/v1/messages/batches"

// batch is a message batch. The script answers its requests at once, and it ends when it is polled a second time.
type batch struct {
	id      string
	created time.Time
	results []string
	polls   int
}

// BatchSizes returns how many requests each message batch held.
func (s *Server) BatchSizes() (sizes []int) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, b := range s.batches {
		sizes = append(sizes, len(b.results))
	}
	return sizes
}

func (s *Server) serveBatches(w http.ResponseWriter, r *http.Request, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	if r.Method == http.MethodPost {
		s.createBatch(w, r, body)
		return
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	id, wantsResults := strings.CutSuffix(strings.TrimPrefix(strings.TrimPrefix(r.URL.Path, batchesPath), "/"), "/results")
	at := slices.IndexFunc(s.batches, func(b *batch) bool { return b.id == id })
	switch {
	case id == "":
		listed := []object{}
		for _, b := range slices.Backward(s.batches) {
			listed = append(listed, b.status())
		}
		fmt.Fprint(w, encode(object{"data": listed, "has_more": false}))
	case at < 0 || wantsResults && s.batches[at].polls < 2:
		http.Error(w, `{"type":"error","error":{"type":"not_found_error","message":"no such batch"}}`, http.StatusNotFound)
	case wantsResults:
		fmt.Fprintln(w, strings.Join(s.batches[at].results, "\n"))
	default:
		s.batches[at].polls++
		fmt.Fprint(w, encode(s.batches[at].status()))
	}
}

func (s *Server) createBatch(w http.ResponseWriter, r *http.Request, body []byte) {
	var list struct {
		Requests []struct {
			CustomID string `json:"custom_id"`
			Params   json.RawMessage
		}
	}
	_ = json.Unmarshal(body, &list) // A broken body has no requests, and is refused for that.
	validID, seen := regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`), map[string]bool{}
	valid := len(list.Requests) > 0
	for _, item := range list.Requests {
		valid = valid && validID.MatchString(item.CustomID) && !seen[item.CustomID] && (&Request{Body: item.Params}).JSON()["stream"] != true
		seen[item.CustomID] = true
	}
	if !valid {
		http.Error(w, `{"type":"error","error":{"type":"invalid_request_error","message":"bad requests"}}`, http.StatusBadRequest)
		return
	}
	b, cut := &batch{created: time.Now()}, false
	for _, item := range list.Requests {
		request := &Request{Wire: "anthropic", Path: r.URL.Path, Header: r.Header, Body: item.Params}
		reply := s.answer(request)
		result := object{"type": "errored", "error": object{"type": "error", "error": object{"message": reply.Text, "code": reply.Status}}}
		if cmp.Or(reply.Status, http.StatusOK) == http.StatusOK {
			result = object{"type": "succeeded", "message": wholeMessage(request, reply)}
		}
		// The API promises no order.
		b.results, cut = slices.Insert(b.results, 0, encode(object{"custom_id": item.CustomID, "result": result})), cut || reply.Cut
	}
	s.mutex.Lock()
	b.id, s.batches = fmt.Sprint("msgbatch_", len(s.batches)), append(s.batches, b)
	status := b.status()
	s.mutex.Unlock()
	if cut {
		panic(http.ErrAbortHandler)
	}
	fmt.Fprint(w, encode(status))
}

func (b *batch) status() object {
	state, counted := "in_progress", "processing"
	if b.polls >= 2 {
		state, counted = "ended", "succeeded"
	}
	return object{
		"id": b.id, "type": "message_batch", "processing_status": state,
		"created_at": b.created, "request_counts": object{counted: len(b.results)},
	}
}
