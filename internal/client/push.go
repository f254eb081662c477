package client

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/deliver-logs/deliver/internal/capnp"
	"github.com/deliver-logs/deliver/internal/encode"
	"github.com/deliver-logs/deliver/internal/files"
	"github.com/deliver-logs/deliver/internal/records"
	"github.com/deliver-logs/deliver/internal/upload"
)

// attemptTimeout ends a request to a server that has stopped answering.
const attemptTimeout = 2 * time.Minute

// maxStrayBytes is how much input with no record in it is read before the server gets to refuse it.
const maxStrayBytes = 1 << 20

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
	for {
		lines, origin, err := nextRequest(inputs)
		if len(lines) > 0 {
			stored, err := c.pushWithRetries(ctx, path, slices.Concat(encode.Gzip(lines)...), p)
			if err != nil {
				return acknowledged, fmt.Errorf("%s: %w", origin, err)
			}
			acknowledged += stored
		}
		if errors.Is(err, io.EOF) {
			return acknowledged, nil
		} else if err != nil {
			return acknowledged, err
		}
	}
}

// nextRequest reads whole records, and says where they begin. Lines can come with io.EOF.
//
// Malformed lines at its start go to its end, and wait for a record if need be. Alone they would be
// refused as another format, and a stray "[" or "{" would open a value that takes in the next lines.
func nextRequest(inputs *files.Inputs) (lines []encode.Block, origin string, err error) {
	var chunk records.Chunk
	var strays []byte
	var messages bytes.Buffer
	originals := capnp.Originals{W: &messages}
	for more := true; more; {
		// The server takes a dataset's records out of their wrapper, if it has one.
		name, err := inputs.Next(&chunk, records.Config{})
		if errors.Is(err, io.EOF) {
			return appendBlock(lines, strays), origin, err
		} else if err != nil {
			return nil, origin, err
		}
		origin = cmp.Or(origin, fmt.Sprintf("%s, from line %d", name, chunk.Line(0)))
		start := 0
		if chunk.Capnp {
			if len(strays) > 0 {
				return nil, origin, fmt.Errorf("%s: lines that are not JSON cannot be sent with Cap'n Proto messages", origin)
			}
			messages.Reset()
			_, _ = originals.Write(chunk.Data) // to memory
			lines, more = appendBlock(lines, messages.Bytes()), chunk.More
			continue
		} else if !chunk.Oversize {
			start = firstObject(chunk.Data)
		}
		strays = append(strays, chunk.Data[:start]...)
		lines = appendBlock(lines, chunk.Data[start:])
		more = chunk.More || len(lines) == 0 && len(strays) < maxStrayBytes
	}
	return appendBlock(lines, strays), origin, nil
}

func appendBlock(blocks []encode.Block, text []byte) []encode.Block {
	if len(text) == 0 {
		return blocks
	}
	return append(blocks, encode.Compress(nil, text))
}

// firstObject is where the first line that looks like an object starts, or else the end.
func firstObject(lines []byte) (start int) {
	for line := range bytes.Lines(lines) {
		if text := bytes.TrimSpace(line); bytes.HasPrefix(text, []byte("{")) && bytes.HasSuffix(text, []byte("}")) {
			break
		}
		start += len(line)
	}
	return start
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
