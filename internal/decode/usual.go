package decode

import (
	"bytes"
	"unsafe"

	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/jsontext"
)

// appendUsual appends cells from i on while they are of the kind that their field usually has, and
// returns where it stopped.
func (c *column) appendUsual(s *scanner, in cells, i int) int {
	switch t, k := c.field.Type, in.spans[i].kind(); {
	case t == dataset.String && k == plainString:
		return c.appendTexts(s.text, in, i, k, len(`"`))
	case t == dataset.Object && k == plainContainer:
		return c.appendTexts(s.text, in, i, k, 0)
	case t == dataset.String && k == wireASCII:
		return c.appendTexts(s.messages, in, i, k, 0)
	case t == dataset.Int && k == integer:
		return c.appendIntegers(s, in, i)
	case t == dataset.Timestamp && k == plainString:
		return c.appendTimes(s, in, i)
	case (t == dataset.Int || t == dataset.Timestamp) && k == wireWords:
		for ; i < len(in.spans) && in.spans[i].kind() == wireWords; i += in.stride {
			c.words, c.length = append(c.words, s.word(in.spans[i])), c.length+1
		}
	}
	return i
}

// appendTexts copies values of one kind as they are, less some bytes at each end. The source must have padding.
func (c *column) appendTexts(source []byte, in cells, i int, k kind, trim int) int {
	count, size := 0, 0
	for j := i; j < len(in.spans) && in.spans[j].kind() == k; j += in.stride {
		count, size = count+1, size+in.spans[j].size()-2*trim
	}
	end := len(c.text)
	c.text = jsontext.Grow(c.text, size+jsontext.Padding)[:end+size]
	c.offsets = jsontext.Grow(c.offsets, count)[:len(c.offsets)+count]
	c.length += count

	from, to := unsafe.Add(unsafe.Pointer(unsafe.SliceData(source)), trim), unsafe.Pointer(unsafe.SliceData(c.text))
	offsets := c.offsets[len(c.offsets)-count:]
	for j := range offsets {
		v := in.spans[i]
		size := v.size() - 2*trim
		jsontext.CopyPadded(unsafe.Add(to, end), unsafe.Add(from, v.start), size)
		end += size
		offsets[j] = int32(end)
		i += in.stride
	}
	return i
}

func (c *column) appendIntegers(s *scanner, in cells, i int) int {
	text, _ := s.pointers()
	for ; i < len(in.spans) && in.spans[i].kind() == integer; i += in.stride {
		v := in.spans[i]
		word := wordAt(text, int(v.start))
		if byte(word) == '-' || v.size() > 16 {
			break
		}
		var n int64
		if extra := v.size() - 8; extra <= 0 {
			n = eightDigits(word, v.size())
		} else {
			n = eightDigits(word, extra)*1e8 + eightDigits(wordAt(text, v.end()-8), 8)
		}
		c.words, c.length = append(c.words, n), c.length+1
	}
	return i
}

// eightDigits reads the first n bytes of a word, from 1 to 8, as digits: pairs of them, then fours, then all.
func eightDigits(word uint64, n int) int64 {
	word = word & 0x0f0f0f0f0f0f0f0f << (uint(64-8*n) & 63)
	word = (word*10 + word>>8) & 0x00ff00ff00ff00ff
	word = (word*100 + word>>16) & 0x0000ffff0000ffff
	return int64(uint32(word*10000 + word>>32))
}

func (c *column) appendTimes(s *scanner, in cells, i int) int {
	// Neighbouring records often share their time.
	var text []byte
	var instant int64
	var ok bool
	for ; i < len(in.spans) && in.spans[i].kind() == plainString; i += in.stride {
		if next := s.body(in.spans[i]); text == nil || !bytes.Equal(next, text) {
			if instant, ok = ParseTime(next); !ok {
				break
			}
			text = next
		}
		c.words, c.length = append(c.words, instant), c.length+1
	}
	return i
}
