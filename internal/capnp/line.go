package capnp

import (
	"bytes"
	"crypto/subtle"
	"io"
	"slices"
)

// Everything between intake and decoding finds records by their '\n'. So a message travels as
// a line: LinePrefix, then runs of its bytes. docs/log-format.md describes the form.

// LinePrefix opens a message's line, and has the form's version. No line cut from JSON starts with white space.
const LinePrefix = "\r\x01"

// BarePrefix opens a batch of messages that stand as they came, and not as lines. It spares a
// copy each way where a batch goes straight from its reader to its decoder, and is never stored.
const BarePrefix = "\r\x00"

const (
	// Pointers are full of '\n', so bytes are masked, and it is this rare one that ends a run.
	runEnd = 0xf7
	mask   = runEnd ^ '\n'

	runHeaderSize = 2
	maxRun        = 1<<13 - 1
	endedFlag     = 0x40
)

var masks = bytes.Repeat([]byte{mask}, maxRun)

// IsLine reports whether text starts with a message's line.
func IsLine(text []byte) bool {
	return len(text) >= len(LinePrefix) && string(text[:len(LinePrefix)]) == LinePrefix
}

// HasLine reports whether any of some lines may be a message.
func HasLine(lines []byte) bool { return bytes.Contains(lines, []byte(LinePrefix)) }

// AppendLine appends a message as a line.
func AppendLine(dst, message []byte) []byte {
	return append(AppendRuns(append(dst, LinePrefix...), message), '\n')
}

// AppendRuns appends the part of a line that stands for a piece of a message.
func AppendRuns(dst, piece []byte) []byte {
	for len(piece) > 0 {
		run, _, ended := bytes.Cut(piece[:min(len(piece), maxRun)], []byte{runEnd})
		high := 0x80 | byte(len(run)>>7)
		if piece = piece[len(run):]; ended {
			high, piece = high|endedFlag, piece[1:]
		}
		dst = appendMasked(append(dst, 0x80|byte(len(run)), high), run)
	}
	return dst
}

func appendMasked(dst, run []byte) []byte {
	size := len(dst)
	dst = slices.Grow(dst, len(run))[:size+len(run)]
	subtle.XORBytes(dst[size:], run, masks)
	return dst
}

// AppendMessage appends the message of a line without its '\n'. Of a line cut short it gives the whole runs.
func AppendMessage(dst, line []byte) []byte {
	dst, _ = undoRuns(dst, line[len(LinePrefix):])
	return dst
}

// undoRuns stops at a run that is not whole.
func undoRuns(dst, runs []byte) (_, rest []byte) {
	for len(runs) >= runHeaderSize {
		end := runHeaderSize + (int(runs[0]&0x7f) | int(runs[1]&0x3f)<<7)
		if end > len(runs) {
			break
		}
		if dst = appendMasked(dst, runs[runHeaderSize:end]); runs[1]&endedFlag != 0 {
			dst = append(dst, runEnd)
		}
		runs = runs[end:]
	}
	return dst, runs
}

// Originals takes lines, in pieces of any size, and writes records as they came:
// JSON unchanged, and messages in Cap'n Proto's own framing.
type Originals struct {
	W io.Writer

	inLine, inMessage bool
	pending, out      []byte
}

// Write implements io.Writer, with at most one write to W.
func (o *Originals) Write(lines []byte) (int, error) {
	o.out = o.out[:0]
	for piece := range bytes.Lines(lines) {
		ends := piece[len(piece)-1] == '\n'
		o.pending = append(o.pending, piece...)
		if !o.inLine && string(o.pending) == LinePrefix[:1] {
			continue
		}
		if !o.inLine {
			if o.inMessage = IsLine(o.pending); o.inMessage {
				o.pending = o.pending[len(LinePrefix):]
			}
		}
		var rest []byte
		if o.inMessage {
			o.out, rest = undoRuns(o.out, bytes.TrimSuffix(o.pending, []byte{'\n'}))
		} else {
			o.out = append(o.out, o.pending...)
		}
		if o.inLine = !ends; ends {
			rest = nil
		}
		o.pending = append(o.pending[:0], rest...)
	}
	if len(o.out) == 0 {
		return len(lines), nil
	}
	_, err := o.W.Write(o.out)
	return len(lines), err
}
