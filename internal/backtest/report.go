package backtest

import "time"

// A Limit is what ended a backtest before its input did.
type Limit string

// The limits.
const (
	RecordLimit Limit = "records"
	ByteLimit   Limit = "bytes"
	TimeLimit   Limit = "time"
)

// A Report compares two versions over the same records. It has names from the dataset and the SQL,
// and counts: never a record's value, nor a key that only the record has.
type Report struct {
	Dataset   string    `json:"dataset"`
	Records   int64     `json:"records"`
	Bytes     int64     `json:"bytes" doc:"Like all sizes here, before compression"`
	From      time.Time `json:"from,omitzero" required:"false" doc:"When the oldest of the records arrived"`
	To        time.Time `json:"to,omitzero" required:"false" doc:"When the newest did"`
	StoppedBy Limit     `json:"stopped_by" doc:"records, bytes or time, if that limit left records unread"`

	Before  Totals        `json:"before"`
	After   Totals        `json:"after"`
	Changes Changes       `json:"changes"`
	Fields  []FieldBytes  `json:"fields" doc:"Largest first"`
	Tagged  []TaggedField `json:"tagged" doc:"The tagged fields that had values, those with most unchanged first"`
}

// Totals are what one version made of the records.
type Totals struct {
	Passed         int64       `json:"passed"`
	Filtered       int64       `json:"filtered"`
	FilteredByNull int64       `json:"filtered_by_null" doc:"The part of filtered whose condition was NULL"`
	Held           int64       `json:"held"`
	Rows           int64       `json:"rows"`
	Bytes          int64       `json:"bytes" doc:"As NDJSON"`
	HeldFor        []HeldCause `json:"held_for" doc:"The commonest causes"`
}

// A HeldCause counts the records that were held for one reason.
type HeldCause struct {
	Field   string `json:"field"`
	Reason  string `json:"reason"`
	Records int64  `json:"records"`
}

// Changes count the records that the versions treat differently.
type Changes struct {
	NewlyDropped int64 `json:"newly_dropped" doc:"Filtered after, and not before"`
	NewlyHeld    int64 `json:"newly_held"`
	NewlyPassed  int64 `json:"newly_passed"`
	Rewritten    int64 `json:"rewritten" doc:"Passed by both, with different output"`
}

// FieldBytes is the size of one top-level output, with its key and punctuation.
type FieldBytes struct {
	Name   string `json:"name" doc:"* stands for all undeclared keys"`
	Before int64  `json:"bytes_before"`
	After  int64  `json:"bytes_after"`
}

// A TaggedField says how many values of a tagged field, or of a path in one, got out.
type TaggedField struct {
	Field  string   `json:"field"`
	Tags   []string `json:"tags"`
	Values int64    `json:"values" doc:"In the records that either version passed"`
	Before Exposure `json:"before"`
	After  Exposure `json:"after"`
}

// Exposure counts values that are in their own record's output.
type Exposure struct {
	Unchanged int64    `json:"unchanged"`
	IPv6      int64    `json:"ipv6" doc:"The part of unchanged that is IPv6 addresses"`
	Outputs   []string `json:"outputs" doc:"The first output in which each was found"`
}
