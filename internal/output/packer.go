package output

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/deliver-logs/deliver/internal/destination"
	"github.com/deliver-logs/deliver/internal/encode"
	"github.com/deliver-logs/deliver/internal/encode/parquet"
	"github.com/deliver-logs/deliver/internal/transform"
	"github.com/deliver-logs/deliver/internal/upload"
)

// A Packer compresses rows while they wait, and puts them together as uploads.
type Packer struct {
	encoding             destination.Encoding
	dataset, contentType string
	maxBytes             int64 // the destination's own limit

	// isLines is set if an upload is just its rows, each one line. Package upload can split that by itself.
	isLines                   bool
	prefix, suffix, delimiter []byte
	defuseSeams               bool
	schema                    *parquet.Schema // nil for text
}

// Packed is consecutive rows. Its block has a record delimiter between rows, and none before the first.
type Packed struct {
	destination.Block
	// Weight is what the rows count against Room: their size, with a record delimiter each.
	Weight int64
	ends   []int32 // of the rows in the block's text, unless they are lines
}

// Memory is the number of bytes that the rows keep.
func (p Packed) Memory() int { return p.Block.Memory() + 4*len(p.ends) }

// Overhead is what an upload of text has beyond its rows' Weight.
func (p *Packer) Overhead() int64 { return int64(len(p.prefix) + len(p.suffix) - len(p.delimiter)) }

// Room is the Weight of rows that fits in an upload of maxBytes.
func (p *Packer) Room(maxBytes int64) int64 {
	switch {
	case p.isLines:
		return maxBytes
	case p.schema != nil:
		return p.schema.Room(min(maxBytes, p.maxBytes))
	}
	return min(maxBytes, p.maxBytes) - p.Overhead()
}

// Pack copies an Output's rows from first up to end.
func (p *Packer) Pack(out *transform.Output, first, end int) Packed {
	return p.pack(out.Data, out.Ends, out.Times, first, end, len(p.delimiter))
}

// Cut returns the rows from first up to end.
func (p *Packer) Cut(rows Packed, first, end int) (Packed, error) {
	if end-first == rows.Rows {
		return rows, nil
	}
	text, err := rows.Text()
	if err != nil {
		return Packed{}, fmt.Errorf("cut rows: %w", err)
	}
	ends := rows.ends
	if p.isLines {
		size := int32(0)
		for line := range bytes.Lines(text) {
			size += int32(len(line))
			ends = append(ends, size)
		}
	}
	return p.pack(text, ends, rows.Times, first, end, 0), nil
}

// pack takes rows from text in which the very first begins at start.
func (p *Packer) pack(text []byte, ends []int32, times []int64, first, end, start int) Packed {
	if first == end {
		return Packed{}
	}
	if first > 0 {
		start = int(ends[first-1]) + len(p.delimiter)
	}
	rows := Packed{Block: destination.NewBlock(p.encoding, text[start:ends[end-1]], end-first)}
	rows.Weight = int64(rows.Size + len(p.delimiter))
	if len(times) > 0 {
		rows.Times = slices.Clone(times[first:end])
	}
	if !p.isLines {
		rows.ends = make([]int32, end-first)
		for i := range rows.ends {
			rows.ends[i] = ends[first+i] - int32(start)
		}
	}
	return rows
}

// Part describes an upload of rows. The caller gives it its key and times.
func (p *Packer) Part(all []Packed) upload.Part {
	part := upload.Part{Dataset: p.dataset, ContentType: p.contentType}
	for _, rows := range all {
		part.Blocks = append(part.Blocks, rows.Block)
	}
	if p.isLines {
		return part
	}
	// Each piece of a split part is a whole file, with its own prefix and suffix.
	part.File = func(first, end int) ([][]byte, error) {
		var piece []Packed
		for _, rows := range all {
			if from, to := max(first, 0), min(end, rows.Rows); from < to {
				cut, err := p.Cut(rows, from, to)
				if err != nil {
					return nil, err
				}
				piece = append(piece, cut)
			}
			first, end = first-rows.Rows, end-rows.Rows
		}
		if p.schema != nil {
			return p.parquetFile(piece)
		}
		return p.textFile(piece)
	}
	return part
}

func (p *Packer) textFile(piece []Packed) (_ [][]byte, err error) {
	var blocks []destination.Block
	if len(p.prefix) > 0 {
		blocks = append(blocks, destination.NewBlock(p.encoding, p.prefix, 0))
	}
	var delimiter destination.Block
	if len(p.delimiter) > 0 && len(piece) > 1 {
		delimiter = destination.NewBlock(p.encoding, p.delimiter, 0)
	}
	for i, rows := range piece {
		if i > 0 && delimiter.Size > 0 {
			blocks = append(blocks, delimiter)
		}
		blocks = append(blocks, rows.Block)
	}
	if len(p.suffix) > 0 {
		blocks = append(blocks, destination.NewBlock(p.encoding, p.suffix, 0))
	}
	if p.defuseSeams {
		err = p.defuseBetween(blocks)
	}
	return destination.Batch{Blocks: blocks}.Body().Buffers(), err
}

// defuseBetween is encode.Defuse for each "${" that spans two blocks, or two rows of one.
func (p *Packer) defuseBetween(blocks []destination.Block) error {
	var following []byte
	for i, block := range slices.Backward(blocks) {
		text, err := block.Text()
		if err != nil {
			return err
		}
		text = slices.Concat(text, following)
		encode.Defuse(text)
		blocks[i], following = destination.NewBlock(p.encoding, text[:block.Size], block.Rows), text[:1]
	}
	return nil
}

func (p *Packer) parquetFile(piece []Packed) ([][]byte, error) {
	return p.schema.Write(func(add func(row []byte) error) error {
		var cells []byte
		for _, rows := range piece {
			var err error
			if cells, err = rows.TextInto(cells); err != nil {
				return err
			}
			start := int32(0)
			for _, end := range rows.ends {
				if err := add(cells[start:end]); err != nil {
					return err
				}
				start = end
			}
		}
		return nil
	})
}
