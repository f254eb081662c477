package decode

import (
	"bytes"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/deliver-logs/deliver/internal/jsontext"
	"github.com/deliver-logs/deliver/internal/records"
)

// A kind is what the scanner saw of a value: enough to pick the cheapest conversion.
type kind uint8

const (
	absent kind = iota
	null
	plainString // ASCII without escapes: the text is its own value
	otherString
	integer // no fraction and no exponent
	otherNumber
	literalTrue
	literalFalse
	plainContainer // an object or array that can be copied as it is
	otherContainer // one with whitespace or non-ASCII bytes

	// The values of Cap'n Proto messages. Such a span's size counts its items.
	wireText  // starts at a byte of the scanner's messages
	wireASCII // a wireText that needs no repair
	wireWords // starts likewise; unless the field is an array one, or none for a zero
	wireBits  // starts likewise; unless the field is an array, its size says which bit
	wireTexts // starts at an index of the scanner's texts
	wireWrong // not what the schema says
)

// A span locates a value, quotes included. The zero span is absent.
type span struct {
	start    uint32
	sizeKind uint32
}

func newSpan(start, end int, k kind) span {
	return span{uint32(start), uint32(end-start)<<4 | uint32(k)}
}

func (s span) kind() kind { return kind(s.sizeKind & 15) }
func (s span) size() int  { return int(s.sizeKind >> 4) }
func (s span) end() int   { return int(s.start + s.sizeKind>>4) }

// The literals, as wordAt loads them.
const (
	trueWord  = 't' | 'r'<<8 | 'u'<<16 | 'e'<<24
	nullWord  = 'n' | 'u'<<8 | 'l'<<16 | 'l'<<24
	falseWord = 'f' | 'a'<<8 | 'l'<<16 | 's'<<24 | 'e'<<32
)

// Scanning functions return the position after what they read, or one of these.
const (
	malformed = -1
	tooDeep   = -2
)

// A scanner validates JSON values in lines of text. It reads without bounds
// checks, which is safe because the text ends in '\n', no token can contain
// that byte, and no read goes more than jsontext.Padding past a token's start.
type scanner struct {
	text   []byte
	marks  []byte
	marked int    // the text's lines are marked up to here
	copy   []byte // holds text that came without the final '\n' or the padding

	messages []byte // the batch's, one after another
	texts    []span // the items of their lists of texts
}

func (s *scanner) reset(text []byte) {
	s.load(text)
	s.mark(0, len(s.text))
}

func (s *scanner) load(text []byte) {
	if n := len(text); n == 0 || text[n-1] != '\n' || cap(text)-n < jsontext.Padding {
		s.copy = append(s.copy[:0], text...)
		if n == 0 || text[n-1] != '\n' {
			s.copy = append(s.copy, '\n')
		}
		s.copy = slices.Grow(s.copy, jsontext.Padding)
		text = s.copy
	}
	s.text, s.marked = text, 0
	size := (len(text) + 2*jsontext.Padding) / 8
	s.marks = slices.Grow(s.marks[:0], size)[:size]
}

// mark must come before any scanning of the lines from a position on. It takes those that begin within size bytes.
func (s *scanner) mark(from, size int) {
	last := min(from+size, len(s.text)) - 1
	s.marked = last + bytes.IndexByte(s.text[last:], '\n') + 1
	from &^= jsontext.Block - 1
	jsontext.MarkBlocks(s.marks[from/8:], s.text[from:s.marked+jsontext.Block-1])
}

func (s *scanner) bytes(v span) []byte { return s.text[v.start:v.end()] }

// body is the text between a string's quotes.
func (s *scanner) body(v span) []byte { return s.text[v.start+1 : v.end()-1] }

func (s *scanner) pointers() (text, marks unsafe.Pointer) {
	return unsafe.Pointer(unsafe.SliceData(s.text)), unsafe.Pointer(unsafe.SliceData(s.marks))
}

func byteAt(base unsafe.Pointer, i int) byte { return *(*byte)(unsafe.Add(base, i)) }

// wordAt needs a little-endian processor that loads from any address, as amd64 and arm64 are.
func wordAt(base unsafe.Pointer, i int) uint64 { return *(*uint64)(unsafe.Add(base, i)) }

// nextMark finds the first marked byte from i on. If none is within reach it
// returns i+56, which has then not been looked at.
func nextMark(marks unsafe.Pointer, i int) int {
	return i + bits.TrailingZeros64(wordAt(marks, i>>3)>>(uint(i)&7)|1<<56)
}

// digitRun counts the digits that word starts with, up to 8.
func digitRun(word uint64) int {
	const ones = 0x0101010101010101
	// A carry can only spoil bytes after one that is not a digit.
	return bits.TrailingZeros64(((word+0x46*ones)|(word-0x30*ones))&(0x80*ones)) >> 3
}

func isDigit(c byte) bool { return c-'0' < 10 }

func skipSpace(text unsafe.Pointer, i int) int {
	for c := byteAt(text, i); c == ' ' || c == '\t' || c == '\r'; c = byteAt(text, i) {
		i++
	}
	return i
}

// value scans the value that starts at i, inside depth containers.
func (s *scanner) value(i, depth int) (end int, k kind) {
	text, _ := s.pointers()
	word := wordAt(text, i)
	switch c := byte(word); {
	case c == '"':
		return s.stringRest(i + 1)
	case isDigit(c) || c == '-':
		return s.number(i)
	case c == '{' || c == '[':
		return s.container(i, depth+1)
	case uint32(word) == trueWord:
		return i + 4, literalTrue
	case uint32(word) == nullWord:
		return i + 4, null
	case word&(1<<40-1) == falseWord:
		return i + 5, literalFalse
	}
	return malformed, absent
}

// stringRest scans a string from i, which is inside it and not inside an escape.
func (s *scanner) stringRest(i int) (end int, k kind) {
	text, marks := s.pointers()
	for k = plainString; ; {
		i = nextMark(marks, i)
		switch c := byteAt(text, i); {
		case c == '"':
			return i + 1, k
		case c == '\\':
			k = otherString
			if letter := byteAt(text, i+1); jsontext.Escaped[letter] != 0 {
				i += 2
			} else if letter == 'u' && jsontext.Hex4((*[4]byte)(unsafe.Add(text, i+2))) >= 0 {
				i += 6
			} else {
				return malformed, absent
			}
		case c >= 0x80:
			k = otherString
			for i++; byteAt(text, i) >= 0x80; {
				i++
			}
		case c < ' ':
			return malformed, absent
		}
	}
}

func skipDigits(text unsafe.Pointer, i int) int {
	for {
		n := digitRun(wordAt(text, i))
		if i += n; n < 8 {
			return i
		}
	}
}

func (s *scanner) number(i int) (end int, k kind) {
	text, _ := s.pointers()
	if byteAt(text, i) == '-' {
		i++
	}
	end, k = skipDigits(text, i), integer
	if end == i || end > i+1 && byteAt(text, i) == '0' {
		return malformed, absent
	}
	if byteAt(text, end) == '.' {
		i = end + 1
		if end, k = skipDigits(text, i), otherNumber; end == i {
			return malformed, absent
		}
	}
	if byteAt(text, end)|0x20 == 'e' {
		i = end + 1
		if sign := byteAt(text, i); sign == '+' || sign == '-' {
			i++
		}
		if end, k = skipDigits(text, i), otherNumber; end == i {
			return malformed, absent
		}
	}
	return end, k
}

// container scans the object or array that opens at i and is itself at the given depth.
func (s *scanner) container(i, depth int) (end int, k kind) {
	if depth > records.MaxDepth {
		return tooDeep, absent
	}
	text, marks := s.pointers()
	k = plainContainer
	skip := func(i int) int {
		if byteAt(text, i) > ' ' {
			return i
		}
		k = otherContainer
		return skipSpace(text, i)
	}
	closer := byteAt(text, i) + 2 // '{' to '}', '[' to ']'
	if i = skip(i + 1); byteAt(text, i) == closer {
		return i + 1, k
	}
	// Keys and values take turns in an object, so one loop reads both.
	for wantKey := closer == '}'; ; i = skip(i + 1) {
		isString := byteAt(text, i) == '"'
		if wantKey && !isString {
			return malformed, absent
		}
		if quote := nextMark(marks, i+1); isString && byteAt(text, quote) == '"' {
			i = quote + 1
		} else {
			var inner kind
			if i, inner = s.value(i, depth); i < 0 {
				return i, absent
			}
			if inner == otherString || inner == otherContainer {
				k = otherContainer
			}
		}
		i = skip(i)
		switch c := byteAt(text, i); {
		case wantKey && c == ':':
			wantKey = false
		case !wantKey && c == ',':
			wantKey = closer == '}'
		case !wantKey && c == closer:
			return i + 1, k
		default:
			return malformed, absent
		}
	}
}
