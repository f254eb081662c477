package job

import (
	"errors"
	"fmt"
)

// The kinds of request that a Manager refuses, beside store.ErrNotFound. Test for them with
// errors.Is. The text of such an error is fit to show to a user.
var (
	ErrInvalid  = errors.New("invalid request")
	ErrConflict = errors.New("not possible in the job's present state")
)

type refusal struct {
	kind    error
	message string
}

func (r refusal) Error() string { return r.message }
func (r refusal) Unwrap() error { return r.kind }

func invalid(format string, args ...any) error {
	return refusal{ErrInvalid, fmt.Sprintf(format, args...)}
}

func conflict(format string, args ...any) error {
	return refusal{ErrConflict, fmt.Sprintf(format, args...)}
}
