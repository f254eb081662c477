// Package stream is the log: what intake has acknowledged, kept once per
// dataset and read by every job at its own position.
//
// A request is appended whole or not at all, and readers see it only once it
// is synced. After a crash the log drops its torn tail and starts unaided.
// Records that were synced and can no longer be read show up as a [Gap].
// docs/log-format.md describes the files.
package stream

import (
	"context"
	"fmt"
	"time"

	"github.com/deliver-logs/deliver/internal/records"
)

// Log is the reading side of one dataset's log. All methods are safe for
// concurrent use.
//
// A reader sees either one zone or, with the zone "", every record. Positions
// belong to that view: use them only with the zone they came from.
type Log interface {
	// ID names this log for as long as its offsets keep their meaning. A log
	// that is deleted and made again has a new one.
	ID() string

	// Partitions is how many partitions there are, numbered from 0.
	Partitions() int

	// Head returns the position after the last synced request, and a
	// watermark: every frame at or after the head will have an arrival time at
	// or after it. So all that arrived before the watermark lies before the
	// head.
	Head(ctx context.Context, partition int32, zone string) (head Position, watermark time.Time, err error)

	// Seek returns the position before the first kept frame that arrived at or
	// after t, or the head. The zero time gives the start of what is kept.
	Seek(ctx context.Context, partition int32, zone string, t time.Time) (Position, error)

	// Scan lists the zone's frames and gaps in order, starting at from, into
	// buf[:0]. It stops when buf is at its capacity (256 if it has none) or at
	// the head, never waits, and reads only headers; recent ones are in memory.
	Scan(ctx context.Context, from Position, zone string, buf []Frame) (Page, error)

	// Read appends the Size bytes of the frame's records to dst. The error is a
	// *Gap if they are gone for good; any other error is worth a retry.
	Read(ctx context.Context, f Frame, dst []byte) ([]byte, error)

	// Wait returns nil once the zone has something at or after from. Frames of
	// other zones do not wake it.
	Wait(ctx context.Context, from Position, zone string) error
}

// Position is a place in a log. Store all of its fields.
type Position struct {
	Partition int32
	// Offset is the start of a frame, or the head. Offsets grow, but not by one.
	Offset int64
	// Index is how many of that frame's records lie before the position.
	Index int32
	// Records and Bytes (uncompressed) are the running totals of the reader's
	// zone before Offset. They are what keeps Pending and Gap exact when the
	// frames in between can no longer be read.
	Records, Bytes int64
}

// Pending returns the records and uncompressed bytes from p up to a later
// position, usually the head. A frame that is partly read counts for all of
// its bytes.
func (p Position) Pending(head Position) (records, bytes int64) {
	records = head.Records + int64(head.Index) - p.Records - int64(p.Index)
	return max(records, 0), max(head.Bytes-p.Bytes, 0)
}

// Page is one Scan's result.
type Page struct {
	Frames []Frame
	// Next is where to go on. It also moves past other zones' frames.
	Next Position
	// AtHead reports that Next was the head.
	AtHead bool
	// Watermark is a time before which no frame from Next on has arrived or will.
	Watermark time.Time
}

// Frame is the header of about 1 MiB of one request's records, or a gap.
type Frame struct {
	// Start (whose Index is 0) and Next enclose the frame.
	Start, Next Position
	// Gap is set if this entry stands for records that are gone. Of the fields
	// below, only Arrival is then set, to a time between its neighbours'.
	Gap *Gap

	Zone     string
	Arrival  time.Time // never decreases along a partition
	Count    int       // records
	Size     int       // uncompressed bytes
	Stored   int       // bytes in a broker; 0 on disk
	Version  uint8
	Encoding Encoding
	Codec    Codec
	// Segment is the same for frames that retention deletes together.
	Segment int64
	// A record over 16 MiB is a run of Oversize frames of raw bytes. All but the
	// last have More set and a Count of 0.
	Oversize, More bool
}

// Encoding says how a frame's records are written.
type Encoding uint8

// The encodings. In both, each record is a line that ends in '\n'.
const (
	NDJSON Encoding = 1
	Capnp  Encoding = 2 // Cap'n Proto messages, as package capnp wraps them
)

// EncodingOf tells how a chunk's records are written.
func EncodingOf(c *records.Chunk) Encoding {
	if c.Capnp {
		return Capnp
	}
	return NDJSON
}

// Codec says how a frame's body is compressed.
type Codec uint8

// The codecs.
const (
	Uncompressed Codec = iota
	MinLZ
	Deflate // a piece of the sender's own gzip, as package gzipcut makes it
)

// Cause says why records are gone.
type Cause string

// The causes of a gap.
const (
	// Retention deleted records that no job had claimed.
	Retention Cause = "retention"
	// Damage is a failed checksum, or a file cut short or missing.
	Damage Cause = "damage"
	// KafkaRetention is a broker's deletion, which heeds no claim.
	KafkaRetention Cause = "kafka_retention"
)

// Gap is a range of the log that can no longer be read.
type Gap struct {
	Cause    Cause
	From, To int64 // offsets; To is excluded
	// Records and Bytes are what the reader's zone had in the range. From Scan,
	// Records leaves out those before the Index that the scan began at; from
	// Read it is the frame's whole Count.
	Records, Bytes int64
}

func (g *Gap) Error() string {
	return fmt.Sprintf("%d records between offsets %d and %d are gone: %s", g.Records, g.From, g.To, g.Cause)
}

// Need is a job's claim on a log: nothing of Zone ("" for all) at or after
// Offset may be deleted. An idle zone job's old offset holds back nothing.
type Need struct {
	Job    string // as the 503 should name it
	Zone   string
	Offset int64
}
