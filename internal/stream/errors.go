package stream

import (
	"errors"
	"fmt"
	"syscall"
)

// Errors that callers act on.
var (
	ErrLocked         = errors.New("another server has it open")
	ErrClosed         = errors.New("the log is closed")
	ErrStopped        = errors.New("the log is stopped after a disk error")
	ErrTooLarge       = errors.New("the request is larger than the whole log may be")
	ErrDiskLow        = errors.New("the data disk is nearly full: free some space, delete held records, or skip")
	ErrRecordTooLarge = fmt.Errorf("a record is over %d MiB, or over what the brokers take", MaxMessageSize>>20)
	ErrReadOnly       = errors.New("this dataset is read from a topic that others fill: send its records there")
	ErrBehind         = errors.New("the cluster is catching up with Kafka; try again")
	ErrTooManyZones   = fmt.Errorf("a dataset can have at most %d zones", MaxZones)
)

// FullError refuses a write for lack of space.
type FullError struct {
	// Job is the job whose backlog fills the most space, and Dataset is its
	// dataset. They are empty if no job is the cause.
	Job, Dataset string
}

func (e *FullError) Error() string {
	if e.Job == "" {
		return "the log is full: there is no space to spare"
	}
	return fmt.Sprintf("the log is full: its oldest %s records are still needed by %s", e.Dataset, e.Job)
}

// asFull turns the system's refusal for lack of space into a *FullError.
func asFull(err error) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return &FullError{}
	}
	return err
}
