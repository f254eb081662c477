package parquet

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"runtime"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"

	"github.com/deliver-logs/deliver/internal/encode"
)

// A row group ends at this many bytes of cells, or this many rows times columns. They bound a writer's memory.
const (
	rowGroupBytes  = 16 << 20
	rowGroupLevels = 16 << 20
)

// turns bounds the row groups in memory, however many uploads are in flight.
var turns = make(chan struct{}, runtime.GOMAXPROCS(0))

// A writer gathers one row group at a time.
type writer struct {
	schema  *Schema
	columns []column
	rows    int
	size    int
	strings []parquet.ByteArray // for the column being written

	file *file.Writer
	out  pieces
}

var writers = sync.Pool{New: func() any { return new(writer) }}

// pieces keeps what is written without ever moving it.
type pieces [][]byte

func (p *pieces) Write(data []byte) (int, error) {
	const small = 16 << 10
	if last := len(*p) - 1; last >= 0 && len((*p)[last])+len(data) <= small {
		(*p)[last] = append((*p)[last], data...)
	} else {
		*p = append(*p, bytes.Clone(data))
	}
	return len(data), nil
}

// Write returns, in pieces, the file of the rows that produce adds. Equal rows give equal bytes.
func (s *Schema) Write(produce func(add func(row []byte) error) error) ([][]byte, error) {
	turns <- struct{}{}
	defer func() { <-turns }()
	w := writers.Get().(*writer)
	defer func() {
		w.schema, w.file, w.out = nil, nil, nil
		writers.Put(w)
	}()
	w.schema, w.rows, w.size = s, 0, 0
	w.columns = slices.Grow(w.columns[:0], s.NumColumns())[:s.NumColumns()]
	for i := range w.columns {
		w.columns[i].reset(s.Column(i))
	}

	err := produce(w.add)
	if err == nil && (w.rows > 0 || w.file == nil) {
		err = w.flush()
	}
	if err == nil {
		err = w.file.Close()
	}
	if err != nil {
		return nil, fmt.Errorf("write Parquet: %w", err)
	}
	return w.out, nil
}

func (w *writer) add(row []byte) error {
	w.size += len(row)
	for len(row) > 0 {
		cell := encode.Cell(binary.LittleEndian.Uint32(row))
		row = w.columns[cell.Column()].add(cell, w.rows, row[4:])
	}
	if w.rows++; w.size >= rowGroupBytes || w.rows*len(w.columns) >= rowGroupLevels {
		return w.flush()
	}
	return nil
}

func (w *writer) flush() (err error) {
	if w.file == nil {
		if w.file, err = file.NewParquetWriterWithError(&w.out, w.schema.Root(), file.WithWriterProps(w.properties())); err != nil {
			return err
		}
	}
	group, err := w.file.AppendRowGroupChecked()
	if err != nil {
		return err
	}
	for i := range w.columns {
		chunk, err := group.NextColumn()
		if err != nil {
			return err
		}
		if err := w.writeColumn(chunk, &w.columns[i]); err != nil {
			return err
		}
		w.columns[i].reset(w.schema.Column(i))
	}
	w.rows, w.size = 0, 0
	return group.Close()
}

// properties decides from the first rows which columns get a dictionary. The library must never give one up
// midway: it would then list the column's two encodings in the order of a map, and a retry could differ.
func (w *writer) properties() *parquet.WriterProperties {
	properties := []parquet.WriterProperty{
		parquet.WithCreatedBy("deliver"),
		parquet.WithCompression(compress.Codecs.Zstd), parquet.WithCompressionLevel(1),
		parquet.WithDictionaryDefault(false), parquet.WithDictionaryPageSizeLimit(math.MaxInt32),
	}
	for i := range w.columns {
		if c := &w.columns[i]; c.isText {
			path := w.schema.Column(i).Path()
			// The least and greatest string cost more to find than they spare a reader.
			properties = append(properties, parquet.WithStatsFor(path, false),
				parquet.WithDictionaryFor(path, c.repeatsItself()), parquet.WithDictionaryCostFallbackFor(path, false))
		}
	}
	return parquet.NewWriterProperties(properties...)
}
