package ingest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/deliver-logs/deliver/internal/records"
	"github.com/deliver-logs/deliver/internal/stream"
)

// maxReceiveTime ends a body that trickles in just fast enough not to stall.
const maxReceiveTime = 15 * time.Minute

// A body is a request's bytes as they were sent: those in the spool or the full buffers, then those in the buffer.
type body struct {
	memory   memory
	spool    *stream.Spool
	full     []*[]byte
	buffer   *[]byte
	buffered int
}

// receive reads the whole body. The caller must close it.
func (h *handler) receive(r *request) (_ *body, err error) {
	size := r.ContentLength + 1 // with room for the read that finds the end
	if r.ContentLength < 0 {
		size = maxBuffer
	}
	b := &body{memory: h.memory, buffer: h.memory.takeBuffer(size)}
	defer func() {
		if err != nil {
			b.close()
		}
	}()

	for began := time.Now(); !r.bodyRead; {
		if b.buffered == len(*b.buffer) {
			if err := b.makeRoom(h.cfg.Logs); err != nil {
				return nil, err
			}
		}
		now := time.Now()
		if err := r.control.SetReadDeadline(now.Add(min(h.cfg.StallTimeout, maxReceiveTime-now.Sub(began)))); err != nil {
			return nil, fmt.Errorf("set a deadline for the body: %w", err)
		}
		n, err := r.Body.Read((*b.buffer)[b.buffered:])
		b.buffered += n
		r.sentBytes += int64(n)
		switch {
		case r.sentBytes > h.cfg.MaxBodyBytes:
			return nil, h.tooLarge()
		case errors.Is(err, io.EOF):
			r.bodyRead = true
		case errors.Is(err, os.ErrDeadlineExceeded):
			// Not 408, on which some versions of Vector and Fluent Bit drop their records.
			return nil, &refusal{http.StatusServiceUnavailable, "the body came too slowly: send it again"}
		case err != nil:
			return nil, &refusal{http.StatusBadRequest, "the body was cut short"}
		}
	}
	_ = r.control.SetReadDeadline(time.Time{}) // if the sender is gone, the body is still whole
	return b, nil
}

// makeRoom goes on in another buffer if there is memory for one, and else moves all to the spool.
func (b *body) makeRoom(logs *stream.Folder) (err error) {
	b.buffered = 0
	if b.spool == nil {
		if len(b.full)+1 < maxBuffers && len(*b.buffer) == maxBuffer {
			b.full, b.buffer = append(b.full, b.buffer), b.memory.takeBuffer(maxBuffer)
			return nil
		}
		if b.spool, err = logs.NewSpool(); err != nil {
			return err
		}
	}
	defer b.returnFull()
	for _, buffer := range append(b.full, b.buffer) {
		if _, err := b.spool.Write(*buffer); err != nil {
			return err
		}
	}
	return nil
}

func (b *body) returnFull() {
	for _, buffer := range b.full {
		b.memory.returnBuffer(buffer)
	}
	b.full = nil
}

// reader reads the body from its start.
func (b *body) reader() io.Reader {
	var parts []io.Reader
	if b.spool != nil {
		parts = append(parts, io.NewSectionReader(b.spool, 0, b.spool.Size()))
	}
	for _, buffer := range b.full {
		parts = append(parts, bytes.NewReader(*buffer))
	}
	return io.MultiReader(append(parts, bytes.NewReader((*b.buffer)[:b.buffered]))...)
}

// loneRecord returns the record of a small body that is plainly just one.
func (b *body) loneRecord() (record []byte, ok bool) {
	text := (*b.buffer)[:b.buffered]
	if b.spool != nil || len(b.full) > 0 || !bytes.HasPrefix(text, []byte(`{"`)) {
		return nil, false
	}
	return records.Lone(text)
}

func (b *body) isZstd() bool {
	start := make([]byte, zstd.HeaderMaxSize)
	n, _ := io.ReadFull(b.reader(), start) // a failure shows again when the body is inflated
	return new(zstd.Header).Decode(start[:n]) == nil
}

func (b *body) close() {
	if b.spool != nil {
		b.spool.Close()
	}
	b.returnFull()
	b.memory.returnBuffer(b.buffer)
}
