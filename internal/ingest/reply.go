package ingest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/deliver-logs/deliver/internal/stream"
)

const (
	retryAfterBusy = "1"
	retryAfterDown = "5"
	// drainTime is how long the rest of a refused body is read and dropped.
	drainTime = 2 * time.Second
)

// A refusal is a status and a message for the sender. It never quotes the body.
type refusal struct {
	status  int
	message string
}

func (r *refusal) Error() string { return r.message }

func unsupported(reason string) *refusal {
	return &refusal{http.StatusUnsupportedMediaType,
		reason + ": send JSON objects in UTF-8, one a line or in an array, either plain or compressed with gzip or zstd"}
}

func (h *handler) tooLarge() *refusal {
	return &refusal{http.StatusRequestEntityTooLarge,
		fmt.Sprintf("the body is over %d bytes, as sent or inflated: send smaller batches", h.cfg.MaxBodyBytes)}
}

// explain decides what to tell the sender. The server's own faults go to its log instead.
func (h *handler) explain(r *request, err error) *refusal {
	if known, ok := errors.AsType[*refusal](err); ok {
		return known
	}
	switch {
	case errors.Is(err, ErrUnauthorized):
		return &refusal{http.StatusUnauthorized, ErrUnauthorized.Error()}
	case errors.Is(err, ErrForbidden):
		return &refusal{http.StatusForbidden, ErrForbidden.Error()}
	case errors.Is(err, stream.ErrTooLarge):
		return &refusal{http.StatusRequestEntityTooLarge, err.Error() + ": send smaller batches"}
	case errors.Is(err, stream.ErrRecordTooLarge):
		return &refusal{http.StatusRequestEntityTooLarge, stream.ErrRecordTooLarge.Error()}
	case errors.Is(err, stream.ErrReadOnly):
		return &refusal{http.StatusConflict, err.Error()}
	case errors.Is(err, stream.ErrTooManyZones):
		return &refusal{http.StatusBadRequest, err.Error()}
	}
	h.warnings.Do(func() {
		h.cfg.Logger.Warn("intake is refusing requests", "dataset", r.datasetName(), "error", err)
	})
	if full, ok := errors.AsType[*stream.FullError](err); ok {
		return &refusal{http.StatusServiceUnavailable, full.Error()}
	}
	return &refusal{http.StatusServiceUnavailable, "the records could not be stored: retry; the server's log has the cause"}
}

// datasetName is empty for an unknown dataset, whose name anyone can make up.
func (r *request) datasetName() string {
	if r.dataset == nil {
		return ""
	}
	return r.dataset.Name
}

func (r *refusal) send(w http.ResponseWriter, req *request) {
	switch r.status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusUnsupportedMediaType:
		w.Header().Set("Accept-Encoding", "gzip, zstd")
	case http.StatusTooManyRequests:
		w.Header().Set("Retry-After", retryAfterBusy)
	case http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", retryAfterDown)
	}
	body, _ := json.Marshal(map[string]string{"error": r.message}) // a string always marshals
	if req.bodyRead || req.ProtoMajor != 1 {
		reply(w, r.status, body)
		return
	}
	// Many HTTP/1 clients read the reply only after sending everything, and would see a
	// reset instead. So reply at once, then take what comes for a moment.
	w.Header().Set("Connection", "close")
	canDrain := req.control.EnableFullDuplex() == nil
	reply(w, r.status, body)
	if req.control.SetReadDeadline(time.Now().Add(drainTime)) == nil && req.control.Flush() == nil && canDrain {
		_, _ = io.Copy(io.Discard, req.Body) // the connection closes either way
	}
}

func reply(w http.ResponseWriter, status int, body []byte) {
	body = append(body, '\n')
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body) // a sender that misses the reply sends again
}
