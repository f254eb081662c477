package transform

import "github.com/deliver-logs/deliver/internal/decode"

// ReasonTooLarge is why a record over the size limit is held. Such records
// come in pieces, so callers hold them without running them.
const ReasonTooLarge = decode.ReasonTooLarge

// Output is what became of a run of a batch's records.
type Output struct {
	Data    []byte  // rows in the options' format: by default NDJSON
	Ends    []int32 // where each row of Data ends
	Sources []int32 // each row's record, as an index into the batch; a record's rows are all in one Output
	Times   []int64 // if there is a TimeField: each row's, in Unix nanoseconds, or 0
	Held    []Held  // in order
	Counts  Counts
}

// Held is a record that could not be transformed.
type Held struct {
	Index  int
	Record []byte // without its '\n'
	Field  string // the input field, output or clause at fault, where there is one
	Reason string // never holds a value
}

// Counts accounts for records: Read = Passed + Filtered + Held.
type Counts struct {
	Read, Passed, Filtered, Held int64

	FilteredByNull int64 // the part of Filtered whose WHERE was NULL
	Rows           int64 // more than Passed after an UNNEST
	UndeclaredKeys int64
	InvalidUTF8    int64
}

// Add adds other to c.
func (c *Counts) Add(other Counts) {
	c.Read += other.Read
	c.Passed += other.Passed
	c.Filtered += other.Filtered
	c.Held += other.Held
	c.FilteredByNull += other.FilteredByNull
	c.Rows += other.Rows
	c.UndeclaredKeys += other.UndeclaredKeys
	c.InvalidUTF8 += other.InvalidUTF8
}

func (o *Output) reset() {
	clear(o.Held)
	*o = Output{Data: o.Data[:0], Ends: o.Ends[:0], Sources: o.Sources[:0], Times: o.Times[:0], Held: o.Held[:0]}
}

// keepRows drops all but the first rows, which are size bytes.
func (o *Output) keepRows(rows, size int) {
	o.Data, o.Ends, o.Sources, o.Times = o.Data[:size], o.Ends[:rows], o.Sources[:rows], o.Times[:min(rows, len(o.Times))]
}
