package kinesis

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/deliver-logs/deliver/internal/destination"
	"github.com/deliver-logs/deliver/internal/egress"
)

// A reply fails whole records or the whole request, never blames a row for good, and gets no text into a reason.
func FuzzReplies(f *testing.F) {
	f.Add([]byte(`{"Records":[{"SequenceNumber":"1"},{"ErrorCode":"Hunter2","ErrorMessage":"Hunter2"}]}`))
	f.Add([]byte(`{"__type":"Hunter2#ThrottlingException","message":"Hunter2"}`))
	f.Fuzz(func(t *testing.T, reply []byte) {
		for _, failure := range []*destination.Error{
			judge([]record{{rows: 1}, {rows: 2}}, reply), classify(&egress.Error{Status: http.StatusBadRequest}, reply),
		} {
			if failure == nil {
				continue
			}
			var rows []int
			for _, row := range failure.Rows {
				rows = append(rows, row.Row)
			}
			text := fmt.Sprintf("%+v", *failure)
			if !slices.Contains([]string{"[]", "[0]", "[1 2]", "[0 1 2]"}, fmt.Sprint(rows)) ||
				strings.Contains(text, string(destination.Refused)) || strings.Contains(text, "Hunter2") {
				t.Fatal(text)
			}
		}
	})
}
