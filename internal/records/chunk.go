// Package records turns any accepted form of input into one record a line. It finds boundaries
// only: whether a line is valid JSON is for package decode to say.
package records

import "sort"

// Limits on one record.
const (
	MaxSize  = 16 << 20
	MaxDepth = 256
)

// Chunk is a run of consecutive records.
type Chunk struct {
	// Data is exactly Count records, each ending in '\n', with no blank line, BOM or trailing CR.
	Data  []byte
	Count int
	// A record over MaxSize comes as consecutive chunks of raw bytes with Oversize set. More is set
	// on all but the last. Count is 1 on the last, which ends in '\n', and otherwise 0.
	Oversize, More bool
	// Capnp is set if the records are Cap'n Proto messages, each wrapped as a line unless Config.Bare is set. Line then counts messages.
	Capnp bool

	runs []lineRun
}

// lineRun gives the input lines of the records from index first up to the next run.
type lineRun struct {
	first int
	line  int64
	step  int64 // 1 for a record a line, 0 for many on one line
}

// Line returns the input line, counted from 1, on which record i began.
// On any chunk of an oversize record, Line(0) is that record's line.
func (c *Chunk) Line(i int) int64 {
	run := c.runs[sort.Search(len(c.runs), func(j int) bool { return c.runs[j].first > i })-1]
	return run.line + int64(i-run.first)*run.step
}

// add counts n records that began on consecutive lines.
func (c *Chunk) add(n int, line int64) {
	first := c.Count
	c.Count += n
	if len(c.runs) > 0 && n == 1 {
		last := &c.runs[len(c.runs)-1]
		if first-last.first == 1 {
			last.step = line - last.line
		}
		if last.line+int64(first-last.first)*last.step == line {
			return
		}
	}
	c.runs = append(c.runs, lineRun{first: first, line: line, step: 1})
}
