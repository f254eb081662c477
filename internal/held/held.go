// Package held writes and reads the objects that hold records which could not be delivered.
// The store has their index. docs/storage.md describes the format.
package held

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/deliver-logs/deliver/internal/bucket"
)

const (
	magic  = "deliver-held "
	header = magic + "1\n"
)

// ErrDamaged is wrapped by the error for an object that is missing or fails its checksum.
// Any other error is worth a retry.
var ErrDamaged = errors.New("held records are damaged")

// Entry describes one held record, and never holds a value. The JSON keys are a stored format.
type Entry struct {
	// Partition, Offset and Index are where the record was in the log.
	Partition int32     `json:"partition"`
	Offset    int64     `json:"offset"`
	Index     int32     `json:"index"`
	Arrival   time.Time `json:"arrival"`
	// Size leaves out the newline.
	Size   int64  `json:"size"`
	Field  string `json:"field,omitempty"`
	Reason string `json:"reason"`
}

// Write stores an object durably. It streams: records writes each entry's record and a newline.
func Write(ctx context.Context, b bucket.Bucket, key string, entries []Entry, records func(io.Writer) error) error {
	body, w := io.Pipe()
	encoded := make(chan error, 1)
	go func() {
		err := encode(w, entries, records)
		w.CloseWithError(err)
		encoded <- err
	}()
	err := b.Put(ctx, key, body)
	_ = body.Close() // stops the encoder if Put gave up early
	if cause := <-encoded; cause != nil && !errors.Is(cause, io.ErrClosedPipe) {
		return cause
	}
	if err != nil {
		return fmt.Errorf("store held records: %w", err)
	}
	return nil
}

func encode(w io.Writer, entries []Entry, records func(io.Writer) error) error {
	buffered := bufio.NewWriterSize(w, 64<<10)
	if _, err := buffered.WriteString(header); err != nil {
		return err
	}
	zip, err := gzip.NewWriterLevel(buffered, gzip.BestSpeed)
	if err != nil {
		return err
	}
	if err := json.NewEncoder(zip).Encode(entries); err != nil {
		return err
	}
	if err := records(zip); err != nil {
		return err
	}
	if err := zip.Close(); err != nil {
		return err
	}
	return buffered.Flush()
}

// A Reader streams an object's records, each followed by a newline.
// The checksum is verified when Read reaches the end.
type Reader struct {
	Entries []Entry

	body    *watchedBody
	records *bufio.Reader
}

// Open reads an object's entries. The caller closes the Reader.
func Open(ctx context.Context, b bucket.Bucket, key string) (*Reader, error) {
	body, err := b.Get(ctx, key, bucket.Range{})
	if errors.Is(err, bucket.ErrNotFound) {
		return nil, fmt.Errorf("%w: %s is missing", ErrDamaged, key)
	} else if err != nil {
		return nil, fmt.Errorf("read held records: %w", err)
	}
	r := &Reader{body: &watchedBody{ReadCloser: body, key: key}}
	if err := r.readEntries(); err != nil {
		return nil, errors.Join(err, body.Close())
	}
	return r, nil
}

func (r *Reader) readEntries() error {
	body := bufio.NewReader(r.body)
	first, err := body.ReadSlice('\n')
	if err != nil || !strings.HasPrefix(string(first), magic) {
		return r.body.blame()
	}
	if string(first) != header {
		return fmt.Errorf("%s has a format that this program does not know: run a newer deliver", r.body.key)
	}
	zip, err := gzip.NewReader(body)
	if err != nil {
		return r.body.blame()
	}
	r.records = bufio.NewReader(zip)
	line, err := r.records.ReadBytes('\n')
	if err != nil || json.Unmarshal(line, &r.Entries) != nil {
		return r.body.blame()
	}
	return nil
}

// Read implements io.Reader.
func (r *Reader) Read(p []byte) (int, error) {
	n, err := r.records.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = r.body.blame()
	}
	return n, err
}

// CopyNext copies up to limit bytes of the next record, whose entry is given, and skips the rest.
func (r *Reader) CopyNext(w io.Writer, entry Entry, limit int64) error {
	kept := min(limit, entry.Size)
	_, err := io.CopyN(w, r, kept)
	if err == nil {
		_, err = io.CopyN(io.Discard, r, entry.Size-kept+1)
	}
	if errors.Is(err, io.EOF) {
		return r.body.blame()
	}
	return err
}

// Close implements io.Closer.
func (r *Reader) Close() error { return r.body.Close() }

// watchedBody remembers a failure of the bucket, to tell it from a fault in the bytes.
type watchedBody struct {
	io.ReadCloser
	key     string
	failure error
}

func (b *watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		b.failure = err
	}
	return n, err
}

// blame does not pass on a decoder's message, which could quote a record.
func (b *watchedBody) blame() error {
	if b.failure != nil {
		return fmt.Errorf("read held records: %w", b.failure)
	}
	return fmt.Errorf("%w: %s cannot be decoded", ErrDamaged, b.key)
}
