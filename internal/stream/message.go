package stream

import (
	"bytes"
	"context"
	"io"
	"iter"
	"slices"
)

// A Writer takes requests for one dataset's log.
type Writer interface {
	// Admit returns the error that a request would now meet, if that is known without its body.
	Admit() error
	// NewSpool gives a large request room to wait in.
	NewSpool() (*Spool, error)
	// Write appends a batch, whole or not at all, and keeps none of its memory.
	Write(*Batch) (Commit, error)
}

// A Follower is a Log that learns of requests a moment after they are acknowledged.
type Follower interface {
	// CatchUp waits, briefly, until the log shows all that was acknowledged before the call.
	// It returns how many messages it has still to see.
	CatchUp(ctx context.Context) (unseen int64, err error)
}

// CatchUp is Follower.CatchUp for any log.
func CatchUp(ctx context.Context, log Log) (unseen int64, err error) {
	if follower, ok := log.(Follower); ok {
		return follower.CatchUp(ctx)
	}
	return 0, nil
}

// CommitBy returns a Commit whose Wait calls wait.
func CommitBy(wait func() error) Commit { return Commit{wait: wait} }

// MaxMessageSize bounds the records of one message, uncompressed.
const MaxMessageSize = 32 << 20

// StoredSize is the length of all of the batch's messages.
func (b *Batch) StoredSize() (size int64) {
	for i := range b.headers {
		size += b.headers[i].end()
	}
	return size
}

// Messages yields the batch in the form that a broker keeps: each frame alone, except that those of
// one oversize record stay together. The caller owns each message.
func (b *Batch) Messages() iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		var staged io.Reader = bytes.NewReader(b.frames)
		if b.spool != nil {
			staged = io.MultiReader(io.NewSectionReader(b.spool, 0, b.spool.size), staged)
		}
		var data []byte
		var size int
		for _, h := range b.headers {
			start, length := len(data), int(h.end())
			data = slices.Grow(data, length)[:start+length]
			_, err := io.ReadFull(staged, data[start:])
			if size += int(h.size); size > MaxMessageSize {
				err = ErrRecordTooLarge
			}
			if err != nil {
				yield(nil, err)
				return
			}
			if h.put(data[start:], 0); h.has(flagMore) {
				continue
			}
			if !yield(data, nil) {
				return
			}
			data, size = nil, 0
		}
	}
}

// IsOneMessage reports whether Messages yields only once.
func (b *Batch) IsOneMessage() bool {
	return slices.IndexFunc(b.headers, func(h header) bool { return !h.has(flagMore) }) == len(b.headers)-1
}

// eachFrame reports whether a message is nothing but frames that visit accepts.
func eachFrame(message []byte, visit func(h *header, body []byte) bool) bool {
	for {
		var h header
		if !h.parse(message, 0, 0) || h.end() > int64(len(message)) || !visit(&h, message[h.length():h.end()]) {
			return false
		}
		if message = message[h.end():]; len(message) == 0 {
			return true
		}
	}
}

// DescribeMessage reads a message's headers, as those of one frame with no position or time.
func DescribeMessage(message []byte) (f Frame, ok bool) {
	ok = eachFrame(message, func(h *header, _ []byte) bool {
		f.Zone, f.Encoding, f.Oversize = h.zone, h.encoding, h.has(flagOversize)
		f.Count, f.Size = f.Count+int(h.count), f.Size+int(h.size)
		return f.Size <= MaxMessageSize
	})
	return f, ok && f.Count > 0
}

// AppendMessage adds a message's records to dst, if they are intact.
func AppendMessage(dst, message []byte) ([]byte, bool) {
	ok := eachFrame(message, func(h *header, body []byte) (intact bool) {
		dst, intact = h.appendData(dst, body)
		return intact
	})
	return dst, ok
}
