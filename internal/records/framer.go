package records

import (
	"bytes"
	"encoding/json"
)

// oversizePiece is how much of an oversize record one chunk carries.
const oversizePiece = 1 << 20

// progress is the result of one step of the framer.
type progress uint8

const (
	advanced   progress = iota
	starved             // nothing more can be decided without input
	chunkReady          // the chunk must go to the caller as it is
	notUTF8
)

// framer follows the structure around records: blank space, arrays and wrappers.
// A scanner finds the end of each record.
type framer struct {
	path []string // records_path

	in  []byte // unconsumed input; while scanning, it starts with the record
	eof bool

	line        int64 // of in[0]
	indent      int   // of that line
	atLineStart bool  // only blanks come before in[0] on its line

	started bool // the stream's first byte has been seen
	spans   bool // that byte lets top-level records span lines

	scanning bool
	scan     scanner
	// suspect is how much of in was swallowed by a broken record and is being scanned again.
	suspect int

	inArray bool
	array   array
}

// array is an open array of records.
type array struct {
	// head is all that opened it: "[", or a wrapper up to there. Emitted as a line, it gets held,
	// which is how an array that never closes is reported.
	head     []byte
	line     int64
	wrapper  scanner // where the wrapper's scan goes on from; its depth is 0 for a bare array
	expected bool    // after '[' or ','
	damaged  bool    // the last element was cut short, and has been emitted
}

// betweenPlainLines reports whether the next line can be judged on its own.
func (f *framer) betweenPlainLines() bool {
	return f.started && !f.spans && !f.inArray && !f.scan.closedEarly && !f.scanning && f.atLineStart
}

func (f *framer) consume(n int) {
	f.in = f.in[n:]
	f.suspect = max(f.suspect-n, 0)
}

// step emits at most one record or oversize piece.
func (f *framer) step(c *Chunk) progress {
	if f.scanning {
		return f.continueRecord(c)
	}
	if f.skipBlanks() {
		return advanced
	}
	switch {
	case len(f.in) == 0 && f.eof && f.inArray:
		f.abandonArray(c)
		return advanced
	case len(f.in) == 0, !f.eof && isPartOfBOM(f.in):
		return starved
	case !f.started:
		return f.start()
	}
	return f.beginValue(c)
}

// skipBlanks consumes white space and byte order marks, and reports whether there were any.
func (f *framer) skipBlanks() bool {
	i := 0
	for ; i < len(f.in); i++ {
		if b := f.in[i]; b == '\n' {
			f.line++
			f.indent, f.atLineStart = 0, true
		} else if isBlank(b) {
			if f.atLineStart {
				f.indent++
			}
		} else if hasBOM(f.in[i:]) {
			i += len(bom) - 1
		} else {
			break
		}
	}
	f.consume(i)
	return i > 0
}

// start decides, from how the stream opens, whether its records may span lines.
func (f *framer) start() progress {
	if first := f.in[0]; first == '[' || first == '{' || first >= 0xFE {
		next, ok := f.peek()
		if !ok {
			return starved
		}
		if first == 0xFF && next == 0xFE || first == 0xFE && next == 0xFF {
			return notUTF8
		}
		f.spans = first == '[' && opensArray(next) || first == '{' && next == '\n'
	}
	f.started = true
	return advanced
}

// peek returns the first byte after in[0] that is not blank. The end of the input, or
// of a very long run of blanks, counts as a newline.
func (f *framer) peek() (next byte, ok bool) {
	const longestRun = 1024
	for _, b := range f.in[1:min(len(f.in), longestRun)] {
		if !isBlank(b) {
			return b, true
		}
	}
	return '\n', f.eof || len(f.in) >= longestRun
}

// opensArray tells, by what follows '[', an array of records from text such as "[INFO] starting".
func opensArray(next byte) bool { return next == '{' || next == ']' || next == '\n' }

// beginValue deals with in[0], which is not blank and not inside a record.
func (f *framer) beginValue(c *Chunk) progress {
	first := f.in[0]
	// Where no element is due, a new array or wrapper shows that the open one was cut off.
	outermost := !f.inArray || !f.array.expected
	structured := f.spans || f.inArray

	if first == '[' && structured && outermost {
		next, ok := f.peek()
		if !ok {
			return starved
		}
		if opensArray(next) {
			f.openArray(c, 1, scanner{})
			return advanced
		}
	}
	f.atLineStart = false
	switch {
	case first == ',' && structured:
		f.array.expected = true
		f.consume(1)
	case first == ']' && f.inArray && f.array.wrapper.depth == 0:
		f.inArray = false
		f.consume(1)
	case first == ']' && f.inArray:
		f.inArray, f.scanning = false, true
		f.scan = f.array.wrapper.afterRecords(len(f.array.head))
	case first != '{' && f.scan.closedEarly:
		// Objects among the rest of that record must not pass for records.
		f.scanning = true
		f.scan = scanner{remains: true, restOfLine: true, indent: f.scan.indent, limit: MaxSize + len("\r\n")}
	default:
		f.scanning = true
		f.scan = scanner{
			spans: structured, element: f.inArray, indent: f.indent, suspect: f.suspect,
			limit: MaxSize + len("\r\n"), prev: ',', restOfLine: first != '{' && !f.inArray,
		}
		if outermost && first == '{' {
			f.scan.path = f.path
		}
	}
	return advanced
}

// openArray starts an array whose head ends n bytes into f.in.
func (f *framer) openArray(c *Chunk, n int, wrapper scanner) {
	if f.inArray {
		f.abandonArray(c)
	}
	if !wrapper.unwrapped {
		f.array.head, f.array.line = f.array.head[:0], f.line
	}
	f.array = array{head: append(f.array.head, f.in[:n]...), line: f.array.line, wrapper: wrapper, expected: true}
	f.inArray, f.atLineStart = true, false
	f.pass(n)
}

func (f *framer) abandonArray(c *Chunk) {
	f.inArray = false
	if !f.array.damaged {
		emit(c, f.array.head, f.array.line, true)
	}
}

// pass consumes n bytes that may hold newlines.
func (f *framer) pass(n int) {
	f.line += int64(bytes.Count(f.in[:n], []byte{'\n'}))
	f.consume(n)
}

func (f *framer) continueRecord(c *Chunk) progress {
	s := &f.scan
	if s.state == open {
		s.run(f.in, f.eof)
	}
	if s.state == atRecords {
		f.scanning = false
		f.openArray(c, s.pos, *s)
		return advanced
	}
	if s.state == open && s.pos < s.limit && !s.oversize {
		return starved
	}
	var record []byte
	if s.state == ended {
		record = trimRight(f.in[:s.end])
	}
	if s.state == open || s.oversize || len(record) > s.limit-len("\r\n") {
		return f.continueOversize(c)
	}

	if !s.unwrapped {
		emit(c, record, f.line, s.multiline)
	} else if f.array.head = append(f.array.head, record...); !json.Valid(f.array.head) {
		// Only a well-formed wrapper can be trusted to hide no record.
		emit(c, f.array.head, f.array.line, true)
	}
	f.finishRecord()
	return advanced
}

func (f *framer) finishRecord() {
	s := &f.scan
	f.suspect = max(f.suspect, s.suspect)
	f.pass(s.end)
	f.scanning = false
	f.array.expected, f.array.damaged = false, s.cutShort
}

// continueOversize emits the next piece of an oversize record, in a chunk of its own.
func (f *framer) continueOversize(c *Chunk) progress {
	s := &f.scan
	if c.Count > 0 {
		return chunkReady
	}
	if !s.oversize {
		s.becomeOversize(f.line)
		return advanced
	}
	if s.state == open && s.pos < oversizePiece {
		return starved
	}
	c.Oversize = true
	c.runs = append(c.runs, lineRun{line: s.firstLine})
	if s.state == open || s.end > oversizePiece {
		c.More = true
		c.Data = appendWithoutNewlines(c.Data, f.in[:oversizePiece])
		f.pass(oversizePiece)
		s.shift(oversizePiece)
		return chunkReady
	}
	c.Count = 1
	c.Data = append(appendWithoutNewlines(c.Data, trimRight(f.in[:s.end])), '\n')
	f.finishRecord()
	return chunkReady
}

func emit(c *Chunk, record []byte, line int64, mayBeMultiline bool) {
	if mayBeMultiline && bytes.IndexByte(record, '\n') >= 0 {
		c.Data = appendOneLine(c.Data, record)
	} else {
		c.Data = append(c.Data, record...)
	}
	c.Data = append(c.Data, '\n')
	c.add(1, line)
}
