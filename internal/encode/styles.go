package encode

import (
	"bytes"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/deliver-logs/deliver/internal/jsontext"
)

// bindAs is bind for a value that stands as a whole field.
func (b *binder) bindAs(style style, field arrow.Field, column arrow.Array) (values, error) {
	list, isList := column.(*array.List)
	_, isStruct := column.(*array.Struct)
	if style == asStringified && isList {
		// An array stays one, and its objects become strings.
		printList, err := b.bindList(style, list)
		return values{kind: printed, validity: validityOf(column), print: printList}, err
	}
	v, err := b.bind(field, column)
	switch {
	case style == asJSON:
	case isList || isStruct || v.kind == jsonText:
		json := v
		v.kind, v.print = printed, func(dst []byte, row int) []byte {
			return b.requote(style, json.appendValue(dst, row), len(dst))
		}
	case style == asCSV && (v.kind == markedText || v.kind == plainText && b.mayHaveFormula(&v)):
		text := v
		v.kind, v.print = printed, func(dst []byte, row int) []byte {
			from, to := text.offsets[row], text.offsets[row+1]
			isPlain := text.kind == plainText || !jsontext.AnyMarked(text.marks, int(from), int(to))
			return b.appendCSV(dst, text.data[from:to], isPlain)
		}
	}
	return v, err
}

// requote turns the JSON at the end of dst into a string of a style. Numbers and booleans stay bare.
func (b *binder) requote(style style, dst []byte, from int) []byte {
	switch json := dst[from:]; {
	case len(json) == 0:
	case json[0] == '{' || json[0] == '[':
		b.scratch = append(b.scratch[:0], json...)
		if style == asCSV {
			return b.appendCSV(dst[:from], b.scratch, false)
		}
		return jsontext.AppendQuoted(dst[:from], b.scratch)
	case json[0] == '"' && style == asCSV:
		b.scratch, _ = jsontext.AppendUnescaped(b.scratch[:0], json[1:len(json)-1])
		return b.appendCSV(dst[:from], b.scratch, false)
	}
	return dst
}

// appendCSV quotes text as RFC 4180 does. Plain text has no quote or control character.
func (b *binder) appendCSV(dst, text []byte, isPlain bool) []byte {
	dst = append(dst, '"')
	if !b.format.KeepFormulas && isFormula(text) {
		dst = append(dst, '\'')
	}
	if isPlain {
		return append(jsontext.AppendShort(dst, text), '"')
	}
	for _, c := range text {
		switch {
		case c == '"':
			dst = append(dst, '"', '"')
		case c == '\n' && b.format.OneLine:
			dst = append(dst, `\n`...)
		case c == '\r' && b.format.OneLine:
			dst = append(dst, `\r`...)
		default:
			dst = append(dst, c)
		}
	}
	return append(dst, '"')
}

// mayBeginFormula is true for the first byte of all that isFormula accepts.
var mayBeginFormula = [256]bool{'=': true, '+': true, '-': true, '@': true, '\t': true, '\r': true, '\n': true, ' ': true, 0xef: true}

// isFormula looks past spaces, which a spreadsheet may trim. A lone sign, as logs write for "none", is no formula.
func isFormula(text []byte) bool {
	if len(text) < 2 || !mayBeginFormula[text[0]] {
		return false
	}
	text = bytes.TrimLeft(text, " ")
	return bytes.IndexAny(text[:min(len(text), len("＝"))], "=+-@\t\r\n＝＋－＠") == 0
}

func (b *binder) mayHaveFormula(v *values) bool {
	if b.format.KeepFormulas {
		return false
	}
	for i, to := range v.offsets[1:] {
		if from := v.offsets[i]; to-from > 1 && mayBeginFormula[v.data[from]] {
			return true
		}
	}
	return false
}
