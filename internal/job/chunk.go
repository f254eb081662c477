package job

import (
	"bytes"
	"errors"
	"slices"

	"github.com/deliver-logs/deliver/internal/output"
	"github.com/deliver-logs/deliver/internal/transform"
)

const (
	reasonRowTooLarge = "a row is larger than max_upload_bytes"
	// maxBatchMemory is how much compressed output a batch may pile up before the rest of it is put off.
	maxBatchMemory = 2 << 20
)

// errEnough stops a transform whose further output is not wanted.
var errEnough = errors.New("enough output")

// A chunk is what became of some consecutive records of a batch. Its rows fit in one upload.
type chunk struct {
	batch   *batch
	records interval
	block   output.Packed
	sources []int32 // each row's record, as an index into the batch
	held    []heldRecord
	// notes has the counts that cannot be traced to a record. An Output's first chunk gets them all.
	notes transform.Counts
	// continues is set on a chunk with only some of the rows of the record that the next chunk begins with.
	continues bool
}

// A heldRecord is a record to be held. Its bytes are read again when it is stored.
type heldRecord struct {
	batch         *batch
	record        int64
	size          int64 // to be weighed against the room for held records
	field, reason string
}

func (c *chunk) recordOf(row int) int64 { return c.batch.records().from + int64(c.sources[row]) }

func (c *chunk) memory() int64 {
	return int64(256 + c.block.Memory() + 4*len(c.sources) + 128*len(c.held))
}

// keepBefore drops a record and all that follow it, and the notes, which count some of them.
func (c *chunk) keepBefore(record int64, packer *output.Packer) (err error) {
	rows, _ := slices.BinarySearch(c.sources, int32(record-c.batch.records().from))
	c.records.to, c.sources, c.notes = record, c.sources[:rows], transform.Counts{}
	c.held = slices.DeleteFunc(c.held, func(h heldRecord) bool { return h.record >= record })
	c.block, err = packer.Cut(c.block, 0, rows)
	return err
}

// linesEnd returns the length of the first n lines.
func linesEnd(data []byte, n int) int {
	end := 0
	for range n {
		end += bytes.IndexByte(data[end:], '\n') + 1
	}
	return end
}

// A chunker compresses a batch's Outputs as they are emitted. It starts a chunk at the first record
// that it keeps, so the records of a recorded slice give the same chunks as they did at first.
type chunker struct {
	*pass
	batch  *batch
	next   int64 // the first record of the next Output
	chunks []*chunk
	memory int64

	out      *transform.Output
	open     *chunk
	firstRow int              // the open chunk's
	notes    transform.Counts // not yet given to a chunk
}

func (k *chunker) add(out *transform.Output) error {
	base := k.batch.records().from
	records := interval{k.next, k.next + out.Counts.Read}
	k.next = records.to
	kept := records.within(k.keep)
	if kept.count() == 0 {
		return nil
	}
	k.out = out
	row, _ := slices.BinarySearch(out.Sources, int32(kept.from-base))
	k.begin(kept.from, row)
	if kept.from == records.from {
		k.notes = out.Counts
	}
	held := out.Held
	for record := kept.from; record < kept.to; record++ {
		index := record - base
		for ; len(held) > 0 && int64(held[0].Index) <= index; held = held[1:] {
			if h := held[0]; int64(h.Index) == index {
				k.hold(record, len(h.Record), h.Field, h.Reason)
			}
		}
		end := row
		for end < len(out.Sources) && int64(out.Sources[end]) == index {
			end++
		}
		if !k.fits(k.firstRow, end) {
			k.overflow(record, row, end)
		}
		row = end
	}
	k.finish(kept.to, row)
	// A recorded slice must be made whole. It was cut to fit in memory.
	if k.next < k.batch.records().to && (k.complete() || k.keep == everything && k.memory > maxBatchMemory) {
		return errEnough
	}
	return nil
}

func (k *chunker) complete() bool { return k.next >= k.batch.records().within(k.keep).to }

// overflow places a record whose rows, from row up to end, do not fit in the open chunk.
func (k *chunker) overflow(record int64, row, end int) {
	for r := row; r < end; r++ {
		if !k.fits(r, r+1) {
			k.hold(record, k.offset(r+1)-k.offset(r), "", reasonRowTooLarge)
			k.finish(record+1, row)
			k.begin(record+1, end)
			return
		}
	}
	k.finish(record, row)
	k.begin(record, row)
	for r := row; r < end; r++ {
		if !k.fits(k.firstRow, r+1) {
			k.open.continues = true
			k.finish(record, r)
			k.begin(record, r)
		}
	}
}

func (k *chunker) offset(row int) int {
	if row == 0 {
		return 0
	}
	return int(k.out.Ends[row-1])
}

func (k *chunker) fits(from, to int) bool {
	return k.pass.fits(int64(to-from), int64(k.offset(to)-k.offset(from)))
}

func (k *chunker) hold(record int64, size int, field, reason string) {
	k.open.held = append(k.open.held, heldRecord{k.batch, record, int64(size) + 1, field, reason})
}

func (k *chunker) begin(record int64, row int) {
	k.open, k.firstRow = &chunk{batch: k.batch, records: interval{record, record}}, row
}

func (k *chunker) finish(record int64, row int) {
	c := k.open
	c.records.to = record
	c.block = k.packer.Pack(k.out, k.firstRow, row)
	c.sources = slices.Clone(k.out.Sources[k.firstRow:row])
	if c.records.count() > 0 || c.continues {
		c.notes, k.notes = k.notes, transform.Counts{}
		k.chunks, k.memory = append(k.chunks, c), k.memory+c.memory()
	}
}
