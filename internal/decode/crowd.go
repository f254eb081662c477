package decode

import (
	"bytes"
	"hash/maphash"
	"iter"

	"github.com/deliver-logs/deliver/internal/jsontext"
)

const maxMembers = 1 << 14

// crowded reports whether the record being scanned has more keys than the decoder keeps track of.
func (d *Decoder) crowded() bool { return d.keys.full() || len(d.members) == maxMembers }

// keepCrowd reads a crowded record again for its count undeclared members, in eight bytes for each.
func (d *Decoder) keepCrowd(start, count int) {
	s, layout := &d.scanner, d.keys.layout
	var name, other []byte
	// An open-addressed table of where each name was written last. No key starts at 0.
	last := make([]int32, 2*count+1)
	entry := func() *int32 {
		for i := maphash.Bytes(leadSeed, name); ; i++ {
			at := &last[i%uint64(len(last))]
			if *at == 0 {
				return at
			}
			if other = s.appendKey(other[:0], int(*at)); bytes.Equal(name, other) {
				return at
			}
		}
	}
	for key := range s.members(start) {
		if name = s.appendKey(name[:0], key); layout.slot(string(name)) == undeclaredSlot && !layout.shadowed[string(name)] {
			*entry() = int32(key)
		}
	}
	for key, value := range s.members(start) {
		if name = s.appendKey(name[:0], key); int(*entry()) == key {
			var replaced int
			d.undeclared, replaced = s.appendJSON(appendLead(d.undeclared, name), value)
			d.batch.InvalidUTF8 += replaced
		}
	}
}

// appendLead appends `,"name":`.
func appendLead(dst, name []byte) []byte {
	return append(jsontext.AppendQuoted(append(dst, ','), name), ':')
}

// members yields where each key of a valid, non-empty record opens, and its value.
func (s *scanner) members(start int) iter.Seq2[int, span] {
	return func(yield func(int, span) bool) {
		text, _ := s.pointers()
		for i := skipSpace(text, start); byteAt(text, i) != '}'; {
			key := skipSpace(text, i+1)
			keyEnd, _ := s.stringRest(key + 1)
			value := skipSpace(text, skipSpace(text, keyEnd)+1)
			end, k := s.value(value, 1)
			if !yield(key, newSpan(value, end, k)) {
				return
			}
			i = skipSpace(text, end)
		}
	}
}

// appendKey appends the name of the key whose quote is at i.
func (s *scanner) appendKey(dst []byte, i int) []byte {
	end, _ := s.stringRest(i + 1)
	dst, _ = jsontext.AppendUnescaped(dst, s.text[i+1:end-1])
	return dst
}
