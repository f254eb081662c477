package engine

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/deliver-logs/deliver/internal/engine/enginepb"
)

// MaxSQLSize is the longest query, in bytes.
const MaxSQLSize = 250_000

// A Position is a place in the SQL. Both count from 1; 0 means unknown.
type Position struct{ Line, Column int }

func position(p *enginepb.Position) Position {
	return Position{int(p.GetLine()), int(p.GetColumn())}
}

// A Diagnostic is one fault in a query.
type Diagnostic struct {
	Message, Hint string
	Position
}

// An SQLError is a query's refusal.
type SQLError struct {
	SQL         string
	Diagnostics []Diagnostic
}

func (e *SQLError) Error() string {
	messages := make([]string, len(e.Diagnostics))
	for i, d := range e.Diagnostics {
		messages[i] = d.heading()
		if d.Hint != "" {
			messages[i] += " (" + d.Hint + ")"
		}
	}
	return strings.Join(messages, "; ")
}

func (d Diagnostic) heading() string {
	if d.Line == 0 {
		return d.Message
	}
	return fmt.Sprintf("line %d, column %d: %s", d.Line, d.Column, d.Message)
}

// Show gives each fault with its line of SQL and a caret, for a terminal.
func (e *SQLError) Show() string {
	const reach = 60 // characters shown on each side of the caret
	lines := strings.Split(e.SQL, "\n")
	var out []string
	for _, d := range e.Diagnostics {
		out = append(out, d.heading())
		if 0 < d.Line && d.Line <= len(lines) {
			line := []rune(strings.ReplaceAll(strings.TrimRight(lines[d.Line-1], "\r"), "\t", " "))
			caret := min(max(d.Column-1, 0), len(line))
			from := max(0, caret-reach)
			out = append(out, "  "+string(line[from:min(len(line), caret+reach)]), "  "+strings.Repeat(" ", caret-from)+"^")
		}
		if d.Hint != "" {
			out = append(out, d.Hint)
		}
	}
	return strings.Join(out, "\n")
}

// checkText refuses what should not, or as a protobuf string cannot, be sent at all.
func checkText(sql string) *SQLError {
	var message string
	switch {
	case len(sql) > MaxSQLSize:
		message = "the query is longer than 250 KB"
	case !utf8.ValidString(sql):
		message = "the query is not UTF-8 text"
	default:
		return nil
	}
	return &SQLError{Diagnostics: []Diagnostic{{Message: message}}}
}
