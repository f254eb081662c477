package records

import (
	"fmt"

	"github.com/deliver-logs/deliver/internal/capnp"
)

// A form is what a stream's first bytes show it to be.
type form uint8

const (
	undecided form = iota
	jsonText
	messages // of Cap'n Proto
)

func (r *Reader) decideForm() {
	for r.form == undecided {
		switch opens, decided := capnp.Opens(r.in); {
		case opens:
			r.form = messages
		case decided || r.err != nil:
			r.form = jsonText
		default:
			r.fill()
		}
	}
}

// collectMessages takes whole messages. One that the input ends inside is a record too, to be held.
func (r *Reader) collectMessages(c *Chunk) error {
	if r.oversizeLeft > 0 {
		return r.continueMessage(c)
	}
	inChunk := false // whether r.in lies there
	if r.bare {
		c.Data = append(c.Data, capnp.BarePrefix...)
	}
	defer func() {
		if inChunk {
			r.keepRest()
		}
	}()
	for c.Count == 0 || len(c.Data) < r.chunkSize {
		size, err := capnp.Size(r.in)
		switch have := int64(len(r.in)); {
		case err == nil && (size <= min(have, MaxSize) || r.eof && have > 0 && have <= MaxSize):
			if size = min(size, have); r.bare {
				c.Data = extend(c.Data, r.in[:size])
			} else {
				c.Data = capnp.AppendLine(c.Data, r.in[:size])
			}
			c.add(1, r.line)
			r.line++
			r.consume(int(size))
		case c.Count > 0 && (r.prompt || r.err != nil || err != nil || size > MaxSize):
			return nil //nolint:nilerr // the next call returns it
		case err != nil:
			return fmt.Errorf("message %d: %w", r.line, err)
		case have > MaxSize:
			c.Data, r.oversizeLeft = append(c.Data[:0], capnp.LinePrefix...), size
			return r.continueMessage(c)
		case r.err != nil:
			return r.err
		case r.bare && size <= maxRead:
			r.readIntoChunk(c)
			inChunk = true
		case inChunk:
			r.keepRest()
			inChunk = false
		default:
			r.fill()
		}
	}
	return nil
}

// continueMessage gives the next piece of an oversize message.
func (r *Reader) continueMessage(c *Chunk) error {
	size := int(min(r.oversizeLeft, oversizePiece))
	for len(r.in) < size && r.err == nil {
		r.fill()
	}
	if len(r.in) < size {
		if !r.eof {
			return r.err
		}
		size, r.oversizeLeft = len(r.in), int64(len(r.in))
	}
	c.Data = capnp.AppendRuns(c.Data, r.in[:size])
	r.consume(size)
	r.oversizeLeft -= int64(size)
	c.Oversize, c.More, c.runs = true, r.oversizeLeft > 0, append(c.runs, lineRun{line: r.line})
	if !c.More {
		c.Data, c.Count = append(c.Data, '\n'), 1
		r.line++
	}
	return nil
}
