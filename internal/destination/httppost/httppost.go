// Package httppost delivers each batch as one POST of gzip NDJSON.
package httppost

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/deliver-logs/deliver/internal/destination"
	"github.com/deliver-logs/deliver/internal/egress"
)

const headerPrefix = "header_"

// reserved headers describe the body or the connection; another value would corrupt or drop rows.
var reserved = map[string]bool{
	"Connection": true, "Content-Length": true, "Idempotency-Key": true, "Transfer-Encoding": true, "Upgrade": true,
}

type endpoint struct {
	info   destination.Info
	client *egress.Client
	url    string
	header http.Header
}

// New returns the destination for an http:// or https:// URL. Each header_Name parameter becomes
// a request header; the others stay in the URL as they were written.
func New(u *url.URL, client *egress.Client) (destination.Destination, error) {
	if u.Hostname() == "" {
		return nil, fmt.Errorf("%s:// must be followed by a host", u.Scheme)
	}
	if _, err := strconv.ParseUint(u.Port(), 10, 16); err != nil && u.Port() != "" {
		return nil, errors.New("the port must be at most 65535")
	}
	if err := egress.CheckHost(u.Hostname()); err != nil {
		return nil, err
	}
	header, query, err := splitHeaders(u.RawQuery)
	if err != nil {
		return nil, err
	}
	for name, value := range map[string]string{
		"Content-Type": "application/x-ndjson", "Content-Encoding": "gzip", "User-Agent": "deliver",
	} {
		if header.Get(name) == "" {
			header.Set(name, value)
		}
	}
	if header.Get("Content-Encoding") != "gzip" {
		return nil, errors.New("header_Content-Encoding can only be gzip")
	}
	target := *u
	target.RawQuery = query
	return &endpoint{
		info: destination.Info{
			Scheme: u.Scheme, Name: destination.Name(u), Identity: u.Scheme + "://" + u.Host + target.RequestURI(),
			Limits: destination.Limits{
				DefaultBytes: 5_000_000, DefaultRows: 100_000,
				MaxBytes: 1_000_000_000, MaxRows: 100_000_000,
				MaxConcurrency: 32,
			},
		},
		client: client, url: target.String(), header: header,
	}, nil
}

// splitHeaders takes the header_* parameters out of a query.
func splitHeaders(query string) (http.Header, string, error) {
	header := http.Header{}
	var kept []string
	for pair := range strings.SplitSeq(query, "&") {
		rawName, rawValue, hasValue := strings.Cut(pair, "=")
		name, nameErr := url.QueryUnescape(rawName)
		value, valueErr := url.QueryUnescape(rawValue)
		if nameErr != nil || valueErr != nil {
			return nil, "", errors.New(`the parameters are not URL-encoded: write "%" as %25`)
		}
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

func (e *endpoint) Send(ctx context.Context, b destination.Batch) (destination.Sent, error) {
	body := b.Body()
	content := body.Reader()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url, content)
	if err != nil {
		return destination.Sent{}, &destination.Error{Class: destination.Setup, Reason: "the destination's URL is not valid"}
	}
	req.ContentLength = content.Size()
	req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(body.Reader()), nil }
	req.Header = e.header.Clone()
	req.Header.Set("Idempotency-Key", b.ID())
	req.Host = e.header.Get("Host")
	if err := e.client.Deliver(req); err != nil {
		return destination.Sent{}, destination.Classify(err)
	}
	return body.Sent(""), nil
}
