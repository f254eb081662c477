package jsontext

import (
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// AppendQuoted appends UTF-8 text as a JSON string, escaping only what must be escaped.
func AppendQuoted(dst, text []byte) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	copied := 0
	for i, c := range text {
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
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

var (
	escapeLetters = [256]byte{'"': '"', '\\': '\\', '\b': 'b', '\f': 'f', '\n': 'n', '\r': 'r', '\t': 't'}
	// Escaped gives the byte that a backslash and one letter stand for, or 0.
	Escaped = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}
)

// AppendUnescaped appends the text between a string's quotes, whose escapes
// must be well formed. Bytes that are not UTF-8, and lone surrogates, become U+FFFD.
func AppendUnescaped(dst, body []byte) (_ []byte, replaced int) {
	for len(body) > 0 {
		run := 0
		for run < len(body) && body[run] != '\\' {
			run++
		}
		var n int
		dst, n = AppendRepaired(dst, body[:run])
		replaced += n
		body = body[run:]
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
	unit := func(b []byte) rune {
		n, _ := strconv.ParseUint(string(b[2:6]), 16, 16)
		return rune(n)
	}
	r, rest = unit(body), body[6:]
	if utf16.IsSurrogate(r) && len(rest) >= 6 && rest[0] == '\\' && rest[1] == 'u' {
		if pair := utf16.DecodeRune(r, unit(rest)); pair != utf8.RuneError {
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
