package encode

import "bytes"

// A Syntax is how values are written.
type Syntax uint8

// The syntaxes.
const (
	JSON  Syntax = iota
	CSV          // strings in quotes, NULL as nothing, and nested values as JSON text
	Cells        // binary, for Parquet: see Cell
)

// A Format is how a record's keys become a row. The zero value is NDJSON.
type Format struct {
	Syntax Syntax
	// Punctuation is the syntax's own if nil.
	Punctuation *Punctuation
	// Template, if not nil, takes the place of the delimited fields.
	Template []Token

	OmitNulls        bool // of top-level JSON keys
	StringifyObjects bool // JSON objects print as strings
	KeepFormulas     bool // CSV strings that a spreadsheet would run are left as they are
	OneLine          bool // line breaks in CSV strings print as \n and \r
	Defuse           bool // see the function
}

// Punctuation is the text around and between a row's fields.
type Punctuation struct {
	// RecordDelimiter begins every row. Whoever joins rows takes it off the first.
	RecordDelimiter                            string
	RecordPrefix, FieldDelimiter, RecordSuffix string
}

// Punctuation returns the usual one for a text syntax.
func (s Syntax) Punctuation() Punctuation {
	if s == CSV {
		return Punctuation{FieldDelimiter: ",", RecordSuffix: "\n"}
	}
	return Punctuation{RecordPrefix: "{", FieldDelimiter: ",", RecordSuffix: "}\n"}
}

// A Token is a piece of a template: text, or else the value of the key that Field names.
type Token struct{ Text, Field string }

// Defuse turns each "${" into "x{", in place, so that Log4j will not expand it (CVE-2021-44228).
// JSON that is passed through keeps its escapes, so either character may be written as one.
func Defuse(text []byte) {
	replaceBeforeBrace(text, "$", "x")
	replaceBeforeBrace(text, `\u0024`, `\u0078`)
}

func replaceBeforeBrace(text []byte, old, sameLength string) {
	for {
		i := bytes.Index(text, []byte(old))
		if i < 0 {
			return
		}
		if beginsWithBrace(text[i+len(old):]) {
			copy(text[i:], sameLength)
		}
		text = text[i+len(old):]
	}
}

// beginsWithBrace allows for JSON inside a string, where each backslash is doubled.
func beginsWithBrace(text []byte) bool {
	if escape := bytes.TrimLeft(text, `\`); len(escape) < len(text) {
		return bytes.HasPrefix(escape, []byte("u007b")) || bytes.HasPrefix(escape, []byte("u007B"))
	}
	return len(text) > 0 && text[0] == '{'
}
