package sqltest

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// maxMismatches bounds the rows that one failure shows.
const maxMismatches = 5

// normalRows rewrites JSON values so that spacing, escapes and the order of keys make no difference.
// Numbers stay as they are written: rounding them would hide a wrong last digit.
func normalRows(text string) (rows []string, err error) {
	decoder := jsontext.NewDecoder(strings.NewReader(text))
	for {
		value, err := decoder.ReadValue()
		if errors.Is(err, io.EOF) {
			return rows, nil
		} else if err != nil {
			return nil, errors.New(strings.TrimPrefix(err.Error(), "jsontext: "))
		}
		value = value.Clone()
		if err := value.Canonicalize(jsontext.CanonicalizeRawInts(false), jsontext.CanonicalizeRawFloats(false)); err != nil {
			return nil, err
		}
		rows = append(rows, string(value))
	}
}

func describeMismatch(want, got []string) string {
	var text strings.Builder
	if len(want) != len(got) {
		fmt.Fprintf(&text, "there are %d rows, not %d\n", len(got), len(want))
	}
	row := func(rows []string, i int) string {
		if i < len(rows) {
			return rows[i]
		}
		return "(none)"
	}
	for i, shown := 0, 0; i < max(len(want), len(got)) && shown < maxMismatches; i++ {
		if row(want, i) != row(got, i) {
			fmt.Fprintf(&text, "row %d:\n  want %s\n  got  %s\n", i+1, row(want, i), row(got, i))
			shown++
		}
	}
	return text.String()
}
