package records

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"math/bits"
	"strings"
)

type scanState uint8

const (
	open      scanState = iota
	ended               // the record is in[:end]
	atRecords           // this is a wrapper, and in[:pos] ends with the '[' of its records
)

// scanner finds where the record at the start of its input ends. It can stop at any byte and go
// on when there is more. It follows just enough of JSON to never split a valid value, and to
// find the next record after a broken one.
type scanner struct {
	spans   bool     // the record may go on past a newline
	element bool     // the record is in an array
	indent  int      // of the record's first line
	path    []string // records_path, if this may be a wrapper
	limit   int      // scan no further than this
	suspect int      // see framer.suspect

	state    scanState
	pos, end int

	depth    int
	isArray  [MaxDepth]bool // by depth - 1
	prev     byte           // the last byte that was neither blank nor inside a string
	inString bool

	restOfLine bool // whatever is left of the line belongs to the record
	closed     bool // an object ended at end; the rest of its line says whether the record did

	multiline bool
	lineStart int // of the latest line, or 0 if that is the first or has been shifted out
	// restart is the first line that looks like the start of another record, or 0. If the record
	// turns out broken, it was cut short there.
	restart          int
	broken, cutShort bool
	flat             bool // a key began a line with no indentation of its own, so indentation tells nothing
	closedEarly      bool // the closing brace was on an indented line, so more of the record may follow

	// Remains are what follows a record that closed early: every line that is indented further.
	remains bool
	margin  int // blanks so far on the latest line of remains

	keyStart, keyEnd int  // the latest string, with its quotes
	matched          int  // how many keys of path lead to the current object
	unwrapped        bool // the wrapper's records have been read, and this is what follows them

	oversize  bool
	firstLine int64 // of an oversize record
}

// run scans until the state changes, or it reaches the limit or the end of in.
func (s *scanner) run(in []byte, eof bool) {
	for s.state == open && s.pos < min(len(in), s.limit) {
		before := s.pos
		switch {
		case s.restOfLine:
			s.scanRestOfLine(in)
		case s.remains:
			s.scanMargin(in[s.pos])
		case s.closed:
			s.scanAfterObject(in, eof)
		case s.inString:
			s.scanString(in, eof)
		default:
			s.scanStructure(in)
		}
		if s.pos == before && !eof && s.awaitsLookahead(in) {
			return
		}
	}
	if s.state != open || !eof || s.pos < len(in) || s.pos >= s.limit {
		return
	}
	if s.closed {
		s.state = ended
	} else if !s.markBroken() {
		s.cutAt(len(in))
	}
}

// awaitsLookahead reports whether in ends inside an escape or a byte order mark.
func (s *scanner) awaitsLookahead(in []byte) bool {
	rest := in[s.pos:]
	return s.inString && string(rest) == `\` || s.closed && isPartOfBOM(rest)
}

func (s *scanner) endAt(end int) { s.state, s.end = ended, end }

func (s *scanner) cutAt(end int) {
	s.endAt(end)
	s.cutShort = s.depth > 0
}

// markBroken notes that the record is not valid JSON. If it had swallowed what looks like another
// record, it ends before that one and markBroken reports true.
func (s *scanner) markBroken() bool {
	s.broken = true
	if s.restart == 0 {
		return false
	}
	s.suspect = s.pos
	s.cutAt(s.restart - 1)
	return true
}

func (s *scanner) scanRestOfLine(in []byte) {
	stop := min(len(in), s.limit)
	switch n := bytes.IndexByte(in[s.pos:stop], '\n'); {
	case n < 0:
		s.pos = stop
	case s.remains:
		s.pos, s.restOfLine = s.pos+n, false
	default:
		s.endAt(s.pos + n)
	}
}

// scanMargin looks at one byte between two lines of remains.
func (s *scanner) scanMargin(b byte) {
	switch {
	case b == '\n':
		s.pos++
		s.multiline, s.lineStart, s.margin = true, s.pos, 0
	case isBlank(b):
		s.pos++
		s.margin++
	case s.margin > s.indent:
		s.restOfLine = true
	default:
		s.endAt(max(s.lineStart-1, 0))
	}
}

// scanAfterObject looks at one byte after an object that was closed on the line it began on.
func (s *scanner) scanAfterObject(in []byte, eof bool) {
	switch b := in[s.pos]; {
	case b == '\n', b == '{', b == '[' && s.spans:
		s.state = ended
	case isBlank(b):
		s.pos++
	case hasBOM(in[s.pos:]):
		s.pos += len(bom)
	case eof || !isPartOfBOM(in[s.pos:]):
		s.closed, s.restOfLine = false, true
	}
}

var stopsString = [256]bool{'"': true, '\\': true, '\n': true}

func (s *scanner) scanString(in []byte, eof bool) {
	window := in[:min(len(in), s.limit)]
	i := skipText(window, s.pos)
	s.pos = i
	switch {
	case i == len(window):
	case in[i] == '"':
		s.pos++
		s.inString, s.keyEnd = false, s.pos
	case in[i] == '\n':
		s.inString = false
		s.markBroken()
	case i+1 < len(in) && in[i+1] != '\n':
		s.pos += 2
	case i+1 < len(in) || eof:
		s.pos++
	}
}

// skipText returns the index of the first quote, backslash or newline from i on, or len(in).
func skipText(in []byte, i int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; i+8 <= len(in); i += 8 {
		word := binary.LittleEndian.Uint64(in[i:])
		// The lowest byte that is one of the three borrows first.
		if found := ((word ^ '"'*ones - ones) | (word ^ '\\'*ones - ones) | (word ^ '\n'*ones - ones)) &^ word & highs; found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(in) && !stopsString[in[i]] {
		i++
	}
	return i
}

// scanStructure scans until something other than plain keys and values needs a decision.
func (s *scanner) scanStructure(in []byte) {
	in = in[:min(len(in), s.limit)]
	for s.pos < len(in) && s.state == open {
		b := in[s.pos]
		switch b {
		case ' ', '\t', '\r':
			s.pos++
			continue
		case '\n':
			s.newline()
			continue
		case '"':
			// A quote where no string can start opens none, so one stray quote does not
			// turn the rest of the input inside out.
			if s.prev != ':' && s.prev != ',' && s.prev != '{' && s.prev != '[' {
				s.markBroken()
				break
			}
			s.flat = s.flat || s.multiline && s.startsOuterLine(in)
			s.prev, s.keyStart = b, s.pos
			s.pos = skipText(in, s.pos+1)
			if s.pos == len(in) || in[s.pos] != '"' {
				s.inString = true
				return
			}
			s.keyEnd = s.pos + 1
		case '{', '[':
			s.opener(in, b)
		case '}', ']':
			s.closer(in, b)
		case ',':
			if s.depth == 0 {
				s.endAt(s.pos)
			}
		}
		s.prev = b
		s.pos++
		if s.closed || s.restOfLine {
			return
		}
	}
}

func (s *scanner) newline() {
	if !s.spans || s.depth == 0 {
		s.endAt(s.pos)
		return
	}
	s.pos++
	s.multiline, s.lineStart = true, s.pos
}

func (s *scanner) opener(in []byte, b byte) {
	if s.depth > 0 {
		inArray := s.depth > MaxDepth || s.isArray[s.depth-1]
		misplaced := s.prev != ':' && s.prev != '[' && (s.prev != ',' || !inArray)
		if misplaced && s.markBroken() {
			return
		}
		switch {
		case s.startsOuterLine(in) && (!s.flat || misplaced && !inArray):
			if s.broken || s.pos < s.suspect {
				s.cutAt(s.lineStart - 1)
				return
			}
			if s.restart == 0 && !s.oversize {
				s.restart = s.lineStart
			}
		case misplaced && s.element && s.depth == 1 && s.prev == ',' && b == '{' && !s.multiline:
			s.cutAt(s.pos) // an element that lacks its closing brace
			return
		}
	}
	if s.path != nil && s.prev == ':' && s.depth == s.matched+1 && !s.broken && keyIs(in[s.keyStart:s.keyEnd], s.path[s.matched]) {
		if last := s.matched == len(s.path)-1; last && b == '[' {
			s.state = atRecords
		} else if !last && b == '{' {
			s.matched++
		}
	}
	if s.depth < MaxDepth {
		s.isArray[s.depth] = b == '['
	}
	s.depth++
}

// startsOuterLine reports whether in[s.pos] begins a line that is indented no further than the record.
func (s *scanner) startsOuterLine(in []byte) bool {
	if s.lineStart == 0 || s.pos-s.lineStart > s.indent+len(bom) {
		return false
	}
	margin := bytes.TrimPrefix(in[s.lineStart:s.pos], []byte(bom))
	return len(margin) <= s.indent && len(trimRight(margin)) == 0
}

func (s *scanner) closer(in []byte, b byte) {
	if s.depth == 0 {
		if b == ']' {
			s.endAt(s.pos)
		}
		return
	}
	if s.depth <= MaxDepth && s.isArray[s.depth-1] != (b == ']') && s.markBroken() {
		return
	}
	s.depth--
	s.matched = max(min(s.matched, s.depth-1), 0)
	switch {
	case s.depth > 0:
	case s.element || s.multiline || s.unwrapped:
		s.endAt(s.pos + 1)
		s.closedEarly = s.lineStart > 0 && indentOf(in[s.lineStart:]) > s.indent
	case b == '}':
		s.closed, s.end = true, s.pos+1
	default:
		s.restOfLine = true
	}
}

// keyIs compares a quoted key with a name as package decode does: by its meaning, in any case.
func keyIs(quoted []byte, name string) bool {
	if len(quoted) < len(`""`) {
		return false
	}
	if bytes.IndexByte(quoted, '\\') < 0 {
		return bytes.EqualFold(quoted[1:len(quoted)-1], []byte(name))
	}
	var key string
	return json.Unmarshal(quoted, &key) == nil && strings.EqualFold(key, name)
}

// afterRecords returns a scanner for the rest of a wrapper, from the ']' of its records on.
func (s *scanner) afterRecords(headSize int) scanner {
	return scanner{
		spans: true, unwrapped: true, indent: s.indent, path: s.path, matched: s.matched,
		limit: MaxSize + len("\r\n") - headSize, depth: s.depth, isArray: s.isArray, prev: '[',
	}
}

// becomeOversize gives up all that needs the record's earlier bytes.
func (s *scanner) becomeOversize(line int64) {
	s.oversize, s.firstLine = true, line
	s.path, s.restart, s.limit = nil, 0, oversizePiece
}

// shift adjusts for the first n bytes of the input having been consumed.
func (s *scanner) shift(n int) {
	for _, offset := range []*int{&s.pos, &s.end, &s.lineStart, &s.suspect} {
		*offset = max(*offset-n, 0)
	}
}
