package httppost

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/deliver-logs/deliver/internal/destination"
	"github.com/deliver-logs/deliver/internal/egress"
	"github.com/deliver-logs/deliver/internal/jsontext"
)

const (
	hecPath       = "/services/collector"
	hecEventPath  = hecPath + "/event"
	channelHeader = "X-Splunk-Request-Channel"
	hecAcksOff    = 14
)

// hecSetupFaults are the codes with which HEC answers 400 although the events are not to blame.
var hecSetupFaults = map[int]string{
	7: "the token cannot write to the index", 10: "no channel", 11: "the channel is not a GUID",
	hecAcksOff: "acknowledgements are off", 16: "a token in the query is not allowed",
	21: "the token is not valid", 22: "the token is disabled",
}

// A hec is an HTTP Event Collector.
type hec struct {
	*endpoint
	// envelope is what follows the time of each event. It is nil for the raw endpoint.
	envelope   []byte
	ackURL     url.URL
	ackTimeout time.Duration
}

type hecReply struct {
	Code    int    `json:"code"`
	Invalid int    `json:"invalid-event-number"`
	AckID   *int64 `json:"ackId"`
}

func prepareHEC(e *endpoint) error {
	h := &hec{endpoint: e, ackURL: e.url, ackTimeout: 2 * time.Minute}
	prefix, kind, ok := strings.Cut(strings.TrimSuffix(strings.TrimSuffix(e.url.Path, "/"), "/1.0"), hecPath)
	if !ok || kind != "" && kind != "/event" && kind != "/raw" {
		return errors.New("the path must end in /services/collector/raw or /services/collector/event")
	}
	h.ackURL.Path, h.ackURL.RawQuery = prefix+hecPath+"/ack", ""
	p, err := destination.Take(&e.url, "ack-timeout")
	if err != nil {
		return err
	}
	if channel := e.url.Query().Get("channel"); channel != "" {
		e.header.Set(channelHeader, channel)
	} else if e.header.Get(channelHeader) == "" {
		e.header.Set(channelHeader, uuid.NewString())
	}
	if kind != "/raw" {
		for _, name := range []string{"host", "index", "source", "sourcetype"} {
			if value := e.url.Query().Get(name); value != "" {
				h.envelope = jsontext.AppendQuoted(fmt.Appendf(h.envelope, ",%q:", name), []byte(value))
			}
		}
		h.envelope = append(h.envelope, `,"event":`...)
		e.accepts, e.frame, e.rowOverhead = destination.JSONLines, h.frameEvents, len(h.envelope)+len(`{"time":1234567890.123456}`)
	}
	e.judge = h.judgeReply
	return destination.Override(p, "ack-timeout", &h.ackTimeout, time.ParseDuration, "a duration such as 5m")
}

func (h *hec) frameEvents(dst []byte, spill spiller, b destination.Batch) []byte {
	for _, row := range b.Lines() {
		micros := max(row.Time, 0) / 1000 // HEC takes no time before 1970
		dst = strconv.AppendInt(append(spill(dst), `{"time":`...), micros/1e6, 10)
		point := len(dst)
		dst = strconv.AppendInt(dst, 1e6+micros%1e6, 10)
		dst[point] = '.'
		dst = append(append(append(dst, h.envelope...), row.Text...), "}\n"...)
	}
	return dst
}

func (h *hec) judgeReply(ctx context.Context, b destination.Batch, reply egress.Reply, failure *destination.Error) *destination.Error {
	var said hecReply
	_ = json.Unmarshal(reply.Body, &said) // some collectors answer with a status alone
	if failure != nil {
		if said.Code != 0 {
			failure.Reason += fmt.Sprintf(" (HEC code %d)", said.Code)
		}
		if fault, ok := hecSetupFaults[said.Code]; ok {
			failure.Class, failure.Reason = destination.Setup, failure.Reason+": "+fault
		}
		if failure.Class != destination.Refused || h.envelope == nil || said.Invalid <= 0 || said.Invalid >= b.Rows() {
			return failure
		}
		// The events before the invalid one were taken, and those after it were not read.
		rows := []destination.RowError{{Row: said.Invalid, Class: destination.Refused, Reason: failure.Reason}}
		for row := said.Invalid + 1; row < b.Rows(); row++ {
			rows = append(rows, destination.RowError{Row: row, Class: destination.Skipped})
		}
		failure = destination.SomeFailed(rows, failure.MayHaveArrived)
	}
	if said.AckID != nil {
		if unconfirmed := h.awaitAck(ctx, *said.AckID, reply.Header); unconfirmed != nil {
			unconfirmed.MayHaveArrived = true
			return unconfirmed
		}
	}
	return failure
}

// awaitAck returns nil once the request is indexed.
func (h *hec) awaitAck(ctx context.Context, id int64, replyHeader http.Header) *destination.Error {
	ctx, cancel := context.WithTimeout(ctx, h.ackTimeout)
	defer cancel()
	// Only the indexer that took the request knows the id, and a load balancer finds it by a cookie.
	sticky := http.Request{Header: http.Header{}}
	for _, cookie := range (&http.Response{Header: replyHeader}).Cookies() {
		sticky.AddCookie(cookie)
	}
	question := destination.NewBody([][]byte{fmt.Appendf(nil, `{"acks":[%d]}`, id)})
	for wait := 20 * time.Millisecond; ; wait = min(2*wait, 2*time.Second) {
		select {
		case <-ctx.Done():
			return &destination.Error{Class: destination.Unavailable, Reason: "the events were not acknowledged as indexed in time (ack-timeout)"}
		case <-time.After(wait):
		}
		reply, failure := h.post(ctx, &h.ackURL, sticky.Header, question)
		var said struct {
			Code int
			Acks map[int64]bool
		}
		_ = json.Unmarshal(reply.Body, &said) // anything else is not yet a yes
		switch {
		case said.Acks[id], said.Code == hecAcksOff:
			return nil
		case failure != nil && failure.Class != destination.Unavailable && failure.Class != destination.Throttled:
			return &destination.Error{Class: destination.Setup, Reason: "ask for an acknowledgement: " + failure.Reason, Status: failure.Status}
		}
	}
}
