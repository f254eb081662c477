package records

import (
	"bytes"
	"strings"
)

const bom = "\xef\xbb\xbf"

func hasBOM(in []byte) bool { return len(in) >= len(bom) && string(in[:len(bom)]) == bom }

// isPartOfBOM reports whether more input could complete in to a byte order mark.
func isPartOfBOM(in []byte) bool { return len(in) < len(bom) && string(in) == bom[:len(in)] }

// isBlank reports whether b is JSON white space other than a newline.
func isBlank(b byte) bool { return b == ' ' || b == '\t' || b == '\r' }

func indentOf(line []byte) int { return len(line) - len(bytes.TrimLeft(line, " \t\r")) }

func trimRight(text []byte) []byte {
	for len(text) > 0 && (isBlank(text[len(text)-1]) || text[len(text)-1] == '\n') {
		text = text[:len(text)-1]
	}
	return text
}

// appendOneLine appends a record without the white space between its tokens.
// The result is valid JSON only if the record was.
func appendOneLine(dst, record []byte) []byte {
	const punctuation = `{}[],:"`
	var prev byte = ','
	spaced := false
	for i := 0; i < len(record); i++ {
		b := record[i]
		if isBlank(b) || b == '\n' {
			spaced = true
			continue
		}
		if spaced && strings.IndexByte(punctuation, prev) < 0 && strings.IndexByte(punctuation, b) < 0 {
			dst = append(dst, ' ') // "1 2" must not become "12"
		}
		prev, spaced = b, false
		if b != '"' {
			dst = append(dst, b)
			continue
		}
		end := stringEnd(record, i)
		dst = appendWithoutNewlines(dst, record[i:end])
		i = end - 1
	}
	return dst
}

// stringEnd returns the index after the string that opens at text[start], or len(text).
func stringEnd(text []byte, start int) int {
	for i := start + 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
	return len(text)
}

// appendWithoutNewlines turns newlines into tabs, which JSON allows and forbids in the same places.
func appendWithoutNewlines(dst, text []byte) []byte {
	for {
		line, rest, found := bytes.Cut(text, []byte{'\n'})
		dst = append(dst, line...)
		if !found {
			return dst
		}
		dst, text = append(dst, '\t'), rest
	}
}
