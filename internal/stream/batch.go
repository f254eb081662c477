package stream

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/deliver-logs/deliver/internal/records"
)

// BatchMemory is how many compressed bytes a Batch keeps in memory, beside its
// last chunk. The rest wait on disk.
const BatchMemory = 6 << 20

// minSentRatio is how well a sender must have compressed records for the log to keep them so.
const minSentRatio = 4

// A Batch stages one request, compressed, where no reader or other writer can
// tell. The zero value is ready for Begin, and one Batch can serve many
// requests in turn.
type Batch struct {
	log     Writer
	zone    string
	headers []header
	frames  []byte // the frames that are not in the spool; their headers are blank
	spool   *Spool
	// patience is how much longer the request may wait for room in the inflated cache.
	patience time.Duration
}

// Begin starts a request for a zone of l, or for no zone.
func (b *Batch) Begin(l Writer, zone string) error {
	b.Discard()
	if len(zone) > MaxZoneLength {
		return fmt.Errorf("a zone has at most %d bytes", MaxZoneLength)
	}
	// The log keeps the zone, which may be a slice of something far longer.
	b.log, b.zone, b.patience = l, strings.Clone(zone), inflatedPatience
	return nil
}

// Add makes a frame of the chunk, which it does not keep.
func (b *Batch) Add(c *records.Chunk) error { return b.AddSent(c, nil) }

// AddSent is Add for records that came as a piece of gzip, which may then be the frame's body.
func (b *Batch) AddSent(c *records.Chunk, piece []byte) error {
	if len(c.Data) == 0 {
		return nil
	}
	if len(b.frames) >= BatchMemory {
		if err := b.spill(); err != nil {
			return err
		}
	}
	h := header{zone: b.zone, count: uint32(c.Count), encoding: EncodingOf(c)}
	if c.Oversize {
		h.flags |= flagOversize
	}
	if c.More {
		h.flags |= flagMore
	}
	if !b.keepAsSent(&h, c.Data, piece) {
		b.frames = h.appendFrame(b.frames, c.Data)
	}
	b.headers = append(b.headers, h)
	return nil
}

// keepAsSent makes a Deflate frame, unless that would cost the disk or the readers more than it saves.
func (b *Batch) keepAsSent(h *header, data, piece []byte) bool {
	if piece == nil || len(piece) > len(data)/minSentRatio {
		return false
	}
	if h.describe(piece, len(data)); !inflated().put(inflated().key(h, piece), data, &b.patience) {
		return false
	}
	h.codec, b.frames = Deflate, append(append(b.frames, make([]byte, h.length())...), piece...)
	return true
}

func (b *Batch) spill() (err error) {
	if b.spool == nil {
		if b.spool, err = b.log.NewSpool(); err != nil {
			return err
		}
	}
	_, err = b.spool.Write(b.frames)
	b.frames = b.frames[:0]
	return err
}

// Write appends the request to the log, whole or not at all, and empties the
// batch. The request counts only once the Commit's Wait has returned nil.
func (b *Batch) Write() (Commit, error) {
	defer b.Discard()
	if len(b.headers) == 0 {
		return Commit{}, nil
	}
	return b.log.Write(b)
}

// NewSpool implements Writer.
func (l *DiskLog) NewSpool() (*Spool, error) { return l.folder.NewSpool() }

// Write implements Writer.
func (l *DiskLog) Write(b *Batch) (Commit, error) {
	b.headers[len(b.headers)-1].flags |= flagLast
	size := int64(len(b.frames))
	if b.spool != nil {
		if err := b.spill(); err != nil {
			return Commit{}, err
		}
		size = b.spool.size
	}
	folder := l.folder
	claim := room{log: size, disk: size}
	if err := folder.claim(claim); err != nil {
		return Commit{}, err
	}
	defer folder.release(claim)
	commit, err := l.write(b)
	return commit, asFull(err)
}

// writeTo copies the frames, whose headers are now complete, to the file of the segment at base.
func (b *Batch) writeTo(f file, base int64, seed uint32) error {
	start := b.headers[0].offset
	for headers := b.headers; len(headers) > 0; {
		from, n := headers[0].offset, len(headers)
		if b.spool != nil {
			n = 1
			size := int(headers[0].end() - from)
			b.frames = slices.Grow(b.frames[:0], size)[:size]
			if _, err := b.spool.ReadAt(b.frames, from-start); err != nil {
				return err
			}
		}
		for i := range headers[:n] {
			headers[i].put(b.frames[headers[i].offset-from:], seed)
		}
		if _, err := f.WriteAt(b.frames, from-base); err != nil {
			return err
		}
		headers = headers[n:]
	}
	return nil
}

// Discard forgets what is staged.
func (b *Batch) Discard() {
	if b.spool != nil {
		b.spool.Close()
	}
	*b = Batch{headers: b.headers[:0], frames: b.frames[:0]}
	if cap(b.frames) > 2*BatchMemory { // one long record grew it
		b.frames = nil
	}
}

// Append writes one request, a frame for each chunk, and waits until it is synced.
func (l *DiskLog) Append(zone string, chunks ...records.Chunk) error {
	var b Batch
	defer b.Discard()
	if err := b.Begin(l, zone); err != nil {
		return err
	}
	for i := range chunks {
		if err := b.Add(&chunks[i]); err != nil {
			return err
		}
	}
	commit, err := b.Write()
	if err != nil {
		return err
	}
	return commit.Wait()
}
