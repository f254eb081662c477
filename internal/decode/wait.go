package decode

import (
	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/jsontext"
)

// kinds has a bit for each kind.
type kinds uint16

const nulls kinds = 1<<absent | 1<<null

// asWritten has, for a field's type, the kinds that always fit it and that print as they were written.
func asWritten(t dataset.Type) kinds {
	switch t {
	case dataset.String:
		return nulls | 1<<plainString
	case dataset.Int:
		return nulls | 1<<integer // but see canWait
	case dataset.Bool:
		return nulls | 1<<literalTrue | 1<<literalFalse
	case dataset.Object:
		return nulls | 1<<plainContainer
	}
	return 1 << absent
}

// postpone puts off converting an empty column, which is never needed if no record has its key, or if it is only copied.
func (c *column) postpone(use use) {
	if c.waitsFor, c.bounds = 1<<absent, c.bounds[:0]; use == copied {
		c.waitsFor = asWritten(c.field.Type)
	}
}

func (c *column) unseen() bool { return c.waitsFor != 0 && c.seen&^(1<<absent) == 0 }

// canWait notes the cells that are new since the last call, and reports whether the column can still be put off.
func (c *column) canWait(s *scanner, in cells) bool {
	if c.waitsFor == 0 {
		return false
	}
	i, rows := in.first+c.length*in.stride, len(in.spans)/in.stride
	if c.unseen() {
		for i < len(in.spans) && in.spans[i].kind() == absent {
			i += in.stride
		}
		if c.length = rows; i >= len(in.spans) {
			return true
		}
		i, c.length = in.first, 0
	}

	c.bounds = jsontext.Grow(c.bounds, 2*(rows-c.length))[:2*rows]
	bounds, seen := c.bounds, c.seen
	text, _ := s.pointers()
	for row := c.length; row < rows; row, i = row+1, i+in.stride {
		v := in.spans[i]
		bounds[2*row], bounds[2*row+1] = int32(v.start), int32(v.end())
		seen |= 1 << v.kind()
		if v.kind() <= null {
			c.nulls = append(c.nulls, int32(row))
		} else if v.kind() == integer && (v.size() > 18 || uint16(wordAt(text, int(v.start))) == '-'|'0'<<8) {
			return false // 19 digits may not fit, and -0 prints as 0
		}
	}
	c.length, c.seen = rows, seen
	return seen&^c.waitsFor == 0
}
