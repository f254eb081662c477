package httppost

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/s2"
	"golang.org/x/net/http/httpguts"

	"github.com/deliver-logs/deliver/internal/destination"
	"github.com/deliver-logs/deliver/internal/egress"
	"github.com/deliver-logs/deliver/internal/encode"
)

const (
	headerPrefix = "header_"
	// spillBytes is small enough that framed text is compressed while it is still in the CPU's cache.
	spillBytes = 256 << 10
	// ageMargin covers the time that a part's requests take, and a difference of clocks.
	ageMargin = 10 * time.Minute
)

// reserved headers describe the body or the connection; another value would corrupt or drop rows.
var reserved = map[string]bool{
	"Connection": true, "Content-Length": true, "Idempotency-Key": true, "Transfer-Encoding": true, "Upgrade": true,
}

type endpoint struct {
	service
	info   destination.Info
	client *egress.Client
	url    url.URL
	header http.Header
}

// A screened endpoint is one whose service reads rows.
type screened struct{ *endpoint }

// New returns the destination for a URL with one of Schemes. Each header_Name parameter becomes a
// request header. Those that mean nothing here stay in the URL as they were written.
func New(u *url.URL, client *egress.Client) (destination.Destination, error) {
	if err := egress.CheckURL(u); err != nil {
		return nil, err
	}
	e := &endpoint{service: serviceOf(u), client: client, url: *u}
	if err := e.configure(); err != nil {
		return nil, err
	}
	e.info = destination.Info{
		Scheme: u.Scheme, Name: destination.Name(u), Identity: u.Scheme + "://" + u.Host + u.Path + "?" + e.url.RawQuery,
		Accepts: e.accepts, WantsTimes: e.frame != nil, FindsTimes: e.findsTimes, TimestampFormat: e.timestamps,
		Limits: destination.Limits{
			DefaultBytes: cmp.Or(e.partBytes, 5_000_000), DefaultRows: 100_000,
			MaxBytes: e.requestBytes * int64(100-e.spare) / 100, MaxRows: cmp.Or(e.requestRows, 100_000_000), RowOverhead: e.rowOverhead,
			MaxConcurrency: 32,
		},
	}
	if !e.readsRows() {
		return e, nil
	}
	e.info.Encoding = destination.Plain
	return screened{e}, nil
}

func (e *endpoint) configure() (err error) {
	if err := e.overrideLimits(); err != nil {
		return err
	}
	if e.header, e.url.RawQuery, err = splitHeaders(e.url.RawQuery); err != nil {
		return err
	}
	if cmp.Or(e.header.Get("Content-Encoding"), "gzip") != "gzip" {
		return errors.New("header_Content-Encoding can only be gzip")
	}
	if !strings.HasPrefix(e.url.Scheme, "http") {
		// Services rebuild their query, which would drop such a parameter. The error would quote it.
		if _, err := url.ParseQuery(e.url.RawQuery); err != nil {
			return errors.New("a parameter has a ; or % that is not percent-encoded")
		}
		if e.url.Scheme, err = destination.Transport(&e.url); err != nil {
			return err
		}
	}
	if e.path != "" && strings.Trim(e.url.Path, "/") == "" {
		e.url.Path = e.path
	}
	if e.prepare != nil {
		return e.prepare(e)
	}
	return nil
}

// overrideLimits is for a service that was set up to take more, or less, than it does by default.
func (e *endpoint) overrideLimits() error {
	names := []string{"max-request-bytes"}
	if e.readsRows() {
		names = append(names, "max-record-bytes", "max-age")
	}
	p, err := destination.Take(&e.url, names...)
	if err != nil {
		return err
	}
	size := func(text string) (int64, error) {
		n, err := strconv.ParseInt(text, 10, 64)
		if err == nil && (n < 1000 || n > math.MaxInt32) {
			err = strconv.ErrRange
		}
		return n, err
	}
	const sizes = "a number from 1000 to 2147483647"
	return cmp.Or(
		destination.Override(p, "max-request-bytes", &e.requestBytes, size, sizes),
		destination.Override(p, "max-record-bytes", &e.recordBytes, size, sizes),
		destination.Override(p, "max-age", &e.maxAge, time.ParseDuration, "a duration such as 72h, or 0 for no limit"),
	)
}

// splitHeaders takes the header_* parameters out of a query.
func splitHeaders(query string) (http.Header, string, error) {
	header := http.Header{}
	var kept []string
	for pair := range strings.SplitSeq(query, "&") {
		rawName, rawValue, hasValue := strings.Cut(pair, "=")
		// destination.Take has refused what cannot be unescaped.
		name, _ := url.QueryUnescape(rawName)
		value, _ := url.QueryUnescape(rawValue)
		if !strings.HasPrefix(strings.ToLower(name), headerPrefix) {
			kept = append(kept, strings.ReplaceAll(pair, " ", "%20"))
			continue
		}
		field := http.CanonicalHeaderKey(name[len(headerPrefix):])
		switch {
		case !hasValue || !httpguts.ValidHeaderFieldName(field):
			return nil, "", errors.New("a header parameter must have the form header_Name=value")
		case !httpguts.ValidHeaderFieldValue(value):
			return nil, "", fmt.Errorf("the value of %s has a control character", name)
		case reserved[field]:
			return nil, "", fmt.Errorf("%s cannot be set", name)
		}
		header.Add(field, value)
	}
	return header, strings.Join(kept, "&"), nil
}

func (e *endpoint) Info() destination.Info { return e.info }

func (s screened) Screen(row destination.Line, now time.Time) string {
	switch age := now.Sub(time.Unix(0, row.Time)); {
	case s.recordBytes > 0 && int64(len(row.Text)) > s.recordBytes:
		return fmt.Sprintf("it would cut a record of over %d bytes (max-record-bytes)", s.recordBytes)
	case s.maxAge > 0 && age > s.maxAge-min(ageMargin, s.maxAge/10):
		return fmt.Sprintf("it would drop an event older than %g hours (max-age)", s.maxAge.Hours())
	case s.maxAge > 0 && s.maxAhead > 0 && age < -s.maxAhead:
		return fmt.Sprintf("it would drop an event over %g hours ahead", s.maxAhead.Hours())
	case s.screen != nil:
		return s.screen(row.Text)
	}
	return ""
}

func (e *endpoint) Send(ctx context.Context, b destination.Batch) (destination.Sent, error) {
	body := e.body(b)
	if body == nil {
		return destination.Sent{}, destination.OverLimit()
	}
	target := e.url
	if e.address != nil {
		e.address(&target, b)
	}
	header := http.Header{"Idempotency-Key": {b.ID()}}
	if !e.snappy {
		header.Set("Content-Encoding", "gzip")
	}
	if e.accepts == destination.AnyText && b.ContentType != "" && e.header.Get("Content-Type") == "" {
		header.Set("Content-Type", b.ContentType)
	}
	reply, failure := e.post(ctx, &target, header, body)
	if e.judge != nil {
		failure = e.judge(ctx, b, reply, failure)
	}
	switch {
	case failure == nil:
		return body.Sent(""), nil
	case failure.Class == destination.Partial:
		return body.Sent(""), failure
	default:
		return destination.Sent{}, failure
	}
}

var frames = sync.Pool{New: func() any { return new(make([]byte, 0, spillBytes*5/4)) }}

// body returns nil if framing takes the batch over the service's limit.
func (e *endpoint) body(b destination.Batch) *destination.Body {
	if !e.readsRows() {
		return b.Body()
	}
	if e.snappy {
		return e.snappyBody(b)
	}
	var blocks []encode.Block
	size := int64(0)
	compress := func(text []byte) {
		blocks, size = append(blocks, destination.NewBlock(destination.Gzip, text, 0).Block), size+int64(len(text))
	}
	if e.frame == nil {
		for _, block := range b.Blocks {
			compress(block.Data)
		}
	} else {
		text := frames.Get().(*[]byte)
		defer frames.Put(text)
		*text = e.frame((*text)[:0], func(dst []byte) []byte {
			if len(dst) < spillBytes {
				return dst
			}
			compress(dst)
			return dst[:0]
		}, b)
		compress(*text)
	}
	if size > e.requestBytes {
		return nil
	}
	return destination.NewBody(encode.Gzip(blocks))
}

// snappyBody is one block, so nothing can be spilled.
func (e *endpoint) snappyBody(b destination.Batch) *destination.Body {
	text := frames.Get().(*[]byte)
	defer frames.Put(text)
	if *text = e.frame((*text)[:0], func(dst []byte) []byte { return dst }, b); int64(len(*text)) > e.requestBytes {
		return nil
	}
	packed := frames.Get().(*[]byte)
	defer frames.Put(packed)
	*packed = s2.EncodeSnappy((*packed)[:cap(*packed)], *text)
	return destination.NewBody([][]byte{bytes.Clone(*packed)})
}

// post makes one request, with the destination's headers and then the given ones.
func (e *endpoint) post(ctx context.Context, target *url.URL, header http.Header, body *destination.Body) (egress.Reply, *destination.Error) {
	req, err := egress.NewRequest(ctx, http.MethodPost, target.String(), body.Reader())
	if err != nil {
		return egress.Reply{}, destination.Classify(err)
	}
	req.Host = e.header.Get("Host")
	req.Header.Set("Content-Type", e.contentType)
	maps.Copy(req.Header, e.header)
	req.Header.Del("Content-Encoding")
	maps.Copy(req.Header, header)
	var reply egress.Reply
	if e.judge == nil {
		err = e.client.Deliver(req)
	} else {
		reply, err = e.client.Exchange(req)
	}
	if err != nil {
		return reply, destination.Classify(err)
	}
	return reply, nil
}
