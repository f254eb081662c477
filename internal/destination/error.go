package destination

import (
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/deliver-logs/deliver/internal/egress"
)

// A Class says what to do about a failed request.
type Class string

// The classes. Their values are also a metric's label.
const (
	// Unavailable is a network failure, a timeout or a 5xx: send it again later, with less concurrency.
	Unavailable Class = "unavailable"
	// Throttled is the service asking for less.
	Throttled Class = "throttled"
	// Setup is a fault that an operator must mend, such as a wrong key. The rows are not to blame.
	Setup Class = "setup"
	// TooLarge means that smaller batches may pass.
	TooLarge Class = "too_large"
	// Refused means that some row will never pass, and the service does not say which.
	Refused Class = "refused"
	// Partial means that the rows in Error.Rows failed and all others were accepted.
	Partial Class = "partial"
	// Skipped is a row that the service did not read because it stopped at another. It goes again at once.
	Skipped Class = "skipped"
)

// An Error is a failed request.
type Error struct {
	Class Class
	// Reason is in our own words. It never holds a secret, or text from the reply, which may quote a row.
	Reason string
	// Status is the HTTP status, or 0.
	Status int
	// RetryAfter is the wait that the service asked for, or 0.
	RetryAfter time.Duration
	// MayHaveArrived is false only if the destination certainly kept none of the rows.
	MayHaveArrived bool
	// Rows lists the rows that failed, if Class is Partial.
	Rows []RowError
	// Dropped counts the rows of a Partial that the service rejected without saying which. They are lost.
	Dropped int
}

func (e *Error) Error() string { return e.Reason }

// A RowError is the failure of one row of a batch.
type RowError struct {
	// Row counts from the start of the batch.
	Row int
	// Class is Refused or TooLarge if the row will never pass; any other has it sent again.
	Class  Class
	Reason string
}

// SomeFailed returns the Partial for rows, or nil if there are none.
func SomeFailed(rows []RowError, mayHaveArrived bool) *Error {
	if len(rows) == 0 {
		return nil
	}
	// The reason that matters is the one that holds up the job.
	telling := rows[max(slices.IndexFunc(rows, RowError.MustWait), 0)]
	return &Error{Class: Partial, Reason: telling.Reason, Rows: rows, MayHaveArrived: mayHaveArrived}
}

// MustWait reports whether the row is to be sent again after a wait.
func (e RowError) MustWait() bool {
	return e.Class != Refused && e.Class != TooLarge && e.Class != Skipped
}

// OverLimit is the failure of a batch that was not sent because it is known to be too large.
func OverLimit() *Error { return &Error{Class: TooLarge, Reason: "over the destination's size limit"} }

// Unreadable is the failure of a request whose 2xx reply should have said how each row fared.
func Unreadable() *Error {
	return &Error{Class: Unavailable, Reason: "the reply is not one that this service gives", MayHaveArrived: true}
}

// Classify gives a failure from package egress its usual meaning. A service that differs changes
// the result. Any other error is taken as an outage with an unknown outcome.
func Classify(err error) *Error {
	failure, ok := errors.AsType[*egress.Error](err)
	if !ok {
		return &Error{Class: Unavailable, Reason: err.Error(), MayHaveArrived: true}
	}
	e := &Error{Reason: failure.Error(), Status: failure.Status, RetryAfter: failure.RetryAfter}
	switch status := failure.Status; {
	case failure.Misconfigured:
		e.Class = Setup
	case status == 0:
		e.Class = Unavailable
	case status == http.StatusTooManyRequests:
		e.Class = Throttled
	case status == http.StatusRequestEntityTooLarge:
		e.Class = TooLarge
	case status == http.StatusBadRequest, status == http.StatusUnprocessableEntity:
		e.Class = Refused
	case status == http.StatusServiceUnavailable:
		e.Class = Unavailable
	case status >= 500, status == http.StatusRequestTimeout, status == http.StatusConflict:
		// A server can fail after it has stored the rows. 409 answers a key that is still in use.
		e.Class, e.MayHaveArrived = Unavailable, true
	default:
		e.Class = Setup
	}
	e.MayHaveArrived = e.MayHaveArrived || failure.Unanswered
	return e
}
