package decode

// A member is an undeclared key of a record, and its value.
type member struct {
	key   *undeclaredKey // nil once a later duplicate has replaced it
	value span
}

// scanRecord validates the line at i and notes where the values of the layout's
// fields lie. It returns the position of the line's '\n', and how many of its
// keys were declared and undeclared.
func (d *Decoder) scanRecord(i int, row []span) (end, declared, undeclared int) {
	s := &d.scanner
	text, marks := s.pointers()
	d.recordSerial++
	for previous := &d.keys.start; ; {
		l := previous.next
		if l.matches(text, i) && l.tailMatches(s.text, i) {
			i += l.size
		} else if l, i = d.unexpected(previous, i); l == nil {
			return i, declared, undeclared
		}
		previous = l

		// The commonest values are read in place; a call would cost as much again.
		start, k := i, plainString
		word := wordAt(text, i)
		if byte(word) == '"' {
			if i = nextMark(marks, i+1); byteAt(text, i) == '"' {
				i++
			} else if i = nextMark(marks, i); byteAt(text, i) == '"' {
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
			return i, 0, 0
		}

		switch {
		case l.slot >= 0:
			row[l.slot] = newSpan(start, i, k)
			declared++
		case l.slot == unreadSlot:
			declared++
		default:
			undeclared++
			if l.undeclared != nil {
				d.carry(l.undeclared, newSpan(start, i, k))
			}
		}
	}
}

// unexpected reads what follows a value when it is not the predicted lead. It
// returns a lead and its value's position, or nil and the end of the line.
func (d *Decoder) unexpected(previous *lead, from int) (*lead, int) {
	s := &d.scanner
	text, _ := s.pointers()
	if uint16(wordAt(text, from)) == '}'|'\n'<<8 && previous != &d.keys.start {
		return nil, from + 1
	}
	if l := previous.other; l.matches(text, from) && l.tailMatches(s.text, from) {
		previous.next, previous.other = l, previous.next
		return l, from + l.size
	}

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
	value := skipSpace(text, colon+1)
	l := d.keys.find(s.text[from:value], s.text[i+1:keyEnd-1])
	if !d.keys.full() {
		previous.next, previous.other = l, previous.next
	}
	return l, value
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
