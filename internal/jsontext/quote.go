package jsontext

import (
	"bytes"
	"encoding/binary"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// AppendQuoted appends UTF-8 text as a JSON string, escaping only what must be escaped.
func AppendQuoted(dst, text []byte) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	copied := 0
	for i := 0; i < len(text); i++ {
		for i+8 < len(text) && !needsEscape(binary.LittleEndian.Uint64(text[i:])) {
			i += 8
		}
		for i < len(text) && text[i] >= ' ' && escapeLetters[text[i]] == 0 {
			i++
		}
		if i == len(text) {
			break
		}
		c := text[i]
		dst = append(dst, text[copied:i]...)
		copied = i + 1
		if letter := escapeLetters[c]; letter != 0 {
			dst = append(dst, '\\', letter)
		} else {
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		}
	}
	return append(append(dst, text[copied:]...), '"')
}

func needsEscape(word uint64) bool {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	return ((word-' '*ones)|(word^'"'*ones-ones)|(word^'\\'*ones-ones))&^word&highs != 0
}

// hexDigits has each digit's value, and is negative for other bytes.
var hexDigits = func() (values [256]int8) {
	for c := range values {
		values[c] = int8(max(strings.IndexByte("0123456789abcdef", byte(c)), strings.IndexByte("0123456789ABCDEF", byte(c))))
	}
	return values
}()

// Hex4 reads the four digits of a \u escape. It is negative if they are not that.
func Hex4(digits *[4]byte) rune {
	return rune(hexDigits[digits[0]])<<12 | rune(hexDigits[digits[1]])<<8 | rune(hexDigits[digits[2]])<<4 | rune(hexDigits[digits[3]])
}

var (
	escapeLetters = [256]byte{'"': '"', '\\': '\\', '\b': 'b', '\f': 'f', '\n': 'n', '\r': 'r', '\t': 't'}
	// Escaped gives the byte that a backslash and one letter stand for, or 0.
	Escaped = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}
)

// AppendUnescaped appends the text between a string's quotes, whose escapes
// must be well formed. Bytes that are not UTF-8, and lone surrogates, become U+FFFD.
func AppendUnescaped(dst, body []byte) (_ []byte, replaced int) {
	// Escapes are ASCII, so repairing first cannot change them.
	if !utf8.Valid(body) {
		body, replaced = AppendRepaired(nil, body)
	}
	for len(body) > 0 {
		if body[0] != '\\' {
			run := bytes.IndexByte(body, '\\')
			if run < 0 {
				run = len(body)
			}
			dst, body = AppendShort(dst, body[:run]), body[run:]
		}
		switch {
		case len(body) == 0:
		case body[1] != 'u':
			dst, body = append(dst, Escaped[body[1]]), body[2:]
		default:
			var r rune
			if r, body = unescapeRune(body); utf16.IsSurrogate(r) {
				replaced++
			}
			dst = utf8.AppendRune(dst, r)
		}
	}
	return dst, replaced
}

// unescapeRune reads a \u escape, or two that form a surrogate pair.
func unescapeRune(body []byte) (r rune, rest []byte) {
	r, rest = Hex4((*[4]byte)(body[2:])), body[6:]
	if utf16.IsSurrogate(r) && len(rest) >= 6 && rest[0] == '\\' && rest[1] == 'u' {
		if pair := utf16.DecodeRune(r, Hex4((*[4]byte)(rest[2:]))); pair != utf8.RuneError {
			return pair, rest[6:]
		}
	}
	return r, rest
}

// AppendRepaired appends text with U+FFFD for each byte that is not UTF-8.
func AppendRepaired(dst, text []byte) (_ []byte, replaced int) {
	if utf8.Valid(text) {
		return append(dst, text...), 0
	}
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if r == utf8.RuneError && size == 1 {
			replaced++
		}
		dst, text = utf8.AppendRune(dst, r), text[size:]
	}
	return dst, replaced
}

// AppendCompact appends valid JSON without the whitespace between its tokens,
// and with its UTF-8 repaired. Escapes and numbers stay as they were written.
func AppendCompact(dst, value []byte) (_ []byte, replaced int) {
	for i := 0; i < len(value); i++ {
		switch c := value[i]; {
		case c == '"':
			start := i
			for i++; value[i] != '"'; i++ {
				if value[i] == '\\' {
					i++
				}
			}
			var n int
			dst, n = AppendRepaired(dst, value[start:i+1])
			replaced += n
		case c > ' ':
			dst = append(dst, c)
		}
	}
	return dst, replaced
}
