// Package destination says what a destination is: something that frames a batch of rows, sends it
// once and classifies the reply. Retrying, splitting and concurrency belong to package upload.
// Package conf turns a job's destination_conf into a Destination.
package destination

import (
	"context"
	"time"
)

// A Destination is safe for concurrent use, and small: it owns no connection and needs no closing.
type Destination interface {
	Info() Info
	// Send makes one attempt to deliver b. Every error is an *Error.
	// Sent is valid if there is no error, or one of class Partial.
	Send(ctx context.Context, b Batch) (Sent, error)
}

// A Screener is a Destination of Plain rows that can tell beforehand which ones its service would
// cut, drop or refuse. Package upload leaves those out.
type Screener interface {
	// Screen returns why the row must not be sent, or "".
	Screen(row Line, now time.Time) string
}

// Info describes a destination.
type Info struct {
	// Scheme is the scheme of its destination_conf.
	Scheme string
	// Name is the destination without credentials, fit for replies, logs and metrics.
	Name string
	// Identity is equal for destinations that share one concurrency limit. It may hold a secret.
	Identity string
	// ExactlyOnce is set if sending a batch again replaces the first copy instead of adding to it.
	ExactlyOnce bool
	Limits      Limits

	// Encoding is the one to give the rows.
	Encoding Encoding
	Accepts  Shape
	// WantsTimes is set if the service takes each event's time apart from the row (Block.Times).
	WantsTimes bool
	// FindsTimes is set if it would otherwise look for the time in the row.
	FindsTimes bool
	// TimestampFormat is the timestamp_format that suits the service, or "" if any does.
	TimestampFormat string
}

// A Shape is the kinds of output that a destination can carry. Each includes those after it.
type Shape uint8

const (
	// AnyFile is any bytes, in any Encoding: an object store.
	AnyFile Shape = iota
	// AnyText is any text, with a batch's prefix, suffix and delimiters.
	AnyText
	// AnyLines is one line for each row, such as CSV, with nothing around or between them.
	AnyLines
	// JSONLines is one JSON object on each line.
	JSONLines
)

// Limits are what a service takes. Bytes are counted before compression.
type Limits struct {
	// DefaultBytes and DefaultRows size a part when the job does not set max_upload_*.
	DefaultBytes int64
	DefaultRows  int
	// MaxBytes and MaxRows bound one request. Package upload splits a larger part.
	MaxBytes int64
	MaxRows  int
	// RowOverhead is what framing adds to each row. It counts towards MaxBytes.
	RowOverhead int
	// MaxConcurrency bounds the requests in flight, over all jobs.
	MaxConcurrency int
}

// Sent describes a batch that a destination accepted.
type Sent struct {
	// Object is the object's key in its bucket, or its path below the file root. It is empty if
	// the destination has no objects.
	Object string `json:"object,omitempty"`
	// SHA256, in hex, and Bytes are those of the body as it was sent.
	SHA256 string `json:"sha256"`
	Bytes  int64  `json:"bytes"`
}
