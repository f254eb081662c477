package backtest

import (
	"bytes"
	"sort"

	"github.com/tidwall/gjson"
)

// shortestEmbedded is the length of the shortest IP address. A shorter value would turn up inside
// others by chance, so it counts only where it stands alone.
const shortestEmbedded = len("1.1.1.1")

// separator is in no valid UTF-8, so no match spans it.
const separator = "\xff"

// outputText is every string, number and nested key in one record's rows, unescaped, for searching.
type outputText struct {
	text    []byte // each item is between separators
	outputs []outputSpan
	needle  []byte
}

type outputSpan struct {
	name string
	end  int
}

func (o *outputText) reset() { o.text, o.outputs = append(o.text[:0], separator...), o.outputs[:0] }

func (o *outputText) add(output string, value gjson.Result) {
	o.addItems(value)
	o.outputs = append(o.outputs, outputSpan{output, len(o.text)})
}

func (o *outputText) addItems(value gjson.Result) {
	switch value.Type {
	case gjson.String:
		o.text = append(append(o.text, value.Str...), separator...)
	case gjson.Number:
		o.text = append(append(o.text, value.Raw...), separator...)
	case gjson.JSON:
		for key, member := range value.ForEach {
			if key.Type == gjson.String {
				o.addItems(key)
			}
			o.addItems(member)
		}
	default:
	}
}

// find returns the first output that has the value in it.
func (o *outputText) find(value string) (output string, found bool) {
	o.needle = append(o.needle[:0], value...)
	if len(value) < shortestEmbedded {
		o.needle = append(append(append(o.needle[:0], separator...), value...), separator...)
	}
	for from := 0; ; {
		i := bytes.Index(o.text[from:], o.needle)
		if i < 0 {
			return "", false
		}
		start := from + i
		from = start + len(o.needle)
		// 10.0.0.1 is not in 10.0.0.12.
		if !o.splitsNumber(start) && !o.splitsNumber(from) {
			return o.outputs[sort.Search(len(o.outputs), func(i int) bool { return o.outputs[i].end >= from })].name, true
		}
	}
}

func (o *outputText) splitsNumber(at int) bool {
	isDigit := func(i int) bool { return i >= 0 && i < len(o.text) && '0' <= o.text[i] && o.text[i] <= '9' }
	return isDigit(at-1) && isDigit(at)
}
