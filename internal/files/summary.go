package files

import (
	"fmt"
	"io"

	"github.com/dustin/go-humanize"

	"github.com/deliver-logs/deliver/internal/transform"
)

const heldShown = 5

// A Summary accounts for a run. It holds no value of any record.
type Summary struct {
	transform.Counts
	BytesIn, BytesOut int64 // uncompressed
	BytesCompressed   int64 // of the output; 0 if it is not compressed
	FirstHeld         []HeldRecord
}

// A HeldRecord says where a held record is, and why it was held.
type HeldRecord struct {
	File          string
	Line          int64
	IsMessage     bool // Line counts Cap'n Proto messages
	Field, Reason string
}

func (s *Summary) noteHeld(h HeldRecord) {
	if len(s.FirstHeld) < heldShown {
		s.FirstHeld = append(s.FirstHeld, h)
	}
}

// Print writes the summary for a person to read.
func (s *Summary) Print(w io.Writer) {
	size := func(n int64) string { return humanize.Bytes(uint64(n)) }
	out := size(s.BytesOut)
	if s.BytesCompressed > 0 {
		out += ", " + size(s.BytesCompressed) + " compressed"
	}
	fmt.Fprintf(w, "in:       %s (%s)\n", counted(s.Read, "record"), size(s.BytesIn))
	fmt.Fprintf(w, "out:      %s (%s)\n", counted(s.Rows, "record"), out)
	fmt.Fprintf(w, "filtered: %s (%s by NULL)\n", humanize.Comma(s.Filtered), humanize.Comma(s.FilteredByNull))
	fmt.Fprintf(w, "seen:     %s", counted(s.UndeclaredKeys, "undeclared key"))
	if s.InvalidUTF8 > 0 {
		fmt.Fprintf(w, ", %s", counted(s.InvalidUTF8, "invalid UTF-8 sequence"))
	}
	fmt.Fprintf(w, "\nheld:     %s\n", humanize.Comma(s.Held))
	for _, h := range s.FirstHeld {
		if h.Field != "" {
			h.Reason = h.Field + ": " + h.Reason
		}
		unit := "line"
		if h.IsMessage {
			unit = "message"
		}
		fmt.Fprintf(w, "  %s, %s %d: %s\n", h.File, unit, h.Line, h.Reason)
	}
	if more := s.Held - int64(len(s.FirstHeld)); more > 0 {
		fmt.Fprintf(w, "  and %s more\n", humanize.Comma(more))
	}
}

func counted(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(n) + " " + noun
}
