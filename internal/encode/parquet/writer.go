package parquet

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"

	"github.com/deliver-logs/deliver/internal/encode"
)

const (
	// A row group ends at this many bytes of cells, which bounds a writer's memory.
	rowGroupBytes = 16 << 20
	pageBytes     = 256 << 10
)

// A writer gathers one row group at a time.
type writer struct {
	schema  *Schema
	columns []column
	rows    int
	size    int

	// For the column being written.
	strings                  []parquet.ByteArray
	definitions, repetitions []int16

	file *file.Writer
	out  pieces
}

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
	w := takeWriter()
	defer w.giveBack()
	w.schema = s
	w.columns = slices.Grow(w.columns[:0], s.NumColumns())[:s.NumColumns()]
	w.reset()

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

// reset keeps the columns' memory, within a bound: each keeps the most that it ever needed.
func (w *writer) reset() {
	all, memory := w.columns[:cap(w.columns)], 0
	for i := range all {
		memory += all[i].memory()
	}
	if memory > 4*rowGroupBytes {
		clear(all)
	}
	for i := range w.columns {
		w.columns[i].reset(w.schema.Column(i))
	}
	w.rows, w.size = 0, 0
}

func (w *writer) add(row []byte) error {
	w.size += len(row)
	for len(row) > 0 {
		cell := encode.Cell(binary.LittleEndian.Uint32(row))
		row = w.columns[cell.Column()].add(cell, w.rows, row[4:])
	}
	if w.rows++; w.size >= rowGroupBytes {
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
	}
	w.reset()
	return group.Close()
}

// properties decides from the first rows which columns get a dictionary. The library must never give one up
// midway: it would then list the column's two encodings in the order of a map, and a retry could differ.
func (w *writer) properties() *parquet.WriterProperties {
	properties := []parquet.WriterProperty{
		parquet.WithCreatedBy("deliver"), parquet.WithDataPageSize(pageBytes), parquet.WithBatchSize(4096),
		parquet.WithCompression(compress.Codecs.Zstd),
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
