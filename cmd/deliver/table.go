package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/tidwall/gjson"
)

// A column of a table shows the value at a path, such as "ledger.read", in each item of a list.
type column struct {
	title, path string
	format      func(gjson.Result) string // nil for the value as it is
}

func col(title, path string) column { return column{title: title, path: path} }

func sizeCol(title, path string) column {
	return column{title, path, func(v gjson.Result) string { return humanize.Bytes(v.Uint()) }}
}

func timeCol(title, path string) column {
	return column{title, path, func(v gjson.Result) string { return v.Time().UTC().Format(time.RFC3339) }}
}

func secondsCol(title, path string) column {
	return column{title, path, func(v gjson.Result) string { return (time.Duration(v.Int()) * time.Second).String() }}
}

func (c column) cell(item gjson.Result) string {
	value := item.Get(c.path)
	if c.format != nil && value.Type != gjson.Null {
		return cmp.Or(printable(c.format(value)), "-")
	}
	return cellText(value)
}

func cellText(value gjson.Result) string { return cmp.Or(printable(value.String()), "-") }

func cellsAt(result json.RawMessage, paths []string) []any {
	cells := make([]any, len(paths))
	for i, path := range paths {
		cells[i] = cellText(gjson.GetBytes(result, path))
	}
	return cells
}

// printable escapes what could break a table or command a terminal. Names and records are anyone's text.
func printable(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			safe.WriteRune(r)
		} else {
			safe.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return safe.String()
}

// printableLines is printable for text that keeps its lines and tabs.
func printableLines(text string) string {
	var safe strings.Builder
	for {
		end := strings.IndexAny(text, "\n\t")
		if end < 0 {
			return safe.String() + printable(text)
		}
		safe.WriteString(printable(text[:end]) + text[end:end+1])
		text = text[end+1:]
	}
}

// printData writes text exactly, unless it goes to a terminal.
func printData(text string) error {
	if isTerminal(os.Stdout) {
		text = printableLines(text)
	}
	_, err := io.WriteString(os.Stdout, text)
	return err
}

func printJSON(result json.RawMessage) error {
	var text bytes.Buffer
	if err := json.Indent(&text, result, "", "  "); err != nil {
		return err
	}
	// JSON leaves some control characters as they are.
	return printData(text.String() + "\n")
}

func printTable(result json.RawMessage, columns []column) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	parsed := gjson.ParseBytes(result)
	if !parsed.IsArray() {
		printKeys(table, "", parsed)
		return table.Flush()
	}
	row := func(text func(column) string) {
		cells := make([]string, len(columns))
		for i, c := range columns {
			cells[i] = text(c)
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	row(func(c column) string { return c.title })
	for _, item := range parsed.Array() {
		row(func(c column) string { return c.cell(item) })
	}
	return table.Flush()
}

func printKeys(table io.Writer, prefix string, object gjson.Result) {
	for key, value := range object.ForEach {
		if name := prefix + printable(key.String()); value.IsObject() && len(value.Map()) > 0 {
			printKeys(table, name+".", value)
		} else {
			fmt.Fprintf(table, "%s\t%s\n", name, cellText(value))
		}
	}
}
