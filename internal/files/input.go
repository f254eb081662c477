package files

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"github.com/deliver-logs/deliver/internal/rawio"
	"github.com/deliver-logs/deliver/internal/records"
)

// Inputs reads the records of several files in turn. "-" is standard input.
type Inputs struct {
	pending []string
	infos   []os.FileInfo
	size    int64
	read    atomic.Int64

	name    string
	file    *os.File
	plain   io.ReadCloser
	records *records.Reader
}

// OpenInputs checks that every file is there before any is read. No paths means standard input.
func OpenInputs(paths []string) (*Inputs, error) {
	if len(paths) == 0 {
		paths = []string{"-"}
	}
	in := &Inputs{pending: paths}
	for _, path := range paths {
		info, err := os.Stat(path)
		if path == "-" {
			info, err = os.Stdin.Stat()
		}
		if err != nil {
			return nil, err
		}
		if info.IsDir() {
			return nil, fmt.Errorf("%s is a folder; name the files in it", path)
		}
		in.infos = append(in.infos, info)
		if in.size += info.Size(); !info.Mode().IsRegular() {
			in.size = -1 << 62
		}
	}
	return in, nil
}

// Includes reports whether path is one of the input files.
func (in *Inputs) Includes(path string) bool {
	other, err := os.Stat(path)
	for _, info := range in.infos {
		if err == nil && info.Mode().IsRegular() && os.SameFile(info, other) {
			return true
		}
	}
	return false
}

// Progress returns the bytes read so far and in all, as they are on disk. The total is 0 if it is unknown.
func (in *Inputs) Progress() (read, total int64) { return in.read.Load(), max(in.size, 0) }

// Next reads a chunk and names its file. It returns io.EOF after the last file.
func (in *Inputs) Next(chunk *records.Chunk, config records.Config) (name string, err error) {
	for in.records != nil || len(in.pending) > 0 {
		if in.records == nil {
			err = in.open(config)
		}
		if err == nil {
			err = in.records.Next(chunk)
		}
		if err == nil {
			return in.name, nil
		}
		if !errors.Is(err, io.EOF) {
			return in.name, fmt.Errorf("read %s: %w", in.name, err)
		}
		in.plain.Close()
		in.file.Close()
		in.records, err = nil, nil
	}
	return "", io.EOF
}

func (in *Inputs) open(config records.Config) (err error) {
	info := in.infos[len(in.infos)-len(in.pending)]
	in.name, in.pending = in.pending[0], in.pending[1:]
	if in.name == "-" {
		in.name, in.file = "standard input", os.Stdin
	} else if in.file, err = os.Open(in.name); err != nil {
		return errors.Unwrap(err)
	}
	live := !info.Mode().IsRegular()
	var source io.Reader = in.file
	if live {
		widenPipe(in.file)
	} else {
		source = rawio.File(in.file)
	}
	if in.plain, err = records.Decompress(countingReader{source, &in.read}); err != nil {
		return err
	}
	config.Prompt = live
	in.records = records.NewReader(in.plain, config)
	return nil
}

type countingReader struct {
	io.Reader
	count *atomic.Int64
}

func (r countingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.count.Add(int64(n))
	return n, err
}
