package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// mayBeEmpty lists the flags for which an empty value means something.
var mayBeEmpty = []string{"description", "records-path"}

// refuseEmptyFlags keeps an unset shell variable from passing for a flag that was not given,
// which could mean no redaction, no checksum, or every zone.
func refuseEmptyFlags(cmd *cobra.Command) (err error) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		if (len(values) == 0 || slices.Contains(values, "")) && !slices.Contains(mayBeEmpty, flag.Name) {
			err = usagef("--%s is empty", flag.Name)
		}
	})
	return err
}

// confirmation is the --yes flag of a command that destroys something.
type confirmation bool

func (c *confirmation) register(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVarP((*bool)(c), "yes", "y", false, "do not ask first")
	return cmd
}

// ask returns nil if the user agrees to what will happen.
func (c confirmation) ask(format string, args ...any) error {
	if c {
		return nil
	}
	what := printable(fmt.Sprintf(format, args...))
	if !isTerminal(os.Stdin) {
		return usagef("this would %s: add --yes to go ahead", what)
	}
	fmt.Fprintf(os.Stderr, "This will %s. Go ahead? [y/N] ", what)
	var answer string
	_, _ = fmt.Scanln(&answer) // no answer is a no
	if !strings.EqualFold(answer, "y") && !strings.EqualFold(answer, "yes") {
		return errors.New("nothing was done")
	}
	return nil
}

// A moment is a flag for a time: RFC 3339, a date in UTC, or an age such as 90m.
type moment struct{ time.Time }

func (m *moment) Type() string { return "time" }

func (m *moment) String() string {
	if m.IsZero() {
		return ""
	}
	return m.Format(time.RFC3339)
}

func (m *moment) Set(text string) (err error) {
	if age, err := time.ParseDuration(text); err == nil && age >= 0 {
		m.Time = time.Now().Add(-age)
		return nil
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		// The zero time would pass for a flag that was not given.
		if m.Time, err = time.Parse(layout, text); err == nil && !m.IsZero() {
			return nil
		}
	}
	return errors.New("expected a time such as 2026-01-02T15:04:05Z or 2026-01-02, or an age such as 90m")
}

// byteSize is a flag such as 512MiB or 10GB.
type byteSize int64

func (b *byteSize) String() string { return humanize.IBytes(uint64(*b)) }
func (b *byteSize) Type() string   { return "size" }

func (b *byteSize) Set(text string) error {
	n, err := humanize.ParseBytes(text)
	*b = byteSize(min(n, 1<<62))
	return err
}
