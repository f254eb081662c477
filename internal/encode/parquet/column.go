package parquet

import (
	"encoding/binary"
	"fmt"
	"math"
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
	words                    []int64
	text                     []byte
	offsets                  []int32
}

// keptText is the most text memory that a column keeps from one row group to the next.
// Without a bound, each column would keep as much as it ever had.
const keptText = 2 << 20

func (c *column) reset(leaf *schema.Column) {
	if cap(c.text) > keptText {
		c.text = nil
	}
	*c = column{
		isText: leaf.PhysicalType() == parquet.Types.ByteArray, isRepeated: leaf.MaxRepetitionLevel() > 0,
		defined:     leaf.MaxDefinitionLevel(),
		definitions: c.definitions[:0], repetitions: c.repetitions[:0],
		words: c.words[:0], text: c.text[:0], offsets: append(c.offsets[:0], 0),
	}
}

// add takes a cell of a row, and its value from the start of rest. It returns what follows.
func (c *column) add(cell encode.Cell, row int, rest []byte) []byte {
	if c.rows < row {
		c.fillWithNulls(row)
	}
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
		c.text = jsontext.AppendShort(c.text, rest[4:end])
		c.offsets = append(c.offsets, int32(len(c.text)))
		return rest[end:]
	}
	c.words = append(c.words, int64(binary.LittleEndian.Uint64(rest)))
	return rest[8:]
}

func (c *column) fillWithNulls(rows int) {
	c.definitions = append(c.definitions, make([]int16, rows-c.rows)...)
	if c.isRepeated {
		c.repetitions = append(c.repetitions, make([]int16, rows-c.rows)...)
	}
	c.rows = rows
}

// repeatsItself reports whether the first values suggest that a dictionary would pay.
func (c *column) repeatsItself() bool {
	sample := min(len(c.offsets)-1, 512)
	distinct := map[string]bool{}
	for i := 0; i < sample && len(distinct) < sample/4; i++ {
		if value := c.text[c.offsets[i]:c.offsets[i+1]]; !distinct[string(value)] {
			distinct[string(value)] = true
		}
	}
	return len(distinct) < sample/4
}

// nulls stands for the levels of a column that no row has, as most of a wide dataset's are.
var nulls [4096]int16

func (w *writer) writeColumn(chunk file.ColumnChunkWriter, c *column) error {
	if c.rows > 0 {
		if err := w.writeLevels(chunk, c, c.definitions, c.repetitions); err != nil {
			return err
		}
	}
	c.words, c.offsets = c.words[:0], c.offsets[:1]
	for left := w.rows - c.rows; left > 0; left -= len(nulls) {
		levels := nulls[:min(left, len(nulls))]
		if err := w.writeLevels(chunk, c, levels, levels); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) writeLevels(chunk file.ColumnChunkWriter, c *column, definitions, repetitions []int16) (err error) {
	if !c.isRepeated {
		repetitions = nil
	}
	switch chunk := chunk.(type) {
	case *file.ByteArrayColumnChunkWriter:
		if chunk.SupportsArrowOffsets() {
			_, err = chunk.WriteBatchArrow(c.text, c.offsets, definitions, repetitions)
			break
		}
		values := w.strings[:0]
		for i, end := range c.offsets[1:] {
			values = append(values, c.text[c.offsets[i]:end])
		}
		_, err = chunk.WriteBatch(values, definitions, repetitions)
		clear(values)
		w.strings = values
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

func toFloat[F float32 | float64](word int64) F { return F(math.Float64frombits(uint64(word))) }

func convert[T any](words []int64, to func(int64) T) []T {
	values := make([]T, len(words))
	for i, word := range words {
		values[i] = to(word)
	}
	return values
}
