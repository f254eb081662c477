package parquet

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/deliver-logs/deliver/internal/encode"
	"github.com/deliver-logs/deliver/internal/jsontext"
)

// A column is one leaf's share of a row group.
type column struct {
	isText, isRepeated bool
	defined            int16 // the definition level of a value

	rows                     int
	definitions, repetitions []int16
	gaps                     []gap
	words                    []int64
	text                     []byte
	offsets                  []int32
}

// A gap is a run of NULL rows that comes before one of a column's levels. Most of a wide dataset is gaps.
type gap struct{ at, rows int32 }

func (c *column) reset(leaf *schema.Column) {
	*c = column{
		isText: leaf.PhysicalType() == parquet.Types.ByteArray, isRepeated: leaf.MaxRepetitionLevel() > 0,
		defined:     leaf.MaxDefinitionLevel(),
		definitions: c.definitions[:0], repetitions: c.repetitions[:0],
		gaps: c.gaps[:0], words: c.words[:0], text: c.text[:0], offsets: append(c.offsets[:0], 0),
	}
}

func (c *column) memory() int {
	return 2*cap(c.definitions) + 2*cap(c.repetitions) + 8*cap(c.gaps) + 8*cap(c.words) + cap(c.text) + 4*cap(c.offsets)
}

// add takes a cell of a row, and its value from the start of rest. It returns what follows.
func (c *column) add(cell encode.Cell, row int, rest []byte) []byte {
	c.reach(row)
	c.rows = row + 1
	c.definitions = append(c.definitions, cell.Definition())
	if c.isRepeated {
		c.repetitions = append(c.repetitions, cell.Repetition())
	}
	switch {
	case cell.Definition() < c.defined:
		return rest
	case c.isText:
		end := 4 + binary.LittleEndian.Uint32(rest)
		if len(c.text)+int(end) > cap(c.text) {
			c.text = slices.Grow(c.text, len(c.text)+int(end)) // append would grow it by only a quarter
		}
		c.text = jsontext.AppendShort(c.text, rest[4:end])
		c.offsets = append(c.offsets, int32(len(c.text)))
		return rest[end:]
	}
	c.words = append(c.words, int64(binary.LittleEndian.Uint64(rest)))
	return rest[8:]
}

// reach notes that the rows before this one, from the column's last, are NULL.
func (c *column) reach(row int) {
	if c.rows < row {
		c.gaps = append(c.gaps, gap{int32(len(c.definitions)), int32(row - c.rows)})
	}
}

// withGaps returns levels with those of the NULL rows put in, in the memory of scratch.
func (c *column) withGaps(levels []int16, scratch *[]int16) []int16 {
	if len(c.gaps) == 0 {
		return levels
	}
	all, done := (*scratch)[:0], int32(0)
	for _, gap := range c.gaps {
		all, done = append(append(all, levels[done:gap.at]...), make([]int16, gap.rows)...), gap.at
	}
	*scratch = append(all, levels[done:]...)
	return *scratch
}

// repeatsItself reports whether the first values suggest that a dictionary would pay.
func (c *column) repeatsItself() bool {
	sample := min(len(c.offsets)-1, 4096)
	distinct := map[string]bool{}
	for i := 0; i < sample && len(distinct) < sample/2; i++ {
		if value := c.text[c.offsets[i]:c.offsets[i+1]]; !distinct[string(value)] {
			distinct[string(value)] = true
		}
	}
	return len(distinct) < sample/2
}

func (w *writer) writeColumn(chunk file.ColumnChunkWriter, c *column) (err error) {
	c.reach(w.rows)
	definitions := c.withGaps(c.definitions, &w.definitions)
	var repetitions []int16
	if c.isRepeated {
		repetitions = c.withGaps(c.repetitions, &w.repetitions)
	}
	switch chunk := chunk.(type) {
	case *file.ByteArrayColumnChunkWriter:
		err = w.writeText(chunk, c, definitions, repetitions)
	case *file.Int64ColumnChunkWriter:
		if _, isTime := chunk.Descr().LogicalType().(schema.TimestampLogicalType); isTime && w.schema.precision > time.Nanosecond {
			for i, nanos := range c.words {
				c.words[i] = time.Unix(0, nanos).Truncate(w.schema.precision).UnixMilli()
			}
		}
		_, err = chunk.WriteBatch(c.words, definitions, repetitions)
	case *file.Float64ColumnChunkWriter:
		_, err = chunk.WriteBatch(convert(c.words, toFloat[float64]), definitions, repetitions)
	case *file.Float32ColumnChunkWriter:
		_, err = chunk.WriteBatch(convert(c.words, toFloat[float32]), definitions, repetitions)
	case *file.BooleanColumnChunkWriter:
		_, err = chunk.WriteBatch(convert(c.words, func(word int64) bool { return word != 0 }), definitions, repetitions)
	default:
		err = fmt.Errorf("unexpected column of type %s", chunk.Type())
	}
	return err
}

func (w *writer) writeText(chunk *file.ByteArrayColumnChunkWriter, c *column, definitions, repetitions []int16) (err error) {
	switch {
	case len(c.offsets) == 1: // nil spares the library a pass over the levels
		_, err = chunk.WriteBatch(nil, definitions, repetitions)
	case chunk.SupportsArrowOffsets():
		_, err = chunk.WriteBatchArrow(c.text, c.offsets, definitions, repetitions)
	default:
		w.strings = w.strings[:0]
		for i, end := range c.offsets[1:] {
			w.strings = append(w.strings, c.text[c.offsets[i]:end])
		}
		_, err = chunk.WriteBatch(w.strings, definitions, repetitions)
		clear(w.strings)
	}
	return err
}

func toFloat[F float32 | float64](word int64) F { return F(math.Float64frombits(uint64(word))) }

func convert[T any](words []int64, to func(int64) T) []T {
	values := make([]T, len(words))
	for i, word := range words {
		values[i] = to(word)
	}
	return values
}
