package decode

import "unsafe"

// A member is an undeclared key of a record, and its value.
type member struct {
	key   *undeclaredKey // nil once a later duplicate has replaced it
	value span
}

// scanRecord validates the line at i and notes where the values of the layout's
// fields lie. It returns the position of the line's '\n', and the tally of its keys.
func (d *Decoder) scanRecord(i int, row []span) (end int, keys tally) {
	s := &d.scanner
	text, marks := s.pointers()
	d.recordSerial++
	// Predictions change only here, so for two records in 64 skim leaves all surprises to this loop.
	recent := &d.keys.recent
	if d.recordSerial%64 < 2 {
		recent = nil
	}
	for previous := &d.keys.start; ; {
		if canSkim && previous.next.skim != skimNever {
			var skimmed tally
			previous, i, skimmed = skim(text, marks, unsafe.SliceData(row), recent, previous, i)
			keys += skimmed
		}
		if uint16(wordAt(text, i)) == '}'|'\n'<<8 && keys > 0 {
			return i + 1, keys
		}
		l := previous.next
		if l.matches(text, i) && l.tailMatches(s.text, i) {
			i += l.size
		} else if l, i = d.unexpected(previous, i); l == nil {
			return i, keys
		}
		previous = l

		// The commonest values are read in place; a call would cost as much again.
		start, k := i, plainString
		word := wordAt(text, i)
		if byte(word) == '"' {
			if i = nextMark(marks, i+1); byteAt(text, i) == '"' {
				i++
			} else {
				i, k = s.stringRest(i)
			}
		} else if n := digitRun(word); n > 0 && byteAt(text, i+n) == ',' && (n == 1 || byte(word) != '0') {
			i, k = i+n, integer
		} else {
			start = skipSpace(text, i)
			i, k = s.value(start, 1)
		}
		if i < 0 {
			return i, 0
		}

		if keys += l.tally; l.slot >= 0 {
			row[l.slot] = newSpan(start, i, k)
		} else if l.undeclared != nil {
			d.carry(l.undeclared, newSpan(start, i, k))
		}
	}
}

// unexpected reads what follows a value when it is not the predicted lead. It
// returns a lead and its value's position, or nil and the end of the line.
func (d *Decoder) unexpected(previous *lead, from int) (l *lead, value int) {
	s := &d.scanner
	text, marks := s.pointers()
	// Most leads are a separator, perhaps a space, a plain key and a colon.
	recent := &d.keys.recent[sketch(text, from, nextMark(marks, from+len(`, "`)))]
	if l = *recent; l == nil || !l.matches(text, from) || !l.tailMatches(s.text, from) || l.opens != (previous == &d.keys.start) {
		if l, value = d.parseLead(previous, from); l == nil || d.keys.full() {
			return l, value
		}
		*recent = l
	}
	previous.followedBy(l, d.recordSerial)
	return l, from + l.size
}

// parseLead is unexpected for a lead that has not been met lately.
func (d *Decoder) parseLead(previous *lead, from int) (_ *lead, value int) {
	s := &d.scanner
	text, _ := s.pointers()
	i := skipSpace(text, from)
	separator := byte(',')
	if previous == &d.keys.start {
		separator = '{'
	}
	opened := byteAt(text, i) == separator
	if opened {
		i = skipSpace(text, i+1)
	}
	// An object closes after a value, or straight after it opened.
	if byteAt(text, i) == '}' && opened == (separator == '{') {
		if i = skipSpace(text, i+1); byteAt(text, i) == '\n' {
			return nil, i
		}
		return nil, malformed
	}
	if !opened || byteAt(text, i) != '"' {
		return nil, malformed
	}
	keyEnd, _ := s.stringRest(i + 1)
	if keyEnd < 0 {
		return nil, malformed
	}
	colon := skipSpace(text, keyEnd)
	if byteAt(text, colon) != ':' {
		return nil, malformed
	}
	value = skipSpace(text, colon+1)
	return d.keys.find(s.text[from:value], s.text[i+1:keyEnd-1]), value
}

func (d *Decoder) carry(key *undeclaredKey, value span) {
	if key.shadowed || d.crowded() {
		return
	}
	if key.record == d.recordSerial {
		d.members[key.member].key = nil
	}
	key.record, key.member = d.recordSerial, len(d.members)
	d.members = append(d.members, member{key, value})
}
