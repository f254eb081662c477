// Package parquet writes rows of cells (encode.Cells) as Parquet files.
package parquet

import (
	"fmt"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/encode"
)

// Linking the Parquet library registers Arrow's JSON type, and the IPC reader would then wrap the
// engine's JSON columns in it. They are to stay marked text.
func init() {
	_ = arrow.UnregisterExtensionType("arrow.json") // fails only if it is not registered
}

const noFieldID = -1

// A Schema is the columns of a job's files. It is safe for concurrent use.
type Schema struct {
	*schema.Schema
	// Timestamps are cut to a multiple of precision, and stored as a count of unit.
	precision, unit time.Duration
	defuse          bool
}

// NewSchema takes the fields of a shape. The time format sets the timestamps' precision,
// and defuse applies encode.Defuse to the names.
func NewSchema(fields []arrow.Field, times encode.TimeFormat, defuse bool) (*Schema, error) {
	s := &Schema{precision: time.Nanosecond, unit: time.Nanosecond, defuse: defuse}
	switch times {
	case encode.TimeUnix, encode.TimeRFC3339:
		s.precision, s.unit = time.Second, time.Millisecond
	case encode.TimeRFC3339Milli:
		s.precision, s.unit = time.Millisecond, time.Millisecond
	default:
	}
	root, err := s.group("schema", parquet.Repetitions.Required, fields)
	if err != nil {
		return nil, err
	}
	if s.Schema = schema.NewSchema(root); s.NumColumns() > encode.MaxColumns {
		return nil, fmt.Errorf("the output has %d columns, and a Parquet file may have %d", s.NumColumns(), encode.MaxColumns)
	}
	return s, nil
}

func (s *Schema) group(name string, repetition parquet.Repetition, fields []arrow.Field) (_ *schema.GroupNode, err error) {
	if len(fields) == 0 {
		return nil, fmt.Errorf("%s is an object without keys, which Parquet cannot store", name)
	}
	nodes := make(schema.FieldList, len(fields))
	for i, field := range fields {
		name := []byte(field.Name)
		if s.defuse {
			encode.Defuse(name)
		}
		if nodes[i], err = s.node(string(name), field); err != nil {
			return nil, err
		}
	}
	return schema.NewGroupNode(name, repetition, nodes, noFieldID)
}

func (s *Schema) node(name string, field arrow.Field) (schema.Node, error) {
	optional := parquet.Repetitions.Optional
	physical, logical := parquet.Types.Int64, schema.LogicalType(schema.NoLogicalType{})
	switch t := field.Type.(type) {
	case *arrow.StructType:
		return s.group(name, optional, t.Fields())
	case *arrow.ListType:
		element, err := s.node("element", t.ElemField())
		if err != nil {
			return nil, err
		}
		return schema.ListOfWithName(name, element, optional, noFieldID)
	case *arrow.StringType, *arrow.NullType:
		if physical, logical = parquet.Types.ByteArray, (schema.StringLogicalType{}); dataset.IsJSON(field) {
			logical = schema.JSONLogicalType{}
		}
	case *arrow.Int64Type:
	case *arrow.Uint64Type:
		logical = schema.NewIntLogicalType(64, false)
	case *arrow.TimestampType:
		if logical = schema.NewTimestampLogicalType(true, schema.TimeUnitNanos); s.unit == time.Millisecond {
			logical = schema.NewTimestampLogicalType(true, schema.TimeUnitMillis)
		}
	case *arrow.Float64Type:
		physical = parquet.Types.Double
	case *arrow.Float32Type:
		physical = parquet.Types.Float
	case *arrow.BooleanType:
		physical = parquet.Types.Boolean
	default:
		return nil, fmt.Errorf("%s has type %s, which cannot be stored", name, field.Type)
	}
	return schema.NewPrimitiveNodeLogical(name, optional, logical, physical, -1, noFieldID)
}

// Room returns how many bytes of cells surely fit in a file of a size, even if they do not
// compress. It may be negative.
func (s *Schema) Room(size int64) int64 {
	// A column's share of the schema or of a row group: its path, page headers, offsets and statistics.
	var metadata int64
	for i := range s.NumColumns() {
		metadata += 384 + int64(len(s.Column(i).Path()))
	}
	rowGroups := 1 + size/rowGroupBytes
	return size - size/64 - 256 - (1+rowGroups)*metadata
}
