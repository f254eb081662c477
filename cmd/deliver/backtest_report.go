package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/deliver-logs/deliver/internal/backtest"
)

// shownFields is how many of the largest fields a report lists. --json has them all.
const shownFields = 15

func describeBacktest(r *backtest.Report) string {
	if r.Records == 0 {
		return fmt.Sprintf("There are no records of %s to test on.\n", r.Dataset)
	}
	var text strings.Builder
	fmt.Fprintf(&text, "Records of %s: %s, of %s", r.Dataset, humanize.Comma(r.Records), sizeText(r.Bytes))
	if !r.From.IsZero() {
		fmt.Fprintf(&text, ", from %s to %s", r.From.Format(time.RFC3339), r.To.Format(time.RFC3339))
	}
	if r.StoppedBy != "" {
		fmt.Fprintf(&text, " (there are more, past the limit on %s)", r.StoppedBy)
	}
	text.WriteString(".\n")
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	writeTotals(table, r)
	writeHeldCauses(table, r.After.HeldFor)
	writeFields(table, r.Fields)
	writeTagged(table, r.Tagged)
	_ = table.Flush() // a Builder takes everything
	return text.String()
}

func sizeText(bytes int64) string { return humanize.Bytes(uint64(bytes)) }

func writeRow(table io.Writer, cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		if count, ok := cell.(int64); ok {
			cell = humanize.Comma(count)
		}
		texts[i] = printable(fmt.Sprint(cell))
	}
	fmt.Fprintln(table, strings.Join(texts, "\t"))
}

func writeTotals(table io.Writer, r *backtest.Report) {
	was, is, changes := r.Before, r.After, r.Changes
	fmt.Fprintln(table, "\n\tBEFORE\tAFTER\tNEWLY")
	writeRow(table, "passed", was.Passed, is.Passed, changes.NewlyPassed)
	writeRow(table, "dropped", was.Filtered, is.Filtered, changes.NewlyDropped)
	writeRow(table, "  only by NULL", was.FilteredByNull, is.FilteredByNull, "-")
	writeRow(table, "held", was.Held, is.Held, changes.NewlyHeld)
	writeRow(table, "rewritten", "-", "-", changes.Rewritten)
	writeRow(table, "rows", was.Rows, is.Rows, "-")
	growth := "-"
	if was.Bytes > 0 {
		growth = fmt.Sprintf("%+.1f%%", 100*float64(is.Bytes-was.Bytes)/float64(was.Bytes))
	}
	writeRow(table, "bytes", sizeText(was.Bytes), sizeText(is.Bytes), growth)
}

func writeHeldCauses(table io.Writer, causes []backtest.HeldCause) {
	if len(causes) > 0 {
		fmt.Fprintln(table, "\nHELD AFTER\tFIELD\tREASON")
	}
	for _, cause := range causes {
		writeRow(table, cause.Records, cmp.Or(cause.Field, "-"), cause.Reason)
	}
}

func writeFields(table io.Writer, fields []backtest.FieldBytes) {
	if len(fields) > 0 {
		fmt.Fprintln(table, "\nOUTPUT\tBEFORE\tAFTER")
	}
	var rest backtest.FieldBytes
	for i, field := range fields {
		if i < shownFields {
			writeRow(table, field.Name, sizeText(field.Before), sizeText(field.After))
		} else {
			rest.Before, rest.After = rest.Before+field.Before, rest.After+field.After
		}
	}
	if len(fields) > shownFields {
		writeRow(table, fmt.Sprintf("(%d more)", len(fields)-shownFields), sizeText(rest.Before), sizeText(rest.After))
	}
}

func writeTagged(table io.Writer, fields []backtest.TaggedField) {
	if len(fields) > 0 {
		fmt.Fprintln(table, "\nTAGGED\tTAG\tVALUES\tUNCHANGED BEFORE\tUNCHANGED AFTER\tIN")
	}
	unchanged := func(e backtest.Exposure) string {
		if e.IPv6 == 0 {
			return humanize.Comma(e.Unchanged)
		}
		return fmt.Sprintf("%s (%s IPv6)", humanize.Comma(e.Unchanged), humanize.Comma(e.IPv6))
	}
	for _, f := range fields {
		writeRow(table, f.Field, strings.Join(f.Tags, ","), f.Values, unchanged(f.Before), unchanged(f.After), cmp.Or(strings.Join(f.After.Outputs, ", "), "-"))
	}
}
