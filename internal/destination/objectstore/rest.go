package objectstore

import (
	"context"
	"io"
	"maps"
	"net/http"
	"time"

	"github.com/deliver-logs/deliver/internal/bucket"
	"github.com/deliver-logs/deliver/internal/destination"
	"github.com/deliver-logs/deliver/internal/egress"
)

type tokenSource func(context.Context) (string, error)

// A restStore writes an object with one plain request.
type restStore struct {
	client *egress.Client
	method string
	url    func(key string) string
	header http.Header
	// token is nil if the URL is enough.
	token tokenSource
}

func (s *restStore) put(ctx context.Context, key string, body *io.SectionReader) error {
	req, err := egress.NewRequest(ctx, s.method, s.url(key), body)
	if err != nil {
		return err
	}
	maps.Copy(req.Header, s.header)
	req.Header.Set("Content-Type", bucket.ContentType(key))
	req.Header.Set("Date", time.Now().UTC().Format(http.TimeFormat))
	if s.token != nil {
		token, err := s.token(ctx)
		if err != nil {
			return err
		}
		req.Header.Set("Authorization", "Bearer "+token)
	}
	return s.client.Deliver(req)
}

func classifyREST(err error) *destination.Error {
	e := destination.Classify(err)
	switch {
	case e.Class == destination.Refused:
		// A store never reads the rows, so they are not what it objects to.
		e.Class = destination.Setup
	case e.Status == http.StatusServiceUnavailable:
		// A proxy may have answered for a store that did write, and a wrong guess would mean a duplicate.
		e.MayHaveArrived = true
	}
	return e
}
