package files

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/deliver-logs/deliver/internal/encode"
	"github.com/deliver-logs/deliver/internal/rawio"
)

// An Output is a file being written, compressed if its name ends in .gz or .zst.
type Output struct {
	file     *os.File
	writer   io.Writer // to file
	final    string    // where a temporary file goes when it is whole
	gzip     *encode.GzipMember
	compress encode.Compressor // nil for plain text
	written  int64
}

// Create starts an output that takes the place of path only on Commit. An empty
// path or "-" is standard output; devices and pipes are written in place.
func Create(path string) (*Output, error) {
	if path == "" || path == "-" {
		return &Output{file: os.Stdout, writer: os.Stdout}, nil
	}
	existing, err := os.Stat(path)
	if err == nil && !existing.Mode().IsRegular() {
		return CreateInPlace(path)
	}
	final := path
	if target, err := filepath.EvalSymlinks(path); err == nil {
		final = target
	}
	mode := fs.FileMode(0o666)
	if existing != nil {
		mode = existing.Mode().Perm()
	}
	temporary := filepath.Join(filepath.Dir(final), ".deliver-"+rand.Text()+".tmp")
	file, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return nil, &fs.PathError{Op: "create", Path: path, Err: errors.Unwrap(err)}
	}
	return start(&Output{file: file, writer: rawio.File(file), final: final}, path)
}

// CreateInPlace starts an output that can be read as it grows, by its owner only.
func CreateInPlace(path string) (*Output, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && info.Mode().Perm() != 0o600 {
		if err := file.Chmod(0o600); err != nil {
			return nil, errors.Join(err, file.Close())
		}
	}
	return start(&Output{file: file, writer: file}, path)
}

func start(o *Output, path string) (*Output, error) {
	if strings.HasSuffix(path, ".zst") {
		o.compress = encode.CompressZstd
	} else if strings.HasSuffix(path, ".gz") {
		o.compress, o.gzip = encode.Compress, new(encode.GzipMember)
		if err := o.writeRaw(o.gzip.Header()); err != nil {
			o.Discard()
			return nil, err
		}
	}
	return o, nil
}

// A piece is data as it will stand in the file. Pieces are packed in parallel and written in order.
type piece = encode.Block

// pack keeps using data if there is nothing to do to it.
func (o *Output) pack(p *piece, data []byte) {
	if o.compress == nil {
		p.Data, p.Size = data, len(data)
	} else {
		*p = o.compress(p.Data, data)
	}
}

func (o *Output) writePiece(p *piece) error {
	if p.Size == 0 {
		return nil
	}
	if o.gzip != nil {
		o.gzip.Add(*p)
	}
	return o.writeRaw(p.Data)
}

// Write compresses each call's data on its own, so it suits large writes.
func (o *Output) Write(data []byte) (int, error) {
	var p piece
	o.pack(&p, data)
	if err := o.writePiece(&p); err != nil {
		return 0, err
	}
	return len(data), nil
}

func (o *Output) writeRaw(data []byte) error {
	n, err := o.writer.Write(data)
	o.written += int64(n)
	if err != nil && o.final != "" {
		return &fs.PathError{Op: "write", Path: o.final, Err: errors.Unwrap(err)}
	}
	return err
}

// Commit ends the output and puts it in its place.
func (o *Output) Commit() (err error) {
	if o.gzip != nil {
		err = o.writeRaw(o.gzip.Trailer())
	} else if o.compress != nil && o.written == 0 {
		err = o.writeRaw(o.compress(nil, nil).Data)
	}
	if err = errors.Join(err, o.file.Close()); err != nil || o.final == "" {
		return err
	}
	return os.Rename(o.file.Name(), o.final)
}

// Discard removes an output that has not been committed, where that can be done.
func (o *Output) Discard() {
	if o.final != "" {
		o.file.Close()
		os.Remove(o.file.Name())
	}
}

// CompressedSize is the size of the file, or 0 if it is not compressed.
func (o *Output) CompressedSize() int64 {
	if o.compress == nil {
		return 0
	}
	return o.written
}
