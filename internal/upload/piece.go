package upload

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"sort"

	"github.com/deliver-logs/deliver/internal/destination"
	"github.com/deliver-logs/deliver/internal/encode"
)

// A span is the rows of a part from its first number up to, but without, its second.
type span = [2]int

// A piece is the rows of one request, in order. It has several spans only after a partial success.
type piece []span

func (p piece) size() int {
	n := 0
	for _, s := range p {
		n += s[1] - s[0]
	}
	return n
}

// rows yields each row's place in the piece and in the part.
func (p piece) rows() iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		i := 0
		for _, s := range p {
			for row := s[0]; row < s[1]; row++ {
				if !yield(i, row) {
					return
				}
				i++
			}
		}
	}
}

// with adds a row that comes after all the others.
func (p piece) with(row int) piece {
	if last := len(p) - 1; last >= 0 && p[last][1] == row {
		p[last][1]++
		return p
	}
	return append(p, span{row, row + 1})
}

// halves depends only on the piece, so the same refusals lead to the same keys after a restart.
func (p piece) halves() (first, second piece) {
	half := p.size() / 2
	for i, row := range p.rows() {
		if i < half {
			first = first.with(row)
		} else {
			second = second.with(row)
		}
	}
	return first, second
}

// A cutter makes batches from pieces of a part. It inflates only blocks that a piece ends in.
type cutter struct {
	part Part
	// starts has the first row of each block, and then the number of rows.
	starts []int
	// Narrowing cuts one block many times in a row, so the last one stays inflated.
	inflated int
	text     []byte
	offsets  []int
}

func newCutter(part Part) *cutter {
	c := &cutter{part: part, starts: []int{0}, inflated: -1}
	for i, block := range part.Blocks {
		c.starts = append(c.starts, c.starts[i]+block.Rows)
	}
	return c
}

func (c *cutter) rows() int { return c.starts[len(c.part.Blocks)] }

func (c *cutter) batch(p piece, exactlyOnce bool) (b destination.Batch, err error) {
	b = destination.Batch{
		Key: c.key(p, exactlyOnce), Start: c.part.Start, End: c.part.End,
		Spans: p, Dataset: c.part.Dataset, ContentType: c.part.ContentType,
	}
	if c.part.File != nil {
		if b.File, err = c.part.File(p[0][0], p[0][1]); err != nil {
			return b, err
		}
	}
	for _, s := range p {
		i := sort.SearchInts(c.starts, s[0]+1) - 1
		for ; c.starts[i] < s[1]; i++ {
			block, err := c.cut(i, max(s[0], c.starts[i])-c.starts[i], min(s[1], c.starts[i+1])-c.starts[i])
			if err != nil {
				return b, err
			}
			b.Blocks = append(b.Blocks, block)
		}
	}
	return b, nil
}

func (c *cutter) key(p piece, exactlyOnce bool) string {
	switch first := p[0][0]; {
	case p.size() == c.rows(), exactlyOnce && first == 0:
		return c.part.Key
	case exactlyOnce:
		// An object is named by its first row alone. A first half then replaces the whole, should an
		// attempt with an unknown outcome have stored it.
		return fmt.Sprintf("%s\x00%d", c.part.Key, first)
	default:
		return fmt.Sprintf("%s\x00%v", c.part.Key, p)
	}
}

// cut returns the rows of block i from first up to end.
func (c *cutter) cut(i, first, end int) (destination.Block, error) {
	block := c.part.Blocks[i]
	if end-first == block.Rows {
		return block, nil
	}
	if c.part.File != nil {
		return destination.Block{
			Block: encode.Block{Size: block.Size * (end - first) / block.Rows}, Encoding: block.Encoding, Rows: end - first,
		}, nil
	}
	if err := c.inflate(i); err != nil {
		return block, fmt.Errorf("split the part: %w", err)
	}
	text := c.text[c.offsets[first]:c.offsets[end]]
	cut := destination.Block{Block: encode.Block{Data: text, Size: len(text)}, Encoding: destination.Plain, Rows: end - first}
	if block.Encoding != destination.Plain { // plain rows are cut for nearly every request, so they are not copied
		cut = destination.NewBlock(block.Encoding, text, end-first)
	}
	if block.Times != nil {
		cut.Times = block.Times[first:end]
	}
	return cut, nil
}

func (c *cutter) inflate(i int) (err error) {
	if c.inflated == i {
		return nil
	}
	c.inflated = -1
	if c.text, err = c.part.Blocks[i].Text(); err != nil {
		return err
	}
	c.offsets = append(c.offsets[:0], 0)
	for line := range bytes.Lines(c.text) {
		c.offsets = append(c.offsets, c.offsets[len(c.offsets)-1]+len(line))
	}
	if len(c.offsets)-1 != c.part.Blocks[i].Rows {
		return errors.New("a block's lines and its count of rows differ")
	}
	c.inflated = i
	return nil
}
