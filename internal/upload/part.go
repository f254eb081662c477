package upload

import (
	"context"
	"time"

	"github.com/deliver-logs/deliver/internal/destination"
)

// A Part is what a job delivers as one object or request, unless it has to be split.
type Part struct {
	// Key is the same on every attempt, and differs for any other part: log identity, job, run,
	// partition, bounds and part number. Object names and idempotency keys come from its hash.
	Key string
	// Start and End bound the arrival times. They are in the object's name, so they too must be
	// the same on every attempt.
	Start, End time.Time
	// Blocks hold the rows. The transport may still read their memory just after Send has
	// returned, so leave it to the garbage collector instead of reusing it.
	Blocks []destination.Block
	// Dataset and ContentType go to each destination.Batch.
	Dataset, ContentType string
	// File, if set, makes the body for the rows from first up to end, for a format that is more
	// than its blocks joined. It must give the same bytes each time. Only a destination that accepts
	// AnyText or AnyFile can take it, and is asked for less than the whole only after a refusal.
	File func(first, end int) ([][]byte, error)
	// SaveProgress, if set, is called before a piece of a split part goes to an exactly-once
	// destination, and should store the Progress durably. Without it a crash forgets the split, and
	// rows arrive twice if the store has meanwhile come to accept the whole.
	SaveProgress func(context.Context, *Progress) error
	// Stop, once closed, lets a request in flight finish but no other begin, so no outcome is left unknown.
	Stop <-chan struct{}
}

func (p *Part) stopped() bool {
	select {
	case <-p.Stop:
		return true
	default:
		return false
	}
}

// A Result describes a part whose every row was accepted or refused for good.
type Result struct {
	// Sent has an entry for each accepted request: one unless the part was split, none if no row was accepted.
	Sent []destination.Sent `json:"sent,omitempty"`
	// Refused lists, in order, the rows whose records the job must hold.
	Refused []Refusal `json:"refused,omitempty"`
	// Dropped counts the rows that the destination rejected without saying which.
	Dropped int `json:"dropped,omitempty"`
}

// A Refusal is a row that the destination will never take.
type Refusal struct {
	// Row counts from the start of the part, over all its blocks.
	Row int `json:"row"`
	// Reason never holds a value.
	Reason string `json:"reason"`
}

// Progress is what earlier attempts at a part achieved. It is small, holds no row, and can be
// stored as JSON. The zero value is a part not yet tried. Only this package changes the fields.
type Progress struct {
	Version int `json:"version"`
	// Content identifies the rows. Progress starts over if it is given others.
	Content string `json:"content"`
	// Pending pieces are to be sent, from first to last. Suspect ones were refused, and are to be halved.
	Pending  []piece `json:"pending,omitempty"`
	Suspect  []piece `json:"suspect,omitempty"`
	Accepted int     `json:"accepted"`
	// Screened counts the refusals that were made here, and so say nothing about the destination.
	Screened int    `json:"screened,omitempty"`
	Unknown  bool   `json:"unknown"`
	Result   Result `json:"result"`
}

// MayHaveArrived reports whether some of the part's rows reached the destination, or may have, in
// any attempt that p has seen. If so, the job must repeat the part exactly. Otherwise the
// destination certainly has none of it, and the next attempt may use newer SQL.
func (p *Progress) MayHaveArrived() bool { return p.Unknown || p.Accepted > 0 }
