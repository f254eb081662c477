package manifest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/deliver-logs/deliver/internal/backtest"
)

// A Change is what applying a manifest does to one dataset, transformer or job.
type Change struct {
	Action, Object, Name string
	Differences          []struct {
		Key           string
		Before, After json.RawMessage
	}
	SQL      struct{ Before, After string }
	Backtest *backtest.Report
}

// Changes reads the result of Apply.
func Changes(result json.RawMessage) ([]Change, error) {
	var applied struct{ Changes []Change }
	err := json.Unmarshal(result, &applied)
	return applied.Changes, err
}

// Title names the change in a few words.
func (c Change) Title() string {
	if c.Name == "" {
		return c.Action + " " + c.Object
	}
	kind, _, _ := strings.Cut(c.Object, " ")
	return fmt.Sprintf("%s %s %q", c.Action, kind, c.Name)
}

// Diff shows the change for a person to read.
func (c Change) Diff() string {
	if c.Action == "delete" {
		return ""
	}
	var text strings.Builder
	for _, d := range c.Differences {
		switch {
		case d.Key == "name" && c.Action == "create":
		case d.Key == "spec":
			var before, after string
			_, _ = json.Unmarshal(d.Before, &before), json.Unmarshal(d.After, &after) // absent is empty
			text.WriteString(lineDiff(before, after))
		case c.Action == "create":
			fmt.Fprintf(&text, "    %s: %s\n", d.Key, shown(d.After))
		default:
			fmt.Fprintf(&text, "    %s: %s -> %s\n", d.Key, shown(d.Before), shown(d.After))
		}
	}
	return text.String() + lineDiff(c.SQL.Before, c.SQL.After)
}

func shown(value json.RawMessage) string {
	var text string
	if json.Unmarshal(value, &text) == nil {
		return text
	}
	return cmp.Or(string(value), "(none)")
}

func lineDiff(before, after string) string {
	const headerLines = 3
	var text strings.Builder
	for i, line := range strings.SplitAfter(string(diff.Diff("", []byte(before), "", []byte(after))), "\n") {
		if i >= headerLines && line != "" && line[0] != '\\' {
			text.WriteString("    " + line)
		}
	}
	return text.String()
}
