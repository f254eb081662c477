package ingest

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"math"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/deliver-logs/deliver/internal/gzipcut"
	"github.com/deliver-logs/deliver/internal/records"
	"github.com/deliver-logs/deliver/internal/stream"
)

// maxQueueTime is how long a received body waits for memory.
const maxQueueTime = 30 * time.Second

var errOutgrown = errors.New("the body needs more memory than was set aside for it")

// An allowance is memory to work on one body, and how far that will go.
type allowance struct {
	share      *semaphore.Weighted
	cost       int64
	bytes      int64 // of the whole body, inflated
	chunkBytes int64 // of input for one chunk
	workspaces *sync.Pool
	asSent     bool // whether to try gzipcut first
}

// A workspace is the buffers that an allowance pays for.
type workspace struct {
	chunk  records.Chunk
	batch  stream.Batch
	cutter gzipcut.Cutter
}

var quickWorkspaces, bulkWorkspaces, longRecordWorkspaces sync.Pool

// write appends the body's records to the log. What a body needs shows only as
// it is inflated, so it begins with the least that may do and starts over if
// that is too little. Nobody waits for memory while holding some.
func (h *handler) write(r *request, b *body) (stream.Commit, error) {
	if r.sentBytes <= quickBytes/8 {
		commit, err := h.writeWithin(r, b, allowance{h.memory.quick, quickCost, quickBytes, quickBytes, &quickWorkspaces, false})
		if !errors.Is(err, errOutgrown) {
			return commit, err
		}
	}
	var window int64
	if b.isZstd() {
		window = zstdCost
	}
	commit, err := h.writeWithin(r, b, allowance{h.memory.bulk, bulkCost + window, math.MaxInt64, bulkChunkBytes, &bulkWorkspaces, true})
	if !errors.Is(err, errOutgrown) {
		return commit, err
	}
	return h.writeWithin(r, b, allowance{h.memory.bulk, longRecordCost + window, math.MaxInt64, math.MaxInt64, &longRecordWorkspaces, false})
}

func (h *handler) writeWithin(r *request, b *body, a allowance) (stream.Commit, error) {
	if !a.share.TryAcquire(a.cost) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), maxQueueTime)
		defer cancel()
		if a.share.Acquire(ctx, a.cost) != nil {
			return stream.Commit{}, &refusal{http.StatusTooManyRequests, "intake is busy: retry, with fewer requests at a time"}
		}
	}
	defer a.share.Release(a.cost)
	w, ok := a.workspaces.Get().(*workspace)
	if !ok {
		w = new(workspace)
	}
	defer a.workspaces.Put(w)
	defer w.batch.Discard()

	err := gzipcut.ErrUnsuited
	if record, ok := b.loneRecord(); ok && r.dataset.RecordsPath == "" {
		err = w.stageOne(r, record)
	} else if a.asSent && r.dataset.RecordsPath == "" {
		err = h.stageAsSent(w, r, b)
	}
	if errors.Is(err, gzipcut.ErrUnsuited) {
		err = h.stageAnyForm(w, r, b, a)
	}
	if err != nil {
		return stream.Commit{}, err
	}
	return w.batch.Write()
}

func (w *workspace) stageOne(r *request, record []byte) error {
	return w.stage(r, func(c *records.Chunk) ([]byte, error) {
		if r.records > 0 {
			return nil, io.EOF
		}
		*c = records.Chunk{Data: append(append(c.Data[:0], record...), '\n'), Count: 1}
		return nil, nil
	})
}

// stageAsSent offers the log the sender's own compression with each chunk.
func (h *handler) stageAsSent(w *workspace, r *request, b *body) error {
	if err := w.cutter.Reset(b.reader()); err != nil {
		return err
	}
	return w.stage(r, func(c *records.Chunk) ([]byte, error) {
		piece, err := w.cutter.Next(c)
		if w.cutter.Size() > h.cfg.MaxBodyBytes {
			return nil, h.tooLarge()
		}
		return piece, err
	})
}

func (h *handler) stageAnyForm(w *workspace, r *request, b *body, a allowance) error {
	inflated, err := records.Decompress(b.reader())
	if err != nil {
		return unreadable(err)
	}
	defer inflated.Close()
	input := &meter{source: inflated, allowance: a, handler: h}
	reader := records.NewReader(input, records.Config{RecordsPath: r.dataset.RecordsPath})
	return w.stage(r, func(c *records.Chunk) ([]byte, error) {
		input.chunkStart = input.read
		err := reader.Next(c)
		if err != nil && (!errors.Is(err, io.EOF) || !input.ended) {
			err = unreadable(err)
		}
		return nil, err
	})
}

// stage makes the batch of the chunks that next gives, up to io.EOF.
func (w *workspace) stage(r *request, next func(*records.Chunk) (piece []byte, err error)) error {
	if err := w.batch.Begin(r.log, r.zone); err != nil {
		return err
	}
	var (
		format formatCheck
		probe  bool
	)
	r.records, r.bytes = 0, 0
	for {
		piece, err := next(&w.chunk)
		if err == io.EOF { //nolint:errorlint // only a bare EOF is a clean end
			break
		} else if err != nil {
			return err
		}
		if format.add(&w.chunk); format.ruledOut() {
			return errNotJSON
		}
		probe = r.bytes == 0 && isProbe(w.chunk.Data, r.dataset)
		r.records += int64(w.chunk.Count)
		r.bytes += int64(len(w.chunk.Data))
		if err := w.batch.AddSent(&w.chunk, piece); err != nil {
			return err
		}
	}
	if probe {
		r.records, r.bytes = 0, 0
		w.batch.Discard()
	} else if r.bytes > 0 && !format.isKnown {
		return errNotJSON
	}
	return nil
}

// A meter holds the inflated body to its allowance and to the size limit.
type meter struct {
	source           io.Reader
	allowance        allowance
	handler          *handler
	read, chunkStart int64
	ended            bool
}

func (m *meter) Read(p []byte) (int, error) {
	n, err := m.source.Read(p)
	m.read += int64(n)
	m.ended = err == io.EOF //nolint:errorlint // only a bare EOF is a clean end
	switch {
	case m.read > m.handler.cfg.MaxBodyBytes:
		return 0, m.handler.tooLarge()
	case m.read > m.allowance.bytes, m.read-m.chunkStart > m.allowance.chunkBytes:
		return 0, errOutgrown
	}
	return n, err
}

// unreadable blames the sender for an error in reading the body, unless the cause is known to be another.
func unreadable(err error) error {
	_, refused := errors.AsType[*refusal](err)
	_, inSpool := errors.AsType[*fs.PathError](err)
	switch {
	case refused, inSpool, errors.Is(err, errOutgrown):
		return err
	case errors.Is(err, records.ErrUTF16):
		return unsupported("the body is UTF-16")
	}
	return &refusal{http.StatusBadRequest, err.Error()}
}
