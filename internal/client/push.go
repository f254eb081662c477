package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/deliver-logs/deliver/internal/encode"
	"github.com/deliver-logs/deliver/internal/files"
	"github.com/deliver-logs/deliver/internal/records"
	"github.com/deliver-logs/deliver/internal/upload"
)

// attemptTimeout ends a request to a server that has stopped answering.
const attemptTimeout = 2 * time.Minute

// A Push says where records go, and how hard to try.
type Push struct {
	Dataset, Zone string
	// RetryFor is how long one request is repeated.
	RetryFor time.Duration
	// OnRetry is told of each failure that will be retried.
	OnRetry func(err error, wait time.Duration)
}

// Push sends the inputs in order, about 1 MiB a request, and returns how many records were acknowledged.
func (c *Client) Push(ctx context.Context, inputs *files.Inputs, p Push) (acknowledged int64, err error) {
	path := "/ingest/" + url.PathEscape(p.Dataset)
	if p.Zone != "" {
		path += "?zone=" + url.QueryEscape(p.Zone)
	}
	var chunk records.Chunk
	var blocks []encode.Block
	for {
		// The server takes a dataset's records out of their wrapper, if it has one.
		name, err := inputs.Next(&chunk, "")
		if errors.Is(err, io.EOF) {
			return acknowledged, nil
		} else if err != nil {
			return acknowledged, err
		}
		text := chunk.Data
		if !chunk.Oversize {
			text = objectFirst(text)
		}
		if blocks = append(blocks, encode.Compress(nil, text)); chunk.More {
			continue
		}
		stored, err := c.pushWithRetries(ctx, path, slices.Concat(encode.Gzip(blocks)...), p)
		if err != nil {
			return acknowledged, fmt.Errorf("%s, from line %d: %w", name, chunk.Line(0), err)
		}
		acknowledged, blocks = acknowledged+stored, nil
	}
}

// objectFirst moves malformed lines from the start of a request to its end. At the start,
// a stray "[" or "{" would have the server read the lines after it as part of one value.
func objectFirst(lines []byte) []byte {
	start := 0
	for line := range bytes.Lines(lines) {
		if text := bytes.TrimSpace(line); bytes.HasPrefix(text, []byte("{")) && bytes.HasSuffix(text, []byte("}")) {
			break
		}
		start += len(line)
	}
	if start == 0 {
		return lines
	}
	return slices.Concat(lines[start:], lines[:start])
}

func (c *Client) pushWithRetries(ctx context.Context, path string, body []byte, p Push) (int64, error) {
	var backoff upload.Backoff
	for deadline := time.Now().Add(p.RetryFor); ; {
		var reply struct{ Records int64 }
		attempt, cancel := context.WithTimeout(ctx, attemptTimeout)
		err := c.exchange(attempt, http.MethodPost, path, body, &reply)
		cancel()
		if err == nil || ctx.Err() != nil || errors.As(err, new(*tls.CertificateVerificationError)) {
			return reply.Records, err
		}
		wait := backoff.Next(err)
		if refused, ok := errors.AsType[*Error](err); ok {
			if refused.Status < http.StatusInternalServerError && refused.Status != http.StatusTooManyRequests && refused.Status != http.StatusRequestTimeout {
				return 0, err
			}
			wait = max(wait, refused.RetryAfter)
		}
		if time.Until(deadline) < wait {
			return 0, err
		}
		p.OnRetry(err, wait)
		select {
		case <-ctx.Done():
			return 0, ctx.Err()
		case <-time.After(wait):
		}
	}
}
